"""What paused a mission must not pause the next run again by itself."""

from gca.core.policy import orders
from gca.core.schema import records as r
from gca.core.schema.mission import Mission
from gca.core.schema.plan import Item
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    FINAL_THOUGHT,
    Like,
    Simulation,
    call,
    checks,
    decision_after,
    ends,
    fault,
    make_setup,
    note,
    one_step,
    reply,
    table,
)

RESUMED = r.RunStarted(make_setup())
IDLE_GENERATION = [*one_step(), note("", handoff=True), reply(text=FINAL_THOUGHT), r.HandoffPublished()]
UNMET = [reply(call("complete", evidence="Done.")), checks(passed=False, for_order=True), r.OrderClosed()]


@table(
    {
        "a failed request is sent again": ([*one_step(), fault("key")], {}, "key", ASKS_FOR_WORK),
        "a birth that no model answered is built again": ([fault("key")], {}, "key", Like(r.LoadVault)),
        "a window that was too small is forgotten": (
            [*one_step(), fault("overflow", limit=4_000)],
            {},
            "overflow",
            ASKS_FOR_WORK,
        ),
        "idle generations are counted from zero": (
            IDLE_GENERATION,
            {"mission": {"idle_generations": 2}},
            "stuck",
            Like(r.OpenGeneration, mission=Like(Mission, idle_generations=0)),
        ),
        "an item gets more tries": (
            UNMET * (orders.MAX_FOLLOW_UPS + 1),
            {"plan": [Item("1", "Build it", check="make")]},
            "order",
            Like(r.OpenOrder),
        ),
        "a limit still holds": (
            IDLE_GENERATION,
            {"mission": {"generation": 50}},
            "max_generations",
            ends("max_generations"),
        ),
        "a request to stop is forgotten": ([*one_step(), r.StopRequested()], {}, "interrupted", ASKS_FOR_WORK),
    },
    "steps, options, reason, expected",
)
def test_the_run_after_a_pause(steps, options, reason, expected):
    mission = Simulation(**options).play(*steps)
    assert mission.next_decision() == ends(reason)
    assert mission.play(r.EndRun, RESUMED).next_decision() == expected


def test_the_baseline_runs_again_after_a_conflict():
    conflict = [checks(passed=True, generation=0, tampered=("a",)), r.EndRun]
    assert decision_after(*conflict, RESUMED, r.VaultLoaded()) == Like(r.RunChecks, baseline=True)


def test_a_birth_is_kept_after_a_crash():
    assert decision_after(r.CallModel, RESUMED) == ASKS_FOR_WORK


def test_a_usable_window_is_remembered_after_another_kind_of_pause():
    steps = [*one_step(), fault("overflow", limit=9_000), r.StopRequested(), r.EndRun, RESUMED]
    assert Simulation().play(*steps).state.lifespan == 9_000


@table(
    {
        "one that the stop abandoned is sent again": ("abandoned", Like(r.CallModel, agent="shadow", purpose="audit")),
        "one that failed is not": ("broken", Like(r.SaveHandoff)),
    },
    "kind, expected",
)
def test_a_request_to_the_shadow(kind, expected):
    audit = [*one_step(size=18_000), reply(text=FINAL_THOUGHT), fault(kind, "shadow")]
    resumed = r.RunStarted(make_setup(shadow=True))
    assert decision_after(*audit, r.StopRequested(), r.EndRun, resumed, shadow=True) == expected
