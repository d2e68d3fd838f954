"""`langgoap actions`: each action, condition and offered subgoal, as JSON data or as a row."""

from collections.abc import Iterable

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.condition import Condition
from langgoap.model.values import State
from langgoap.render.labels import clock

_COLUMNS = ("Action", "Needs", "Gives", "Cost", "Spends", "Takes", "Notes")


def entry_data(entry: Entry, catalog: Catalog) -> dict[str, object]:
    """A value that a function computes is `None`."""
    if isinstance(entry, ActionSpec):
        return _action_data(entry, catalog)
    if isinstance(entry, Condition):
        fields = {"kind": "condition", "description": entry.reason, "inputs": entry.keys}
        return {"name": entry.name, **fields}
    # Not its inputs' values, which may be secret.
    asked = {"conditions": entry.conditions, "outputs": entry.outputs, "call": entry.call}
    return {"name": entry.name, "kind": "subgoal", "inputs": entry.keys_read, **asked}


def _action_data(action: ActionSpec, catalog: Catalog) -> dict[str, object]:
    effects = action.effects
    return {
        "name": action.name,
        "kind": "action",
        "description": action.description,
        "preconditions": action.preconditions,
        "effects": dict.fromkeys(action.fact_keys_set) if callable(effects) else effects,
        "inputs": _inputs(action),
        "outputs": catalog.outputs_of(action),
        "cost": None if callable(action.cost) else action.cost,
        "resources": action.resources,
        "duration": None if action.duration is None else action.duration.total_seconds(),
        "needs_approval": bool(action.require_human_approval),
        "fire_once": action.fire_once,
        "read_only": action.read_only,
        "has_undo": action.undo is not None,
    }


def entry_row(entry: Entry, catalog: Catalog) -> dict[str, str]:
    row = dict.fromkeys(_COLUMNS, "") | {"Action": entry.name}
    if isinstance(entry, ActionSpec):
        return row | _action_row(entry, catalog)
    if isinstance(entry, Condition):
        note = f"condition: {entry.reason}" if entry.reason else "condition"
        return row | {"Needs": ", ".join(entry.keys), "Gives": entry.name, "Notes": note}
    asked = ", ".join([*_pairs(entry.conditions), *entry.outputs]) or f"call {entry.call}"
    note = f"subgoal: {asked}" + "".join(f", for each {it}" for it in entry.for_each)
    return row | {"Needs": ", ".join(entry.keys_read), "Gives": entry.name, "Notes": note}


def _action_row(action: ActionSpec, catalog: Catalog) -> dict[str, str]:
    effects = action.effects
    facts = [f"{key}=?" for key in action.fact_keys_set] if callable(effects) else _pairs(effects)
    notes = {
        "needs approval": action.require_human_approval,
        "fire once": action.fire_once,
        "read only": action.read_only and not action.waits,
        "waits": action.waits,
        "has undo": action.undo is not None,
    }
    return {
        "Needs": ", ".join([*_pairs(action.preconditions), *_inputs(action)]),
        "Gives": ", ".join([*facts, *catalog.outputs_of(action)]),
        "Cost": "varies" if callable(action.cost) else f"{action.cost:.12g}",
        "Spends": ", ".join(_pairs(action.resources)),
        "Takes": clock(action.duration) if action.duration else "",
        "Notes": ", ".join(note for note, applies in notes.items() if applies),
    }


def _inputs(action: ActionSpec) -> list[str]:
    """The keys that it reads: for a bound argument, those of its expression."""
    return list(dict.fromkeys(key for name in action.inputs for key in action.keys_for(name)))


def _pairs(values: State) -> Iterable[str]:
    return (f"{key}={value!r}" for key, value in values.items())
