"""Answering tool calls, and choosing between another request and a handoff."""

from gca.core.schema import records as r
from gca.core.schema.messages import Message, ToolCall
from gca.core.schema.mission import Objective
from tests.unit.core.support import (
    ASKS_FOR_WORK,
    REFUSES_CALL,
    Like,
    blocked,
    call,
    decision_after,
    ends,
    fault,
    gives_result,
    hands_off,
    make_setup,
    note,
    one_step,
    ran,
    reply,
    table,
    tells_primary,
)

BASH = call("bash", command="ls")
AMENDED = r.ObjectiveAmended(Objective("More."))


@table(
    {
        "a call is run": ([reply(BASH)], Like(r.RunTool, call=BASH)),
        "its output becomes its result": (
            [reply(BASH), ran()],
            Like(r.AppendMessage, message=Like(Message, sender="tool", call_id=BASH.id, failed=False)),
        ),
        "a failure is passed on": ([reply(BASH), ran(failed=True)], gives_result(failed=True)),
        "calls run in order": ([reply(call("search"), BASH), r.AppendMessage], Like(r.RunTool, call=BASH)),
        "a call is not run again after a crash": ([reply(BASH), r.RunTool, r.RunStarted(make_setup())], REFUSES_CALL),
        "a call whose outcome is unknown": ([reply(BASH), ran(stopped="unknown")], REFUSES_CALL),
        "a call in a reply that was cut off": ([reply(BASH, stop="cut")], REFUSES_CALL),
        "a call in a refusal": ([reply(BASH, stop="refusal")], REFUSES_CALL),
        "arguments that are not JSON": ([reply(ToolCall("bash", id="1", unparsed="{"))], REFUSES_CALL),
        "a tool that does not exist": ([reply(call("no_such_tool"))], REFUSES_CALL),
        "a tool that is not the Primary's": ([reply(call("reject", reason="No."))], REFUSES_CALL),
        "a call from before an amendment": ([reply(BASH), AMENDED], REFUSES_CALL),
    }
)
def test_a_tool_call(steps, expected):
    assert decision_after(*steps) == expected


@table(
    {
        "work goes on": (one_step(), ASKS_FOR_WORK),
        "a reply with no call gets a reminder": ([reply(text="Done.")], tells_primary(purpose=None)),
        "only one reminder": ([reply(text="Done."), r.AppendMessage], ASKS_FOR_WORK),
        "a note is delivered": ([*one_step(), note()], tells_primary(delivers_notes=True)),
        "a note waits for the open calls": ([reply(BASH), note()], Like(r.RunTool)),
        "the operator asks for a handoff": ([*one_step(), note(handoff=True)], hands_off("operator")),
        "the objective is amended": ([*one_step(), AMENDED], hands_off("amended")),
        "a model that declines gets a reminder": ([reply(text="I will not.", stop="refusal")], tells_primary()),
        "a classifier's refusal ends the context": ([*one_step(), blocked()], hands_off("refused")),
        "so does a refusal with no words": ([*one_step(), reply(stop="refusal")], hands_off("refused")),
        "the script ends": ([fault("yield")], hands_off("script")),
        "the context is stale": ([*one_step(), fault("stale")], hands_off("stale")),
        "a birth is stale": ([fault("stale")], ends("misconfigured")),
        "the provider is busy": ([fault("busy")], Like(r.WaitToRetry, agent="primary")),
        "the wait is over": ([fault("busy"), r.WaitToRetry], ASKS_FOR_WORK),
        "the key is refused": ([fault("key")], ends("key")),
    }
)
def test_between_requests(steps, expected):
    assert decision_after(*steps) == expected


@table(
    {
        "below the mark, after the notice": ([*one_step(size=9_500), r.AppendMessage], ASKS_FOR_WORK),
        "at the mark": (one_step(size=10_000), hands_off("lifespan")),
        "the last reply's calls still run": ([reply(BASH, size=10_000)], Like(r.RunTool)),
    }
)
def test_the_handoff_mark(steps, expected):
    assert decision_after(*steps, lifespan=20_000, handoff_at=0.5) == expected


def test_every_generation_gets_one_request():
    assert decision_after(r.StartContext, handoff_at=0.01) == ASKS_FOR_WORK


@table(
    {
        "after some work": ([*one_step(), fault("overflow")], hands_off("overflow")),
        "at birth, when a successor would be no smaller": ([fault("overflow")], ends("overflow")),
        "with a window too small to use": ([*one_step(), fault("overflow", limit=4_000)], ends("overflow")),
        "because too much output was asked for": (
            [fault("overflow", limit=9_000, counts_output=True)],
            r.WaitToRetry("primary", 0),
        ),
    }
)
def test_an_overflow(steps, expected):
    assert decision_after(*steps) == expected


def test_a_result_is_clipped_near_the_window_and_kept_whole_for_the_successor():
    text = "word " * 1_500
    result = decision_after(reply(BASH, size=18_000), ran(text, tokens=1_500), window=20_000)
    assert text.strip() in result.unclipped_result
    assert len(result.message.text) < len(text) / 2
