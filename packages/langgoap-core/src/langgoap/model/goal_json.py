"""Goals written as JSON. Imported on first use, because Pydantic is slow to load."""

from contextlib import suppress
from dataclasses import MISSING, fields
from datetime import timedelta
from math import isfinite
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from langgoap.model import checks
from langgoap.model.bounds import check_value
from langgoap.model.constraints import ConstraintSpec, Direction, Objective
from langgoap.model.display import clip
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.goal import Goal, GoalPolicy, GoalSpec, MultiGoal, SoftGoal
from langgoap.model.limits import MAX_DEPTH, MAX_ITEMS
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import FrozenDict, State


class _Closed(BaseModel):
    # A misspelt cap must not vanish.
    model_config = ConfigDict(extra="forbid")


class ConstraintJson(_Closed):
    """A bound on the plan's sum of a resource, its "cost", or its "makespan" in seconds."""

    key: str
    max: float | None = None
    min: float | None = None
    level: Literal["hard", "soft"] = "hard"
    weight: float = 1.0
    name: str | None = None


class ObjectiveJson(_Closed):
    """A sum to make small or large, under a name that is not its key."""

    key: str
    direction: Direction = Direction.MINIMIZE


class SoftGoalJson(_Closed):
    """Conditions that are met if that costs less than their weight."""

    conditions: dict[str, Any]
    weight: float = 1.0
    name: str | None = None


class SubgoalJson(_Closed):
    """A goal with inputs of its own. `bind`, `for_each` and `when` take JMESPath expressions."""

    name: str
    conditions: dict[str, Any] = {}
    outputs: list[str] = []
    call: str | None = None
    inputs: dict[str, Any] = {}
    bind: dict[str, str] = {}
    for_each: dict[str, str | list[Any]] = {}
    when: str | None = None
    optional: bool = False
    max_items: int = MAX_ITEMS
    expected: dict[str, Any] = {}


class PolicyJson(_Closed):
    """How long the run persists."""

    max_replans: int = GoalPolicy().max_replans


class GoalJson(_Closed):
    """Facts that must hold and data that must exist at the end, and the limits on the way."""

    conditions: dict[str, Any] = {}
    outputs: list[str] = []
    inputs: dict[str, Any] = {}
    subgoals: list[SubgoalJson] = []
    expected: dict[str, Any] = {}
    constraints: list[ConstraintJson] = []
    objectives: dict[str, Direction | ObjectiveJson] = {}
    soft_goals: list[SoftGoalJson] = []
    deadline: timedelta | None = None
    capacities: dict[str, int] = {}
    policy: PolicyJson = PolicyJson()

    @field_validator("deadline", mode="wrap")
    @classmethod
    def _in_seconds(cls, value: Any, as_timedelta: Any) -> Any:
        # Pydantic reads `true` as a second, and "15:00" as hours, where minutes may be meant.
        is_ambiguous = isinstance(value, bool) or (isinstance(value, str) and value.count(":") == 1)
        with suppress(ValueError):
            value = float(value) if isinstance(value, str) else value
        with suppress(ValidationError):
            if not is_ambiguous:
                return as_timedelta(value)
        raise ValueError('give seconds, or an ISO 8601 duration such as "PT15M"')

    def build(self) -> GoalSpec:
        parts: dict[str, Any] = {
            "constraints": [ConstraintSpec(**dict(it)) for it in self.constraints],
            "subgoals": [Subgoal(**dict(it)) for it in self.subgoals],
            "soft_goals": [SoftGoal(**dict(it)) for it in self.soft_goals],
            "objectives": {
                name: Objective(**dict(it)) if isinstance(it, ObjectiveJson) else it
                for name, it in self.objectives.items()
            },
            "policy": GoalPolicy(**dict(self.policy)),
        }
        return GoalSpec(**dict(self) | parts)


class MultiGoalJson(_Closed):
    """Goals to reach in order, or to choose among."""

    goals: list[GoalJson]
    mode: Literal["sequential", "any"] = "sequential"

    def build(self) -> MultiGoal:
        return MultiGoal([goal.build() for goal in self.goals], self.mode)


def parse_goal(data: State) -> Goal:
    """The goal that a JSON object describes."""
    check_value("The goal", dict(checks.mapping("A goal's JSON form", data)))
    schema: type[GoalJson | MultiGoalJson] = MultiGoalJson if "goals" in data else GoalJson
    try:
        return schema.model_validate(data).build()
    except ValidationError as error:
        known = schema.model_fields
        hints = "".join(did_you_mean(key, known) for key in data if key not in known)
        raise DefinitionError(
            f"The goal is not valid: {field_errors(error)}.{hints} "
            'A goal looks like {"conditions": {"published": true}}.'
        ) from None


_LONGEST_PATH = 200
_DEFINITIONS = (GoalSpec, MultiGoal, Subgoal, ConstraintSpec, Objective, SoftGoal, GoalPolicy)


def dump_goal(goal: Goal) -> State:
    """What `parse_goal` makes an equal goal of."""
    check_value("The goal", goal)
    return _dump_fields(goal, "goal")


def _dump_fields(definition: Any, path: str) -> State:
    return {
        it.name: _dump_field(value, f"{path}.{it.name}")
        for it in fields(definition)
        for value in [getattr(definition, it.name)]
        if it.default is MISSING or value != it.default
    }


def _dump_field(value: Any, path: str) -> Any:
    """Definitions keep their own lists as tuples, and their own dicts frozen."""
    if isinstance(value, _DEFINITIONS):
        return _dump_fields(value, path)
    if isinstance(value, tuple):
        return [_dump_field(it, f"{path}[{at}]") for at, it in enumerate(value)]
    if isinstance(value, timedelta):
        return value.total_seconds()
    if path.endswith(".objectives"):
        return {name: _dump_field(it, f"{path}[{name!r}]") for name, it in value.items()}
    if path.endswith(".for_each"):
        value = {name: list(it) if isinstance(it, tuple) else it for name, it in value.items()}
    return _dump_value(value.value if isinstance(value, Direction) else value, path, 0)


def _dump_value(value: Any, path: str, depth: int) -> Any:
    kind = type(value)
    if value is None or kind in (str, bool, int) or (kind is float and isfinite(value)):
        return value
    if depth > MAX_DEPTH:
        problem = "holds itself"
    elif kind is list:
        return [_dump_value(it, f"{path}[{at}]", depth + 1) for at, it in enumerate(value)]
    elif kind in (dict, FrozenDict) and all(type(key) is str for key in value):
        return {key: _dump_value(it, f"{path}[{key!r}]", depth + 1) for key, it in value.items()}
    elif kind in (dict, FrozenDict):
        problem = "has a key that is not text"
    elif callable(value):
        problem = "is a function" + ". Write it as a JMESPath string" * (
            not path.endswith(".where")
        )
    else:
        problem = f"is {value}" if kind is float else f"is a {kind.__name__}"
    raise DefinitionError(f"JSON can't hold this goal: {clip(path, _LONGEST_PATH)} {problem}.")


def field_errors(error: ValidationError) -> str:
    """What is wrong with each field, without the values, which may be secret."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'value'}: {problem['msg']}"
        for problem in error.errors()
    )
