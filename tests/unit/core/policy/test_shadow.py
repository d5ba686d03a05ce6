"""When the Shadow is asked, with and without the Primary's cache."""

from gca.core.schema import records as r
from gca.core.schema.handoff import Handoff
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    FINAL_THOUGHT,
    REFUSES_CALL,
    Like,
    asks_for_handoff,
    blocked,
    cached_steps,
    call,
    decision_after,
    fault,
    one_step,
    reply,
    table,
    tells_primary,
)

THOUGHT, DIFFED = reply(text=FINAL_THOUGHT), r.WorkspaceDiffed(changes=())
NOTES, NOTHING = reply(text="<notes>A test fails.</notes>", agent="shadow"), reply(text="None", agent="shadow")
GAPS = reply(text="<gaps>Which port?</gaps>", agent="shadow")


def starts(purpose, **fields):
    return Like(r.StartContext, agent="shadow", purpose=purpose, **fields)


def saves(**fields):
    return Like(r.SaveHandoff, handoff=Like(Handoff, **fields))


@table(
    {
        "not below its mark": (one_step(size=9_000), ASKS_FOR_WORK),
        "a first look": (one_step(size=10_000), starts("look", primary_messages=0)),
        "the Primary does not wait for it": ([*one_step(size=10_000), r.CallModel], ASKS_FOR_WORK),
        "its reply is taken at the second look": (
            [*one_step(size=10_000), r.CallModel, *one_step(size=15_000)],
            Like(r.AwaitShadow),
        ),
        "the second look": ([*one_step(size=10_000), r.CallModel, *one_step(size=15_000), NOTES], starts("look")),
        "the audit follows the final thought": (
            [*one_step(size=17_000), THOUGHT, DIFFED],
            starts("audit", birth=""),
        ),
    }
)
def test_without_a_shared_cache(steps, expected):
    assert decision_after(*steps, shadow=True) == expected


@table(
    {
        "no look while the Primary works": (cached_steps(9_000, 10_500), ASKS_FOR_WORK),
        "none at a handoff below its mark": (
            [*cached_steps(4_000, 5_000), *asks_for_handoff(), THOUGHT, DIFFED],
            saves(by="primary"),
        ),
        "a look at a seam": ([*cached_steps(9_000, 14_000), THOUGHT, DIFFED], starts("look", primary_messages=7)),
    }
)
def test_with_a_shared_cache(steps, expected):
    assert decision_after(*steps, shadow=True) == expected


@table(
    {
        "one look at the whole context": ([THOUGHT, DIFFED], starts("look", primary_messages=7)),
        "open calls are refused first": ([reply(call("bash"), text=FINAL_THOUGHT), DIFFED], REFUSES_CALL),
        "it gets the whole timeout": ([THOUGHT, r.CallModel], r.AwaitShadow(60)),
        "then the audit": ([THOUGHT, NOTES], starts("audit")),
        "the look's notes are kept": ([THOUGHT, NOTES, NOTHING], saves(shadow_notes="A test fails.", gaps="")),
        "a gap is put to the Primary": ([THOUGHT, NOTHING, GAPS], tells_primary(purpose="answer")),
        "there is no second audit": ([THOUGHT, NOTHING, GAPS, reply(text="8080")], saves(answer="8080")),
        "a failed look is not tried again": ([THOUGHT, fault("broken", "shadow")], starts("audit")),
        "nor is a blocked one": ([THOUGHT, blocked("shadow")], starts("audit")),
        "a late look gets no audit": ([THOUGHT, fault("late", "shadow")], saves(by="primary")),
        "a Shadow's call is not run": ([THOUGHT, NOTHING, reply(call("bash"), agent="shadow")], saves(by="primary")),
        "a rescue reads the work, without the failed tries": (
            [*(reply(text="No.", size=size, cached=17_000) for size in (17_500, 17_700, 17_900)), DIFFED],
            starts("rescue", primary_messages=5),
        ),
        "a rescue after a refusal reads a digest": ([blocked(), DIFFED], starts("rescue", primary_messages=0)),
        "so does one after an overflow": ([fault("overflow"), DIFFED], starts("rescue", primary_messages=0)),
    }
)
def test_at_the_handoff_mark_with_a_shared_cache(steps, expected):
    assert decision_after(*cached_steps(9_000, 17_000), *steps, shadow=True) == expected
