"""A handoff that the Primary gives unasked, after the notice."""

import pytest

from tests.compat.release import fixture_path
from tests.support.brains import Chain, final_thought, plays

pytestmark = pytest.mark.unsandboxed


def test_a_handoff_at_a_seam_takes_no_termination_prompt_and_can_be_played_live(gca, provider):
    chain = Chain(gca.workspace, 12)

    def primary(seen):
        was_noticed = seen.turn > 0 and seen.blocks[-1].kind == "user"
        return chain.handoff(seen) if was_noticed else chain.primary(seen)

    provider.brain = chain.brain(primary=primary)
    gca("run", *chain.arguments, *provider.flags("anthropic"), "--lifespan", "16k")

    assert chain.steps_done() == chain.steps
    assert provider.requests("handoff") == []
    assert [event["generation"] for event in gca.events("notice")] == [1]
    properties = gca.history_properties(1)
    assert (properties["ended_by"], properties["handoff_by"]) == ("seam", "primary")

    noticed, provider.seen = provider.requests("primary", 1)[-1], []
    provider.brain = plays(handoff=lambda seen: final_thought("Said anew."))
    out = gca("replay", "--generation", 1, "--live-handoff", *provider.flags("anthropic")).out

    assert [seen.role for seen in provider.seen] == ["handoff", "shadow", "shadow"]
    assert provider.seen[0].text == f"{noticed.text}\n{provider.seen[0].last}"
    assert any(line.startswith("The earlier steps") and line.endswith("| Said anew.") for line in out.splitlines())


def test_a_live_handoff_works_on_a_fixture_of_the_release(gca, provider):
    provider.brain = plays(handoff=lambda seen: final_thought("Said anew.", more='<fact name="port">8123</fact>'))
    out = gca("replay", fixture_path("provider"), "--live-handoff", *provider.flags()).out
    assert "| Said anew." in out
    assert provider.seen[0].role == "handoff"
    assert all(words in provider.requests("shadow")[-1].text for words in ("Said anew.", "8123"))
