"""The JSON schema of a served graph's input. An MCP client learns from it what it may ask for."""

from typing import Any

from langgoap.model.constraints import Direction
from langgoap.model.display import as_text, plain
from langgoap.model.values import State
from langgoap_tools.inputs import arguments_schema
from langgoap_tools.rights import Rights
from langgoap_tools.service import GoapService


def input_schema(service: GoapService) -> dict[str, Any]:
    """It offers only what this service takes, and holds names and types but none of its data."""
    rights, inputs = service.rights, {}
    definitions: dict[str, Any] = {}
    for key, takers in rights.inputs.items():
        if key not in service.host_data:
            for name in takers:
                definitions |= arguments_schema(rights.catalog.by_name[name]).get("$defs", {})
            kinds = {as_text(it.schema): dict(it.schema or {}) for it in takers.values()}
            for kind in kinds.values():
                definitions |= kind.pop("$defs", {})
            inputs[key] = {"anyOf": [*kinds.values()]} if len(kinds) > 1 else kind
    properties = {"inputs": _object(inputs, description="Data for the steps, by name.")}
    if service.goal is None:
        properties["goal"] = _goal(rights)
    if service.reader:
        properties["request"] = {"type": "string", "description": "What to do, in words."}
    return dict(plain(_object(properties) | ({"$defs": definitions} if definitions else {})))


def _goal(rights: Rights) -> dict[str, Any]:
    number, keys = {"type": "number"}, {"enum": sorted(rights.catalog.resource_keys)}
    facts = _object(
        {
            key: {} if key in rights.computed else {"enum": [*it]}
            for key, it in rights.facts.items()
        },
        description="Facts that must hold at the end.",
    )
    bound = {"key": keys, "max": number, "min": number, "level": {"enum": ["hard", "soft"]}}
    parts = {
        "conditions": facts,
        "constraints": _array(_object(bound | {"weight": number}, required=["key"])),
        "objectives": {
            "type": "object",
            "propertyNames": keys,
            "additionalProperties": {"enum": [*Direction]},
        },
        "deadline": number | {"description": "The longest that the schedule may be, in seconds."},
    }
    if rights.catalog.producers:
        parts["outputs"] = _array({"enum": sorted(rights.catalog.producers)})
    # Left open for the rarer parts of a JSON goal, which are checked like the rest.
    about = "The end result: conditions, outputs or both, with any limits. The steps are planned."
    return _object(parts, description=about, additionalProperties=True)


def _object(properties: State, **more: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


def _array(items: State) -> dict[str, Any]:
    return {"type": "array", "items": items}
