"""The lifecycle, as one function from a state to the next thing to do."""

from msgspec.structs import replace

from gca.core import budget, curation, orders, shadow
from gca.core.birth import birth, memory_tokens
from gca.core.handoff import hand_off
from gca.core.records import (
    Assign,
    Attend,
    Check,
    Decision,
    Direct,
    End,
    Gather,
    Interrupted,
    Join,
    Open,
    Publish,
    Succeed,
)
from gca.core.state import State
from gca.core.stuck import stuck_mission
from gca.core.work import work

BASELINE_TOKENS = 300
HELPER_HANDOFFS = 5
# These end a helper and leave the mission running. Any other reason pauses them both.
HELPER_ENDINGS = ("finished", "disapproved", "stuck", "rejected", "overflow", "too_large")


def decide(state: State) -> Decision:
    decision = End(state.interrupted.reason) if state.interrupted and _can_stop(state) else _next(state)
    # Nothing else goes ahead while a helper's request is out, or its answer could find the helper gone.
    if isinstance(decision, Attend) or (state.awaited and not isinstance(decision, Assign | End)):
        decision = _direct(state)
    if not isinstance(decision, End):
        return decision
    # Answers on their way are paid for.
    if state.in_flight:
        return Join(0) if state.interrupted else shadow.join(state)
    if state.awaited:
        return Attend()
    return replace(decision, fingerprint=state.primary.fingerprint if "primary" in state.contexts else "")


def _can_stop(state: State) -> bool:
    """A committed handoff is first written into the vault, if there is room for it."""
    unpublished = state.handoff is not None and state.published is None and not state.curation
    return not state.done and (not unpublished or state.interrupted == Interrupted("disk"))


def _next(state: State) -> Decision:
    if state.curation and (state.curation.asked or not state.retired):
        return curation.curate(state)
    if state.handoff:
        return _succeed(state) if state.published or state.seat else Publish()
    if state.retired:
        return hand_off(state)
    if "primary" in state.contexts:
        return work(state)
    if not state.gathered:
        return Gather(memory_tokens(state))
    if curation.is_due(state):
        return curation.curate(state)
    if not state.mission.verdict:
        return Check(BASELINE_TOKENS, baseline=True)
    if not state.mission.verdict.generation and state.mission.verdict.tampered:
        return End("conflict", ", ".join(state.mission.verdict.tampered[:5]))
    return orders.settle(state) or birth(state)


def _direct(state: State) -> Direct | Attend | End:
    """The next step of any helper that is not waiting for its model."""
    for name, helper in state.helpers.items():
        if not helper.end and name not in state.awaited:
            decision = _next(helper)
            pauses = isinstance(decision, End) and decision.reason not in HELPER_ENDINGS
            return decision if isinstance(decision, End) and pauses else Direct(name, decision)
    return Attend()


def _succeed(state: State) -> Open | Succeed | End:
    assert state.handoff
    if state.seat:
        aimless = state.handoff.cause in ("silent", "refused", "repeating") or state.handoffs >= HELPER_HANDOFFS
        return End("stuck", "it stopped making progress") if aimless else Succeed()
    if state.done:
        return End("finished", state.handoff.thought.state)
    if end := stuck_mission(state) or budget.out_of_generations(state) or budget.limit_reached(state):
        return end
    mission = state.mission
    successor = replace(mission, generation=mission.generation + 1, handoff=state.handoff, gap=state.gap, restored="")
    if state.rewind:
        successor = replace(
            successor, handoff=state.rewind.handoff, restored=state.rewind.label, order=None, last_order=None
        )
    return Open(successor, state.setup)
