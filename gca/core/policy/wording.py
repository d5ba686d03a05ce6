"""Turns the core's values into the words a model reads, through the prompt templates."""

from collections.abc import Sequence

from msgspec.structs import replace

from gca.core.schema.messages import Message
from gca.core.schema.mission import OperatorNote, Output
from gca.core.schema.records import AppendMessage, Purpose
from gca.core.state.generation import State
from gca.core.templates import render
from gca.core.text import clip, estimate

NOTES_SHARE = 0.15
NOTE_FRAME = 15
MIN_NOTE = 60


def say(state: State, name: str, /, **values: object) -> str:
    return render(state.setup.templates, name, **values)


def tell(state: State, name: str, /, purpose: Purpose | None = None, **values: object) -> AppendMessage:
    text = say(state, name, **values)
    return AppendMessage(Message("user", text), estimate(text), purpose)


def answer(state: State, name: str, /, failed: bool = True, **values: object) -> AppendMessage:
    """A result, written by the supervisor, for the first open call."""
    text = say(state, name, **values)
    return AppendMessage(Message("tool", text, call_id=state.primary.open_calls[0].id, failed=failed), estimate(text))


def fit_notes(state: State, notes: Sequence[OperatorNote]) -> list[OperatorNote]:
    """Verbatim, unless they would leave no room to work in. Then long ones are clipped, and the oldest emptied."""
    room = int(NOTES_SHARE * state.lifespan / state.mission.density)
    if sum(estimate(note.text) + NOTE_FRAME for note in notes) <= room:
        return list(notes)
    kept = min(len(notes), max(1, room // (MIN_NOTE + NOTE_FRAME)))
    texts = [""] * (len(notes) - kept) + [clip(note.text, room // kept - NOTE_FRAME) for note in notes[-kept:]]
    texts[-1] = say(state, "lines.cut_notes", text=texts[-1], vault=state.setup.vault, omitted=len(notes) - kept)
    return [replace(note, text=text) for note, text in zip(notes, texts, strict=True)]


def show_output(state: State, output: Output) -> str:
    return say(state, "output", output=output)


def show_verdict(state: State, name: str) -> str:
    verdict = state.mission.verdict
    assert verdict
    fresh = verdict.generation >= state.mission.generation - 1  # older output would only mislead
    checks = [(result, show_output(state, result.output)) for result in verdict.results]
    return say(state, name, verdict=verdict, checks=checks, fresh=fresh)
