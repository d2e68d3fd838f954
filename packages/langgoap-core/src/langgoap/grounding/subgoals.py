"""When a subgoal is reached, and what its value is."""

from collections.abc import Iterable, Sequence
from typing import Any

from langgoap.grounding.scopes import Expansion, Instance
from langgoap.model.action import ActionSpec
from langgoap.model.ground import GroundAction
from langgoap.model.values import EMPTY, State
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.values import ABSENT

_BLANK = ActionSpec("blank", cost=0, read_only=True)


def bookkeeping(
    name: str, gives: str, facts: State = EMPTY, data: Iterable[str] = ()
) -> ActionSpec:
    """An action that takes no call and no step of a run. It tells the planner what gives a key."""
    inputs = dict.fromkeys(data, Any)
    return _BLANK.but(name=name, preconditions=facts, inputs=inputs, outputs=(gives,))


def joining(
    name: str, gives: str, instances: Sequence[Instance], data: Iterable[str]
) -> ActionSpec:
    """Bookkeeping that needs all that these instances ask for."""
    facts = {key: value for it in instances for key, value in it.conditions.items()}
    return bookkeeping(
        name, gives, facts, [*data, *(key for it in instances for key in it.outputs.values())]
    )


def is_reached(instance: Instance, known: Knowledge) -> bool:
    values, get = known.values, known.value_for_goal
    return all(get(key) is not ABSENT for key in instance.outputs.values()) and all(
        values.holds(key, value) or known.is_excused(key, value)
        for key, value in instance.conditions.items()
    )


def _value(instance: Instance, known: Knowledge) -> Any:
    found = {name: known.value_for_goal(key) for name, key in instance.outputs.items()}
    return found or True if len(found) != 1 else found.popitem()[1]


def settle(expansion: Expansion, position: int, known: Knowledge) -> list[str]:
    """Store a subgoal's value, with `None` for what is not reached. Returns what goes stale."""
    subgoal, name = expansion.subgoal, expansion.subgoal.name
    is_met = [not it.skipped and is_reached(it, known) for it in expansion.instances]
    pairs = list(zip(expansion.instances, is_met, strict=True))
    found = [_value(it, known) if met else None for it, met in pairs]
    has_none = expansion.skipped or expansion.problem or expansion.awaited
    value = None if has_none else found if subgoal.for_each else found[0]

    # It is recorded as a step with no action, so that it goes stale with what it came from.
    step = GroundAction(
        name, joining(name, name, [it for it, met in pairs if met], subgoal.keys_read)
    )
    record = known.add(StepRecord(f"{name}={len(known.records)}", "", name, position=position))
    origin = known.begin(step, record)
    origins = known.provenance.origins
    origin.deed = any(origins[it].deed for it in origin.relied.values())
    known.move(record, Phase.DONE)
    return known.give(origin, {name: value})
