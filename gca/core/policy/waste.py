"""Measures what a generation spent because it was part of a relay."""

from gca.core.schema.handoff import Waste
from gca.core.schema.results import Reading
from gca.core.state.generation import State

# A generation only read the same things again if this share of what it read came in results with no new line.
STALE_SHARE = 0.8
MIN_NEW_SIZE = 200  # A result with a new line counts as at least this many characters, however short it is.


def measure_waste(state: State) -> Waste:
    charges = [charge for charge in state.charges if charge.purpose not in ("work", "curate")]
    if state.ending and state.ending.cause == "seam":  # The last working reply was the final thought.
        charges += [charge for charge in state.charges if charge.purpose == "work"][-1:]
    tokens, cost = sum(charge.tokens for charge in charges), sum(charge.cost for charge in charges)
    return Waste(reread_share(state) or 0, tokens, round(cost, 8))


def latest_waste(state: State) -> Waste | None:
    """The figures of the latest generation that handed off to a successor."""
    handoff = state.handoff if state.handoff and state.handoff.cause != "finished" else state.mission.handoff
    return handoff.waste if handoff else None


def reread_share(state: State) -> float | None:
    """The share of this generation's tool output that an earlier one had seen, or None if none was measured."""
    readings = _readings(state)
    size = sum(reading.size for reading in readings)
    return round(sum(reading.reread for reading in readings) / size, 3) if size else None


def only_read_again(state: State) -> bool:
    """Whether nearly all that the generation read came in results with no new line. A delegate's report is new."""
    readings = _readings(state)
    stale = sum(reading.size for reading in readings if not reading.has_new_line)
    new = [reading.size for reading in readings if reading.has_new_line]
    new += [len(each.result) for each in state.work.calls if each.call.name == "delegate" and not each.failed]
    return stale > 0 and stale >= STALE_SHARE * (stale + sum(max(size, MIN_NEW_SIZE) for size in new))


def _readings(state: State) -> list[Reading]:
    return [each.output.reading for each in state.work.calls if each.output.reading]
