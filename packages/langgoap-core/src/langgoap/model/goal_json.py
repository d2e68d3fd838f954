"""Goals written as JSON. Imported on first use, because Pydantic is slow to load."""

from datetime import timedelta
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from langgoap.model.constraints import ConstraintSpec, Direction
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.goal import Goal, GoalPolicy, GoalSpec, MultiGoal, SoftGoal
from langgoap.model.limits import MAX_ITEMS
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import State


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
    objectives: dict[str, Direction] = {}
    soft_goals: list[SoftGoalJson] = []
    deadline: timedelta | None = None
    capacities: dict[str, int] = {}
    policy: PolicyJson = PolicyJson()

    def build(self) -> GoalSpec:
        parts: dict[str, Any] = {
            "constraints": [ConstraintSpec(**dict(it)) for it in self.constraints],
            "subgoals": [Subgoal(**dict(it)) for it in self.subgoals],
            "soft_goals": [SoftGoal(**dict(it)) for it in self.soft_goals],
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
    schema: type[GoalJson | MultiGoalJson] = MultiGoalJson if "goals" in data else GoalJson
    try:
        return schema.model_validate(data).build()
    except ValidationError as error:
        fields = schema.model_fields
        hints = "".join(did_you_mean(key, fields) for key in data if key not in fields)
        raise DefinitionError(
            f"The goal is not valid: {field_errors(error)}.{hints} "
            'A goal looks like {"conditions": {"published": true}}.'
        ) from None


def field_errors(error: ValidationError) -> str:
    """What is wrong with each field, without the values, which may be secret."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'value'}: {problem['msg']}"
        for problem in error.errors()
    )
