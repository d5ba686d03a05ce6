"""The order of the phases, and how a run ends."""

from gca.core.policy.decide import decide
from gca.core.schema import records as r
from gca.core.schema.handoff import Handoff
from gca.core.schema.mission import Mission, Objective
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    FINAL_THOUGHT,
    Like,
    Simulation,
    call,
    checks,
    decision_after,
    ends,
    note,
    one_step,
    ran,
    reply,
    table,
)

HANDOFF_SAVED = [*one_step(), note("", handoff=True), reply(text=FINAL_THOUGHT), r.SaveHandoff]
FINISHED = [reply(call("finish", summary="All done.")), checks(passed=True), r.HandoffPublished()]
DELEGATE_IN_FLIGHT = [reply(call("delegate", "helper", task="Look.")), r.AwaitHelper]


@table(
    {
        "the vault is read first": ([], Like(r.LoadVault)),
        "then the baseline runs": ([r.VaultLoaded()], Like(r.RunChecks, baseline=True)),
        "then the Primary is born": ([checks(passed=False, generation=0)], Like(r.StartContext, agent="primary")),
        "a baseline that passes does not end the mission": ([checks(passed=True, generation=0)], Like(r.StartContext)),
        "a baseline that changes protected files": (
            [checks(passed=True, generation=0, tampered=("a", "b"))],
            ends("conflict", detail="a, b"),
        ),
        "a new Primary is asked to work": ([r.StartContext], ASKS_FOR_WORK),
        "a saved handoff is published": (HANDOFF_SAVED, r.PublishHandoff()),
        "then the next generation opens with it": (
            [*HANDOFF_SAVED, r.HandoffPublished()],
            Like(r.OpenGeneration, mission=Like(Mission, generation=2, handoff=Like(Handoff, generation=1))),
        ),
        "the baseline runs only once": ([*HANDOFF_SAVED, r.VaultLoaded()], Like(r.StartContext)),
        "a finished mission ends with its summary": (FINISHED, ends("finished", detail="All done.")),
        "an amendment reopens it": (
            [*FINISHED, r.ObjectiveAmended(Objective("More."))],
            Like(r.OpenGeneration, mission=Like(Mission, objective=Objective("More."), verdict=None)),
        ),
        "a restore chooses the handoff to be born from": (
            [*FINISHED, r.WorkspaceRestored("the start")],
            Like(r.OpenGeneration, mission=Like(Mission, handoff=None, restored_to="the start")),
        ),
    }
)
def test_the_phases_follow_one_another(steps, expected):
    assert decision_after(*steps) == expected


@table(
    {
        "before the birth": ([r.StopRequested()], ends("interrupted", fingerprint="")),
        "before a call runs": ([reply(call("bash")), r.StopRequested()], ends("interrupted")),
        "a saved handoff is published first": ([*HANDOFF_SAVED, r.StopRequested()], r.PublishHandoff()),
        "unless the disk is full": ([*HANDOFF_SAVED, r.StopRequested("disk")], ends("disk")),
        "or its input is bad": ([*HANDOFF_SAVED, r.StopRequested("bad_input", "why")], ends("bad_input", detail="why")),
        "a finished mission still ends as finished": ([*FINISHED, r.StopRequested()], ends("finished")),
        "a helper's reply is collected first": ([*DELEGATE_IN_FLIGHT, r.StopRequested()], r.AwaitHelper()),
    }
)
def test_a_request_to_stop(steps, expected):
    assert decision_after(*steps) == expected


def test_the_end_of_a_run_holds_the_fingerprint_of_the_context():
    mission = Simulation().play(*one_step(), r.StopRequested())
    assert mission.next_decision() == ends("interrupted", fingerprint=mission.state.primary.fingerprint)


def test_deciding_changes_nothing():
    asked, untouched = (Simulation().play(reply(call("bash", "id")), ran()) for _ in range(2))
    assert decide(asked.state) == decide(asked.state)
    assert asked.state == untouched.state


def test_a_stop_collects_the_shadows_reply_without_waiting_for_it():
    audit_in_flight = [*one_step(size=18_000), reply(text=FINAL_THOUGHT), r.CallModel]
    assert decision_after(*audit_in_flight, r.StopRequested(), shadow=True) == r.AwaitShadow(0)
