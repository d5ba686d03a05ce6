"""Turns the core's values into the text that a model reads, through the templates in `prompts/`."""

from collections.abc import Sequence

from msgspec.structs import replace

from gca.core.policy import budget
from gca.core.schema.handoff import OperatorNote
from gca.core.schema.messages import Message
from gca.core.schema.records import AppendMessage, Purpose
from gca.core.schema.results import Output
from gca.core.state.generation import State
from gca.core.templates import render_template
from gca.core.text import clip, estimate

NOTES_SHARE = 0.15  # The operator's notes may take this share of the lifespan together.
TOKENS_AROUND_NOTE = 15
MIN_NOTE_TOKENS = 60


def render(state: State, template: str, /, **values: object) -> str:
    return render_template(state.setup.templates, template, **values)


def user_message(state: State, template: str, /, purpose: Purpose | None = None, **values: object) -> AppendMessage:
    text = render(state, template, **values)
    return AppendMessage(Message("user", text), estimate(text), purpose)


def tool_result(state: State, template: str, /, failed: bool = True, **values: object) -> AppendMessage:
    """A result for the Primary's first open call, which the supervisor gives without running a tool."""
    text = render(state, template, **values)
    return AppendMessage(Message("tool", text, call_id=state.primary.open_calls[0].id, failed=failed), estimate(text))


def fit_notes(state: State, notes: Sequence[OperatorNote]) -> list[OperatorNote]:
    """The notes word for word, if they fit their share. Otherwise long ones are clipped and the oldest are emptied."""
    room = budget.share_of_lifespan(state, NOTES_SHARE)
    if sum(estimate(note.text) + TOKENS_AROUND_NOTE for note in notes) <= room:
        return list(notes)
    kept = min(len(notes), max(1, room // (MIN_NOTE_TOKENS + TOKENS_AROUND_NOTE)))
    omitted = len(notes) - kept
    texts = ["" for _ in range(omitted)] + [clip(n.text, room // kept - TOKENS_AROUND_NOTE) for n in notes[omitted:]]
    texts[-1] = render(state, "lines.cut_notes", text=texts[-1], vault=state.setup.vault, omitted=omitted)
    return [replace(note, text=text) for note, text in zip(notes, texts, strict=True)]


def render_output(state: State, output: Output) -> str:
    return render(state, "output", output=output)


def render_verdict(state: State, *, with_output: bool = True) -> str:
    """The latest result of the objective's checks. Their output is left out once it is too old to be of use."""
    verdict = state.mission.verdict
    assert verdict
    fresh = with_output and verdict.generation >= state.mission.generation - 1
    checks = [(result, render_output(state, result.output)) for result in verdict.results]
    return render(state, "checks", verdict=verdict, checks=checks, fresh=fresh)
