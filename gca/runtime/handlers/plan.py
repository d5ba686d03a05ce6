"""Reads `Plan.md` for the core, and writes down the result of each order."""

from dataclasses import dataclass

from gca.core.schema import records as r
from gca.core.schema.plan import OrderResult
from gca.core.state.generation import State
from gca.core.text import one_line
from gca.util.files import write_atomically
from gca.vault.layout import Vault
from gca.vault.orders import order_note
from gca.vault.plan import Plan
from gca.workspace.workspace import Workspace

MAX_ITEMS_SHOWN = 40


@dataclass(frozen=True)
class PlanKeeper:
    vault: Vault
    workspace: Workspace

    def read(self, decision: r.ReadPlan, state: State) -> r.PlanRead:
        """The current item stays the next one for as long as it is ready, even if another is added above it."""
        self.workspace.undo_tampering()
        plan = Plan(self.vault.plan)
        self.workspace.guard.save_plan(plan, state.mission)
        ready = [task for task in plan.tasks if task.is_ready]
        following = next((task for task in ready if task.id == decision.current_item), ready[0] if ready else None)
        open_tasks = [task for task in plan.tasks if not task.done]
        items = tuple(task.item() for task in open_tasks[:MAX_ITEMS_SHOWN])
        return r.PlanRead(following.item() if following else None, items, len(open_tasks), len(plan.tasks))

    def close_order(self, result: OrderResult, state: State) -> r.OrderClosed:
        """Commit the work, write the order's note and tick its item. It is safe to repeat after a crash."""
        workspace, order = self.workspace, result.order
        workspace.undo_tampering()
        message = f"{one_line(order.item.title, 72)}\n\nWork order {order.id}."
        checkpoint, commit_id = workspace.committer.commit(state, message) if result.met else (None, None)
        if not (note := self.vault.order(order.id)).exists():
            write_atomically(note, order_note(result, state.mission.orders_opened, commit_id))
        plan = Plan(self.vault.plan)
        if result.met and (task := plan.find(order.item.id)) and task.item() == order.item:
            plan.set_box(task)
            workspace.guard.save_plan(plan, state.mission)
        return r.OrderClosed(checkpoint)
