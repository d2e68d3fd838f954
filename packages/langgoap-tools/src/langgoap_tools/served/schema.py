"""The JSON schema of a served graph's input. An MCP client learns from it what it may ask for."""

import json
from itertools import count
from typing import Any

from langgoap.model.constraints import Direction
from langgoap.model.display import as_json, as_text, plain
from langgoap.model.goal_json import SubgoalJson
from langgoap.model.values import State
from langgoap.tools.schemas import DEFINED
from langgoap_tools.inputs import InputType
from langgoap_tools.requests.vocabulary import Vocabulary
from langgoap_tools.service import GoapService


def input_schema(service: GoapService) -> dict[str, Any]:
    """It offers only what this service takes, and holds names and types but none of its data."""
    policy, inputs = service.policy, {}
    definitions: dict[str, Any] = {}
    for key, takers in policy.inputs.items():
        if key not in service.host_data:
            found = [_defined_in(definitions, it) for it in takers.values()]
            kinds = list({as_text(it): it for it in found}.values())
            inputs[key] = {"anyOf": kinds} if len(kinds) > 1 else kinds[0]
    properties = {"inputs": _object(inputs, description="Data for the steps, by name.")}
    if service.goal is None:
        properties["goal"] = _goal(policy.vocabulary)
    if service.reader:
        properties["request"] = {"type": "string", "description": "What to do, in words."}
    return dict(plain(_object(properties) | ({"$defs": definitions} if definitions else {})))


def _goal(words: Vocabulary) -> dict[str, Any]:
    number, keys = {"type": "number"}, {"enum": sorted(words.catalog.resource_keys)}
    facts = _object(
        {key: {} if key in words.computed else {"enum": [*it]} for key, it in words.facts.items()},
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
    if words.catalog.producers:
        parts["outputs"] = _array({"enum": sorted(words.catalog.producers)})
    subgoal = SubgoalJson.model_json_schema()
    subgoal["properties"]["conditions"] = facts
    parts["subgoals"] = _array(subgoal)
    # Left open for the rarer parts of a JSON goal, which are checked like the rest.
    about = (
        "The end result: conditions, outputs or subgoals, with any limits. The steps are planned."
    )
    return _object(parts, description=about, additionalProperties=True)


def _defined_in(definitions: dict[str, Any], kind: InputType) -> dict[str, Any]:
    """An input's schema, once what it refers to is among `definitions`.

    Two tools may mean different things by one name, so the later one's names get a prefix.
    """
    text = as_json([{**(kind.schema or {}), "$defs": None}, kind.definitions])
    for number in count():
        prefix = f"{number + 1}." if number else ""
        schema, own = json.loads(text.replace(f'"$ref": "{DEFINED}', f'"$ref": "{DEFINED}{prefix}'))
        own = {prefix + name: it for name, it in own.items()}
        if all(definitions.get(name, it) == it for name, it in own.items()):
            break
    definitions |= own
    return {key: value for key, value in schema.items() if key != "$defs"}


def _object(properties: State, **more: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


def _array(items: State) -> dict[str, Any]:
    return {"type": "array", "items": items}
