"""Builds a Primary's first context, within its budget."""

from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from gca.core.policy.budget import MAX_RESULT, RESULT_SHARE
from gca.core.policy.ledger import summarise
from gca.core.policy.modes import MODES, tools_for
from gca.core.policy.stuck import IDLE_WARNING
from gca.core.policy.wording import fit_notes, say, show_verdict
from gca.core.schema.messages import ToolSpec
from gca.core.schema.mission import Handoff
from gca.core.schema.records import EndRun, PlanRead, StartContext, VaultLoaded
from gca.core.state.generation import State
from gca.core.state.meter import Meter
from gca.core.text import clip, estimate

SHARE = 0.3
CEILING = 0.45
HANDOFF_SHARE = 0.1  # kept for the handoff even when the objective is long
MEMORY_SHARE = 0.1
LISTED = 15
SYSTEM_PROMPTS = {"delegate": "delegate", "review": "reviewer"}

TRIM_ORDER = (
    "actions",
    "fact_names",
    "earlier_steps",
    "checks",
    "shadow_notes",
    "changes",
    "skills",
    "plan",
    "guide",
    "scratch",  # agents are told that it is passed on, and so leave its contents out of the final thought
    "last_words",
    "facts",
    "audit",
    "roadblocks",
    "state",
    "last_step",
)


@dataclass
class Part:
    """Something that may be trimmed. Prose loses its middle; a list loses whole items, from its end."""

    items: list[str]
    missing: int = 0
    prose: bool = False

    def trim(self, tokens: float) -> None:
        while self.items and tokens > 0:
            item = self.items.pop()
            self.missing += 1
            tokens -= estimate(item)
            if self.prose and tokens < -40:
                self.items.append(clip(item, int(-tokens) - 5))


def memory_tokens(state: State) -> int:
    return int(MEMORY_SHARE * state.lifespan / state.mission.density)


def birth(state: State) -> StartContext | EndRun:
    assert state.gathered
    lifespan = Meter(state.mission.density).unscale(state.lifespan)
    parts = _parts(state, state.gathered)
    fixed = _begin(state, {name: Part([], len(part.items) + part.missing) for name, part in parts.items()}).tokens
    if fixed > CEILING * lifespan:
        return EndRun("too_large", f"{fixed / lifespan:.0%} of the lifespan of {state.lifespan:,} tokens")
    allowed = min(max(SHARE * lifespan, fixed + HANDOFF_SHARE * lifespan), CEILING * lifespan)
    begin = _begin(state, parts)
    for name in TRIM_ORDER:
        while begin.tokens > allowed and parts[name].items:
            parts[name].trim(begin.tokens - allowed)
            begin = _begin(state, parts)
    return begin


def _begin(state: State, parts: dict[str, Part]) -> StartContext:
    assert state.gathered
    mission, setup, seat = state.mission, state.setup, state.seat
    tools = tuple(_described(state, tool) for tool in tools_for(setup, seat, has_plan=bool(mission.order)))
    result_size = int(round(3 * min(RESULT_SHARE * state.lifespan, MAX_RESULT), -2))  # code runs to 3 a token
    shared = {
        "result_size": result_size,
        "objective": mission.objective,
        "vault": setup.vault,
        "tools": [tool.name for tool in tools],
        **parts,
    }
    system = say(
        state,
        SYSTEM_PROMPTS[seat.role] if seat else "system",
        workspace=setup.workspace,
        sandboxed=not setup.sandbox.startswith("off"),
        guide_name=state.gathered.guide_name,
        rules=state.gathered.rules,
        **shared,
    )
    carried = mission.handoff.operator_notes if mission.handoff else ()
    notes = fit_notes(state, carried + mission.inbox)
    text = say(
        state,
        "birth",
        generation=mission.generation,
        handoff=mission.handoff,
        restored=mission.restored,
        idle=mission.idle >= IDLE_WARNING,
        carried=notes[: len(carried)],
        inbox=notes[len(carried) :],
        task=seat.task if seat else "",
        order=say(state, "order", order=mission.order) if mission.order else "",
        needs_plan=MODES[setup.settings.mode].resets and not (state.board.plan and state.board.plan.total),
        **shared,
    )
    tokens = estimate(system) + estimate(text) + estimate(msgspec.json.encode(tools).decode())
    return StartContext("primary", "work", system, text, tokens, tools)


def _described(state: State, tool: ToolSpec) -> ToolSpec:
    if tool.description:
        return tool
    return replace(tool, description=say(state, f"tools.{tool.name}", parameters=list(tool.parameters["properties"])))


def _parts(state: State, gathered: VaultLoaded) -> dict[str, Part]:
    handoff, verdict = state.mission.handoff, state.mission.verdict
    parts = {name: Part([]) for name in TRIM_ORDER}
    plan = state.board.plan or PlanRead()
    unlisted = gathered.fact_count - len(gathered.facts) - len(gathered.fact_names)
    parts |= {
        "guide": _prose(gathered.guide),
        "facts": Part([say(state, "lines.fact", fact=fact) for fact in gathered.facts]),
        "fact_names": Part(list(gathered.fact_names), unlisted),
        "skills": Part(
            [say(state, "lines.skill", skill=skill) for skill in gathered.skills],
            gathered.skill_count - len(gathered.skills),
        ),
        "plan": Part([say(state, "lines.item", item=item) for item in plan.items], plan.open - len(plan.items)),
        "checks": _prose(show_verdict(state, "checks") if verdict and verdict.results else ""),
    }
    return parts | handoff_parts(state, handoff) if handoff else parts


def handoff_parts(state: State, handoff: Handoff) -> dict[str, Part]:
    """Lists that grow with time run from the latest, so that trimming takes the oldest."""
    ledger = handoff.ledger
    steps = [say(state, "lines.step", call=summarise(s.call, 600), step=s) for s in reversed(ledger.last_steps)]
    actions = [say(state, "lines.action", action=action) for action in ledger.actions[: -LISTED - 1 : -1]]
    changes = [say(state, "lines.change", change=change) for change in (ledger.changes or ())[: 2 * LISTED]]
    audit = say(state, "lines.audit", gaps=handoff.gaps, answer=handoff.answer) if handoff.gaps else ""
    if handoff.cause == "reset":  # a clean slate
        return {"state": _prose(handoff.thought.state), "changes": Part(changes), "scratch": _prose(handoff.scratch)}
    return {
        "state": _prose(handoff.thought.state),
        "roadblocks": _prose(handoff.thought.roadblocks),
        "last_words": _prose(handoff.last_words),
        "audit": _prose(audit),
        "shadow_notes": _prose(handoff.shadow_notes),
        "scratch": _prose(handoff.scratch),
        "actions": Part(actions, len(ledger.actions) - len(actions)),
        "changes": Part(changes, len(ledger.changes or ()) - len(changes)),
        "earlier_steps": Part(steps[1:], prose=True),
        "last_step": Part(steps[:1], prose=True),
    }


def _prose(text: str) -> Part:
    return Part([text.strip()] if text.strip() else [], prose=True)
