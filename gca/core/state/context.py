"""One agent's transcript. It only grows: caches and thinking signatures depend on that."""

import hashlib
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from gca.core.schema.messages import Fault, Message, Reply, ToolCall, ToolSpec
from gca.core.schema.records import ChecksRan, HelperEvent, ModelReplied, Purpose, Record, StartContext, ToolRan
from gca.core.state.meter import Meter
from gca.core.text import estimate

SILENCE = "…"  # stands for an empty reply, which no provider accepts back


@dataclass
class Context:
    purpose: Purpose
    system: str
    tools: tuple[ToolSpec, ...]
    meter: Meter
    messages: list[Message] = field(default_factory=list)
    fingerprint: str = ""
    reply: Reply | None = None
    """The latest reply, until a user message follows it."""
    open_calls: list[ToolCall] = field(default_factory=list)
    fault: Fault | None = None
    """Why the latest request failed, until that has been waited out."""
    failures: int = 0
    failing_since: float = 0
    max_output: int = 0
    """Of the latest request."""
    heard_at: float | None = None

    @classmethod
    def begin(cls, begin: StartContext, density: float) -> "Context":
        context = cls(begin.purpose, begin.system, begin.tools, Meter(density))
        context.fingerprint = fingerprint(begin.system, begin.tools)
        context.tell(Message("user", begin.text), begin.tokens)
        return context

    def tell(self, message: Message, tokens: int) -> None:
        self._append(message)
        self.meter.append(tokens)
        if message.sender == "tool":
            self.open_calls.pop(0)
        else:
            self.reply = None
        self.fault = None

    def hear(self, reply: Reply, seconds: float) -> None:
        message, usage = Message("assistant", reply.text, reply.calls, native=reply.native), reply.usage
        if not reply.calls and not reply.text.strip():  # whatever it thought is dropped, and takes no room
            message, usage = Message("assistant", SILENCE), usage and replace(usage, output=0)
        self.meter.report(usage, reply_tokens(reply), may_shrink=self.messages[-1].sender == "user")
        self._append(message)
        self.heard_at = seconds
        self.reply, self.open_calls = reply, list(reply.calls)
        self.recover()

    def fail(self, fault: Fault, seconds: float) -> None:
        if not self.failures:
            self.failing_since = seconds
        self.fault = fault
        self.failures += 1

    def recover(self) -> None:
        self.fault, self.failures = None, 0

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self.fingerprint = fingerprint(self.fingerprint, message)


def reply_tokens(reply: Reply) -> int:
    return estimate(reply.text + (msgspec.json.encode(reply.calls).decode() if reply.calls else ""))


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


def seal(record: Record) -> str:
    return fingerprint(record)[:8] if isinstance(record, ModelReplied | ToolRan | ChecksRan | HelperEvent) else ""
