"""Feeds a recording back through the core, to check it for damage and to compare its decisions with today's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from gca.core.policy import POLICY_VERSION
from gca.core.policy.decide import decide
from gca.core.reducer import apply
from gca.core.schema import records as r
from gca.core.schema.fingerprints import checksum
from gca.core.schema.setup import Setup
from gca.core.state.generation import State
from gca.errors import BadInput

AdjustSetup = Callable[[Setup], Setup]
"""Gives the setup to use in place of a recorded one, to find out what other settings or prompts would have changed."""

DOES_NOT_FOLLOW = "it does not follow from the lines before it"


@dataclass(frozen=True)
class Position:
    """A line in the journal file of a generation."""

    generation: int
    line: int


@dataclass(frozen=True)
class Difference:
    position: Position
    recorded: r.Record
    derived: r.Decision | str
    """What the core decides now, or the reason why it cannot decide."""
    gca_version: str = ""
    """The version of gca that made the recorded decision."""


@dataclass
class ReplayResult:
    difference: Difference | None = None
    """The first record that the core would not have written. The replay stops there."""
    altered: Position | None = None
    """The first reply or result that no longer matches its checksum."""
    uncompared_policy: int | None = None
    """The version of another policy, if that made some of the decisions and so they were not compared."""

    @property
    def passed(self) -> bool:
        return not self.difference and not self.altered


def replay(
    entries: Iterable[r.Entry],
    adjust: AdjustSetup = lambda setup: setup,
    on_entry: Callable[[State, r.Entry], None] = lambda state, entry: None,
    *,
    strict: bool = False,
) -> ReplayResult:
    """Replay `entries`, and call `on_entry` with the state after each.

    Decisions that another version of the policy made are expected to differ, so they are compared only with `strict`.
    """
    result, state, position = ReplayResult(), None, Position(0, 0)
    for recorded in entries:
        entry = with_adjusted_setup(recorded, adjust)
        record = entry.record
        if isinstance(record, r.OpenGeneration):
            position = Position(record.mission.generation, 1)
        else:
            position = Position(position.generation, position.line + 1)

        if state and isinstance(record, r.Decision):
            if not strict and state.setup.policy_version != POLICY_VERSION:
                result.uncompared_policy = state.setup.policy_version
            elif (derived := _derive(state)) != record:
                result.difference = Difference(position, record, derived, state.setup.version)
                break
        if not result.altered and entry.checksum != checksum(record):
            result.altered = position
        if not (state := apply_if_it_follows(state, entry)):
            result.difference = Difference(position, record, DOES_NOT_FOLLOW)
            break
        on_entry(state, entry)
    return result


def apply_if_it_follows(state: State | None, entry: r.Entry) -> State | None:
    """The state after `entry`, or None if the entry shows that an earlier line was changed or lost."""
    try:
        state = apply(state, entry) if state else State.open(entry)
        return state if _fingerprint_matches(state, entry.record) else None
    except (LookupError, AssertionError):
        return None


def with_adjusted_setup(entry: r.Entry, adjust: AdjustSetup) -> r.Entry:
    if isinstance(entry.record, r.OpenGeneration | r.RunStarted | r.CurationRequested):
        return replace(entry, record=replace(entry.record, setup=adjust(entry.record.setup)))
    return entry


def _fingerprint_matches(state: State, record: r.Record) -> bool:
    """Whether the context that the record saw is the one that the earlier lines add up to."""
    match record:
        case r.CallModel(agent):
            return record.fingerprint == state.contexts[agent].fingerprint
        case r.EndRun() if record.fingerprint:
            return record.fingerprint == state.primary.fingerprint
        case r.HelperDecision(helper, decision):
            return _fingerprint_matches(state.helpers[helper], decision)
    return True


def _derive(state: State) -> r.Decision | str:
    try:
        return decide(state)
    except BadInput as error:  # A template that was given for this replay may fail to render.
        return str(error)
