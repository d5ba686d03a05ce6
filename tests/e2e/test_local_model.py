"""Against real llama.cpp: run with `scripts/local-model test`.

The model is too weak to finish a task, so these assert only what the supervisor promises.
"""

import os
import urllib.request

import pytest

from gca.core.schema import records as r
from tests.support.brains import FILLER
from tests.support.harness import wait_for

pytestmark = pytest.mark.local_model
WINDOW = 8192


@pytest.fixture
def start(gca):
    url = os.environ.get("LOCAL_MODEL_URL") or pytest.skip("run `scripts/local-model test`, which confines the model")

    def healthy():
        try:
            return urllib.request.urlopen(f"{url}/health").status == 200
        except OSError:
            return False

    def run(protocol, *flags):
        (gca.workspace / "notes.txt").write_text("The word is marigold.\n" + FILLER * 30)
        base = url + "/v1" * (protocol != "anthropic")
        gca("init", "Read the file notes.txt", "--model", f"{protocol}:smol", "--base-url", base)
        gca.settings('max-output = 150\nshadow-timeout = "3m"')
        print(gca("run", *flags, expect=3).out)
        return [entry.record for entry in gca.entries()]

    wait_for(healthy)
    return run


def test_it_finds_the_window_and_runs_a_real_call(gca, start, protocol):
    records = start(protocol, "--price", "1000,1000", "--max-cost", 1.5)  # enough for two requests
    assert gca.status()["lifespan"] == WINDOW
    assert any(isinstance(record, r.ToolRan) for record in records)
    assert not any(isinstance(record, r.ModelFailed) for record in records)


def test_two_handoffs_complete(gca, start):
    records = start("openai-chat", "--shadow-at", 0.15, "--handoff-at", 0.2, "--max-generations", 2)
    assert all("handoff_by" in gca.history(generation) for generation in (1, 2))
    assert not any(isinstance(record, r.ModelFailed) for record in records)
    first = records[: next(index for index, record in enumerate(records) if isinstance(record, r.StartHandoff))]
    working = [record.reply for record in first if isinstance(record, r.ModelReplied) and record.agent == "primary"]
    assert all(0 < reply.usage.input < 0.2 * WINDOW for reply in working)
