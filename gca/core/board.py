"""The books of the plan for one generation: what was last read, and how far the open order has got."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from gca.core.schema import records as r
from gca.core.schema.messages import ToolCall
from gca.core.schema.mission import Mission, Verdict
from gca.core.schema.plan import OrderResult


@dataclass
class Board:
    plan: r.PlanRead | None = None
    """None when it has to be read again."""
    last_read: r.PlanRead = field(default_factory=r.PlanRead)
    told: str = ""
    """The order that the Primary has been given."""
    evidence: str | None = None
    verdict: Verdict | None = None
    closing: OrderResult | None = None
    closed: OrderResult | None = None
    """The Primary's latest order, until it has been told what comes next."""
    orders: list[str] = field(default_factory=list)

    def apply(self, record: r.Record, mission: Mission) -> Mission:
        match record:
            case r.PlanRead():
                self.plan = self.last_read = record
            case r.OpenOrder(order):
                return replace(mission, order=order, issued=mission.issued | {order.item.id: _count(order.id)})
            case r.ChecksRan(verdict, order=True):
                self.verdict = verdict
            case r.CloseOrder(closing):
                self.closing = closing
            case r.OrderClosed(checkpoint) if self.closing:
                closing = self.closing
                self.closed = closing if closing.order.id == self.told else self.closed
                self.orders.append(closing.order.id)
                self.plan = self.evidence = self.verdict = self.closing = None
                unmet, item = dict(mission.unmet), closing.order.item.id
                if (count := unmet.pop(item, 0) + (closing.outcome == "unmet")) and not closing.met:
                    unmet[item] = count
                return replace(
                    mission, order=None, last_order=closing, unmet=unmet, committed=checkpoint or mission.committed
                )
            case r.ModelReplied("primary", reply) if any(call.name in ("finish", "complete") for call in reply.calls):
                self.plan = None
            case r.StartContext("primary"):
                self.told = mission.order.id if mission.order else ""
            case r.AppendMessage(order=str(order)):
                self.told, self.closed = order, None
            case r.AppendMessage(evidence=str(evidence)):
                self.evidence = evidence
            case r.RunStarted() | r.RunTool(ToolCall("plan")) | r.ChecksRan() | r.HelperDecision(decision=r.EndRun()):
                self.plan = None  # a person may have added to it during a long check or review
        return mission


def _count(order: str) -> int:
    return int(order.rpartition(".")[2])
