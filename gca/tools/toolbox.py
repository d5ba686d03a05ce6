"""Runs a call, and turns whatever comes of it into a masked, clipped `Output`."""

import hashlib
import time
from collections.abc import Callable, Iterable
from typing import Literal

from gca.core.schema.messages import ToolCall, ToolSpec
from gca.core.schema.mission import Output
from gca.core.text import clean, split
from gca.tools import RawOutput, Say, Tool, ToolError
from gca.tools.function import FunctionTool


# The core serves these, so they are only declared here.
def finish(summary: str) -> None: ...
def reject(reason: str) -> None: ...
def ask_operator(question: str) -> None: ...
def complete(evidence: str) -> None: ...
def delegate(
    task: str,
    context_depth: Literal["none", "recent", "all"] = "none",
    context_scope: Literal["conversation", "agents", "full"] = "conversation",
    read_only: bool = False,
) -> None: ...


_DECLARED: tuple[Callable[..., None], ...] = (complete, delegate, finish, reject, ask_operator)
CORE_TOOLS = tuple(FunctionTool(function).spec for function in _DECLARED)


class Toolbox:
    def __init__(
        self,
        tools: Iterable[Tool],
        say: Say,
        mask: Callable[[str], str],
        count: Callable[[str], int],
        store: Callable[[bytes], str],
    ) -> None:
        """`store` keeps the whole of a clipped output, and returns where."""
        self.tools = {tool.spec.name: tool for tool in tools}
        self.say, self.mask, self.count, self.store = say, mask, count, store

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return (*(tool.spec for tool in self.tools.values()), *CORE_TOOLS)

    def run(self, call: ToolCall, room: int) -> RawOutput:
        try:
            if call.name not in self.tools:  # the context was born with other settings
                raise ToolError("unknown_tool", name=call.name, tools=[spec.name for spec in self.specs])
            return self.tools[call.name].run(call.arguments, room)
        except ToolError as refusal:
            return RawOutput(self.say(refusal.name, **refusal.values), failed=True)
        except Exception as error:
            return RawOutput(self.say("error", error=f"{type(error).__name__}: {error}"), failed=True)

    def fit(self, printed: RawOutput, room: int, started: float) -> Output:
        text = self.mask(clean(printed.text))
        head, tail = split(text, room)
        data = text.encode()
        missing = len(data) - len(head.encode()) - len(tail.encode())
        return Output(
            head,
            tail,
            missing,
            self.store(data) if missing else "",
            self.count(head + tail),
            printed.exit_code,
            printed.stopped,
            printed.failed or bool(printed.exit_code or printed.stopped),
            round(time.monotonic() - started, 3),
            hashlib.sha256(data).hexdigest()[:16],
        )
