"""The Python API, the test kit, and the examples in the docs."""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import gca as api
from gca.testing import ScriptedModel, call, handoff, say

DOCS = Path(__file__).parent.parent.parent / "docs"
FINISH = call("finish", summary="Done.")


@pytest.fixture(autouse=True)
def isolated(gca):
    pass


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (DOCS / page).read_text())


@pytest.mark.slow
def test_the_examples_in_the_docs(gca, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    gca("demo", "demo")
    monkeypatch.chdir("demo")
    subprocess.run(["sh", "-ec", "\n".join(blocks("testing.md", "sh"))], check=True)
    Path("test_docs.py").write_text("\n".join(blocks("testing.md", "python")))
    result = subprocess.run([sys.executable, "-m", "pytest", "test_docs.py"], capture_output=True, text=True)
    assert "2 passed" in result.stdout

    monkeypatch.chdir(gca.workspace)
    exec(blocks("api.md", "python")[0], {})
    Path("script.yaml").write_text(*blocks("models.md", "yaml"))
    gca("run", "Look.", "--model", "script:script.yaml", "--verify", "true")
    assert gca.status()["generation"] == 2


def test_the_docs_recipe_runs_one_generation_to_a_call(gca):
    exec(blocks("api.md", "python")[1], recipe := {"gca": api})
    finish = {"generation": 3, "calls": [{"finish": {"summary": "Done."}}]}
    gca("init", "Work.", "--verify", "true", *gca.script(finish))
    for number, state in enumerate(("paused", "paused", "done"), 1):
        status = recipe["run_one_generation"](gca.vault)
        assert (status.generation, status.state) == (number, state)
        assert gca.history(number)


def test_the_plugin_is_cheap_to_import():
    code = "import sys, gca.pytest_plugin; print(sorted(m for m in sys.modules if m.startswith(('gca', 'msgspec'))))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        == "['gca', 'gca.pytest_plugin', 'gca.version']\n"
    )


def test_stop_and_resume_with_one_s_own_model_and_tool(gca_vault):
    def divide(a: int, b: int = 1) -> float:
        """Divide."""
        stop.set()
        return a / b

    stop, events = threading.Event(), []
    options = {"verify": "true", "tools": [divide], "on_event": events.append, "price": (1, 1)}
    first = gca_vault.run("Work.", ScriptedModel(call("divide", a=1, b=0)), stop=stop, **options)
    assert (first.state, first.exit_status) == ("paused", 130)
    assert first.cost > 0

    model = ScriptedModel(FINISH)
    assert gca_vault.run(None, model, **options).verified
    assert "ZeroDivisionError" in model.requests[0].messages[-1].text
    assert [event.data["reason"] for event in events if event.type == "run_ended"] == ["interrupted", "finished"]


@pytest.mark.parametrize(
    ("turns", "complaint"),
    [
        ([say("Hello.")], "run out"),
        ([FINISH, FINISH], "never asked for"),
        ([say("x", role="curate")], "curate reply next"),
    ],
)
def test_the_scripted_model_is_strict(gca_vault, turns, complaint):
    with pytest.raises(AssertionError, match=complaint):
        gca_vault.run("Work.", ScriptedModel(*turns), verify="true")


def test_a_generation_is_open_to_assertions(gca_vault):
    model = ScriptedModel(handoff(state="Begun.", next_steps="End it.", facts={"id": "007"}), FINISH)
    gca_vault.run("Work.", model, verify="true")
    first = gca_vault.generation(1)
    assert (first.state, first.next_steps, first.facts) == ("Begun.", "End it.", {"id": "007"})
    assert first.requests == model.requests[:2]
    assert first.note == (gca_vault.path / "Knowledge" / "History" / "Generation 0001.md").read_text()


@pytest.mark.parametrize("options", [{"max_cots": 1}, {"tools": [lambda: 1]}, {"lifespan": 5}, {"wait": True}])
def test_bad_input_raises(gca_vault, options):
    with pytest.raises(api.GcaError):
        gca_vault.run("Work.", ScriptedModel(), **options)
    assert not gca_vault.path.exists()


@pytest.mark.parametrize(
    "reply", [api.Reply(usage=api.Usage(1.5)), api.Reply(stop="tool_use"), api.Reply(None), "text"]
)
def test_a_wrong_reply_never_reaches_the_journal(gca_vault, reply):
    with pytest.raises(api.GcaError, match="no valid gca"):
        gca_vault.run("Work.", ScriptedModel(("primary", reply)))
    assert api.status(gca_vault.path).state == "paused"
    with pytest.raises(api.GcaError, match=r"Pass it to gca\.run"):
        api.run(vault=gca_vault.path)
