"""The form that the model fills in: its JSON schema, and the classes that read an answer."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from langgoap.model.action import COST, COST_USD, MAKESPAN
from langgoap.model.catalog import Catalog
from langgoap.model.errors import InterpretationError
from langgoap.model.goal_json import field_errors
from langgoap_tools.requests.menu import NO_MATCH, Item
from langgoap_tools.requests.structured import Schema, closed_object

FORM_NAME = "goal"

# OpenAI's strict mode allows 1,000 enum values in a schema. The rest is for names and units.
MAX_CHOICES_IN_ALL = 500
MAX_RESOURCES = 40

# The model copies an amount with its unit, since a small one gets arithmetic wrong.
UNITS = {
    "dollars": (COST_USD, 1),
    "cents": (COST_USD, 0.01),
    "seconds": (MAKESPAN, 1),
    "minutes": (MAKESPAN, 60),
    "hours": (MAKESPAN, 3_600),
    "days": (MAKESPAN, 86_400),
    "planner_cost": (COST, 1),
}
OTHER_UNIT = "other"
MEASURES = {"time": MAKESPAN, "dollars": COST_USD}

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Call(_Closed):
    """One thing that the request asks for."""

    intent: str = ""
    name: str
    arguments: dict[str, Any] = {}


class Limit(_Closed):
    """A bound, an objective, or a proviso on one call, with the request's `words` for it."""

    words: str = ""
    at_most: Amount | None = None
    at_least: Amount | None = None
    ideally_at_most: Amount | None = None
    unit: str = OTHER_UNIT
    minimize: str | None = None
    maximize: str | None = None
    optional_call: int | None = None
    only_if: str | None = None
    for_call: int | None = None


class Form(_Closed):
    """The model's answer."""

    calls: list[Call]
    limits: list[Limit]


def parse(answer: object) -> Form:
    if answer is None:
        raise InterpretationError("The model gave no answer in the required form.")
    try:
        return Form.model_validate(answer)
    except ValidationError as error:
        raise InterpretationError(f"The model's answer is wrong: {field_errors(error)}.") from None


def own_resources(catalog: Catalog) -> list[str]:
    """The resources that are named as they are, having no unit of ours."""
    return sorted(catalog.resource_keys - {COST, COST_USD, MAKESPAN})


def schema_of(items: Sequence[Item], catalog: Catalog) -> Schema:
    """The schema of a `Form`. A model writes its fields in this order, each in view of the last."""
    room = MAX_CHOICES_IN_ALL
    calls = []
    for item in items:
        room -= sum(len(it.choices) for it in item.parameters.values())
        arguments = {key: it.schema(with_choices=room >= 0) for key, it in item.parameters.items()}
        calls.append(_call(item.name, arguments))
    lists = {"calls": [*calls, _call(NO_MATCH, {})], "limits": _limits(own_resources(catalog))}
    form = {name: {"type": "array", "items": {"anyOf": it}} for name, it in lists.items()}
    return {"title": FORM_NAME, "description": "What the request asks for.", **closed_object(form)}


def _call(name: str, arguments: Schema) -> Schema:
    fields = {"intent": {"type": "string"}, "name": _one_of([name])}
    return closed_object(fields | ({"arguments": closed_object(arguments)} if arguments else {}))


def _limits(resources: list[str]) -> list[Schema]:
    text, number, place = ({"type": it} for it in ("string", "number", "integer"))
    unit, measure = _one_of([*UNITS, *resources, OTHER_UNIT]), _one_of([*MEASURES, *resources])
    if len(resources) > MAX_RESOURCES:
        unit = measure = text
    kinds: list[Schema] = [
        *({bound: number, "unit": unit} for bound in ("at_most", "at_least", "ideally_at_most")),
        {"minimize": measure},
        {"maximize": measure},
        {"optional_call": place},
        {"only_if": text, "for_call": place},
    ]
    return [closed_object({"words": text, **it}) for it in kinds]


def _one_of(names: list[str]) -> Schema:
    return {"type": "string", "enum": list(dict.fromkeys(names))}
