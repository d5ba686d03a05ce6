"""The lifecycle, as one function from a state to the next thing to do."""

from msgspec.structs import replace

from gca.core import budget, curation, shadow
from gca.core.birth import birth, memory_tokens
from gca.core.handoff import hand_off
from gca.core.records import Check, Decision, End, Gather, Join, Open, Publish
from gca.core.state import State
from gca.core.stuck import stuck_mission
from gca.core.work import work

BASELINE_TOKENS = 300


def decide(state: State) -> Decision:
    decision = End(state.interrupted.reason) if state.interrupted and not state.done else _next(state)
    if not isinstance(decision, End):
        return decision
    if state.in_flight:  # its answer is paid for
        return Join(0) if state.interrupted else shadow.join(state)
    return replace(decision, fingerprint=state.primary.fingerprint if "primary" in state.contexts else "")


def _next(state: State) -> Decision:
    if state.curation and (state.curation.asked or not state.retired):
        return curation.curate(state)
    if state.handoff:
        return _succeed(state) if state.published else Publish()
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
    return birth(state)


def _succeed(state: State) -> Open | End:
    assert state.handoff
    if state.done:
        return End("finished", state.handoff.thought.state)
    if end := stuck_mission(state) or budget.out_of_generations(state) or budget.limit_reached(state):
        return end
    mission = state.mission
    successor = replace(mission, generation=mission.generation + 1, handoff=state.handoff, gap=state.gap, restored="")
    if state.rewind:
        successor = replace(successor, handoff=state.rewind.handoff, restored=state.rewind.label)
    return Open(successor, state.setup)
