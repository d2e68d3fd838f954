"""When a subgoal is reached, and what its value is."""

from typing import Any

from langgoap.grounding.bookkeeping import reaching
from langgoap.grounding.expansion import Expansion, Instance
from langgoap.model.ground import GroundAction
from langgoap.model.values import is_fact_value
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.values import ABSENT


def is_reached(instance: Instance, known: Knowledge) -> bool:
    get = known.value_for_goal
    for key in instance.outputs.values():
        if get(key) is ABSENT:
            return False
    for key, value in instance.conditions.items():
        if not is_fact_value(get(key), value):
            return False
    return instance.is_wanted


def _value(instance: Instance, known: Knowledge) -> Any:
    found = {name: known.value_for_goal(key) for name, key in instance.outputs.items()}
    if len(found) == 1:
        return found.popitem()[1]
    return found or True


def settle(expansion: Expansion, position: int, known: Knowledge) -> list[str]:
    """Store a subgoal's value, with `None` for what is not reached. Returns what goes stale."""
    name, instances = expansion.subgoal.name, expansion.instances
    reached = {at: it for at, it in enumerate(instances) if is_reached(it, known)}
    found = [_value(it, known) if at in reached else None for at, it in enumerate(instances)]

    # It is recorded as a step with no action, so that it goes stale with what it came from.
    step = GroundAction(name, reaching(name, [*reached.values()], expansion.decided_by))
    record = known.add(StepRecord(f"{name}={len(known.records)}", "", name, position=position))
    origin = known.begin(step, record)
    origins = known.provenance.origins
    origin.deed = any(origins[it].deed for it in origin.relied.values())
    known.move(record, Phase.DONE)
    return known.give(origin, {name: found if expansion.is_list else found[0]})
