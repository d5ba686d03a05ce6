"""Finds a model's limits and price: from its server first, then from the price table."""

import re
from typing import NamedTuple
from urllib.parse import quote

from gca.core.schema.messages import Fault, Json
from gca.core.schema.setup import ModelInfo, Rates
from gca.errors import BadInput, NeedsPerson
from gca.models import prices
from gca.models.adapter import Adapter, count
from gca.models.endpoint import Endpoint

MAX_OUTPUT = 32_000
MODEST_OUTPUT = 8_192  # what compatible servers accept
OLLAMA_LOAD_SECONDS = 600
_HOSTED_ONLY = {"anthropic": "claude", "openai": r"gpt-\d|o\d", "google": "gemini", "x-ai": "grok"}
_WINDOW_FIELDS = (
    ("max_input_tokens",),
    ("meta", "n_ctx"),
    ("max_model_len",),
    ("context_length",),
    ("context_window",),
)


class Unreachable(BadInput):
    pass


class Served(NamedTuple):
    window: int = 0
    max_output: int = 0
    self_hosted: bool = False


def discover(adapter: Adapter, price: tuple[float, ...] | None, max_output: int | None) -> ModelInfo:
    endpoint = adapter.endpoint
    served = _ask_ollama(adapter) if endpoint.provider == "ollama" else _ask_server(adapter)
    listing = None if served.self_hosted else _listing(endpoint)
    rates: tuple[Rates, ...] = listing.rates if listing else ()
    vendor = _vendor(endpoint)
    free = served.self_hosted or (endpoint.local and not vendor)
    estimated = not (price or listing or free)
    if price:
        rates = prices.given(price, endpoint.provider)
    elif estimated:
        rates = prices.flagship("anthropic" if vendor == "anthropic" else "openai")
    usual = MAX_OUTPUT if endpoint.provider in prices.FLAGSHIPS and not served.self_hosted else MODEST_OUTPUT
    return ModelInfo(
        endpoint.model,
        served.window or (listing.window if listing else None),
        max_output or min(served.max_output or usual, MAX_OUTPUT),
        rates,
        estimated,
    )


def _vendor(endpoint: Endpoint) -> str | None:
    """Whose hosted model this is, even behind a gateway on this machine."""
    if endpoint.provider in prices.FLAGSHIPS:
        return endpoint.provider
    name = endpoint.name.rpartition("/")[2].lower()
    return next((vendor for vendor, pattern in _HOSTED_ONLY.items() if re.match(pattern, name)), None)


def _listing(endpoint: Endpoint) -> prices.Listing | None:
    if endpoint.provider in prices.FLAGSHIPS or endpoint.local:
        return prices.look_up(endpoint.name.rpartition("/")[2], vendor) if (vendor := _vendor(endpoint)) else None
    return prices.look_up(endpoint.name, url=endpoint.url) or prices.look_up(endpoint.name)


def _ask_server(adapter: Adapter) -> Served:
    endpoint = adapter.endpoint
    models = "/v1/models" if endpoint.provider == "anthropic" else "/models"
    entry: Json = {}
    if endpoint.official or endpoint.provider == "anthropic":
        entry = _answer(adapter.fetch(f"{models}/{quote(endpoint.name, safe='')}"), must_exist=endpoint.official)
    if not entry and not endpoint.official:
        data = _answer(adapter.fetch(models)).get("data")
        listed = [item for item in data if isinstance(item, dict)] if isinstance(data, list) else []
        # llama.cpp serves its one model under any name.
        entry = next((m for m in listed if m.get("id") == endpoint.name or _is_llama(m, listed)), {})
    window = next((size for path in _WINDOW_FIELDS if (size := count(entry, *path))), 0)
    if entry.get("owned_by") == "llamacpp":
        adapter.headers["Connection"] = "close"  # it drops some streams on a reused connection
        props = f"{endpoint.url.removesuffix('/v1')}/props?model={quote(endpoint.name)}"
        window = window or count(_answer(adapter.fetch(props)), "default_generation_settings", "n_ctx")
    return Served(window, count(entry, "max_tokens"), endpoint.local and entry.get("owned_by") in ("llamacpp", "vllm"))


def _is_llama(entry: Json, listed: list[Json]) -> bool:
    return len(listed) == 1 and entry.get("owned_by") == "llamacpp"


def _ask_ollama(adapter: Adapter) -> Served:
    """Only a loaded model shows the window that it really has, so load it."""
    root, name = adapter.endpoint.url.removesuffix("/v1"), adapter.endpoint.name
    loaded = adapter.fetch(f"{root}/api/generate", {"model": name, "stream": False}, OLLAMA_LOAD_SECONDS)
    if isinstance(loaded, Fault) and loaded.kind == "not_found" and name in loaded.message.partition("(HTTP")[2]:
        raise BadInput(f"Ollama has no model {name!r}. Run `ollama pull {name}`, or choose another --model.")
    _answer(loaded)
    running = _answer(adapter.fetch(f"{root}/api/ps")).get("models") or []
    entry: Json = next((model for model in running if model.get("name") in (name, f"{name}:latest")), {})
    return Served(count(entry, "context_length"), self_hosted=True)


def _answer(answer: Json | Fault, *, must_exist: bool = False) -> Json:
    """Many servers describe nothing, so only a failure that would also stop the mission is an error."""
    if not isinstance(answer, Fault):
        return answer
    if answer.kind == "unreachable":
        raise Unreachable(f"There is {answer.message}. Check --base-url and the network, and that the server is up.")
    if answer.kind == "key" and "HTTP 401" in answer.message and "scope" not in answer.message:
        raise NeedsPerson(f"{answer.message} Then give the same `gca run` command again.")
    if answer.kind == "not_found" and must_exist:
        raise BadInput(f"{answer.message}. Check the name in --model.")
    return {}
