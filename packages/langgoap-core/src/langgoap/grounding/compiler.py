"""Compiles ground actions, subgoals and conditions to a plain task."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from langgoap.grounding.scopes import Expansion, Grounding
from langgoap.grounding.subgoals import bookkeeping, is_reached, joining
from langgoap.grounding.task import GroundTask, Renamed, with_effects, with_predicates
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.goal import Goal, GoalSpec
from langgoap.model.ground import GroundAction, unscoped
from langgoap.model.step import scope_label
from langgoap.model.values import EMPTY, State, is_hashable
from langgoap.rules.ledger import added, price_of_undo
from langgoap.rules.values import ABSENT, Values, evaluate

GIVEN_UP = "optional subgoals left unmet"
"""The resource that giving one up consumes."""


def compile_task(
    grounding: Grounding, goal: Goal, expected: Catalog, *, may_give_up: bool
) -> GroundTask:
    """The task of reaching `goal` from what is known, before anything is ruled out.

    Args:
        grounding: The ground actions, and through them what is known.
        goal: What is left of the goal.
        expected: The definitions, with the effects that planning assumes.
        may_give_up: Whether optional subgoals are, or count as required.
    """
    values = grounding.known.values
    expansions = grounding.expand()
    start = values.fresh({**values.inputs, **values.own, **values.world})
    for key, derived in values.derived.items():
        if derived.inherited and values.has(key):
            start[key] = values.get(key)
    task = GroundTask(start, goal, expected)
    special = [*map(grounding.shared, grounding.catalog.derived(_needing_change))]
    for step in (*special, *grounding.own.values()):
        task.put(_for_planner(step, expected.by_name[step.action.name], grounding, start))
    for name, expansion in expansions.items():
        if not values.has(name):
            _add_subgoal(task, expansion, grounding, may_give_up and expansion.subgoal.optional)
    if expansions:
        task.change_goals(_asking_for_values)
    if values.derived:
        _add_conditions(task, values)
    return task


def lift_predicates(task: GroundTask, grounding: Grounding) -> None:
    """Have each `where` of the goal see definitions, as the user who wrote it expects."""

    def definition(name: str) -> ActionSpec | None:
        step = grounding.find(task.stands_for.get(name, name))
        return step.action if step else None

    if task.changed:
        task.change_goals(lambda part: with_predicates(part, definition))


def _needing_change(catalog: Catalog) -> list[ActionSpec]:
    return [it for it in catalog if it.bind or (it.undo and price_of_undo(it))]


def _asking_for_values(part: GoalSpec) -> GoalSpec:
    return replace(part, outputs=(*part.outputs, *(it.name for it in part.subgoals)), subgoals=())


def _for_planner(
    step: GroundAction, action: ActionSpec, grounding: Grounding, start: dict[str, Any]
) -> ActionSpec:
    """A ground action under the run's keys. A bound argument is the keys that it reads."""
    values, catalog = grounding.known.values, grounding.catalog
    inputs: dict[str, Any] = {}
    optional: dict[str, Any] = {}
    for name in action.argument_types:
        if name != action.human_input_key:
            for key in values.sources(step.read_key(name)):
                is_given = unscoped(key) in catalog.producers or key in grounding.subgoals
                is_fetched = is_given and key != step.read_key(name)
                (inputs if name in action.inputs or is_fetched else optional)[key] = Any
    outputs = [*map(step.write_key, catalog.outputs_of(step.action))]
    changes: dict[str, Any] = {}
    if callable(action.cost) or callable(action.effects):
        keys = {**step.writes, **step.reads}
        start |= {key: it for key in keys.values() if (it := values.get(key)) is not ABSENT}
        if callable(action.cost):
            changes["cost"] = lambda state: action.cost_in(Renamed(state, keys))
    if callable(action.effects):
        changes["effect_keys"] = tuple(map(step.write_key, action.fact_keys_set))
        changes["effects"] = lambda state: _written(step, action.effects_in(Renamed(state, keys)))
    else:
        changes["effects"] = _written(step, action.effects)
    if action.undo:
        changes["resources"] = added(action.resources, price_of_undo(action))
    return action.but(
        name=step.name,
        preconditions=step.preconditions,
        inputs=inputs,
        optional_inputs=optional,
        outputs=(*outputs, step.value_key) if step.value_key else tuple(outputs),
        bind=EMPTY,
        returns=None,
        human_input_key=None,
        **changes,
    )


def _written(step: GroundAction, effects: State) -> State:
    return {step.write_key(name): value for name, value in effects.items()}


