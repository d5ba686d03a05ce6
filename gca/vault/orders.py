"""The note that records a closed work order. It is written once."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gca.core.schema.plan import OrderResult
from gca.vault.layout import Vault
from gca.vault.markdown import code, code_block, frontmatter, prose
from gca.vault.notes import read_note


class ClosedOrder(NamedTuple):
    path: Path
    item: str
    generation: int


def closed_orders(vault: Vault) -> Iterator[ClosedOrder]:
    for path in vault.history.glob("Order *.md"):
        if (note := read_note(path)).text("generation").isdecimal():
            yield ClosedOrder(path, note.text("item"), int(note.text("generation")))


def order_note(closing: OrderResult, issued: Mapping[str, int], commit: str | None) -> str:
    order, item = closing.order, closing.order.item
    children = [order_link(f"{child}.{issued[child]}") for child in item.children if child in issued]
    properties = {
        "order": order.id,
        "outcome": closing.outcome,
        "item": item.id,
        "parent": item.parent or None,
        "follows": order_link(order.follows) if order.follows else None,
        "generation": closing.generation,
        "commit": commit,
        "tags": ["gca/order"],
    }
    printed = "What the check printed" if item.check else "What the reviewer said"
    sections = {
        "Artifact": item.artifact and code(item.artifact),
        "Evidence": prose(closing.evidence),
        "Evidence rolled up": "\n".join(f"- {child}" for child in children),
        "Check": item.check and code_block(item.check),
        printed: closing.prints and code_block(closing.prints),
    }
    blocks = [
        f"# Order {order.id}",
        prose(item.title),
        *(f"## {name}\n\n{text}" for name, text in sections.items() if text),
    ]
    return frontmatter(properties) + "\n\n".join(blocks) + "\n"


def order_link(order: str) -> str:
    return f"[[Order {order}]]"
