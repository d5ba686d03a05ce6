"""Feeds recorded events back through the core, and compares what it decides with what was recorded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from gca.core.policy.decide import decide
from gca.core.reducer import apply
from gca.core.schema import records as r
from gca.core.schema.setup import Setup
from gca.core.state.context import seal
from gca.core.state.generation import State
from gca.errors import BadInput

Adjust = Callable[[Setup], Setup]


@dataclass(frozen=True)
class Place:
    generation: int
    line: int


@dataclass(frozen=True)
class Difference:
    place: Place
    recorded: r.Record
    derived: r.Decision | str | None
    """What the core decides now, or why it cannot. None if no decision differs, though an event was altered."""
    version: str
    """Of the gca that recorded it."""
    altered: Place | None = None
    """An earlier reply or result that no longer matches its seal."""


def first_difference(
    entries: Iterable[r.Entry],
    adjust: Adjust = lambda setup: setup,
    watch: Callable[[State, r.Entry], None] = lambda state, entry: None,
) -> Difference | None:
    """`adjust` gives the setup to use in place of each recorded one, to ask what would have changed."""
    state, place = None, Place(0, 0)
    altered: Difference | None = None
    for recorded in entries:
        entry = adjusted(recorded, adjust)
        record = entry.record
        place = (
            Place(record.mission.generation, 1)
            if isinstance(record, r.OpenGeneration)
            else Place(place.generation, place.line + 1)
        )
        if state and isinstance(record, r.Decision) and (derived := _derive(state)) != record:
            return Difference(place, record, derived, state.setup.version, altered.place if altered else None)
        if state and not altered and entry.seal != seal(record):
            altered = Difference(place, record, None, state.setup.version, place)
        try:
            state = apply(state, entry) if state else State.open(entry)
        except (LookupError, AssertionError):
            return Difference(place, record, "it does not follow from the lines before it", "")
        watch(state, entry)
    return altered


def adjusted(entry: r.Entry, adjust: Adjust) -> r.Entry:
    if isinstance(entry.record, r.OpenGeneration | r.RunStarted | r.CurationRequested):
        return replace(entry, record=replace(entry.record, setup=adjust(entry.record.setup)))
    return entry


def _derive(state: State) -> r.Decision | str:
    try:
        return decide(state)
    except BadInput as error:  # a recorded template may need what a later gca no longer gives it
        return str(error)
