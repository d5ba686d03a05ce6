"""Rewrites an MCP tool's name and schema into a form that every provider accepts."""

import hashlib
import json
import re
from typing import Any, NamedTuple

from gca.core.schema.messages import Json

MAX_NAME = 64
MAX_DEPTH = 8  # A schema can refer to itself.

_UNIONS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_TOP = (*_UNIONS, "$ref", "$schema", "not", "enum")
# A reference to a part of one branch of a union at the top, in the schema's JSON text.
_REFERENCE_INTO_UNION = re.compile(r'(?<="\$ref": "#/)(allOf|anyOf|oneOf)/(\d+)')


class _Shape(NamedTuple):
    properties: dict[str, Json]
    required: list[list[str]]
    """The names that are required, for each way to call the tool."""


def legal_name(server: str, tool: str) -> str:
    """A name that has to be changed gets a hash added, so that two names stay different."""
    name = f"{server}__{tool}"
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if legal == name and len(name) <= MAX_NAME:
        return name
    return f"{legal[: MAX_NAME - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def flatten(schema: Json) -> tuple[Json, list[list[str]]]:
    """Merge the branches of a union at the top of `schema`, which providers refuse, into one object.

    The second value has the required names of each branch, if they differ. The merged schema cannot say that.
    """
    schema = _with_branches_as_definitions(schema)
    shape = _shape(schema, schema, MAX_DEPTH)
    flat = {key: value for key, value in schema.items() if key not in (*_REFUSED_AT_TOP, "required")}
    flat["properties"] = shape.properties
    if always := [name for name in shape.required[0] if all(name in names for names in shape.required)]:
        flat["required"] = always
    return _without_booleans({**flat, "type": "object"}), shape.required if len(shape.required) > 1 else []


def _shape(node: Any, root: Json, depth: int) -> _Shape:
    if not isinstance(node, dict) or not depth:
        return _Shape({}, [[]])
    given = _get(node, "properties", dict)
    own = {name: _get(given, name, dict) for name in given if given[name] is not False}
    shape = _Shape(own, [_get(node, "required", list)])
    # Each group is a choice of branches, and every group applies.
    groups = [[branch] for branch in _get(node, "allOf", list)] + [_get(node, key, list) for key in ("anyOf", "oneOf")]
    groups.append([_resolve(_get(node, "$ref", str), root)])
    for group in filter(None, groups):
        branches = [_shape(branch, root, depth - 1) for branch in group]
        for name in dict.fromkeys(name for branch in branches for name in branch.properties):
            schemas = [branch.properties[name] for branch in branches if name in branch.properties]
            # A branch that is silent about a known property allows all of its values.
            if name not in own or len(schemas) == len(branches):
                own[name] = _narrowed(own.get(name, {}), _unique(schemas))
        required = [_unique([*before, *more]) for before in shape.required for b in branches for more in b.required]
        shape = _Shape(own, _unique(required))
    return shape


def _narrowed(schema: Json, choices: list[Json]) -> Json:
    """Return a schema for the values that fit both `schema` and one of `choices`. The first's description stays."""
    choice = choices[0] if len(choices) == 1 else {"anyOf": choices}
    if all(schema.get(key, value) == value for key, value in choice.items() if key not in ("title", "description")):
        return choice | schema
    return schema | {"allOf": [*_get(schema, "allOf", list), choice]}


def _without_booleans(node: Any) -> Any:
    """Replace each schema `true` with `{}`, and drop `false` from lists and tables, because Ollama refuses them."""
    if isinstance(node, list):
        return [_without_booleans(each) for each in node if each is not False]
    if not isinstance(node, dict):
        return {} if node is True else node
    result = node | {key: _without_booleans(node[key]) for key in (*_UNIONS, "items", "prefixItems") if key in node}
    for key in ("properties", "patternProperties", "$defs", "definitions"):
        if table := _get(node, key, dict):
            result[key] = {name: _without_booleans(each) for name, each in table.items() if each is not False}
    return result


def _with_branches_as_definitions(schema: Json) -> Json:
    """Copy each branch that a reference points into to `$defs`, so that the reference outlives the union."""
    text = json.dumps(schema)
    moved: Json = json.loads(_REFERENCE_INTO_UNION.sub(r"$defs/\1\2", text))
    for union, index in _REFERENCE_INTO_UNION.findall(text):
        moved["$defs"] = {**_get(moved, "$defs", dict), f"{union}{index}": _resolve(f"#/{union}/{index}", moved) or {}}
    return moved


def _resolve(reference: str, root: Json) -> Any:
    node: Any = root if reference.startswith("#/") else None
    for key in reference.split("/")[1:]:
        children = {str(index): child for index, child in enumerate(node)} if isinstance(node, list) else node
        node = children.get(key) if isinstance(children, dict) else None
    return node


def _get(node: Json, key: str, kind: type) -> Any:
    """Return a keyword's value, or an empty one if a server has given it the wrong type."""
    return node[key] if isinstance(node.get(key), kind) else kind()


def _unique(items: list[Any]) -> list[Any]:
    return [item for index, item in enumerate(items) if item not in items[:index]]
