"""Items of the plan, and the work orders made from them."""

from typing import Literal

from gca.core.schema.messages import Value

Outcome = Literal["passed", "unreviewed", "unmet", "superseded"]


class Item(Value):
    """An open entry of `Runtime/Plan.md`."""

    id: str
    title: str
    artifact: str = ""
    check: str = ""
    parent: str = ""
    depth: int = 0
    children: tuple[str, ...] = ()
    details: str = ""


class Order(Value):
    """One go at an item. Its id is the item's and a count, so any change gets a new one."""

    id: str
    item: Item
    follows: str = ""
    prints: str = ""
    """What the check, or the reviewer, said of the order that this one follows."""

    @property
    def reviewer(self) -> str:
        """The name of the helper that reviews it."""
        return f"order {self.id}"

    @property
    def rolls_up(self) -> bool:
        """Its children did the work, so it goes to its check without going to an agent."""
        return bool(self.item.children) and not self.prints


class OrderResult(Value):
    order: Order
    outcome: Outcome
    generation: int
    evidence: str = ""
    prints: str = ""

    @property
    def met(self) -> bool:
        return self.outcome in ("passed", "unreviewed")
