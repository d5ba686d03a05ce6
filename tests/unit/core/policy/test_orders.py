"""Opening, announcing, judging and closing orders."""

from msgspec.structs import replace

from gca.core.policy import orders
from gca.core.schema import records as r
from gca.core.schema.plan import Item, Order, OrderResult
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    Like,
    call,
    checks,
    decision_after,
    ends,
    fault,
    gives_result,
    hands_off,
    make_setup,
    note,
    reply,
    table,
    tells_primary,
)

CHECKED, REVIEWED = Item("1", "Build it", check="make"), Item("2", "Describe it")
COMPLETE = reply(call("complete", evidence="It builds."))
PASSED = [COMPLETE, checks(passed=True, for_order=True)]
UNMET = [COMPLETE, checks(passed=False, for_order=True)]


def closes(outcome, **fields):
    return Like(r.CloseOrder, result=Like(OrderResult, outcome=outcome, **fields))


def opens(id, **fields):
    return Like(r.OpenOrder, order=Like(Order, id=id, **fields))


def reviewer(event):
    return r.HelperEvent("order 2.1", event)


@table(
    {
        "the first order opens before the birth": ([checks(passed=False, generation=0)], opens("1.1", item=CHECKED)),
        "the birth announces it": ([r.StartContext], ASKS_FOR_WORK),
        "evidence gets a receipt": ([COMPLETE], gives_result(failed=False, evidence="It builds.")),
        "evidence is required": ([reply(call("complete"))], gives_result(failed=True, evidence=None)),
        "then the item's check runs": ([COMPLETE, r.AppendMessage], Like(r.RunChecks, order_commands="make")),
        "the check passes": (PASSED, closes("passed", evidence="It builds.")),
        "the check fails": (UNMET, closes("unmet")),
        "the check changes a protected file": (
            [COMPLETE, checks(passed=True, tampered=("a",), for_order=True)],
            closes("unmet"),
        ),
        "the item is edited": ([COMPLETE, r.PlanRead(replace(CHECKED, check="true"))], closes("superseded")),
        "a crash while closing": ([*PASSED, r.CloseOrder, r.RunStarted(make_setup())], closes("passed")),
        "the next item follows a pass": ([*PASSED, r.OrderClosed()], opens("2.1", follows="")),
        "a follow-up comes after a failure": ([*UNMET, r.OrderClosed()], opens("1.2", follows="1.1")),
        "a new order is announced": ([*PASSED, r.OpenOrder], tells_primary(announces_order="2.1")),
        "the last follow-up": (
            [*UNMET * orders.MAX_FOLLOW_UPS, r.OrderClosed()],
            opens(f"1.{orders.MAX_FOLLOW_UPS + 1}"),
        ),
        "too many failures": ([*UNMET * (orders.MAX_FOLLOW_UPS + 1), r.OrderClosed()], ends("order")),
    }
)
def test_an_item_with_a_check(steps, expected):
    assert decision_after(*steps, plan=[CHECKED, REVIEWED]) == expected


@table(
    {
        "a reviewer starts": ([COMPLETE, r.AppendMessage], Like(r.StartHelper, role="review", read_only=True)),
        "it approves": (
            [COMPLETE, reviewer(reply(call("finish", summary="Good."))), r.HelperDecision],
            closes("passed"),
        ),
        "it rejects": (
            [COMPLETE, reviewer(reply(call("reject", reason="No page."))), r.HelperDecision],
            closes("unmet", feedback="No page."),
        ),
        "it reaches no verdict": ([COMPLETE, reviewer(fault("rejected")), r.HelperDecision], closes("unreviewed")),
    }
)
def test_an_item_with_no_check(steps, expected):
    assert decision_after(*steps, plan=[REVIEWED]) == expected


@table(
    {
        "one that only groups its children": ({}, closes("passed")),
        "one with a check": ({"check": "make"}, Like(r.RunChecks, order_commands="make")),
        "one with an artifact": ({"artifact": "a page"}, Like(r.StartHelper, role="review")),
    },
    "fields, expected",
)
def test_a_parent_is_judged_without_going_to_the_primary(fields, expected):
    assert decision_after(r.OpenOrder, plan=[Item("1", "Parent", children=("2",), **fields)]) == expected


def test_a_parent_that_had_an_order_of_its_own_is_reviewed():
    plan = [Item("1", "Parent", children=("2",))]
    assert decision_after(r.OpenOrder, plan=plan, mission={"orders_opened": {"1": 1}}) == Like(r.StartHelper)


@table(
    {"in clean-slate mode": ({"mode": "clean-slate"}, "reset"), "past the soft mark": ({"soft_at": 0.01}, "order")},
    "settings, cause",
)
def test_a_handoff_between_orders(settings, cause):
    assert decision_after(*PASSED, r.OpenOrder, plan=[CHECKED, REVIEWED], **settings) == hands_off(cause)


def test_the_primary_is_told_when_the_plan_is_done():
    assert decision_after(*PASSED, r.OrderClosed(), plan=[CHECKED]) == tells_primary(announces_order="")


def test_a_follow_up_holds_what_the_check_printed():
    assert "what the check printed" in decision_after(*UNMET, r.OrderClosed(), plan=[CHECKED]).order.feedback


def test_a_reviewer_does_not_see_the_evidence():
    task = decision_after(COMPLETE, r.AppendMessage, plan=[REVIEWED]).task
    assert REVIEWED.title in task
    assert "It builds." not in task


def test_in_clean_slate_mode_the_generation_that_wrote_the_plan_does_not_work_on_it():
    planned = [reply(call("plan")), r.PlanRead(CHECKED), r.OpenOrder]
    assert decision_after(*planned, mode="clean-slate") == hands_off("reset")


def test_in_clean_slate_mode_a_note_between_orders_goes_to_the_next_generation():
    decision = decision_after(*PASSED, r.OpenOrder, note(), plan=[CHECKED, REVIEWED], mode="clean-slate")
    assert decision == hands_off("reset")
