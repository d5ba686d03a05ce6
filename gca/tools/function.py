"""Makes a tool of a typed function."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

import msgspec

from gca.core.schema.messages import Json, ToolSpec
from gca.tools import RawOutput, ToolError


class FunctionTool:
    """The signature gives the schema. A built-in, which has its description in the prompts, may ask for `room`."""

    def __init__(self, function: Callable[..., object], description: str = "") -> None:
        self.function = function
        parameters = dict(inspect.signature(function).parameters)
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters.values()):
            raise TypeError("each parameter needs a name of its own")
        self.wants_room = "room" in parameters and not description
        if self.wants_room:
            del parameters["room"]
        hints = typing.get_type_hints(function)
        self.types = {name: hints.get(name, str) for name in parameters}
        self.required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
        properties = {name: _schema(kind) for name, kind in self.types.items()}
        schema = {"type": "object", "properties": properties, "required": self.required}
        self.spec = ToolSpec(function.__name__, schema, description)

    def run(self, arguments: Json, room: int) -> RawOutput:
        given = {
            name: self._convert(name, value)
            for name, value in arguments.items()
            if value is not None or name in self.required
        }
        if missing := [name for name in self.required if name not in given]:
            raise ToolError("missing_argument", name=missing[0])
        result = self.function(**given, **({"room": room} if self.wants_room else {}))
        return result if isinstance(result, RawOutput) else RawOutput("" if result is None else str(result))

    def _convert(self, name: str, value: object) -> Any:
        if name not in self.types:
            raise ToolError("unknown_argument", name=name[:60], parameters=list(self.types))
        if self.types[name] is str and isinstance(value, int) and not isinstance(value, bool):
            return str(value)
        try:
            return msgspec.convert(value, self.types[name], strict=False)
        except msgspec.ValidationError as error:
            raise ToolError("bad_argument", name=name, problem=error) from error


def _schema(kind: Any) -> Json:
    """The plainest form, since every request pays for it and some providers refuse unions."""
    if "$defs" in (schema := msgspec.json.schema(kind)):
        raise TypeError(f"{kind} is not a plain JSON type")
    options = [option for option in schema.get("anyOf", [schema]) if option != {"type": "null"}]
    schema = options[0] if len(options) == 1 else schema
    return {"type": "string", **schema} if "enum" in schema and isinstance(schema["enum"][0], str) else schema
