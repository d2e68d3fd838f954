"""Goals and plans as plain data, with names in place of their functions."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import AllBut, Measure, Objective
from langgoap.model.goal import Goal, GoalSpec, map_goals
from langgoap.model.plan import Plan
from langgoap.model.step import Step
from langgoap.runtime.storage.codec import pack, unpack

M = TypeVar("M", bound=Measure)


def pack_goal(goal: Goal, catalog: Catalog) -> Any:
    """`pack(goal)`, once each `where` predicate has become a list of names."""

    def resolve(measure: M) -> M:
        if (where := measure.where) is None:
            return measure
        return replace(measure, where=AllBut(frozenset(it.name for it in catalog if not where(it))))

    def resolve_all(part: GoalSpec) -> GoalSpec:
        objectives = {
            name: resolve(it) if isinstance(it, Objective) else it
            for name, it in part.objectives.items()
        }
        return replace(part, constraints=[*map(resolve, part.constraints)], objectives=objectives)

    return pack(map_goals(goal, resolve_all))


def pack_plan(plan: Plan) -> dict[str, Any]:
    """A plan with names in place of its actions."""
    data = {field.name: getattr(plan, field.name) for field in fields(plan)}
    data.update(actions=plan.action_names, dependencies=[*map(list, plan.dependencies)])
    data["steps"] = [[it.id, it.subgoal, it.item] for it in plan.steps]
    return {name: pack(value) for name, value in data.items()}


def unpack_plan(data: dict[str, Any], catalog: Catalog) -> Plan:
    """The plan that `pack_plan` was given. An action that is gone keeps only its name."""
    values = {name: unpack(value) for name, value in data.items()}
    values["actions"] = [catalog.by_name.get(name) or ActionSpec(name) for name in data["actions"]]
    values["steps"] = [
        Step(step_id, action, subgoal=subgoal, item=item)
        for (step_id, subgoal, item), action in zip(
            data.get("steps", ()), values["actions"], strict=False
        )
    ]
    return Plan(**values)
