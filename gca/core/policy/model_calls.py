"""Sending a context to its model, and trying again when that fails."""

from gca.core.policy import budget
from gca.core.schema.messages import FaultKind
from gca.core.schema.records import Agent, CallModel, EndRun, Reason, WaitToRetry
from gca.core.state.generation import State

FIRST_BACKOFF = 0.5
MAX_BACKOFF = 120
# A model that has never replied gets few tries, since its failures more likely mean a wrong URL than an outage.
FIRST_CONTACT_TRIES = 3
FIRST_CONTACT_SECONDS = 60

_PASSING_FAULTS: tuple[FaultKind, ...] = ("busy", "unreachable", "broken")
_PAUSE_FOR_FAULT: dict[FaultKind, Reason] = {
    "key": "key",
    "billing": "billing",
    "not_found": "misconfigured",
    "policy": "refused",
}


def call_model(state: State, agent: Agent, room: int) -> CallModel | EndRun:
    """Ask for a reply of at most `room` tokens, unless the mission has reached a limit."""
    context = state.contexts[agent]
    max_output = min(state.model(agent).max_output, max(room, budget.MIN_REPLY_TOKENS))
    call = CallModel(agent, context.purpose, context.meter.size, max_output, context.fingerprint)
    return budget.limit_reached(state) or call


def retry_or_pause(state: State, agent: Agent) -> WaitToRetry | EndRun:
    """After a failed request, wait if the fault may pass by itself. Otherwise pause the mission for a person."""
    context, has_replied = state.contexts[agent], state.mission.model_has_replied
    fault = context.fault
    assert fault
    if end := budget.out_of_time(state):
        return end
    if fault.kind not in _PASSING_FAULTS:
        return EndRun(_PAUSE_FOR_FAULT.get(fault.kind, "rejected" if has_replied else "misconfigured"), fault.message)
    if not has_replied and fault.kind == "unreachable" and context.failures >= FIRST_CONTACT_TRIES:
        return EndRun("misconfigured", fault.message)

    retry_for = state.setup.settings.retry_for
    if not has_replied and fault.kind == "broken":
        retry_for = min(retry_for, FIRST_CONTACT_SECONDS)
    left = retry_for - (state.seconds - context.failing_since)
    backoff = min(FIRST_BACKOFF * 2 ** min(context.failures - 1, 10), MAX_BACKOFF)
    # The server's own delay is used if it gives one. A small part of the backoff still applies, so that a server
    # which always says "retry at once" is not flooded.
    seconds = max(fault.retry_after, backoff / 100) if fault.retry_after is not None else min(backoff, left)
    if left <= 0 or seconds > left:
        return EndRun("outage", fault.message)
    return WaitToRetry(agent, round(min(seconds, budget.time_left(state) or seconds), 3))
