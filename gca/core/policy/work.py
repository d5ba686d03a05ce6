"""Every agent's working loop: answer each call, then ask again, until the generation has to end."""

from collections.abc import Callable

from msgspec.structs import replace

from gca.core.policy import budget, helpers, orders, shadow
from gca.core.policy.model_calls import after_fault, ask
from gca.core.policy.modes import MODES
from gca.core.policy.stuck import stuck_generation
from gca.core.policy.wording import answer, fit_notes, say, show_output, show_verdict, tell
from gca.core.schema.messages import Message, ToolCall
from gca.core.schema.mission import Cause, Output
from gca.core.schema.records import (
    AppendMessage,
    Decision,
    EndRun,
    RunChecks,
    RunTool,
    StartHandoff,
    StartHelper,
    WaitToRetry,
)
from gca.core.schema.setup import MIN_LIFESPAN
from gca.core.state.generation import State
from gca.core.text import clip, estimate


def work(state: State) -> Decision:
    primary = state.primary
    if not state.running and (decision := orders.settle(state)):
        return decision
    if primary.open_calls:
        served = _serve(state, primary.open_calls[0])
        return _squeeze(state, served) if isinstance(served, AppendMessage) else served
    if primary.meter.truncated or (primary.fault and primary.fault.kind == "overflow"):
        return _overflowed(state)
    if cause := _cause_to_retire(state):
        return StartHandoff(cause, primary.meter.size)
    if primary.fault:
        return after_fault(state, "primary")
    if state.mission.inbox:
        text = say(state, "operator", notes=fit_notes(state, state.mission.inbox))
        return AppendMessage(Message("user", text), estimate(text), delivers=True)
    if report := _plain_report(state):
        return EndRun("finished", report)
    if decision := orders.announce(state) or stuck_generation(state) or shadow.watch(state):
        return decision
    if primary.reply and not primary.reply.calls:
        return tell(state, "nudge", stop=primary.reply.stop, tools=[tool.name for tool in primary.tools])
    return ask(state, "primary", budget.working_room(state))


def _plain_report(state: State) -> str:
    """A delegate that answers in words has answered."""
    reply, is_delegate = state.primary.reply, state.seat and state.seat.role == "delegate"
    return reply.text.strip() if is_delegate and reply and reply.stop == "end" and not reply.calls else ""


def _cause_to_retire(state: State) -> Cause | None:
    primary = state.primary
    if state.amended:
        return "amended"
    if state.dismissed:
        return "operator"
    if primary.fault and primary.fault.kind == "yield":
        return "script"
    if primary.fault and primary.fault.kind == "stale" and state.answers["work"]:
        return "stale"
    if state.board.closed and state.mission.order and MODES[state.setup.settings.mode].resets:
        return "reset"
    # A threshold below the size of a birth must still allow one request, or no generation would do anything.
    if budget.is_full(state) and state.answers["work"]:
        return "lifespan"
    return None


def _overflowed(state: State) -> StartHandoff | WaitToRetry | EndRun:
    primary = state.primary
    size, window = primary.meter.size, state.mission.window
    asked_too_much = primary.fault and primary.fault.counts_output and size + primary.max_output > state.window
    if asked_too_much and size < budget.threshold(state) and state.lifespan >= MIN_LIFESPAN and primary.failures == 1:
        return WaitToRetry("primary", 0)  # the next request leaves the reply only the room that there is
    # A successor helps only if it will be smaller than what has just failed.
    smaller = state.answers["work"] or (window is not None and size > window)
    if smaller and state.lifespan >= MIN_LIFESPAN:
        return StartHandoff("overflow", size)
    return EndRun(
        "overflow", primary.fault.message if primary.fault else f"it silently cuts prompts to {window:,} tokens"
    )


def _serve(state: State, call: ToolCall) -> Decision:
    primary = state.primary
    assert primary.reply
    if state.output and state.output.stopped != "unknown":
        return _result(state, call, state.output)
    if state.running:
        return answer(state, "results.outcome_unknown")
    if primary.reply.stop != "end":
        return answer(state, "results.not_run", stop=primary.reply.stop)
    if call.unparsed is not None:
        return answer(state, "results.bad_json", text=clip(call.unparsed, 40))
    if call.name not in (names := [tool.name for tool in primary.tools]):
        return answer(state, "results.unknown_tool", name=clip(call.name, 20), tools=names)
    if state.amended and not state.asked:
        return answer(state, "results.amended")
    if call.name in _SERVED:
        return _SERVED[call.name](state, call)
    return budget.out_of_time(state) or RunTool(call, budget.result_tokens(state))


def _result(state: State, call: ToolCall, output: Output) -> AppendMessage:
    text = show_output(state, output)
    frame = max(0, len(text) - len(output.head) - len(output.tail)) // 3
    return AppendMessage(Message("tool", text, call_id=call.id, failed=output.failed), output.tokens + frame)


def _squeeze(state: State, result: AppendMessage) -> AppendMessage:
    """Keep room for the handoff. The successor gets the result as it would have been."""
    room, whole = budget.result_room(state), result.message.text
    if result.tokens <= max(room, budget.SQUEEZED):
        return result
    text = say(state, "results.squeezed", text=clip(whole, room - budget.SQUEEZED))
    return AppendMessage(replace(result.message, text=text), estimate(text), whole=whole)


def _finish(state: State, call: ToolCall) -> Decision:
    if not (summary := str(call.arguments.get("summary") or "").strip()):
        return answer(state, "results.missing_argument", name="summary")
    if state.seat:
        return EndRun("finished", summary)
    if state.mission.inbox:
        return answer(state, "results.note_waiting")
    if (plan := state.board.plan) and plan.open:
        return answer(state, "results.plan_open", plan=plan)
    if state.verdict is None:
        return budget.out_of_time(state) or RunChecks(budget.result_tokens(state))
    if not state.verdict.passed:
        return answer(state, "results.not_finished", checks=show_verdict(state, "checks"))
    if not state.verdict.results:
        review = helpers.review(state, StartHelper(call.id, "review", say(state, "review", order=None)))
        if not isinstance(review, helpers.Report):
            return review
        if review.rejected:
            return answer(state, "results.reviewed", report=review)
    return StartHandoff("finished", state.size)


def _reject(state: State, call: ToolCall) -> Decision:
    reason = str(call.arguments.get("reason") or "").strip()
    return EndRun("disapproved", reason) if reason else answer(state, "results.missing_argument", name="reason")


def _ask_operator(state: State, call: ToolCall) -> Decision:
    question = str(call.arguments.get("question") or "").strip()
    if not question:
        return answer(state, "results.missing_argument", name="question")
    if not state.asked and state.mission.inbox:  # written before the question, so not its answer
        return answer(state, "results.note_waiting")
    if not state.asked:
        return EndRun("question", question)
    return answer(state, "results.asked", failed=False, answered=bool(state.mission.inbox or state.amended))


# Tools that are the supervisor's own business, and so never leave the core.
_SERVED: dict[str, Callable[[State, ToolCall], Decision]] = {
    "finish": _finish,
    "reject": _reject,
    "ask_operator": _ask_operator,
    "complete": orders.complete,
    "delegate": helpers.delegate,
}
