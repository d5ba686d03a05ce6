"""Tools behind one small protocol. A tool's failure is a result, never an exception."""

from dataclasses import dataclass
from typing import Literal, Protocol

from gca.core.schema.messages import Json, ToolSpec


@dataclass(frozen=True)
class RawOutput:
    """All that a tool printed, before it is masked and clipped."""

    text: str
    exit_code: int | None = None
    stopped: Literal["timeout", "interrupted"] | None = None
    failed: bool = False


class ToolError(Exception):
    """A call that cannot be carried out. `name` is its wording in `prompts/results.toml`."""

    def __init__(self, name: str, /, **values: object) -> None:
        self.name, self.values = name, values


class Say(Protocol):
    def __call__(self, name: str, /, **values: object) -> str:
        """Word a result from `prompts/results.toml`."""


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    def run(self, arguments: Json, room: int) -> RawOutput:
        """Output past `room` tokens will be clipped."""