def _add_subgoal(
    task: GroundTask, expansion: Expansion, grounding: Grounding, is_optional: bool
) -> None:
    """Bookkeeping that gives its value. An optional item may be given up, at a price."""
    name, known = expansion.subgoal.name, grounding.known

    def add(action: ActionSpec, given_up: int | None = None) -> None:
        task.put(action if given_up is None else action.but(resources={GIVEN_UP: 1.0}))
        task.bookkeeping[action.name] = name, given_up

    reach = f"reach {name}"
    wanted = [it for it in expansion.instances if not (it.skipped or is_reached(it, known))]
    if expansion.problem or expansion.awaited:
        if expansion.awaited:
            add(bookkeeping(reach, name, data=expansion.awaited))
        if is_optional:
            add(bookkeeping(f"give up {name}", name), 0)
        return
    # What is reached already must stay so, unless it counts only as a finished deed.
    holding = [
        it
        for it in expansion.instances
        if not it.skipped
        and is_reached(it, known)
        and all(map(known.values.has, (*it.conditions, *it.outputs.values())))
    ]
    if not is_optional:
        add(joining(reach, name, [*holding, *wanted], ()))
        return
    keys = [f"the value of {scope_label(name, it.item)}" for it in wanted]
    for key, it in zip(keys, wanted, strict=True):
        add(joining(f"reach {key}", key, [it], ()))
        add(bookkeeping(f"give up {key}", key), it.item or 0)
    add(joining(reach, name, holding, keys))


def _add_conditions(task: GroundTask, values: Values) -> None:
    """Evaluate each computed fact where its keys are known. Where not, assume that it holds."""
    catalog, derived = task.catalog, values.derived
    asked = [part.conditions for part in task.goal.goals]
    asked += [it.conditions for part in task.goal.goals for it in part.soft_goals]
    asking = [it for it in catalog if any(map(values.is_computed, it.preconditions))]
    asked += [it.preconditions for it in asking]
    pending, counters = set(), []
    for key in dict.fromkeys(key for facts in asked for key in facts if values.is_computed(key)):
        task.start.pop(key, None)
        absent = [it for it in values.sources(key) if not values.has(it)]
        if any(it in catalog.producers or not catalog.setters.get(it) for it in absent):
            pending.add(key)
            continue
        if any(it in catalog.setters for it in values.sources(key)):
            counters.append(key)
        if is_hashable(value := values.get(key)) and value is not ABSENT:
            task.start[key] = value

    def sources(facts: State, among: Collection[str]) -> list[str]:
        keys = [key for key in facts if key in among and values.is_computed(key)]
        return [it for key in keys for it in values.sources(key)]

    def known_of(facts: State) -> State:
        return {key: value for key, value in facts.items() if key not in pending}

    def fetching(part: GoalSpec) -> GoalSpec:
        outputs = (*part.outputs, *sources(part.conditions, pending))
        return replace(part, conditions=known_of(part.conditions), outputs=outputs)

    for action in asking:
        inputs = {**dict.fromkeys(sources(action.preconditions, derived), Any), **action.inputs}
        task.put(action.but(preconditions=known_of(action.preconditions), inputs=inputs))
    task.change_goals(fetching)
    for key in pending.intersection(
        key for it in task.goal.goals for soft in it.soft_goals for key in soft.conditions
    ):
        _assume_once_fetched(task, key, values)
    _recompute(task, counters, catalog, values)


def _assume_once_fetched(task: GroundTask, key: str, values: Values) -> None:
    """A soft goal can't ask for outputs, so bookkeeping turns them into its fact."""
    wanted = next(
        soft.conditions[key]
        for it in task.goal.goals
        for soft in it.soft_goals
        if key in soft.conditions
    )
    action = bookkeeping(f"test {key}", key, data=values.sources(key))
    task.put(action.but(outputs=(), effects={key: wanted}))
    task.bookkeeping[action.name] = "", None


def _recompute(task: GroundTask, keys: Iterable[str], catalog: Catalog, values: Values) -> None:
    """Have each action that sets a fact behind a condition give that condition's value too."""
    by_setter: dict[str, dict[str, None]] = {}
    for key in keys:
        for source in values.sources(key):
            for action in catalog.setters.get(source, ()):
                by_setter.setdefault(action.name, {})[key] = None

    def value(key: str, state: State, effects: State) -> Any:
        if not values.is_computed(key):
            return effects[key] if key in effects else state.get(key, ABSENT)
        derived = values.derived[key]
        given = [value(it, state, effects) for it in derived.keys.values()]
        return ABSENT if any(it is ABSENT for it in given) else evaluate(derived, given)

    for name, affected in by_setter.items():

        def with_conditions(state: State, effects: State, keys: Iterable[str] = affected) -> State:
            found = {key: value(key, state, effects) for key in keys}
            return {**effects, **{key: None if it is ABSENT else it for key, it in found.items()}}

        task.put(with_effects(task[name], with_conditions, affected, reads_state=True))
