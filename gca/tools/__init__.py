"""The tools that do I/O for an agent: built-in ones, Python functions given to `gca.run`, and those of MCP servers."""

from typing import Protocol

from gca.core.schema.messages import Json, ToolSpec
from gca.shell.output import RawOutput
from gca.tools.context import ToolContext


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    def run(self, arguments: Json, context: ToolContext) -> RawOutput:
        """Carry out one call. Any exception becomes a failed result for the agent, and does not end the run."""
