"""Builds the ledger: the part of a handoff that the supervisor observed."""

import msgspec
from msgspec.structs import replace

from gca.core.schema.messages import ToolCall
from gca.core.schema.mission import Action, Ledger, Step
from gca.core.state.generation import State
from gca.core.text import clip, one_line

LAST_STEPS = 3
EARLIER_RESULT_TOKENS = 150
ARGUMENT_TOKENS = 150
_SUBJECTS = ("command", "pattern", "path", "query", "name", "id", "question", "summary", "task", "evidence")


def summarise(call: ToolCall, width: int = 200) -> str:
    subject = next((call.arguments[key] for key in _SUBJECTS if key in call.arguments), None)
    if subject is None:
        subject = msgspec.json.encode(call.arguments).decode() if call.arguments else ""
    return one_line(f"{call.name} {subject}", width)


def build_ledger(state: State) -> Ledger:
    survey, previous = state.final_survey, state.mission.handoff
    assert survey
    clean_slate = state.retired and state.retired.cause == "reset"
    return Ledger(
        changes=survey.changes,
        actions=tuple(Action(summarise(step.call), step.exit_code, step.failed) for step in state.steps),
        last_steps=() if clean_slate else _last_steps(state, previous.ledger.last_steps if previous else ()),
        verdict=state.mission.verdict,
        jobs=survey.jobs,
    )


def _last_steps(state: State, inherited: tuple[Step, ...]) -> tuple[Step, ...]:
    """The latest batch of results is kept whole, since nobody has acted on it yet."""
    batches = [len(reply.calls) for reply in state.answers["work"] if reply.calls]
    whole = batches[-1] if batches else len(inherited)
    steps = [*inherited, *state.steps][-max(whole, LAST_STEPS) :]
    return tuple(
        replace(
            step,
            call=brief(step.call, ARGUMENT_TOKENS),
            result=step.result if index >= len(steps) - whole else clip(step.result, EARLIER_RESULT_TOKENS),
        )
        for index, step in enumerate(steps)
    )


def brief(call: ToolCall, tokens: int) -> ToolCall:
    arguments = {key: clip(value, tokens) if isinstance(value, str) else value for key, value in call.arguments.items()}
    return ToolCall(call.name, arguments)
