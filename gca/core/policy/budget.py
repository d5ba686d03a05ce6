"""How much room each thing gets, and when the mission's limits are reached."""

from gca.core.schema.records import EndRun
from gca.core.state.generation import State

RESULT_SHARE = 0.1
MAX_RESULT = 10_000
MIN_REPLY = 256
SQUEEZED = 40  # a result for which there is no room


def threshold(state: State) -> int:
    return int(state.lifespan * state.setup.settings.handoff_at)


def room(state: State) -> int:
    """Tokens left in the Primary's real window."""
    return state.window - state.primary.meter.size


def working_room(state: State) -> int:
    """Tokens that work may use and still leave enough for the Termination Prompt and its answer."""
    return room(state) - max(int(0.07 * state.lifespan), int(850 * state.primary.meter.density))


def is_full(state: State) -> bool:
    return state.primary.meter.size >= threshold(state) or working_room(state) < MIN_REPLY


def result_tokens(state: State) -> int:
    """Estimated tokens for one result."""
    return int(min(RESULT_SHARE * state.lifespan, MAX_RESULT) / state.primary.meter.density)


def result_room(state: State) -> int:
    """Estimated tokens that the next result can have in this window, with an answer for every call after it."""
    later = len(state.primary.open_calls) - 1
    return max(0, state.primary.meter.unscale(working_room(state)) - later * SQUEEZED)


def handoff_words(state: State) -> int:
    return min(max(state.lifespan // 100, 150), 600)


def time_left(state: State) -> float | None:
    limit = state.setup.settings.max_time
    return limit - (state.seconds - state.mission.budget_from.seconds) if limit else None


def out_of_time(state: State) -> EndRun | None:
    left = time_left(state)
    return EndRun("max_time") if left is not None and left <= 0 else None


def limit_reached(state: State) -> EndRun | None:
    """Asked before every paid call."""
    mission, max_cost = state.mission, state.setup.settings.max_cost
    if max_cost and mission.spend.cost - mission.budget_from.cost >= max_cost:
        return EndRun("max_cost")
    return out_of_time(state)


def out_of_generations(state: State) -> EndRun | None:
    limit, mission = state.setup.max_generations, state.mission
    return EndRun("max_generations") if limit and mission.generation - mission.budget_from.generation >= limit else None
