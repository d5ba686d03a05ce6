"""The adapters, the look-up of limits and prices, keys, and scripts."""

import json
from pathlib import Path

import pytest
import tiktoken

from gca.core.schema.messages import Fault, Message, Request, ToolCall, ToolSpec, Usage
from gca.core.schema.setup import Settings
from gca.core.text import estimate
from gca.models import prices, tokens
from gca.models.connect import connect
from gca.models.endpoint import DEFAULT_MODELS, NO_KEY, locate
from tests.support.brains import bash, by_role, call, fill, finish, plays
from tests.support.provider import Error, Provider, Raw, sse
from tests.support.wire import Say

pytestmark = pytest.mark.unsandboxed

LLAMA = Path(__file__).parent.parent / "data" / "llama"
SAMPLES = {"anthropic": "messages", "openai": "responses", "openai-chat": "chat"}
TOOLS = (ToolSpec("read_file", {"type": "object"}, "Read."),)


def model(provider, protocol, name="fake", **settings):
    _, spec, _, url = provider.flags(protocol, name)
    return connect(Settings(model=spec, base_url=url, **settings))


def request(*messages, **more):
    return Request("primary", 1, "System.", TOOLS, (Message("user", "Go."), *messages), 1000, **more)


def test_the_fake_provider_refuses_what_real_ones_do(gca, protocol):
    provider = Provider(lambda seen: bash("true"), window=500)
    adapter = model(provider, protocol)
    reply = adapter.complete(request())
    said = Message("assistant", calls=reply.calls, native=reply.native)
    result = Message("tool", "ok", call_id=reply.calls[0].id)
    assert not isinstance(adapter.complete(request(said, result)), Fault)

    edited = Request("primary", 1, "Edited.", TOOLS, (Message("user", "Go."), said, result), 1000)
    for wrong, why in [
        (request(said, Message("user", "Next.")), "without its result"),
        (request(result), "without its call|come first"),
        (request(Message("assistant", calls=reply.calls), result), "without its thinking"),
        (request(said, Message("tool", " ", call_id=result.call_id)), "empty"),
        (edited, "different conversation"),
    ]:
        fault = adapter.complete(wrong)
        assert fault.kind == ("stale" if wrong is edited else "rejected")
        assert any(words in fault.message for words in why.split("|"))
    fault = adapter.complete(request(Message("user", "long " * 1000)))
    assert (fault.kind, fault.limit) == ("overflow", 500)
    provider.close()


def test_real_llama_streams_are_read(gca, provider, protocol):
    adapter, name = model(provider, protocol), SAMPLES[protocol]

    provider.brain = lambda seen: Raw(200, (LLAMA / f"{name}_tool_stream.sse").read_bytes())
    reply = adapter.complete(request())
    assert [(call.name, call.arguments) for call in reply.calls] == [("read_file", {"path": "notes.txt"})]
    assert reply.usage == Usage(203, 33, 202)

    provider.brain = lambda seen: Raw(400, (LLAMA / f"{name}_overflow_400.json").read_bytes())
    fault = adapter.complete(request())
    assert (fault.kind, fault.limit) == ("overflow", 2048)

    provider.brain = lambda seen: Raw(200, (LLAMA / f"{name}_shared_kv_error_mid_stream.sse").read_bytes())
    assert adapter.complete(request()).kind == "overflow"


def test_llama_is_free_and_its_window_is_the_slot_s(gca, provider, protocol):
    provider.describes = False
    provider.pages["/v1/models"] = listing = json.loads((LLAMA / "v1_models.json").read_text())
    info = model(provider, protocol, "any-name").info
    assert (info.window, info.rates) == (2048, ())

    del listing["data"][0]["meta"]["n_ctx"]
    provider.pages["/props"] = json.loads((LLAMA / "props.json").read_text())
    assert model(provider, protocol).info.window == 2048


