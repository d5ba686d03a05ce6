import pytest

from gca.tools.mcp_schema import flatten

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
A, B = {"properties": {"a": TEXT}, "required": ["a"]}, {"properties": {"b": NUMBER}, "required": ["b"]}
BOTH = {"a": TEXT, "b": NUMBER}


@pytest.mark.parametrize(
    ("schema", "flat", "choices"),
    [
        ({"$schema": "x"}, {"properties": {}}, []),
        ({**A, "additionalProperties": False}, {**A, "additionalProperties": False}, []),
        ({"allOf": [A, B]}, {"properties": BOTH, "required": ["a", "b"]}, []),
        ({"anyOf": [A, {"oneOf": [B]}]}, {"properties": BOTH}, [["a"], ["b"]]),
        ({**A, "oneOf": [B, {}]}, {"properties": BOTH, "required": ["a"]}, [["a", "b"], ["a"]]),
        (
            {"oneOf": [A, {"properties": {"a": NUMBER}, "required": ["a"]}]},
            {"properties": {"a": {"anyOf": [TEXT, NUMBER]}}, "required": ["a"]},
            [],
        ),
        ({"$ref": "#/$defs/A", "$defs": {"A": A}}, {**A, "$defs": {"A": A}}, []),
        (
            {"anyOf": [A, {"properties": {"b": {"$ref": "#/anyOf/0/properties/a"}}, "required": ["a"]}]},
            {**A, "properties": {"a": TEXT, "b": {"$ref": "#/$defs/anyOf0/properties/a"}}, "$defs": {"anyOf0": A}},
            [],
        ),
        ({"properties": {"a": True, "b": False}, "anyOf": 3, "required": True}, {"properties": {"a": {}}}, []),
        ({"anyOf": [{"$ref": "#/$defs/missing"}, True]}, {"properties": {}}, []),
    ],
)
def test_a_union_at_the_top_is_merged(schema, flat, choices):
    assert flatten(schema) == ({**flat, "type": "object"}, choices)


KIND, IS_A, IS_B = {**TEXT, "description": "The kind."}, {"const": "a"}, {"const": "b"}


@pytest.mark.parametrize(
    ("union", "branches", "merged"),
    [
        ("oneOf", [{"k": IS_A}, {"k": IS_B}], {**KIND, "anyOf": [IS_A, IS_B]}),
        ("oneOf", [{"k": IS_A}, {}], KIND),
        ("allOf", [{"k": {"minLength": 1, "description": "Other."}}], {**KIND, "minLength": 1}),
        ("allOf", [{"k": {"type": ["string", "null"]}}], {**KIND, "allOf": [{"type": ["string", "null"]}]}),
    ],
)
def test_branches_narrow_a_property_of_the_top(union, branches, merged):
    schema = {"properties": {"k": KIND}, union: [{"properties": each} for each in branches]}
    assert flatten(schema)[0]["properties"] == {"k": merged}


def test_nested_boolean_schemas_are_replaced_and_boolean_values_are_not():
    def schema(anything, **more):
        inner = {"a": anything, "items": {"items": anything}, "c": {"anyOf": [anything], "default": True}, **more}
        return {"type": "object", "properties": {"p": {"properties": inner}}, "$defs": {"d": anything}}

    assert flatten(schema(True, never=False))[0] == schema({})


def test_a_schema_that_refers_to_itself():
    schema = {"$ref": "#/$defs/A", "$defs": {"A": {**A, "anyOf": [{"$ref": "#/$defs/A"}]}}}
    assert flatten(schema)[0]["properties"] == {"a": TEXT}
