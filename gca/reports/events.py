"""The journal as a watcher sees it. These events are public; the journal's own records are not."""

from dataclasses import dataclass, field
from typing import Any

from gca.core.policy.handoff_strategies import STRATEGIES
from gca.core.policy.ledger import summarise_call
from gca.core.policy.stuck import why_refused
from gca.core.schema import records as r
from gca.core.schema.memory import MemoryEdit
from gca.core.schema.plan import Order
from gca.core.schema.results import Verdict
from gca.core.state.generation import State
from gca.core.text import one_line
from gca.reports.outcomes import explain
from gca.util.formatting import duration
from gca.vault.handoffs import AUTHORS

_SHADOW = {"look": "reads the work so far", "audit": "audits the final thought", "rescue": "writes the handoff"}
_SURVIVED = ("busy", "unreachable", "broken", "overflow", "stale")  # any other fault is told once, as the run's end
_HELPERS = {"delegate": "delegate", "review": "reviewer"}
_Described = tuple[str, str, dict[str, Any]]


@dataclass(frozen=True)
class Event:
    """Something that happened in a mission. docs/output.md lists each `type` and its `data`."""

    type: str
    generation: int
    time: str
    text: str
    data: dict[str, Any] = field(default_factory=dict)


def describe(state: State, entry: r.Entry) -> Event | None:
    """`state` has already taken `entry` in."""
    record = entry.record
    described = _work(state, record) or _lifecycle(state, record) or _planned(state, record)
    if not described:
        return None
    kind, text, data = described
    return Event(kind, state.mission.generation, entry.at, text, data)


def _work(state: State, record: r.Record) -> _Described | None:
    match record:
        case r.ModelReplied(agent, reply):
            context = state.contexts[agent]
            data = {"role": r.ROLE_OF_PURPOSE[context.purpose], "text": reply.text, "cost": state.mission.spend.cost}
            text = one_line(reply.text, 160) if context.purpose == "work" else ""
            text = f"The model declined: {why_refused(reply)}" if reply.stop == "refusal" else text
            return "reply", text, data | {"stop": reply.stop}
        case r.RunTool(call):
            size = state.primary.meter.size
            data = {"name": call.name, "arguments": call.arguments, "context": size, "lifespan": state.lifespan}
            return "tool_call", summarise_call(call, 120), data
        case r.AppendMessage(message) if message.sender == "tool" and not state.ending:
            call, result, failed, output = state.work.calls[-1]
            problem = f"exit {output.exit_code}" if output.exit_code else one_line(result, 120) if failed else ""
            data = {"name": call.name, "result": result, "exit_code": output.exit_code, "failed": failed}
            return "tool_result", problem, data
        case r.RunChecks() if record.order_commands or state.mission.objective.verify:
            return "checking", "", {}
        case r.ChecksRan(verdict, of_order) if verdict.results or verdict.tampered:
            return (
                "check",
                _checked(verdict),
                {
                    "passed": verdict.passed,
                    "baseline": not verdict.generation,
                    "order": state.mission.order.id if of_order and state.mission.order else None,
                    "results": [{"command": c.command, "exit_code": c.output.exit_code} for c in verdict.results],
                },
            )
        case r.ModelFailed(agent, fault) if fault.kind not in ("yield", "abandoned") and (
            agent != "primary" or fault.kind in _SURVIVED
        ):
            return (
                "fault",
                f"The {agent.title()}'s request failed: {fault.message}",
                {"kind": fault.kind, "role": r.ROLE_OF_PURPOSE[state.contexts[agent].purpose]},
            )
        case r.WaitToRetry(_, seconds):
            return "retry", f"Trying again in {duration(seconds)}", {"seconds": seconds}
    return None


