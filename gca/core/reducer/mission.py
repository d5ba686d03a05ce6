"""Changes to `state.mission` that several kinds of record share."""

from msgspec.structs import replace

from gca.core.schema.messages import Usage
from gca.core.schema.mission import Spend
from gca.core.schema.records import Agent
from gca.core.state.generation import State


def update_mission(state: State, **changes: object) -> None:
    state.mission = replace(state.mission, **changes)


def add_spend(state: State, agent: Agent, usage: Usage, *, guessed: bool) -> None:
    """Add one request to the mission's totals. `guessed` says that the provider did not report `usage`."""
    spend, model = state.mission.spend, state.model(agent)
    cost = model.cost(usage)
    total = Spend(
        spend.input + usage.input,
        spend.output + usage.output,
        spend.cached + usage.cache_read,
        round(spend.cost + cost, 8),
        spend.estimated or (cost > 0 and (guessed or model.price_estimated)),
    )
    update_mission(state, spend=total)


def clear_idle_count(state: State) -> None:
    update_mission(state, idle_generations=0)
    if state.ending and state.ending.published:
        state.ending.idle_count_cleared = True
