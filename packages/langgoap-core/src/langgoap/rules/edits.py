"""Where an approver's edit goes, so that no check of the old value counts for the new one."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from langgoap.model.ground import GroundAction, is_id, unscoped
from langgoap.model.values import State
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.values import ABSENT, evaluate


def key_of_edit(step: GroundAction, name: str, known: Knowledge) -> str:
    """The run's key that takes an edit. An argument that is bound to a key is that key."""
    if name == step.action.human_input_key:
        return step.write_key(name)
    key = step.read_key(name)
    if name in step.action.bind and isinstance(source := step.action.bind[name], str):
        return known.values.derived[key].keys.get(source.strip(), key)
    return key


def objection(step: GroundAction, edit: State, known: Knowledge) -> str | None:
    """Why an edit can't be made: the step rests on a check that would not see it."""
    for name in (it for it in edit if it in step.action.bind):
        key = key_of_edit(step, name, known)
        if key != step.read_key(name):
            if known.is_fact(key):
                return f"an edit can't change the fact {unscoped(key)!r}"
        elif broken := _broken_condition(step, name, edit[name], known):
            reason = known.values.derived[broken].reason
            return (
                f"{unscoped(broken)!r} can't be shown to hold for that {name!r}. {reason}".strip()
            )
        elif checked := _result_about(step, name, known):
            return f"{unscoped(checked)!r} was found for the {name!r} that was shown"
    return None


def _broken_condition(step: GroundAction, name: str, value: Any, known: Knowledge) -> str | None:
    """A condition on where an argument came from is asked again, with the edit made there."""
    values, own = known.values, known.values.derived[step.read_key(name)]
    source = own.expression.source
    _, *path = source.strip().split(".") if isinstance(source, str) else [""]
    for key, wanted in step.preconditions.items():
        read = values.derived[key].keys.values() if values.is_computed(key) else ()
        if step.read_key(name) not in read and not set(own.keys.values()).isdisjoint(read):
            given = [
                _with_field(values.get(it), path, value)
                if it in own.keys.values()
                else values.get(it)
                for it in read
            ]
            if not path or evaluate(values.derived[key], given) != wanted:
                return key
    return None


def _with_field(whole: Any, path: Sequence[str], value: Any) -> Any:
    """A copy with one nested field replaced; `ABSENT` if the path is not made of plain fields."""
    if not path:
        return value
    fields = whole if isinstance(whole, Mapping) else getattr(whole, "__dict__", {})
    if path[0] not in fields or (part := _with_field(fields[path[0]], path[1:], value)) is ABSENT:
        return ABSENT
    if isinstance(whole, Mapping):
        return {**whole, path[0]: part}
    vars(twin := copy(whole))[path[0]] = part
    return twin


def _result_about(step: GroundAction, name: str, known: Knowledge) -> str | None:
    """A result that speaks for a bound argument: by its name or, for an id, by its source."""
    values = known.values
    sources = set(values.derived[step.read_key(name)].keys.values())
    for key in known.origin_of("", step).relied.keys() - sources:
        for _, about in known.provenance.subject(known.provenance.holders[key], key):
            is_same_thing = is_id(name) and sources.intersection(values.sources(about))
            if is_same_thing or unscoped(about) == name:
                return key
    return None
