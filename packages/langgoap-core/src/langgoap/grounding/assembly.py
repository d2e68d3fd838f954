"""A plan for a plain task, as steps of the user's own actions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from heapq import heapify, heappop, heappush

from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.model.catalog import Catalog
from langgoap.model.ground import GroundAction
from langgoap.model.plan import CSPMetadata, Plan, PlanMetadata, PlannedSubgoal
from langgoap.model.step import Step, step_id
from langgoap.model.values import EMPTY, total
from langgoap.rules.undo import is_point_of_no_return


def assemble(
    plan: Plan,
    more_waits: Mapping[int, Sequence[int]],
    task: GroundTask,
    grounding: Grounding,
    expected: Catalog,
) -> Plan:
    """Drop the bookkeeping, give each step its id, and order the steps that are free to move."""
    known = grounding.known
    is_special = (it.inputs or it.optional_inputs or it.fire_once for it in plan.actions)
    if not (task.changed or known.records or any(is_special)):
        return plan
    names = [task.stands_for.get(it.name, it.name) for it in plan.actions]
    steps = {
        at: step
        for at, name in enumerate(names)
        if name not in task.bookkeeping and (step := grounding.find(name))
    }
    waits: list[set[int]] = []
    for at, direct in enumerate(plan.dependencies):
        earlier = (*direct, *more_waits.get(at, ()))
        waits.append(
            {it for before in earlier for it in ((before,) if before in steps else waits[before])}
        )
    order = _in_order(steps, waits, list(grounding.subgoals))
    place = {at: position for position, at in enumerate(order)}

    def positions(at: int) -> tuple[int, ...]:
        return tuple(sorted(place[it] for it in waits[at]))

    uses: dict[str, int] = {}
    made, rewritten = [], set[str]()
    for step in map(steps.__getitem__, order):
        earlier_uses = uses[step.name] = uses.get(step.name, known.finished_uses(step.name) - 1) + 1
        arguments = {
            name: value
            for name, value in known.values.arguments(step).items()
            if rewritten.isdisjoint(known.values.sources(step.read_key(name)))
        }
        rewritten.update(task[step.name].fact_keys_set, task.catalog.outputs_of(task[step.name]))
        action = expected.by_name[step.action.name]
        made.append(
            Step(
                step_id(step.name, earlier_uses),
                action,
                arguments or EMPTY,
                step.subgoal,
                step.item,
            )
        )

    given_up: dict[str, list[int]] = {}
    reached = []
    for at, name in enumerate(names):
        subgoal, item = task.bookkeeping.get(name, ("", None))
        if item is not None:
            given_up.setdefault(subgoal, []).append(item)
        if subgoal and subgoal in task[name].outputs:
            is_pending = item is None and bool(grounding.expansions[subgoal].awaited)
            unmet = tuple(sorted(given_up.get(subgoal, ())))
            reached.append(PlannedSubgoal(subgoal, positions(at), is_pending, unmet))
    csp = plan.metadata.csp
    return replace(
        plan,
        actions=[it.action for it in made],
        steps=made,
        dependencies=[*map(positions, order)],
        subgoals=tuple(reached),
        metadata=PlanMetadata(csp and _for_steps(csp, made, order, task)),
    )


def _in_order(
    steps: Mapping[int, GroundAction], waits: Sequence[set[int]], subgoals: list[str]
) -> list[int]:
    """One subgoal after another, and a point of no return as late as its dependencies allow."""
    if not (subgoals or any(it.action.fire_once for it in steps.values())):
        return list(steps)
    turn = {name: number for number, name in enumerate(subgoals)}
    can_undo = any(it.action.undo for it in steps.values())

    def rank(at: int) -> tuple[bool, int, int, bool, int]:
        step = steps[at]
        is_final = is_point_of_no_return(step.action)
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


def _for_steps(
    csp: CSPMetadata, steps: Sequence[Step], order: Sequence[int], task: GroundTask
) -> CSPMetadata:
    spent: dict[str, list[float]] = {}
    for step in steps:
        for key, amount in step.action.resources.items():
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
