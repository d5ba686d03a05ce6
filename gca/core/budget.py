"""How much room each thing gets, and when the mission's limits are reached."""

from gca.core.records import End
from gca.core.state import State

RESULT_SHARE = 0.1
MAX_RESULT = 10_000
MIN_RESULT = 40
MIN_REPLY = 256
RESULT_FRAME = 70  # the notice around a clipped result


def threshold(state: State) -> int:
    return int(state.lifespan * state.setup.settings.handoff_at)


def room(state: State) -> int:
    """Tokens left in the Primary's real window."""
    return state.window - state.primary.meter.size


def working_room(state: State) -> int:
    """Tokens that work may use and still leave enough for the Termination Prompt and its answer."""
    return room(state) - max(int(0.07 * state.lifespan), int(850 * state.primary.meter.density))


def result_tokens(state: State) -> int:
    """Estimated tokens for the next result. A batch shares what is left, so every call gets an answer."""
    primary = state.primary
    share = primary.meter.unscale(working_room(state) / len(primary.open_calls)) - RESULT_FRAME
    usual = int(min(RESULT_SHARE * state.lifespan, MAX_RESULT) / primary.meter.density)
    return max(MIN_RESULT, min(usual, share))


def handoff_words(state: State) -> int:
    return min(max(state.lifespan // 100, 150), 600)


def time_left(state: State) -> float | None:
    limit = state.setup.settings.max_time
    return limit - (state.seconds - state.mission.budget_from.seconds) if limit else None


def out_of_time(state: State) -> End | None:
    left = time_left(state)
    return End("max_time") if left is not None and left <= 0 else None


def limit_reached(state: State) -> End | None:
    """Asked before every paid call."""
    mission, max_cost = state.mission, state.setup.settings.max_cost
    if max_cost and mission.spend.cost - mission.budget_from.cost >= max_cost:
        return End("max_cost")
    return out_of_time(state)


def out_of_generations(state: State) -> End | None:
    limit, mission = state.setup.max_generations, state.mission
    return End("max_generations") if limit and mission.generation - mission.budget_from.generation >= limit else None
