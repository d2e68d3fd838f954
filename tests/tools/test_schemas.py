"""JSON schemas as MCP servers write them, from the tool to the served graph's own schema."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator, Draft202012Validator
from langchain_core.tools import StructuredTool

from langgoap import ActionSpec, goapify_tool
from langgoap.tools.schemas import normalized
from langgoap_tools.inputs import InputType
from langgoap_tools.served import serve

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
POINT = {"type": "array", "items": [NUMBER, TEXT], "additionalItems": False}
TREE = {"type": "array", "items": {"anyOf": [NUMBER, {"$ref": "#/definitions/Tree"}]}}
DRAFT_7 = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "$id": "urn:shop:send",
    "type": "object",
    "definitions": {"Point": POINT, "Tree": TREE, "a/b": TEXT},
    "properties": {
        "point": POINT,
        "start": {"$ref": "#/definitions/Point"},
        "end": {"$ref": "#/properties/point"},
        "first": {"$ref": "#/properties/point/items/0"},
        "tree": {"$ref": "#/definitions/Tree"},
        "escaped": {"$ref": "#/definitions/a~1b"},
        "items": {"type": "object", "properties": {"$ref": NUMBER, "definitions": POINT}},
        "anything": True,
    },
}


def action(schema, name="send"):
    tool = StructuredTool(name=name, args_schema=schema, func=lambda **arguments: arguments)
    return goapify_tool(tool, effects={name: True})


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (POINT, [1, "a"], [1, "a", 2]),
        ({"$ref": "#/definitions/Point"}, [1, "a"], ["a", 1]),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "Zoë", "R2"),
        ({"type": "string", "pattern": r"^(?!x)\w+$"}, "ab", "xy"),
        ({"type": "string", "pattern": r"^(?!x)\p{L}+$"}, "ab", None),
        ({"type": "object", "patternProperties": {r"^\p{L}$": NUMBER}}, {"é": 1}, None),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"type": "object", "nullable": True, "required": True}, None, []),
        ({"type": "any", "minimum": 1, "$ref": "#/definitions/Missing"}, 1, ...),
    ],
)
def test_g29_an_input_is_checked_against_any_dialect(kind, good, bad):
    tool = action(DRAFT_7 | {"properties": {"it": kind}})
    by_hand = ActionSpec("send", inputs={"it": kind | {"definitions": DRAFT_7["definitions"]}})
    for each in (InputType(tool, "it"), InputType(by_hand, "it")):
        assert each.read(good) == good
        if bad is not ...:
            with pytest.raises(ValueError, match="must fit"):
                each.read(bad)


VALUES = st.recursive(
    st.integers(0, 1) | st.just("a"),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["$ref", "definitions"]), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(DRAFT_7["properties"])), VALUES)
def test_a_normalized_schema_takes_what_the_original_took(key, value):
    expected = Draft7Validator(DRAFT_7).is_valid({key: value})
    assert Draft202012Validator(normalized(DRAFT_7)).is_valid({key: value}) == expected


def test_the_arguments_of_a_composed_schema_are_found():
    order = {"type": "object", "properties": {"id": NUMBER}, "required": ["id"]}
    ways = [{"properties": {name: TEXT}, "required": [name]} for name in ("card", "iban")]
    whole = {"allOf": [{"$ref": "#/definitions/Order"}], "oneOf": ways}
    pay = action(whole | {"definitions": {"Order": order}})
    assert (list(pay.inputs), list(pay.optional_inputs)) == (["id"], ["card", "iban"])
    assert pay.execute({"id": 1, "card": "c"}).result == {"id": 1, "card": "c"}


def test_g29_a_served_schema_keeps_each_tools_definitions_apart():
    other = {"definitions": {"Point": TEXT}, "properties": {"at": {"$ref": "#/definitions/Point"}}}
    schema = serve([action(DRAFT_7), action(other, "look")]).get_input_jsonschema()
    Draft202012Validator.check_schema(schema)
    fits = Draft202012Validator(schema).is_valid
    assert fits({"inputs": {"start": [1, "a"], "end": [1, "a"], "tree": [[1]], "at": "here"}})
    for wrong in ({"start": "here"}, {"end": ["a"]}, {"tree": [["a"]]}, {"at": [1, "a"]}):
        assert not fits({"inputs": wrong})
