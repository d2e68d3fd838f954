"""Compiles ground actions, subgoals and conditions to a plain task."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from langgoap.grounding.bookkeeping import bookkeeping, have, reaching
from langgoap.grounding.conditions import add_conditions
from langgoap.grounding.expansion import Expansion, Instance
from langgoap.grounding.relevance import relevant
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.subgoals import is_reached
from langgoap.grounding.symmetry import Symmetry
from langgoap.grounding.task import GroundTask, Renamed, with_predicates
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.goal import Goal, GoalSpec
from langgoap.model.ground import SCOPE_DIGITS, GroundAction, scoped, unscoped
from langgoap.model.values import EMPTY, State
from langgoap.rules.ledger import added, price_of_undo
from langgoap.rules.values import ABSENT

GIVEN_UP = "optional subgoals left unmet"
"""The resource that giving one up consumes."""


def compile_task(
    grounding: Grounding,
    goal: Goal,
    expected: Catalog,
    symmetry: Symmetry,
    *,
    may_give_up: bool,
    whole: bool,
) -> GroundTask:
    """The task of reaching `goal` from what is known, before anything is ruled out.

    Args:
        grounding: The ground actions, and through them what is known.
        goal: What is left of the goal.
        expected: The definitions, with the effects that planning assumes.
        symmetry: The items that others stand for.
        may_give_up: Whether optional subgoals are, or count as required.
        whole: Whether to keep the actions that the goal can't need.
    """
    values, expansions = grounding.known.values, grounding.expand()
    start = {**values.inputs, **values.own, **values.world}
    for key in grounding.known.provenance.stale:
        start.pop(key, None)
    for key, derived in values.derived.items():
        if derived.inherited and unscoped(key) in start and values.has(key):
            start[key] = values.get(key)
    needed = (lambda: expected) if whole else cache(partial(relevant, goal, grounding, expected))
    task = GroundTask(start, goal, expected, needed, symmetry)
    if special := grounding.catalog.derived(_needing_change):
        for action in (special[it.name] for it in needed() if it.name in special):
            task.put(_for_planner(grounding.shared(action), task, grounding))
    for name, step in grounding.own.items():
        if name not in symmetry.left_out:
            action = grounding.compiled.get(name) or _for_planner(step, task, grounding)
            task.put(symmetry.weighted(action))
    for name, expansion in expansions.items():
        if not values.has(name):
            is_optional = may_give_up and expansion.subgoal.optional
            _add_subgoal(task, symmetry.seen(expansion), grounding, is_optional)
    if expansions:
        task.change_goals(_asking_for_values)
    add_conditions(task, values)
    return task


def lift_predicates(task: GroundTask, grounding: Grounding) -> None:
    """Have each `where` of the goal see definitions, as the user who wrote it expects."""

    def definition(name: str) -> ActionSpec | None:
        step = grounding.find(task.stands_for.get(name, name))
        return step.action if step else None

    if task.changed:
        task.change_goals(lambda part: with_predicates(part, definition))


def _needing_change(catalog: Catalog) -> dict[str, ActionSpec]:
    return {it.name: it for it in catalog if it.bind or (it.undo and price_of_undo(it))}


def _asking_for_values(part: GoalSpec) -> GoalSpec:
    return replace(part, outputs=(*part.outputs, *(it.name for it in part.subgoals)), subgoals=())


def _for_planner(step: GroundAction, task: GroundTask, grounding: Grounding) -> ActionSpec:
    """A ground action under the run's keys."""
    action, writes = task.definitions.by_name.get(step.action.name, step.action), step.writes
    outputs = tuple([writes.get(it, it) for it in grounding.catalog.outputs_of(step.action)])
    changes: dict[str, Any] = {"outputs": (*outputs, step.value_key) if step.value_key else outputs}
    changes["inputs"], changes["optional_inputs"], is_bound = _inputs(step, grounding)
    if action.undo:
        changes["resources"] = added(action.resources, price_of_undo(action))
    if action.effects and not callable(action.effects):
        changes["effects"] = _written(step, action.effects)
    if is_computed := callable(action.cost) or callable(action.effects):
        changes |= _functions(step, action, task, grounding)
    found = action.but(
        name=step.name,
        preconditions=step.preconditions,
        bind=EMPTY,
        returns=None,
        human_input_key=None,
        **changes,
    )
    if not (is_bound or is_computed):
        grounding.compiled[step.name] = found
    return found


