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


def test_a_schema_that_refers_to_itself():
    schema = {"$ref": "#/$defs/A", "$defs": {"A": {**A, "anyOf": [{"$ref": "#/$defs/A"}]}}}
    assert flatten(schema)[0]["properties"] == {"a": TEXT}
