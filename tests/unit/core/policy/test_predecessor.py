"""Answering a call of `ask_predecessor`."""

from gca.core.policy.predecessor import ANSWER_TOKENS, MAX_QUESTIONS, QUESTION_TOKENS
from gca.core.schema import records as r
from gca.core.schema.messages import Fault, Reply
from gca.core.schema.mission import Spend
from gca.core.text import estimate
from tests.unit.core.support import (
    FINAL_THOUGHT,
    REFUSES_CALL,
    Like,
    Simulation,
    asks_for_handoff,
    call,
    decision_after,
    ends,
    fault,
    gives_result,
    make_setup,
    one_step,
    reply,
    table,
)

HANDS_OFF = [*one_step(), *asks_for_handoff(), reply(text=FINAL_THOUGHT), r.OpenGeneration]
ANSWER, RESUMED = r.PredecessorAnswered(Reply("8080")), r.RunStarted(make_setup())
ASKS_FIRST = Like(r.AskPredecessor, generation=1)


def asks(question="Which port?"):
    return reply(call("ask_predecessor", question=question))


def fails(kind):
    return r.PredecessorAnswered(fault=Fault(kind, "it failed"))


def answered(times):
    return [step for number in range(times) for step in (asks(f"Port {number}?"), ANSWER)]


@table(
    {
        "the question is sent": ([asks()], ASKS_FIRST),
        "the answer is the result": ([asks(), ANSWER], gives_result(failed=False)),
        "an empty question": ([asks(" ")], REFUSES_CALL),
        "an empty answer": ([asks(), r.PredecessorAnswered(Reply(" "))], REFUSES_CALL),
        "a refusal": ([asks(), r.PredecessorAnswered(Reply("No.", stop="refusal"))], REFUSES_CALL),
        "a failed request is not sent again": ([asks(), fails("busy")], REFUSES_CALL),
        "one that a stop abandoned is": ([asks(), fails("abandoned"), RESUMED], ASKS_FIRST),
        "so is one that a crash cut short": ([asks(), r.AskPredecessor, RESUMED], ASKS_FIRST),
        "an answer outlasts a crash": ([asks(), ANSWER, RESUMED], gives_result(failed=False)),
        "the last question": ([*answered(MAX_QUESTIONS - 1), asks()], ASKS_FIRST),
        "one too many": ([*answered(MAX_QUESTIONS), asks()], REFUSES_CALL),
        "each generation has its own questions": (
            [*answered(MAX_QUESTIONS), *HANDS_OFF, asks()],
            Like(r.AskPredecessor, generation=2),
        ),
    }
)
def test_in_the_second_generation(steps, expected):
    assert decision_after(*HANDS_OFF, *steps) == expected


@table(
    {
        "in the first generation": [],
        "after an overflow": [*one_step(), fault("overflow"), r.OpenGeneration],
        "after a stale context": [*one_step(), fault("stale"), r.OpenGeneration],
    },
    "steps",
)
def test_there_is_nobody_to_ask(steps):
    assert decision_after(*steps, asks()) == REFUSES_CALL


def test_no_question_is_sent_at_the_limit_on_cost():
    mission = Simulation(mission={"spend": Spend(cost=4)}, max_cost=5).play(*HANDS_OFF, asks())
    assert mission.play(r.RunStarted(make_setup(max_cost=4))).next_decision() == ends("max_cost")


def test_a_long_question_and_a_long_answer_are_clipped():
    mission = Simulation().play(*HANDS_OFF, asks("why " * 3_000))
    assert estimate(mission.next_decision().text) < QUESTION_TOKENS + 200
    assert mission.play(r.PredecessorAnswered(Reply("because " * 3_000))).next_decision().tokens < ANSWER_TOKENS + 50


def test_a_failed_request_uses_up_no_question():
    failed = [step for number in range(MAX_QUESTIONS) for step in (asks(f"Port {number}?"), fails("busy"))]
    assert decision_after(*HANDS_OFF, *failed, asks()) == ASKS_FIRST