def _lifecycle(state: State, record: r.Record) -> _Described | None:
    match record:
        case r.RunStarted(setup):
            return "run_started", "Run started", _opening(state) | {"version": setup.version}
        case r.StartContext("primary"):
            size = state.primary.meter.size
            return (
                "generation_started",
                f"Generation {state.mission.generation} born at {size:,} tokens",
                {"context": size},
            )
        case r.StartContext("shadow", purpose):
            return "shadow", f"The Shadow {_SHADOW[purpose]}", {"purpose": purpose}
        case r.StartHandoff(cause, size) if cause != "finished":
            return (
                "handoff_started",
                f"Handing off at {size:,} tokens: {STRATEGIES[cause].explanation}",
                {"cause": cause, "context": size},
            )
        case r.SaveHandoff(handoff) if handoff.cause != "finished":
            after = "" if handoff.by == "supervisor" else f" Next: {one_line(handoff.thought.next_steps, 120)}"
            text = f"Handoff by {AUTHORS[handoff.by]}.{after}"
            return "handoff", text, {"by": handoff.by, "next_steps": handoff.thought.next_steps}
        case r.NoteReceived(note):
            return "operator", f"From the operator: {one_line(note.text, 120) or 'hand off now'}", {"text": note.text}
        case r.ObjectiveAmended(objective):
            return "amended", "The objective was amended", {"objective": objective.text}
        case r.WorkspaceRestored(label):
            return "restored", f"The workspace was rewound to {label}", {"to": label}
        case r.EditMemory(moves, dry_run):
            lines = [f"Curation{' (dry run)' * dry_run}:", *(f"  {m.name}: {describe_edit(m)}" for m in moves)]
            data = {"moves": [{"kind": m.kind, "name": m.name, "reason": m.reason} for m in moves], "dry_run": dry_run}
            return "curation", "\n".join(lines) + " nothing to change" * (not moves), data
        case r.WarningIssued(text):
            return "warning", text, {}
        case r.EndRun(reason):
            return "run_ended", explain(state), {"reason": reason}
    return None


def _planned(state: State, record: r.Record) -> _Described | None:
    match record:
        case r.OpenOrder(order) if not order.done_by_children:
            return "order_dispatched", f"Order {order.id}: {one_line(order.item.title, 120)}", _order(order)
        case r.OrderClosed() if last := state.mission.last_order:
            return (
                "order_closed",
                f"Order {last.order.id} {last.outcome}",
                _order(last.order) | {"outcome": last.outcome},
            )
        case r.StartHelper(helper, role):
            return "helper_started", f"A {_HELPERS[role]} starts", {"helper": helper, "role": role}
        case r.HelperDecision(helper, r.EndRun(reason, detail)) if seat := state.helpers[helper].assignment:
            text = f"The {_HELPERS[seat.role]} ends, {reason}: {one_line(detail, 120)}"
            return "helper_ended", text, {"helper": helper, "role": seat.role, "reason": reason, "report": detail}
        case r.HelperDecision(helper, inner) | r.HelperEvent(helper, inner) if described := _work(
            state.helpers[helper], inner
        ):
            kind, text, data = described
            seat = state.helpers[helper].assignment
            return (
                kind,
                text and f"({seat and _HELPERS[seat.role]}) {text}",
                data | {"helper": helper, "role": seat and seat.role},
            )
    return None


def _order(order: Order) -> dict[str, Any]:
    return {
        "id": order.id,
        "title": order.item.title,
        "parent": order.item.parent or None,
        "follows": order.follows or None,
    }


def describe_edit(move: MemoryEdit) -> str:
    verb = {"merge": f"merge into {move.target}", "correction": "file as a correction"}.get(move.kind, move.kind)
    return f"{verb} ({move.reason})"


def _opening(state: State) -> dict[str, Any]:
    setup, settings = state.setup, state.setup.settings
    return {
        "model": setup.primary.name,
        "shadow_model": setup.shadow.name if settings.shadow else None,
        "lifespan": state.lifespan,
        "window": setup.primary.window,
        "shadow_at": settings.shadow_at,
        "handoff_at": settings.handoff_at,
        "max_cost": settings.max_cost if setup.primary.rates or setup.shadow.rates else None,
        "mode": settings.mode,
        "cost": state.mission.spend.cost,
        "seconds": state.seconds,
        "context": state.size,
        "priced": bool(setup.primary.rates),
        "max_time": settings.max_time,
        "max_generations": setup.max_generations,
        "workspace": setup.workspace,
        "vault": setup.vault,
        "sandbox": setup.sandbox,
        "verify": list(state.mission.objective.verify),
    }


def _checked(verdict: Verdict) -> str:
    parts = [f"{one_line(c.command, 80)} {'passed' if c.passed else 'failed'}" for c in verdict.results]
    if verdict.tampered:
        parts.append(f"protected files had changed: {', '.join(verdict.tampered)}")
    return f"{'Check' if verdict.generation else 'Baseline'}: {'; '.join(parts)}"
