"""The I/O of the plan: reading it, adding to it, and closing its orders."""

from collections.abc import Callable

from gca.core.schema import records as r
from gca.core.schema.plan import OrderResult
from gca.core.state.generation import State
from gca.core.text import one_line
from gca.errors import BadInput
from gca.tools import Say, ToolError
from gca.util.files import write_atomically
from gca.vault.layout import Vault
from gca.vault.orders import order_note
from gca.vault.plan import Plan, parse_tasks
from gca.workspace.committer import Committer

SHOWN = 40


class Planning:
    def __init__(self, vault: Vault, say: Say, accept: Callable[[], None]) -> None:
        """`accept` tells the guard that a change to the plan is gca's own."""
        self.vault, self.say, self.accept = vault, say, accept
        self.used: set[str] = set()

    def read(self, state: State, current: str) -> r.PlanRead:
        """The item in hand stays next for as long as it is ready, whatever is added above it."""
        self.used = set(state.mission.issued)
        plan = Plan(self.vault.plan)
        self._save(plan)
        ready = [task for task in plan.tasks if task.is_ready]
        following = next((task for task in ready if task.id == current), ready[0] if ready else None)
        open_tasks = [task for task in plan.tasks if not task.done]
        items = tuple(task.item() for task in open_tasks[:SHOWN])
        return r.PlanRead(following.item() if following else None, items, len(open_tasks), len(plan.tasks))

    def plan(self, tasks: str, under: str = "") -> str:
        """Only ever adds, so no check that a person wrote can be changed."""
        try:
            plan, new = Plan(self.vault.plan), parse_tasks(tasks.replace("\r", ""), "tasks")
            parent = plan.find(under.lstrip("^").partition(".")[0]) if under else None
            if under and (not parent or parent.done):
                raise ToolError("no_such_item", id=under)
            if not new:
                raise ToolError("no_tasks")
            before = {task.id for task in plan.tasks}
            plan.add(new, parent)
        except BadInput as error:
            raise ToolError("error", error=error) from error
        self._save(plan)
        return self.say("planned", items=[task.item() for task in plan.tasks if task.id not in before])

    def close(self, closing: OrderResult, state: State, committer: Committer) -> r.OrderClosed:
        """Safe to repeat, as a crash may cut it short."""
        passed, order = closing.met, closing.order
        message = f"{one_line(order.item.title, 72)}\n\nWork order {order.id}."
        checkpoint, made = committer.commit(state, message) if passed else (None, None)
        if not (note := self.vault.order(closing.order.id)).exists():
            write_atomically(note, order_note(closing, state.mission.issued, made))
        plan = Plan(self.vault.plan)
        if passed and (task := plan.find(closing.order.item.id)) and task.item() == closing.order.item:
            plan.tick(task)
            self._save(plan)
        return r.OrderClosed(checkpoint)

    def _save(self, plan: Plan) -> None:
        plan.number(self.used)
        if plan.save():
            self.accept()
