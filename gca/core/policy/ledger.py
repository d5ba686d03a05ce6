"""Builds the ledger: the part of a handoff that the supervisor observed, and no model wrote."""

import msgspec
from msgspec.structs import replace

from gca.core.policy.handoff_strategies import STRATEGIES
from gca.core.policy.stuck import call_fingerprint, was_waiting
from gca.core.schema.handoff import Action, Ledger
from gca.core.schema.messages import ToolCall
from gca.core.schema.results import Step
from gca.core.state.generation import State
from gca.core.state.parts import AnsweredCall
from gca.core.text import clip, one_line

MIN_LAST_STEPS = 3
EARLIER_RESULT_TOKENS = 150
ARGUMENT_TOKENS = 150
# A call is summarised by the first of these arguments that it has, or by all of its arguments if it has none of them.
_MAIN_ARGUMENTS = ("command", "pattern", "path", "query", "name", "id", "question", "summary", "task", "evidence")


def build_ledger(state: State) -> Ledger:
    assert state.ending and state.ending.diff
    calls = state.work.calls
    return Ledger(
        changes=state.ending.diff.changes,
        actions=tuple(Action(summarise_call(each.call), each.output.exit_code, each.failed) for each in calls),
        last_steps=() if STRATEGIES[state.ending.cause].clean_slate else _last_steps(state),
        verdict=state.mission.verdict,
        jobs=state.ending.diff.jobs,
    )


def summarise_call(call: ToolCall, width: int = 200) -> str:
    """The tool's name and its main argument, on one line."""
    subject = next((call.arguments[key] for key in _MAIN_ARGUMENTS if key in call.arguments), None)
    if subject is None:
        subject = msgspec.json.encode(call.arguments).decode() if call.arguments else ""
    return one_line(f"{call.name} {subject}", width)


def clip_arguments(call: ToolCall, tokens: int) -> ToolCall:
    arguments = {key: clip(value, tokens) if isinstance(value, str) else value for key, value in call.arguments.items()}
    return ToolCall(call.name, arguments)


def _last_steps(state: State) -> tuple[Step, ...]:
    """The last few steps. The results of the latest reply's calls are kept whole, since no agent has acted on them.

    A generation that made too few calls passes on the steps that it inherited.
    """
    previous = state.mission.handoff
    inherited = previous.ledger.last_steps if previous else ()
    batch_sizes = [len(reply.calls) for reply in state.replies["work"] if reply.calls]
    kept_whole = batch_sizes[-1] if batch_sizes else len(inherited)
    count = max(kept_whole, MIN_LAST_STEPS)
    steps = [*inherited, *map(_as_step, state.work.calls[-count:])][-count:]
    return tuple(
        replace(
            step,
            call=clip_arguments(step.call, ARGUMENT_TOKENS),
            result=step.result if index >= len(steps) - kept_whole else clip(step.result, EARLIER_RESULT_TOKENS),
        )
        for index, step in enumerate(steps)
    )


def _as_step(answered: AnsweredCall) -> Step:
    call, result, failed, output = answered
    return Step(call, result, output.exit_code, failed, call_fingerprint(answered), was_waiting(answered))
