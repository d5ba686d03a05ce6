"""Feeds recorded events back through the core, and compares what it decides with what was recorded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from gca.core import records as r
from gca.core.decide import decide
from gca.core.messages import Request
from gca.core.setup import Setup
from gca.core.state import State


@dataclass(frozen=True)
class Difference:
    generation: int
    line: int
    recorded: r.Decision
    derived: r.Decision
    state: State
    """As it was just before."""


def first_difference(
    entries: Iterable[r.Entry],
    adjust: Callable[[Setup], Setup] = lambda setup: setup,
    on_request: Callable[[Request], None] = lambda request: None,
) -> Difference | None:
    """`adjust` gives the setup to use in place of each recorded one, to ask what would have changed."""
    state, line = None, 0
    for entry in entries:
        record = entry.record
        if isinstance(record, r.Open | r.Resumed | r.Commissioned):
            record = replace(record, setup=adjust(record.setup))
            entry = replace(entry, record=record)
        line = 1 if isinstance(record, r.Open) else line + 1
        if state and isinstance(record, r.Decision) and (derived := decide(state)) != record:
            return Difference(state.mission.generation + isinstance(record, r.Open), line, record, derived, state)
        state = state.apply(entry) if state else State.open(entry)
        if isinstance(record, r.Ask):
            on_request(state.request(record))
    return None
