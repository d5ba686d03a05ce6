"""Sending a context to its model, and what to do when that fails."""

from gca.core.policy import budget
from gca.core.schema.records import Agent, CallModel, EndRun, Reason, WaitToRetry
from gca.core.state.generation import State

FIRST_BACKOFF = 0.5
MAX_BACKOFF = 120
FIRST_CONTACT_TRIES = 3
_PAUSES: dict[str, Reason] = {"key": "key", "billing": "billing", "not_found": "misconfigured", "policy": "refused"}


def ask(state: State, agent: Agent, room: int) -> CallModel | EndRun:
    context = state.contexts[agent]
    max_output = min(state.model(agent).max_output, max(room, budget.MIN_REPLY))
    return budget.limit_reached(state) or CallModel(
        agent, context.purpose, context.meter.size, max_output, context.fingerprint
    )


def after_fault(state: State, agent: Agent) -> WaitToRetry | EndRun:
    """Wait for what passes by itself, and pause for what needs a person."""
    context = state.contexts[agent]
    fault = context.fault
    assert fault
    if end := budget.out_of_time(state):
        return end
    if fault.kind not in ("busy", "unreachable", "broken"):
        return EndRun(_PAUSES.get(fault.kind, "rejected" if state.mission.answered else "misconfigured"), fault.message)
    # Before any answer, silence is more likely a wrong URL than an outage.
    if not state.mission.answered and fault.kind == "unreachable" and context.failures >= FIRST_CONTACT_TRIES:
        return EndRun("misconfigured", fault.message)
    patience = state.setup.settings.retry_for
    if not state.mission.answered and fault.kind == "broken":
        patience = min(patience, 60)
    left = patience - (state.seconds - context.failing_since)
    backoff = min(FIRST_BACKOFF * 2 ** min(context.failures - 1, 10), MAX_BACKOFF)
    # A server that keeps saying "now" is taken at its word only at first.
    seconds = max(fault.retry_after, backoff / 100) if fault.retry_after is not None else min(backoff, left)
    if left <= 0 or seconds > left:
        return EndRun("outage", fault.message)
    return WaitToRetry(agent, round(min(seconds, budget.time_left(state) or seconds), 3))
