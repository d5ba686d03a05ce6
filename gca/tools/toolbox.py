"""All the tools of one run."""

from collections.abc import Sequence

from gca.core.policy.supervisor_tools import SUPERVISOR_TOOLS
from gca.core.schema.messages import ToolCall, ToolSpec
from gca.errors import ToolError
from gca.shell.output import RawOutput
from gca.tools import Tool
from gca.tools.builtin import BuiltinTool
from gca.tools.context import ToolContext
from gca.tools.function import Parameters


class Toolbox:
    def __init__(self, builtin: list[BuiltinTool], others: Sequence[Tool]) -> None:
        """One of the `others` replaces a built-in tool of the same name."""
        builtin = [tool for tool in builtin if all(other.spec.name != tool.spec.name for other in others)]
        self._tools: dict[str, Tool] = {tool.spec.name: tool for tool in (*builtin, *others)}
        self.specs = (
            *(tool.spec for tool in self._tools.values()),
            *(ToolSpec(name, Parameters.of_struct(tool.arguments).schema()) for name, tool in SUPERVISOR_TOOLS.items()),
        )
        self.rules = {
            **{tool.spec.name: tool.rule for tool in builtin},
            **{name: tool.rule for name, tool in SUPERVISOR_TOOLS.items()},
        }

    def run(self, call: ToolCall, context: ToolContext) -> RawOutput:
        """Carry out a call. Any failure becomes a result that the agent can read."""
        try:
            if call.name not in self._tools:  # The agent was born in an earlier run, which had other tools.
                raise ToolError("unknown_tool", name=call.name, tools=[spec.name for spec in self.specs])
            return self._tools[call.name].run(call.arguments, context)
        except ToolError as error:
            return RawOutput(context.render_result(error.template, **error.values), failed=True)
        except Exception as error:
            return RawOutput(context.render_result("error", error=f"{type(error).__name__}: {error}"), failed=True)
