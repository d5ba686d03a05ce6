"""The built-in tools that do I/O.

To add one, write a function with the `@builtin` decorator in any module of this package, and describe it in
`prompts/tools.toml`. The words of its results and errors go in `prompts/results.toml`. Nothing else lists the tools.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from gca.core.schema.messages import Json, ToolSpec
from gca.core.schema.settings import MIN_LIFESPAN_ALL_TOOLS
from gca.core.schema.setup import ToolRule, ToolUser
from gca.shell.output import RawOutput
from gca.tools.context import ToolContext
from gca.tools.function import Parameters, as_output

Function = Callable[..., str | RawOutput]

WRITERS: tuple[ToolUser, ...] = ("primary", "delegate")
"""The agents that may change the workspace."""
EVERY_AGENT: tuple[ToolUser, ...] = ("primary", "orchestrator", "delegate", "read_only_delegate", "reviewer")


@dataclass(frozen=True)
class BuiltinTool:
    function: Function
    rule: ToolRule
    large_lifespan_arguments: tuple[str, ...]
    small_lifespan_required: tuple[str, ...]
    needs_network: bool = False
    in_small_lifespan: bool = False

    @cached_property
    def parameters(self) -> Parameters:
        if not self.in_small_lifespan:
            return Parameters.of_function(self.function, ("context",))
        types, required = Parameters.of_function(self.function, ("context", *self.large_lifespan_arguments))
        return Parameters(types, [*required, *self.small_lifespan_required])

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.function.__name__, self.parameters.schema())

    def run(self, arguments: Json, context: ToolContext) -> RawOutput:
        return as_output(self.function(context, **self.parameters.convert(arguments)))


_DECLARED: dict[str, BuiltinTool] = {}


def builtin(
    rule: ToolRule,
    *,
    large_lifespan_arguments: tuple[str, ...] = (),
    small_lifespan_required: tuple[str, ...] = (),
    needs_network: bool = False,
) -> Callable[[Function], Function]:
    """Declare a function as a tool. Its first parameter is `context: ToolContext`, and the rest are the model's.

    `rule` says which agents get the tool. `large_lifespan_arguments` are left out below `MIN_LIFESPAN_ALL_TOOLS`.
    `small_lifespan_required` are the optional arguments that a call needs once those are left out.
    """

    def declare(function: Function) -> Function:
        _DECLARED[function.__name__] = BuiltinTool(
            function, rule, large_lifespan_arguments, small_lifespan_required, needs_network
        )
        return function

    return declare


def builtin_tools(lifespan: int, template_names: Iterable[str], *, network: bool = True) -> list[BuiltinTool]:
    """The tools for a run with this lifespan, in the order of their descriptions in `prompts/tools.toml`."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    described = [name.removeprefix("tools.") for name in template_names if name.startswith("tools.")]
    undescribed = _DECLARED.keys() - described
    assert not undescribed, f"describe {', '.join(undescribed)} in prompts/tools.toml"
    tools = [_DECLARED[name] for name in described if name in _DECLARED]
    tools = [tool for tool in tools if network or not tool.needs_network]
    if lifespan >= MIN_LIFESPAN_ALL_TOOLS:
        return tools
    return [replace(tool, in_small_lifespan=True) for tool in tools if tool.rule.in_small_lifespan != "withheld"]
