"""Conditions, for a planner that knows only facts.

One whose keys are all known is evaluated. One that waits for a step's output is assumed to hold,
and the run checks. One that reads facts is worked out anew by each action that sets them.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from langgoap.grounding.bookkeeping import bookkeeping
from langgoap.grounding.task import GroundTask, with_effects
from langgoap.model.catalog import Catalog
from langgoap.model.goal import GoalSpec
from langgoap.model.values import State, is_hashable
from langgoap.rules.values import ABSENT, Values, evaluate


def add_conditions(task: GroundTask, values: Values) -> None:
    computed = {key for key in values.derived if values.is_computed(key)}
    if not computed:
        return
    catalog = task.catalog
    takers = [it for it in catalog if not computed.isdisjoint(it.preconditions)]
    soft = {
        key: it
        for part in task.goal.goals
        for wish in part.soft_goals
        for key, it in wish.conditions.items()
    }
    asked = [soft, *(it.conditions for it in task.goal.goals), *(it.preconditions for it in takers)]
    conditions = dict.fromkeys(key for facts in asked for key in facts if key in computed)
    assumed = {key for key in conditions if _awaits_data(key, catalog, values)}
    for key in conditions:
        task.start.pop(key, None)
        if (value := values.get(key)) is not ABSENT and is_hashable(value):
            task.start[key] = value

    def sources(keys: Iterable[str]) -> list[str]:
        return [it for key in keys if key in computed for it in values.sources(key)]

    def not_assumed(facts: State) -> State:
        return {key: value for key, value in facts.items() if key not in assumed}

    def fetching(part: GoalSpec) -> GoalSpec:
        outputs = (*part.outputs, *sources(key for key in part.conditions if key in assumed))
        return replace(part, conditions=not_assumed(part.conditions), outputs=outputs)

    for action in takers:
        inputs = {**dict.fromkeys(sources(action.preconditions), Any), **action.inputs}
        task.put(action.but(preconditions=not_assumed(action.preconditions), inputs=inputs))
    task.change_goals(fetching)
    for key in (key for key in soft if key in assumed):
        # A soft goal can't ask for outputs, so bookkeeping turns them into its fact.
        action = bookkeeping(f"<assume {key}>", key, data=values.sources(key))
        task.put(action.but(outputs=(), effects={key: soft[key]}))
        task.bookkeeping[action.name] = "", None
    _follow_facts(task, [key for key in conditions if key not in assumed], catalog, values)


def _awaits_data(condition: str, catalog: Catalog, values: Values) -> bool:
    absent = (key for key in values.sources(condition) if not values.has(key))
    return any(key in catalog.producers or key not in catalog.setters for key in absent)


def _follow_facts(
    task: GroundTask, conditions: list[str], catalog: Catalog, values: Values
) -> None:
    """Have each action that sets a fact behind a condition give that condition's value too."""
    by_setter: dict[str, dict[str, None]] = {}
    for key in conditions:
        for source in values.sources(key):
            for action in catalog.setters.get(source, ()):
                by_setter.setdefault(action.name, {})[key] = None
    for name, keys in by_setter.items():
        action, change = task[name], partial(_with_conditions, values, keys)
        facts = {it for key in keys for it in values.sources(key) if it in catalog.setters}
        if callable(action.effects) or not facts.issubset(action.effects):
            task.put(with_effects(action, change, keys, reads_state=True))
        else:  # it sets all that can change, so the values are the same wherever it runs
            task.put(action.but(effects=change(task.start, action.effects)))


def _with_conditions(values: Values, keys: Collection[str], state: State, effects: State) -> State:
    def value(key: str) -> Any:
        if not values.is_computed(key):
            return effects[key] if key in effects else state.get(key, ABSENT)
        derived = values.derived[key]
        return evaluate(derived, [*map(value, derived.keys.values())])

    return {**effects, **{key: None if (it := value(key)) is ABSENT else it for key in keys}}
