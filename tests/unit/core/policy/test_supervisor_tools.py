"""The tools that policy answers itself. `delegate` and `complete` are tested with helpers and orders."""

from gca.core.schema import records as r
from gca.core.schema.mission import Objective
from gca.core.schema.plan import Item
from gca.core.schema.results import Verdict
from tests.unit.core.support import (
    REFUSES_CALL,
    Like,
    call,
    checks,
    decision_after,
    ends,
    gives_result,
    hands_off,
    make_setup,
    note,
    reply,
    table,
    tells_primary,
)

FINISH = reply(call("finish", summary="All done."))
QUESTION = reply(call("ask_operator", question="Which port?"))
RESUMED = r.RunStarted(make_setup())


@table(
    {
        "it runs the checks": ([FINISH], Like(r.RunChecks, baseline=False, order_commands="")),
        "they pass": ([FINISH, checks(passed=True)], hands_off("finished")),
        "they fail": ([FINISH, checks(passed=False)], REFUSES_CALL),
        "a protected file had changed": ([FINISH, checks(passed=True, tampered=("a",))], REFUSES_CALL),
        "a second call runs them again": ([FINISH, checks(passed=False), FINISH], Like(r.RunChecks)),
        "so does a new run": ([FINISH, checks(passed=True), RESUMED], Like(r.RunChecks)),
        "a baseline that passed does not count": ([checks(passed=True, generation=0), FINISH], Like(r.RunChecks)),
        "there are no checks": ([FINISH, r.ChecksRan(Verdict(generation=1))], Like(r.StartHelper, role="review")),
        "there is no summary": ([reply(call("finish", summary=" "))], REFUSES_CALL),
        "a note is waiting": ([FINISH, note()], REFUSES_CALL),
        "a note comes during the checks": ([FINISH, checks(passed=True), note()], REFUSES_CALL),
    }
)
def test_finish(steps, expected):
    assert decision_after(*steps) == expected


def test_finish_is_refused_while_the_plan_has_open_items():
    assert decision_after(FINISH, plan=[Item("1", "Build it")]) == REFUSES_CALL


def test_a_failed_finish_shows_what_the_check_printed():
    assert "what the check printed" in decision_after(FINISH, checks(passed=False)).message.text


@table(
    {
        "it pauses the mission": ([QUESTION], ends("question", detail="Which port?")),
        "there is no question": ([reply(call("ask_operator"))], REFUSES_CALL),
        "an earlier note is waiting": ([QUESTION, note()], REFUSES_CALL),
        "it is answered": ([QUESTION, r.EndRun, RESUMED, note()], gives_result(failed=False)),
        "the answer follows the result": (
            [QUESTION, r.EndRun, RESUMED, note(), r.AppendMessage],
            tells_primary(delivers_notes=True),
        ),
        "it is answered by an amendment": (
            [QUESTION, r.EndRun, r.ObjectiveAmended(Objective("More.")), RESUMED],
            gives_result(failed=False),
        ),
        "it is not asked twice": ([QUESTION, r.EndRun, RESUMED], gives_result(failed=False)),
    }
)
def test_ask_operator(steps, expected):
    assert decision_after(*steps) == expected


@table(
    {"with a reason": ("No page.", ends("disapproved", detail="No page.")), "with none": ("", REFUSES_CALL)},
    "reason, expected",
)
def test_reject(reason, expected):
    rejection = r.HelperEvent(FINISH.reply.calls[0].id, reply(call("reject", reason=reason)))
    decision = decision_after(FINISH, r.ChecksRan(Verdict(generation=1)), rejection)
    assert decision == Like(r.HelperDecision, decision=expected)


def test_complete_is_refused_when_there_is_no_order():
    assert decision_after(reply(call("complete", evidence="Done."))) == gives_result(failed=True, evidence=None)
