"""Starting delegates and reviewers, and taking their reports."""

from gca.core.policy import helpers
from gca.core.policy.decide import MAX_HELPER_RESTARTS
from gca.core.schema import records as r
from gca.core.schema.mission import Objective
from gca.core.schema.results import Verdict
from tests.unit.core.support import (
    FINAL_THOUGHT,
    REFUSES_CALL,
    Like,
    Simulation,
    call,
    decision_after,
    ends,
    fault,
    gives_result,
    hands_off,
    ran,
    reply,
    table,
)

DELEGATED = reply(call("delegate", "a", task="Count the files."))


def helper(*events, name="a"):
    return [r.HelperEvent(name, event) for event in events]


def helper_decides(decision, name="a"):
    return Like(r.HelperDecision, helper=name, decision=decision)


def delegation(name, *, read_only):
    return call("delegate", name, task="Look.", read_only=read_only)


@table(
    {
        "it starts": ([DELEGATED], Like(r.StartHelper, helper="a", role="delegate", read_only=False)),
        "it is born": ([DELEGATED, r.StartHelper], helper_decides(Like(r.StartContext))),
        "its calls are run": ([DELEGATED, *helper(reply(call("bash")))], helper_decides(Like(r.RunTool))),
        "it cannot delegate": (
            [DELEGATED, *helper(reply(call("delegate", task="More.")))],
            helper_decides(REFUSES_CALL),
        ),
        "a read-only one cannot run commands": (
            [reply(delegation("a", read_only=True)), *helper(reply(call("bash")))],
            helper_decides(REFUSES_CALL),
        ),
        "it finishes with no checks": (
            [DELEGATED, *helper(reply(call("finish", summary="Three.")))],
            helper_decides(ends("finished", detail="Three.")),
        ),
        "a reply in words is its report": (
            [DELEGATED, *helper(reply(text="Three."))],
            helper_decides(ends("finished", detail="Three.")),
        ),
        "the Primary gets its report": (
            [DELEGATED, *helper(reply(text="Three.")), r.HelperDecision],
            gives_result(failed=False),
        ),
        "its own failure is reported to the Primary": (
            [DELEGATED, *helper(fault("rejected")), r.HelperDecision],
            gives_result(failed=True),
        ),
        "a refused key pauses the whole mission": ([DELEGATED, *helper(fault("key"))], ends("key")),
        "no task": ([reply(call("delegate"))], REFUSES_CALL),
        "an empty task": ([reply(call("delegate", task=" "))], REFUSES_CALL),
        "an unknown argument": ([reply(call("delegate", task="Look.", speed="fast"))], REFUSES_CALL),
        "a null argument is left out": ([reply(call("delegate", task="Look.", read_only=None))], Like(r.StartHelper)),
    }
)
def test_a_delegate(steps, expected):
    assert decision_after(*steps) == expected


@table(
    {
        "read-only ones run together": ([True, True], 2),
        "one that writes runs alone": ([False, True], 1),
        "one that writes waits its turn": ([True, False, True], 1),
        "there is a limit": ([True] * 9, helpers.MAX_PARALLEL_DELEGATES),
    },
    "read_only, running",
)
def test_delegates_in_parallel(read_only, running):
    calls = [delegation(str(number), read_only=each) for number, each in enumerate(read_only)]
    mission = Simulation().play(reply(*calls), r.AwaitHelper)
    assert mission.state.helper_requests.in_flight == {each.id for each in calls[:running]}


@table(
    {
        "nothing by default": ({}, []),
        "the Primary's words": ({"context_depth": "all"}, ["my words"]),
        "and tool results": ({"context_depth": "recent", "context_scope": "full"}, ["my words", "its output"]),
    },
    "arguments, seen",
)
def test_what_a_delegate_sees_of_the_primary(arguments, seen):
    earlier = [reply(call("bash"), text="my words"), ran("its output")]
    task = decision_after(*earlier, reply(call("delegate", task="Look.", **arguments))).task
    assert [text for text in ("my words", "its output") if text in task] == seen


@table(
    {
        "the first time": (1, r.RestartHelper()),
        "the last time": (MAX_HELPER_RESTARTS, r.RestartHelper()),
        "too often": (MAX_HELPER_RESTARTS + 1, ends("stuck")),
    },
    "handoffs, expected",
)
def test_a_delegate_that_fills_its_context(handoffs, expected):
    one_life = helper(reply(call("bash"), size=18_000), reply(text=FINAL_THOUGHT))
    mission = Simulation().play(DELEGATED, *one_life * handoffs)
    while not mission.state.helpers["a"].handoff:
        mission.record(decision := mission.next_decision())
        if event := mission.usual_outcome(decision):
            mission.record(event)
    assert mission.next_decision() == helper_decides(expected)


@table(
    {
        "it approves": ([reply(call("finish", summary="Good."))], hands_off("finished")),
        "it rejects": ([reply(call("reject", reason="No page."))], REFUSES_CALL),
        "it fails, which does not block the work": (
            [reply(text="Let me see."), fault("rejected")],
            hands_off("finished"),
        ),
        "it fails after rejecting in words": ([reply(text="The page is missing."), fault("rejected")], REFUSES_CALL),
    },
    "events, expected",
)
def test_the_reviewer_of_an_objective_with_no_checks(events, expected):
    finish = [reply(call("finish", "a", summary="Done.")), r.ChecksRan(Verdict(generation=1))]
    assert decision_after(*finish, *helper(*events), r.HelperDecision, objective=Objective("Work.")) == expected


def test_a_helper_does_not_curate_memory():
    overflowing = r.VaultLoaded(fact_count=100, memory_overflows=True)
    decision = decision_after(overflowing, DELEGATED, r.StartHelper, mission={"facts_after_curation": 100})
    assert decision == helper_decides(Like(r.StartContext, agent="primary"))
