"""The limits on a mission, and the shares of a context."""

from datetime import timedelta

from gca.core.policy import budget
from gca.core.schema import records as r
from gca.core.schema.mission import BudgetStart, Spend
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    FINAL_THOUGHT,
    Like,
    call,
    decision_after,
    ends,
    fault,
    gives_result,
    make_setup,
    note,
    one_step,
    ran,
    reply,
    table,
)

HANDED_OFF = [*one_step(), note("", handoff=True), reply(text=FINAL_THOUGHT), r.HandoffPublished()]


@table(
    {
        "below the limit": ({"spend": Spend(cost=4.99)}, 5, ASKS_FOR_WORK),
        "at the limit": ({"spend": Spend(cost=5)}, 5, ends("max_cost")),
        "with no limit": ({"spend": Spend(cost=1_000)}, None, ASKS_FOR_WORK),
        "with a fresh budget": ({"spend": Spend(cost=9), "budget_start": BudgetStart(cost=5)}, 5, ASKS_FOR_WORK),
    },
    "mission, max_cost, expected",
)
def test_the_limit_on_cost(mission, max_cost, expected):
    assert decision_after(r.StartContext, mission=mission, max_cost=max_cost) == expected


@table(
    {
        "a request before the limit": ([timedelta(seconds=99), r.StartContext], ASKS_FOR_WORK),
        "a request at the limit": ([timedelta(seconds=100), r.StartContext], ends("max_time")),
        "a tool call": ([reply(call("bash")), timedelta(seconds=100), r.WarningIssued("")], ends("max_time")),
        "a result is still given": (
            [reply(call("bash")), ran(), timedelta(seconds=100), r.WarningIssued("")],
            gives_result(failed=False),
        ),
        "a wait is cut to the time left": (
            [timedelta(seconds=90), fault("busy", retry_after=60)],
            r.WaitToRetry("primary", 10),
        ),
        "the next generation": ([*HANDED_OFF, timedelta(seconds=100), r.WarningIssued("")], ends("max_time")),
    }
)
def test_the_limit_on_time(steps, expected):
    assert decision_after(*steps, max_time=100) == expected


@table(
    {
        "below the limit": ({"generation": 2}, {"max_generations": 3}, Like(r.OpenGeneration)),
        "at the limit": ({"generation": 3}, {"max_generations": 3}, ends("max_generations")),
        "with a fresh budget": (
            {"generation": 3, "budget_start": BudgetStart(generation=1)},
            {"max_generations": 3},
            Like(r.OpenGeneration),
        ),
        "a free model has a limit by default": ({"generation": 50}, {}, ends("max_generations")),
        "a limit on time lifts that": ({"generation": 50}, {"max_time": 100}, Like(r.OpenGeneration)),
    },
    "mission, settings, expected",
)
def test_the_limit_on_generations(mission, settings, expected):
    assert decision_after(*HANDED_OFF, mission=mission, **settings) == expected


@table(
    {
        "a tenth of the lifespan": (20_000, 1, 2_000),
        "never more than 10,000": (200_000, 1, 10_000),
        "less for a dense tokenizer": (20_000, 2, 1_000),
    },
    "lifespan, token_ratio, tokens",
)
def test_the_limit_on_a_tool_result(lifespan, token_ratio, tokens):
    decision = decision_after(
        reply(call("bash")), lifespan=lifespan, window=200_000, mission={"token_ratio": token_ratio}
    )
    assert decision == Like(r.RunTool, tokens=tokens)


def test_a_reply_is_limited_only_near_the_window():
    noticed = [*one_step(size=15_000), r.AppendMessage]
    far, near = (decision_after(*noticed, window=window) for window in (100_000, 20_000))
    assert far.max_output == make_setup().primary.max_output
    assert near.size + near.max_output <= 20_000 - budget.MIN_HANDOFF_TOKENS
