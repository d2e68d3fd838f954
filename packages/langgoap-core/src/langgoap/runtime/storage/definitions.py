"""Goals and plans as plain data, with names in place of their functions."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar
from uuid import uuid4

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import AllBut, Measure, Objective
from langgoap.model.errors import GoapError
from langgoap.model.goal import Goal, GoalSpec, map_goals, subgoals_of
from langgoap.model.plan import Plan
from langgoap.model.step import Step
from langgoap.model.subgoal import Subgoal
from langgoap.runtime.storage.codec import pack, unpack

M = TypeVar("M", bound=Measure)


def pack_goal(goal: Goal, catalog: Catalog) -> Any:
    """`pack(goal)`, once each `where` is a list of names, and each function a token."""

    def resolve(measure: M) -> M:
        if (where := measure.where) is None:
            return measure
        return replace(measure, where=AllBut(frozenset(it.name for it in catalog if not where(it))))

    def resolve_all(part: GoalSpec) -> GoalSpec:
        objectives = {
            name: resolve(it) if isinstance(it, Objective) else it
            for name, it in part.objectives.items()
        }
        constraints = [*map(resolve, part.constraints)]
        subgoals = [_with_sources(it, _stored) for it in part.subgoals]
        return replace(part, constraints=constraints, objectives=objectives, subgoals=subgoals)

    return pack(map_goals(goal, resolve_all))


@dataclass(frozen=True)
class StoredFunction:
    """Stands for an expression that is a function, which no checkpoint can hold."""

    token: str

    def __call__(self) -> None:
        raise GoapError("This goal came from a checkpoint, which can't hold its functions.")


_FUNCTIONS: dict[str, Any] = {}
_MOST_FUNCTIONS = 10_000  # kept for runs that this process may resume; the oldest go first


def _stored(source: Any) -> Any:
    if not callable(source) or isinstance(source, StoredFunction):
        return source
    _FUNCTIONS[token := uuid4().hex] = source
    if len(_FUNCTIONS) > _MOST_FUNCTIONS:
        _FUNCTIONS.pop(next(iter(_FUNCTIONS)), None)
    return StoredFunction(token)


def _sources(subgoal: Subgoal) -> dict[str, Any]:
    return {**subgoal.bind, **subgoal.for_each, "": subgoal.when}


def _with_sources(subgoal: Subgoal, change: Callable[[Any], Any]) -> Subgoal:
    if not any(map(callable, _sources(subgoal).values())):
        return subgoal
    bind, for_each = (
        {key: change(it) for key, it in own.items()} for own in (subgoal.bind, subgoal.for_each)
    )
    return replace(subgoal, bind=bind, for_each=for_each, when=change(subgoal.when))


def with_functions(goal: Goal, default: Any) -> Goal:
    """A stored goal with its functions: this process's own, or those of the graph's goal."""
    own = {it.name: _sources(it) for it in (subgoals_of(default) if default else ())}

    def restored(subgoal: Subgoal) -> Subgoal:
        places = {
            it: key for key, it in _sources(subgoal).items() if isinstance(it, StoredFunction)
        }

        def function(source: Any) -> Any:
            if not isinstance(source, StoredFunction):
                return source
            found = _FUNCTIONS.get(source.token) or own.get(subgoal.name, {}).get(places[source])
            if found is None:
                raise GoapError(
                    f"Subgoal {subgoal.name!r} has a function, which no checkpoint can hold. To "
                    "resume this run here, give its goal to GoapGraph(goal=...)."
                )
            return found

        return _with_sources(subgoal, function) if places else subgoal

    if not subgoals_of(goal):
        return goal
    return map_goals(goal, lambda part: replace(part, subgoals=[*map(restored, part.subgoals)]))


def pack_plan(plan: Plan) -> dict[str, Any]:
    """A plan with names in place of its actions."""
    data = {field.name: getattr(plan, field.name) for field in fields(plan)}
    steps = [[getattr(it, column) for it in plan.steps] for column in ("id", "subgoal", "item")]
    data.update(actions=plan.action_names, steps=steps, dependencies=None)
    packed = {name: pack(value) for name, value in data.items()}
    return packed | {"dependencies": plan.dependencies}  # only numbers


def unpack_plan(data: dict[str, Any], catalog: Catalog) -> Plan:
    """The plan that `pack_plan` was given. An action that is gone keeps only its name."""
    # A newer format is refused by name once its state has loaded, so its fields are passed over.
    values = {it.name: unpack(data[it.name]) for it in fields(Plan) if it.name in data}
    values["actions"] = [catalog.by_name.get(it) or ActionSpec(it) for it in values["actions"]]
    values["steps"] = [
        Step(step_id, action, subgoal=subgoal, item=item)
        for action, step_id, subgoal, item in zip(
            values["actions"], *values.get("steps", [()] * 3), strict=False
        )
    ]
    return Plan(**values)
