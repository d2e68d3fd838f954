"""JSON schemas as servers write them, in one form that can be taken apart and put together."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Any
from urllib.parse import unquote

from langgoap.model.values import State

DEFINED = "#/$defs/"

_HOLD_SCHEMAS = {"items", "prefixItems", "additionalItems", "contains", "unevaluatedItems", "not"}
_HOLD_SCHEMAS |= {"additionalProperties", "propertyNames", "unevaluatedProperties"}
_HOLD_SCHEMAS |= {"allOf", "anyOf", "oneOf", "if", "then", "else"}
_NAME_SCHEMAS = {"properties", "patternProperties", "dependentSchemas"}
_OF_THE_DOCUMENT = {"$schema", "$id", "$defs", "definitions"}
_TYPES = ("null", "boolean", "object", "array", "number", "string", "integer")


def normalized(document: State) -> dict[str, Any]:
    """A copy in draft 2020-12, in which each `$ref` names an entry of the top `$defs`.

    A reference that leads out of the document is dropped: nothing is fetched.
    """
    names: dict[str, str] = {}
    definitions: dict[str, Any] = {}

    def name_for(reference: str, target: object) -> str:
        if reference not in names:
            stem = "".join(filter(str.isalnum, reference.rpartition("/")[2])) or "Root"
            name = next(it for n in count() if (it := f"{stem}{n or ''}") not in definitions)
            names[reference], definitions[name] = name, None  # taken first: it may refer to itself
            definitions[name] = convert(target)
        return names[reference]

    def convert(schema: Any) -> Any:
        if isinstance(schema, list):
            return [convert(it) for it in schema]
        if not isinstance(schema, Mapping):
            return {} if schema is True else schema
        made = {}
        for key, value in schema.items():
            if key in _HOLD_SCHEMAS and not isinstance(value, bool):
                made[key] = convert(value)
            elif key in _NAME_SCHEMAS:
                made[key] = {name: convert(it) for name, it in value.items()}
            elif key == "$ref":
                if (target := _pointed_at(document, value)) is not None:
                    made[key] = DEFINED + name_for(value, target)
            elif key not in _OF_THE_DOCUMENT:
                made[key] = value
        return _in_current_draft(made)

    whole: dict[str, Any] = convert(document)
    return whole | {"$defs": definitions} if definitions else whole


def with_all_properties(schema: State) -> dict[str, Any]:
    """A normalized object schema, with the properties of what it is composed of at its top."""
    properties: dict[str, Any] = {}
    required: list[str] = []
    waiting, seen = [(schema, True)], set()
    while waiting:
        part, must_hold = waiting.pop(0)
        if id(part) in seen or not isinstance(part, Mapping):
            continue
        seen.add(id(part))
        for name, kind in part.get("properties", {}).items():
            if must_hold or name not in properties:
                properties.setdefault(name, kind)
            elif kind != properties[name]:
                properties[name] = {"anyOf": [properties[name], kind]}
        required += part.get("required", ()) if must_hold else ()
        if "$ref" in part:
            waiting.append((schema["$defs"][part["$ref"].removeprefix(DEFINED)], must_hold))
        for key in ("allOf", "anyOf", "oneOf"):
            waiting += [(it, must_hold and key == "allOf") for it in part.get(key, ())]
    if len(seen) == 1:
        return dict(schema)
    return {**schema, "properties": properties, "required": list(dict.fromkeys(required))}


def _pointed_at(document: State, reference: str) -> Any:
    start, *path = unquote(reference).split("/")
    with suppress(LookupError, ValueError, TypeError):
        found: Any = document
        for part in path:
            key = part.replace("~1", "/").replace("~0", "~")
            found = found[int(key) if isinstance(found, list) else key]
        return found if start == "#" else None
    return None


def _in_current_draft(schema: dict[str, Any]) -> dict[str, Any]:
    if isinstance(schema.get("items"), list):  # a tuple, up to draft 2019-09
        schema["prefixItems"] = schema.pop("items")
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:  # draft 4
            schema[flag] = schema.pop(bound)
    if isinstance(schema.get("required"), bool):  # draft 3
        del schema["required"]
    kinds = schema.get("type", [])
    kinds = kinds if isinstance(kinds, list) else [kinds]
    if not all(kind in _TYPES for kind in kinds):
        del schema["type"]
    elif kinds and schema.pop("nullable", False):  # OpenAPI 3.0
        schema["type"] = list(dict.fromkeys([*kinds, "null"]))
    return schema
