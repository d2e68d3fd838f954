"""A plan for a plain task, as steps of the user's own actions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from heapq import heapify, heappop, heappush

from langgoap.grounding.bookkeeping import reach
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.model.ground import GroundAction
from langgoap.model.plan import CSPMetadata, Plan, PlanMetadata, PlannedSubgoal
from langgoap.model.step import Step, step_id
from langgoap.model.values import EMPTY, total
from langgoap.rules.undo import is_point_of_no_return
from langgoap.scheduling.ordering import writes


def assemble(
    plan: Plan, more_waits: Mapping[int, Sequence[int]], task: GroundTask, grounding: Grounding
) -> Plan:
    """Drop the bookkeeping, give each step its id, and order the steps that are free to move."""
    is_special = (it.inputs or it.optional_inputs or it.fire_once for it in plan.actions)
    if not (task.changed or grounding.known.records or any(is_special)):
        return plan
    names = [task.stands_for.get(it.name, it.name) for it in plan.actions]
    found = {at: step for at, name in enumerate(names) if (step := grounding.find(name))}
    waits = _past_bookkeeping(plan, more_waits, found)
    source = task.symmetry.unfold(found, waits)
    order = _in_order(found, waits, list(grounding.subgoals))
    place = {at: position for position, at in enumerate(order)}.__getitem__
    positions = [tuple(sorted(map(place, it))) for it in waits]
    steps = list(_steps([found[at] for at in order], task, grounding))
    csp = plan.metadata.csp
    return replace(
        plan,
        actions=[it.action for it in steps],
        steps=steps,
        dependencies=[positions[at] for at in order],
        subgoals=tuple(_subgoals(names, positions, task, grounding)),
        metadata=PlanMetadata(
            csp and _for_steps(csp, plan, steps, [source.get(at, at) for at in order], task)
        ),
    )


def _past_bookkeeping(
    plan: Plan, more: Mapping[int, Sequence[int]], steps: Mapping[int, GroundAction]
) -> list[Sequence[int]]:
    """For each action of the plan, the steps that it waits for, directly or through bookkeeping."""
    waits: list[Sequence[int]] = []
    for at, earlier in enumerate(plan.dependencies):
        if at in more or not all(map(steps.__contains__, earlier)):
            each = ((it,) if it in steps else waits[it] for it in (*earlier, *more.get(at, ())))
            earlier = tuple(set[int]().union(*each))
        waits.append(earlier)
    return waits


def _in_order(
    steps: Mapping[int, GroundAction], waits: Sequence[Sequence[int]], subgoals: list[str]
) -> list[int]:
    """One subgoal after another, and a point of no return as late as its dependencies allow."""
    actions = {it.action.name: it.action for it in steps.values()}.values()
    final = {it.name for it in actions if is_point_of_no_return(it)}
    if not (subgoals or final):
        return list(steps)
    turn = {name: number for number, name in enumerate(subgoals)}
    can_undo = any(it.undo for it in actions)

    def rank(at: int) -> tuple[bool, int, int, bool, int]:
        step = steps[at]
        is_final = step.action.name in final
        # A tool may keep which thing is meant, so items interleave only if an undo gains by it.
        scope = turn.get(step.subgoal or "", len(turn) if is_final else -1)
        return can_undo and is_final, scope, step.item or 0, is_final, at

    left = {at: len(waits[at]) for at in steps}
    followers: dict[int, list[int]] = {}
    for at in steps:
        for before in waits[at]:
            followers.setdefault(before, []).append(at)
    heapify(ready := [rank(at) for at, count in left.items() if not count])
    order = []
    while ready:
        order.append(at := heappop(ready)[-1])
        for follower in followers.get(at, ()):
            left[follower] -= 1
            if not left[follower]:
                heappush(ready, rank(follower))
    return order


def _steps(ordered: list[GroundAction], task: GroundTask, grounding: Grounding) -> Iterator[Step]:
    """Each with its id, and with the arguments that no step before it replaces."""
    known, definitions = grounding.known, task.definitions.by_name
    uses: dict[str, int] = {}
    written: set[str] = set()
    for step in ordered:
        name = step.name
        earlier = uses[name] if name in uses else known.finished_uses(name)
        uses[name] = earlier + 1
        arguments = known.values.arguments(step)
        for it in list(arguments):
            if not written.isdisjoint(known.values.sources(step.read_key(it))):
                del arguments[it]
        written.update(map(step.write_key, writes(step.action, known.catalog)))
        action = definitions[step.action.name]
        yield Step(step_id(name, earlier), action, arguments or EMPTY, step.subgoal, step.item)


def _subgoals(
    names: list[str], waits: list[tuple[int, ...]], task: GroundTask, grounding: Grounding
) -> Iterator[PlannedSubgoal]:
    given_up: dict[str, set[int]] = {}
    for at, name in enumerate(names):
        subgoal, item = task.bookkeeping.get(name, ("", None))
        if item is not None:
            given_up.setdefault(subgoal, set()).add(item)
        elif subgoal and name == reach(subgoal):
            unmet, instances = given_up.get(subgoal, set()), grounding.expansions[subgoal].instances
            is_pending = any(it.awaited and (it.item or 0) not in unmet for it in instances)
            yield PlannedSubgoal(subgoal, waits[at], is_pending, tuple(sorted(unmet)))


def _for_steps(
    csp: CSPMetadata, plan: Plan, steps: Sequence[Step], order: Sequence[int], task: GroundTask
) -> CSPMetadata:
    spent: dict[str, list[float]] = {}
    for at, step in zip(order, steps, strict=True):
        is_free = not plan.actions[at].resources  # as a step that reuses a result is
        for key, amount in () if is_free else step.action.resources.items():
            spent.setdefault(key, []).append(amount)
    schedule = [
        replace(csp.schedule[at], action_name=step.action.name)
        for at, step in zip(order, steps, strict=True)
        if csp.schedule
    ]
    return replace(
        csp,
        resource_usage={key: total(spent[key]) for key in sorted(spent)},
        objective_values={
            key: it for key, it in csp.objective_values.items() if key not in task.own_objectives
        },
        schedule=schedule,
    )
