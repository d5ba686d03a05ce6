"""Modes and seats, as data: which tools an agent has, and when an order ends its generation."""

from typing import NamedTuple

from gca.core.schema.messages import ToolSpec
from gca.core.schema.records import StartHelper
from gca.core.schema.setup import MIN_LIFESPAN_ALL_TOOLS, Setup


class Mode(NamedTuple):
    withheld: tuple[str, ...] = ()
    resets: bool = False
    """Every order ends its generation, and the next sees nothing of it but the evidence."""


MODES = {
    "relay": Mode(),
    "clean-slate": Mode(resets=True),
    "orchestrator": Mode(withheld=("bash", "job", "write_file", "edit_file", "save_skill")),
}
PLANNING = ("plan", "complete")
PRIMARY_ONLY = (*PLANNING, "delegate", "ask_operator")
READING = ("read_file", "search", "finish")


def tools_for(setup: Setup, seat: StartHelper | None, *, has_plan: bool) -> tuple[ToolSpec, ...]:
    if seat and seat.role == "review":
        return tuple(tool for tool in setup.tools if tool.name in (*READING, "reject"))
    if seat and seat.read_only:
        return tuple(tool for tool in setup.tools if tool.name in (*READING, "recall"))
    withheld = {"reject", *(PRIMARY_ONLY if seat else MODES[setup.settings.mode].withheld)}
    if setup.lifespan < MIN_LIFESPAN_ALL_TOOLS:
        withheld |= {"delegate", *(() if has_plan else PLANNING)}
    return tuple(tool for tool in setup.tools if tool.name not in withheld)
