"""Makes a tool from a typed function. The function's signature gives the tool's schema."""

import inspect
import json
import typing
from collections.abc import Callable, Collection
from types import NoneType, UnionType
from typing import Any, NamedTuple

import msgspec

from gca.core.schema.messages import Json, ToolSpec
from gca.errors import ToolError
from gca.shell.output import RawOutput
from gca.tools.context import ToolContext

TextOrList = str | list[str | int]
"""The type of a comma-separated string, for which a model may send a list."""


class Parameters(NamedTuple):
    types: dict[str, Any]
    required: list[str]

    @classmethod
    def of_function(cls, function: Callable[..., object], leave_out: Collection[str] = ()) -> "Parameters":
        parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in leave_out]
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters):
            raise TypeError("each parameter needs a name of its own")
        hints = typing.get_type_hints(function)
        return cls(
            {p.name: hints.get(p.name, str) for p in parameters}, [p.name for p in parameters if p.default is p.empty]
        )

    @classmethod
    def of_struct(cls, struct: type[msgspec.Struct]) -> "Parameters":
        fields = msgspec.structs.fields(struct)
        return cls({field.name: field.type for field in fields}, [field.name for field in fields if field.required])

    def schema(self) -> Json:
        properties = {name: _schema_of(kind) for name, kind in self.types.items()}
        return {"type": "object", "properties": properties, "required": self.required}

    def convert(self, arguments: Json) -> dict[str, Any]:
        """The model's arguments as the declared types. A null for an optional one counts as leaving it out."""
        given = {
            name: self._convert_one(name, value)
            for name, value in arguments.items()
            if value is not None or name in self.required
        }
        if missing := [name for name in self.required if name not in given]:
            raise ToolError("missing_argument", name=missing[0])
        return given

    def _convert_one(self, name: str, value: object) -> Any:
        if name not in self.types:
            raise ToolError("unknown_argument", name=name[:60], parameters=list(self.types))
        if self.types[name] in (str, TextOrList) and isinstance(value, int) and not isinstance(value, bool):
            return str(value)
        try:
            if self.types[name] is not str and _schema_of(self.types[name]).get("type") == "array":
                value = _as_list(value)
            return msgspec.convert(value, self.types[name], strict=False)
        except msgspec.DecodeError as error:
            raise ToolError("bad_argument", name=name, problem=error) from error


class FunctionTool:
    """A function that was given to `gca.run`."""

    def __init__(self, function: Callable[..., object], description: str) -> None:
        self._function, self._parameters = function, Parameters.of_function(function)
        self.spec = ToolSpec(function.__name__, self._parameters.schema(), description)

    def run(self, arguments: Json, context: ToolContext) -> RawOutput:
        return as_output(self._function(**self._parameters.convert(arguments)))


def as_output(returned: object) -> RawOutput:
    return returned if isinstance(returned, RawOutput) else RawOutput("" if returned is None else str(returned))


def _as_list(value: object) -> object:
    """Accept what small models send for a list: its JSON in a string, or one object alone."""
    if isinstance(value, str):
        try:
            value = json.loads(value, strict=False)  # This allows a line break inside a string.
        except ValueError as error:
            raise msgspec.DecodeError(f"Expected `array`, got `str` that is not JSON: {error}") from error
    return [value] if isinstance(value, dict) else value


def _schema_of(kind: Any) -> Json:
    """The plainest schema for a type, because every request pays for its tokens and some providers refuse unions."""
    if kind == TextOrList:
        return _schema_of(str)
    inner = [each for each in typing.get_args(kind) if each is not NoneType]
    if isinstance(kind, UnionType) and len(inner) == 1:
        return _schema_of(inner[0])
    if typing.get_origin(kind) is list and inner and type(inner[0]) is type(msgspec.Struct):
        return {"type": "array", "items": Parameters.of_struct(inner[0]).schema()}
    if "$defs" in (schema := msgspec.json.schema(kind)):
        raise TypeError(f"{kind} is not a plain JSON type")
    options = [option for option in schema.get("anyOf", [schema]) if option != {"type": "null"}]
    schema = options[0] if len(options) == 1 else schema
    return {"type": "string", **schema} if "enum" in schema and isinstance(schema["enum"][0], str) else schema
