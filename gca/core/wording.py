"""Turns the core's values into the words a model reads, through the prompt templates."""

from gca.core.messages import Message
from gca.core.mission import Output
from gca.core.prompts import render
from gca.core.records import Purpose, Tell
from gca.core.state import State
from gca.core.text import estimate


def say(state: State, name: str, /, **values: object) -> str:
    return render(state.setup.templates, name, **values)


def tell(state: State, name: str, /, purpose: Purpose | None = None, **values: object) -> Tell:
    text = say(state, name, **values)
    return Tell(Message("user", text), estimate(text), purpose)


def answer(state: State, name: str, /, failed: bool = True, **values: object) -> Tell:
    """A result, written by the supervisor, for the first open call."""
    text = say(state, name, **values)
    return Tell(Message("tool", text, call_id=state.primary.open_calls[0].id, failed=failed), estimate(text))


def show_output(state: State, output: Output) -> str:
    return say(state, "output", output=output)


def show_verdict(state: State, name: str) -> str:
    verdict = state.mission.verdict
    assert verdict
    fresh = verdict.generation >= state.mission.generation - 1  # older output would only mislead
    checks = [(result, show_output(state, result.output)) for result in verdict.results]
    return say(state, name, verdict=verdict, checks=checks, fresh=fresh)
