"""What passes between the supervisor and a model, in no vendor's terms."""

from typing import Any, Literal, dataclass_transform

import msgspec

Json = dict[str, Any]
Role = Literal["primary", "handoff", "shadow", "delegate", "review", "curate"]


@dataclass_transform(frozen_default=True)
class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """Immutable data that can go in the journal. Defaults are not written, so changing one changes the format."""


class ToolSpec(Value):
    name: str
    parameters: Json
    description: str = ""


class ToolCall(Value):
    name: str
    arguments: Json = {}
    id: str = ""
    unparsed: str | None = None
    """The arguments as the model wrote them, when they were not a JSON object."""


class Native(Value):
    """A reply as its provider sent it. Thinking must go back untouched, and only to the model that made it."""

    model: str
    items: list[Json]


class Message(Value):
    sender: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    failed: bool = False
    native: Native | None = None


class Usage(Value):
    """`input` is the whole prompt. Cache reads and writes are parts of it, and `cache_write_long` of the writes."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0


class Reply(Value):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    stop: Literal["end", "cut", "refusal"] = "end"
    usage: Usage | None = None
    native: Native | None = None
    refusal: str = ""
    """The provider's reason for one."""


class Request(Value):
    role: Role
    generation: int
    system: str
    tools: tuple[ToolSpec, ...]
    messages: tuple[Message, ...]
    max_output: int
    turn: int = 0
    """Replies this role has given so far: in the mission for `primary`, in the generation for the others."""
    gap: float = 0
    """The longest recent wait between a reply and the next request, for choosing a cache lifetime."""


FaultKind = Literal[
    "busy",  # rate limit, overload: wait
    "unreachable",  # no connection
    "broken",  # a server error, or a stream that went wrong
    "overflow",
    "key",
    "billing",
    "not_found",  # no such model or endpoint
    "policy",  # the provider's safety monitor has stopped the work
    "stale",  # the provider no longer takes this context's earlier thinking
    "rejected",  # any other refusal of the request
    "late",  # the supervisor stopped waiting
    "abandoned",  # the operator stopped the run
    "yield",  # a script has no more replies for this generation
]


class Fault(Value):
    kind: FaultKind
    message: str
    retry_after: float | None = None
    limit: int | None = None
    """The window that an overflow error stated."""
    counts_output: bool = False
    """That limit covers the longest reply asked for, too."""
    billed: bool = False
    """The provider had begun on the request, and will charge for it."""