def _inputs(step: GroundAction, grounding: Grounding) -> tuple[State, State, bool]:
    """The keys that it requires, those that it reads if they are there, and whether one is bound.

    A bound argument is the keys that it reads. If an action gives them, they are fetched first.
    """
    action, values, producers = step.action, grounding.known.values, grounding.catalog.producers
    required: dict[str, Any] = {}
    optional: dict[str, Any] = {}
    is_bound = False
    for name in action.argument_types:
        key, place = step.reads.get(name, name), required if name in action.inputs else optional
        if key in values.derived and values.is_computed(key):
            is_bound = True
            for it in values.sources(key):
                is_given = unscoped(it) in producers or it in grounding.subgoals
                (required if is_given else place)[it] = None
        elif name != action.human_input_key:
            place[key] = None
    return required, optional or EMPTY, is_bound


def _functions(
    step: GroundAction, action: ActionSpec, task: GroundTask, grounding: Grounding
) -> dict[str, Any]:
    """Its cost and effects, where they are functions of the state, under the run's keys."""
    keys, get = {**step.writes, **step.reads}, grounding.known.values.get
    task.start |= {key: it for key in keys.values() if (it := get(key)) is not ABSENT}
    found: dict[str, Any] = {}
    if callable(action.cost):
        found["cost"] = lambda state: action.cost_in(Renamed(state, keys))
    if callable(action.effects):
        found["effect_keys"] = tuple(map(step.write_key, action.fact_keys_set))
        found["effects"] = lambda state: _written(step, action.effects_in(Renamed(state, keys)))
    return found


def _written(step: GroundAction, effects: State) -> State:
    return {step.write_key(name): value for name, value in effects.items()}


def _add_subgoal(
    task: GroundTask, expansion: Expansion, grounding: Grounding, is_optional: bool
) -> None:
    """Bookkeeping that gives its value. An optional item may be given up, at a price."""
    subgoal, known, catalog = expansion.subgoal, grounding.known, grounding.catalog
    name, givers = subgoal.name, (catalog.producers, catalog.setters, grounding.subgoals)
    # A planner would leave an input that no action gives for the host to supply.
    unmade = [
        key
        for key in subgoal.outputs
        if not any(key in it for it in (*givers, task.start, subgoal.own_keys))
    ]

    def add(key: str, instances: list[Instance], data: list[str]) -> None:
        if not any(it.problem for it in instances):
            action = reaching(key, instances, data)
            if unmade and any(it.is_wanted for it in instances):
                action = action.but(preconditions={have(unmade[0]): True})
            task.put(action)
            task.bookkeeping[action.name] = name, None

    left, holding = [], []
    for it in expansion.instances:
        if not (it.skipped or is_reached(it, known)):
            left.append(it)
        # What is reached already must stay so, unless it counts only as a finished deed.
        elif all(map(known.values.has, (*it.conditions, *it.outputs.values()))):
            holding.append(it)
    if not is_optional:
        add(name, [*holding, *left], [])
        return
    keys = [scoped(name, f"{it.item or 0:0{SCOPE_DIGITS}x}") for it in left]
    for key, it in zip(keys, left, strict=True):
        add(key, [it], [])
        task.put(bookkeeping(f"<give up {key}>", key).but(resources={GIVEN_UP: 1.0}))
        task.bookkeeping[f"<give up {key}>"] = name, it.item or 0
    add(name, holding, keys)
