"""The lifecycle, as one function from a state to the next thing to do."""

from msgspec.structs import replace

from gca.core.policy import budget, curation, orders, shadow
from gca.core.policy.birth import birth, memory_tokens
from gca.core.policy.handoff import hand_off
from gca.core.policy.stuck import stuck_mission
from gca.core.policy.work import work
from gca.core.schema.records import (
    AwaitHelper,
    AwaitShadow,
    Decision,
    EndRun,
    HelperDecision,
    LoadVault,
    OpenGeneration,
    PublishHandoff,
    RestartHelper,
    RunChecks,
    StartHelper,
    StopRequested,
)
from gca.core.state.generation import State

BASELINE_TOKENS = 300
HELPER_HANDOFFS = 5
# These end a helper and leave the mission running. Any other reason pauses them both.
HELPER_ENDINGS = ("finished", "disapproved", "stuck", "rejected", "overflow", "too_large")


def decide(state: State) -> Decision:
    decision = EndRun(state.interrupted.reason) if state.interrupted and _can_stop(state) else _next(state)
    # Nothing else goes ahead while a helper's request is out, or its answer could find the helper gone.
    if isinstance(decision, AwaitHelper) or (state.awaited and not isinstance(decision, StartHelper | EndRun)):
        decision = _direct(state)
    if not isinstance(decision, EndRun):
        return decision
    # Answers on their way are paid for.
    if state.in_flight:
        return AwaitShadow(0) if state.interrupted else shadow.join(state)
    if state.awaited:
        return AwaitHelper()
    return replace(decision, fingerprint=state.primary.fingerprint if "primary" in state.contexts else "")


def _can_stop(state: State) -> bool:
    """A committed handoff is first written into the vault, if there is room for it."""
    unpublished = state.handoff is not None and state.published is None and not state.curation
    return not state.done and (not unpublished or state.interrupted == StopRequested("disk"))


def _next(state: State) -> Decision:
    if state.curation and (state.curation.asked or not state.retired):
        return curation.curate(state)
    if state.handoff:
        return _succeed(state) if state.published or state.seat else PublishHandoff()
    if state.retired:
        return hand_off(state)
    if "primary" in state.contexts:
        return work(state)
    if not state.gathered:
        return LoadVault(memory_tokens(state))
    if curation.is_due(state):
        return curation.curate(state)
    if not state.mission.verdict:
        return RunChecks(BASELINE_TOKENS, baseline=True)
    if not state.mission.verdict.generation and state.mission.verdict.tampered:
        return EndRun("conflict", ", ".join(state.mission.verdict.tampered[:5]))
    return orders.settle(state) or birth(state)


def _direct(state: State) -> HelperDecision | AwaitHelper | EndRun:
    """The next step of any helper that is not waiting for its model."""
    for name, helper in state.helpers.items():
        if not helper.end and name not in state.awaited:
            decision = _next(helper)
            pauses = isinstance(decision, EndRun) and decision.reason not in HELPER_ENDINGS
            return decision if isinstance(decision, EndRun) and pauses else HelperDecision(name, decision)
    return AwaitHelper()


def _succeed(state: State) -> OpenGeneration | RestartHelper | EndRun:
    assert state.handoff
    if state.seat:
        aimless = state.handoff.cause in ("silent", "refused", "repeating") or state.handoffs >= HELPER_HANDOFFS
        return EndRun("stuck", "it stopped making progress") if aimless else RestartHelper()
    if state.done:
        return EndRun("finished", state.handoff.thought.state)
    if end := stuck_mission(state) or budget.out_of_generations(state) or budget.limit_reached(state):
        return end
    mission = state.mission
    successor = replace(mission, generation=mission.generation + 1, handoff=state.handoff, gap=state.gap, restored="")
    if state.rewind:
        successor = replace(
            successor, handoff=state.rewind.handoff, restored=state.rewind.label, order=None, last_order=None
        )
    return OpenGeneration(successor, state.setup)