def test_ollama_s_loaded_window_is_checked(gca, provider, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", provider.root.removeprefix("http://"))
    provider.pages = {"/api/generate": {}, "/api/ps": {"models": [{"name": "small:latest", "context_length": 4096}]}}
    assert "OLLAMA_CONTEXT_LENGTH" in gca("run", "Work.", "--model", "ollama:small", expect=2).err

    provider.pages["/api/ps"]["models"][0]["context_length"] = 32_768
    provider.brain = plays()
    out = gca("run", "Work.", "--model", "ollama:small").out
    assert "32,768 tokens" in out
    assert "50 generations" in out


def test_the_table_gives_input_limits_and_tiered_prices(gca, provider):
    provider.describes = False
    info = model(provider, "openai", "gpt-6.2-sol").info
    assert info.window == 922_000
    assert info.cost(Usage(100_000, 1_000, cache_read=50_000)) == pytest.approx(0.1 + 0.005 + 0.01)
    assert info.cost(Usage(300_000)) == pytest.approx(1.2)
    assert not info.price_estimated


@pytest.mark.parametrize("vendor", ["anthropic", "openai"])
def test_a_model_newer_than_the_table_works_and_is_capped(gca, provider, vendor):
    provider.describes = False
    provider.brain = by_role(lambda seen: bash(f"echo {seen.turn} > n"))
    result = gca("run", "Work.", *provider.flags(vendor, "next-year-s"), "--max-cost", "0.05", expect=3)
    assert "estimate" in result.err
    assert "window" in result.err
    assert gca.status()["cost_estimated"]
    assert model(provider, vendor, "next-year-s").info.rates == prices.flagship(vendor)


@pytest.mark.parametrize(
    ("name", "url", "key"),
    [
        ("anthropic:m", None, "ant"),
        ("openai:m", None, "oai"),
        ("openai-chat:m", None, "oai"),
        ("anthropic:m", "http://127.0.0.1:1", "ant"),
        ("anthropic:m", "https://third-party.example", NO_KEY),
        ("anthropic:m", "https://api.openai.com", NO_KEY),
        ("openai:m", "https://api.openai.com.example/v1", NO_KEY),
        ("openai:m", "http://api.openai.com/v1", NO_KEY),
        ("openai-chat:m", "http://127.0.0.1:1/v1", NO_KEY),
        ("ollama:m", None, NO_KEY),
    ],
)
def test_where_a_key_may_go(gca, monkeypatch, name, url, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ant")
    monkeypatch.setenv("OPENAI_API_KEY", "oai")
    assert locate(name, url, None).key == key


def test_a_compatible_server_gets_a_key_only_when_told(gca, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-real-openai")
    monkeypatch.setenv("ROUTER", "sk-for-the-router")
    provider.brain = plays()
    gca("run", "Work.", *provider.flags(), "--vault", "../first")
    gca("run", "Work.", *provider.flags(), "--api-key-env", "ROUTER")
    assert provider.keys == {NO_KEY, "sk-for-the-router"}
    assert not any(b"sk-" in path.read_bytes() for path in gca.vault.rglob("*") if path.is_file())


def test_the_key_in_the_environment_chooses_the_model(gca, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.root)
    provider.brain, provider.key = plays(), "sk-ant"
    gca("run", "Work.")
    assert gca.status()["model"].startswith("anthropic:claude-")


def test_the_shadow_can_have_its_own_model(gca, provider):
    provider.brain = plays(fill("one"))
    gca("run", "Work.", *provider.flags(), "--shadow-model", "openai-chat:small", "--effort", "high")
    sent = {(seen.role, seen.body["model"], seen.body.get("reasoning_effort")) for seen in provider.seen}
    assert sent == {*((role, "fake", "high") for role in ("primary", "handoff", "review")), ("shadow", "small", None)}


def test_slow_tools_get_the_longer_cache(gca, provider):
    provider.brain = lambda seen: Say("Yes.")
    for protocol, name in (("anthropic", "fake"), ("openai", "gpt-6.2-sol")):
        for gap in (5, 3000):
            model(provider, protocol, name).complete(request(gap=gap))
    assert ['"ttl"' in json.dumps(seen.body) for seen in provider.seen] == [False, True, False, True]


def test_a_careless_chat_server_is_tolerated(gca, provider):
    def careless(seen):
        if "stream_options" in seen.body:
            return Raw(400, b'{"error": "unknown field stream_options"}')
        parts = [{"index": 0, "id": i, "function": {"name": "read_file", "arguments": {"path": i}}} for i in "ab"]
        parts.append({"index": 1, "function": {"name": "read_file", "arguments": '{"path": "\\ud83d"}'}})
        return Raw(200, sse([{"choices": [{"delta": {"tool_calls": parts}, "finish_reason": "stop"}]}]))

    provider.brain = careless
    earlier = (Message("assistant", calls=(ToolCall("read_file", {}, "a"),)), Message("tool", "ok", call_id="a"))
    reply = model(provider, "openai-chat").complete(request(*earlier))
    assert [call.arguments["path"] for call in reply.calls] == ["a", "b", "\ufffd"]
    assert len({"", "a", *(call.id for call in reply.calls)}) == 5


@pytest.mark.parametrize("padding", [0, 350])
def test_rewording_a_prompt_does_not_break_a_script(gca, tmp_path, padding):
    steps = [{"bash": {"command": f"echo {n} >> log; seq 1000 1250"}} for n in range(14)]
    lines = [*steps[:7], {"generation": 2, "calls": [steps[7]]}, *steps[8:], {"finish": {"summary": "Done."}}]
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts" / "system.md.j2").write_text("{{ objective.text }}" + " several words" * padding)
    gca("run", "Work.", *gca.script(*lines), "--lifespan", "8k", "--prompts", tmp_path / "prompts")
    assert (gca.workspace / "log").read_text().split() == [str(n) for n in range(14)]


def test_a_script_that_is_wrong_or_runs_out_says_so(gca):
    assert "txet" in gca("run", "Work.", *gca.script({"role": "primary", "txet": "Hi."}), expect=2).err
    assert "no more primary replies" in gca("run", "Work.", *gca.script({"text": "Hi."}), expect=4).out


def test_tiktoken_is_used_only_when_at_hand(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    (tmp_path / tokens.CACHE_NAME).write_text("half a download")
    assert tokens.token_counter() is estimate

    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding(
        "bytes", pat_str=r"\s+|\S+", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": 256}
    )
    assert tokens.counter_for(encoding)("<|endoftext|>" + " " * 50_000) == 50_013


def test_a_key_and_the_sdk_s_headers_do_not_follow_a_new_url(gca, provider, monkeypatch):
    monkeypatch.setenv("ROUTER", "sk-for-the-router")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: 1")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    gca("init", "Work.", *provider.flags(), "--base-url", "https://router.example/v1", "--api-key-env", "ROUTER")
    provider.brain = plays()
    gca("run", *provider.flags())
    assert provider.keys == {NO_KEY}
    assert not {"x-secret", "openai-organization"} & provider.seen[0].headers.keys()


def test_a_hosted_model_behind_a_local_gateway_is_not_free(gca, provider):
    assert model(provider, "openai-chat", "anthropic/claude-opus-9").info.rates == prices.flagship("anthropic")
    assert model(provider, "openai-chat", "gpt-oss-20b").info.rates == ()
    assert model(provider, "openai-chat", "gemini-3.1-pro-preview").info.rates[0].output == 12


@pytest.mark.parametrize("default", DEFAULT_MODELS.values())
def test_a_default_model_has_its_own_price(gca, provider, default):
    info = model(provider, *default.split(":")).info
    assert (info.rates[0].input, info.rates[0].output, info.price_estimated) == (2, 10, False)


def test_reasoning_that_is_counted_only_in_the_total_is_billed(gca, provider):
    provider.brain = lambda seen: Say("Yes.", usage={"prompt_tokens": 50, "completion_tokens": 5, "total_tokens": 900})
    assert model(provider, "openai-chat").complete(request()).usage == Usage(50, 850)


def test_a_slow_check_gets_the_longer_cache_too(gca, provider, monkeypatch):
    monkeypatch.setattr("gca.models.anthropic.SHORT_CACHE_SECONDS", 0.5)
    provider.brain = plays(call("write_file", path="slow", content=""), finish(), bash("mv slow done"))
    gca("run", "Work.", *provider.flags("anthropic"), "--verify", "test -e slow && sleep 0.6; test -e done")
    assert ['"ttl"' in json.dumps(seen.body) for seen in provider.seen[::2]] == [False, True]


def test_a_gateway_that_never_caches_is_pointed_out(gca, provider):
    uncached = {"handoff": lambda seen: Say("No.", usage={}), "shadow": lambda seen: Error(400)}
    provider.brain = plays(fill("one"), fill("two"), fill("three"), **uncached)
    assert gca("run", "Work.", *provider.flags(), "--price", "2,10,0.2", "--verify", "true").err.count("its cache") == 1


def test_the_shadow_thinks_little_whatever_the_primary_does(gca, provider):
    provider.brain = plays(fill("one"))
    gca("run", "Work.", *provider.flags(), "--effort", "max", "--verify", "true")
    sent = {seen.role: seen.body["reasoning_effort"] for seen in provider.seen}
    assert sent == {"primary": "max", "handoff": "max", "shadow": "low"}
