"""Goals: what must be true at the end, and within which limits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import timedelta
from importlib import import_module
from typing import Any, Literal, TypeAlias

from langgoap.model import checks
from langgoap.model.action import MAKESPAN
from langgoap.model.constraints import ConstraintSpec, Direction, Objective
from langgoap.model.errors import DefinitionError
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import EMPTY, FrozenDict, State, unmet


@dataclass(frozen=True, slots=True)
class GoalPolicy:
    """How long a run persists.

    Attributes:
        max_replans: The most replans that no failure caused. Failures bound themselves.
    """

    max_replans: int = 10

    def __post_init__(self) -> None:
        checks.count("GoalPolicy: max_replans", self.max_replans)


@dataclass(frozen=True, slots=True)
class SoftGoal:
    """Conditions that are worth `weight` in cost: a plan meets them if that is cheaper.

    Args:
        conditions: The facts that are wanted.
        weight: What it costs to leave them unmet.
        name: What messages call it.

    Example:
        ```python
        GoalSpec({"shipped": True}, soft_goals=[SoftGoal({"gift_wrapped": True}, weight=3)])
        ```
    """

    conditions: State
    weight: float = 1.0
    name: str | None = None

    def __post_init__(self) -> None:
        checks.settle(
            self,
            conditions=checks.facts("SoftGoal: conditions", self.conditions),
            weight=checks.amount("SoftGoal: weight", self.weight),
        )
        if not self.conditions:
            raise DefinitionError("SoftGoal: it asks for nothing; give it conditions.")


@dataclass(frozen=True, slots=True)
class Preferences:
    """Constraints and objectives, as `ConstraintBuilder.build` gives them."""

    constraints: Sequence[ConstraintSpec] = ()
    objectives: Mapping[str, Objective] = EMPTY


@dataclass(frozen=True, slots=True)
class GoalSpec:
    """What a run is for.

    Args:
        conditions: Facts that must hold at the end.
        outputs: Data that must exist at the end.
        inputs: Data that comes with the goal. It fills only missing keys, and never a fact.
        subgoals: Goals with inputs of their own, such as one for each order.
        expected: Values that outputs must have. If a step gives another, the run ends `"failed"`
            before anything uses it.
        constraints: Bounds on what the plan consumes.
        objectives: Keys to `Minimize` or `Maximize`. They rank plans in order, ahead of cost.
        soft_goals: Conditions that are wanted, at a price.
        deadline: The longest that the schedule may be.
        capacities: How much there is of each name in the actions' `uses`; 1 if not given.
        policy: How long the run persists.

    Example:
        ```python
        GoalSpec(
            {"refunded": True},
            inputs={"order_id": 1042},
            constraints=[ConstraintSpec("cost_usd", max=0.50)],
        )
        ```
    """

    conditions: State = EMPTY
    _: KW_ONLY
    outputs: Sequence[str] = ()
    inputs: State = EMPTY
    subgoals: Sequence[Subgoal] = ()
    expected: State = EMPTY
    constraints: Sequence[ConstraintSpec] = ()
    objectives: Mapping[str, Direction | Objective] = EMPTY
    soft_goals: Sequence[SoftGoal] = ()
    deadline: timedelta | None = None
    capacities: Mapping[str, int] = EMPTY
    policy: GoalPolicy = GoalPolicy()

    def __post_init__(self) -> None:
        checks.settle(
            self,
            conditions=checks.facts("Goal: conditions", self.conditions),
            outputs=checks.names("Goal: outputs", self.outputs),
            inputs=checks.mapping("Goal: inputs", self.inputs),
            subgoals=checks.instances("Goal: subgoals", self.subgoals, Subgoal),
            expected=checks.mapping("Goal: expected", self.expected),
            constraints=checks.instances("Goal: constraints", self.constraints, ConstraintSpec),
            objectives=checks.mapping("Goal: objectives", self.objectives),
            soft_goals=checks.instances("Goal: soft_goals", self.soft_goals, SoftGoal),
            capacities=checks.counts("Goal: capacities", self.capacities),
        )
        checks.span("Goal: deadline", self.deadline)
        checks.instance("Goal: policy", self.policy, GoalPolicy)
        self.ranking  # noqa: B018 - building it checks each direction
        if not (self.conditions or self.outputs or self.subgoals or self.soft_goals):
            raise DefinitionError(
                "The goal asks for nothing: give it conditions, outputs or subgoals."
            )

    @classmethod
    def from_builder(cls, conditions: State, built: Preferences, **options: Any) -> GoalSpec:
        """A goal with the constraints and objectives from `ConstraintBuilder.build`."""
        constraints = (*built.constraints, *options.pop("constraints", ()))
        objectives = {**built.objectives, **options.pop("objectives", {})}
        return cls(conditions, constraints=constraints, objectives=objectives, **options)

    @classmethod
    def from_dict(cls, data: State) -> GoalSpec:
        """The goal that JSON data describes, such as `to_dict` gives."""
        return checks.instance("The data of GoalSpec.from_dict", _json().parse_goal(data), cls)

    def to_dict(self) -> dict[str, Any]:
        """The goal as JSON data, without the fields that are at their defaults.

        Raises:
            DefinitionError: It holds a function, or a value that JSON would not give back.
        """
        return dict(_json().dump_goal(self))

    @property
    def ranking(self) -> Mapping[str, Objective]:
        """The objectives in their long form, by name, most important first."""
        return FrozenDict(
            (name, it if isinstance(it, Objective) else Objective(name, it))
            for name, it in self.objectives.items()
        )

    @property
    def bounds(self) -> Sequence[ConstraintSpec]:
        """The constraints, with the deadline as one more."""
        if self.deadline is None:
            return self.constraints
        deadline = ConstraintSpec(MAKESPAN, max=self.deadline.total_seconds(), name="deadline")
        return (*self.constraints, deadline)

    @property
    def goals(self) -> Sequence[GoalSpec]:
        """This goal alone, so that code can treat it like a `MultiGoal`."""
        return (self,)

    @property
    def keys(self) -> list[str]:
        """The keys that it asks for."""
        return [*self.conditions, *self.outputs, *(it.name for it in self.subgoals)]

    def missing(self, state: State) -> list[str]:
        """The conditions, outputs and subgoals, by key, that `state` lacks."""
        wanted = (*self.outputs, *(it.name for it in self.subgoals))
        return unmet(state, self.conditions) + [key for key in wanted if key not in state]

    def is_met(self, state: State) -> bool:
        return not self.missing(state)


@dataclass(frozen=True, slots=True)
class MultiGoal:
    """Several goals.

    Attributes:
        goals: The goals.
        mode: `"sequential"` reaches each in order, in one plan; a cap of any of them bounds the
            whole. `"any"` takes the cheapest that can be reached, under that goal's own caps.

    Example:
        ```python
        MultiGoal([GoalSpec({"replaced": True}), GoalSpec({"refunded": True})], mode="any")
        ```
    """

    goals: Sequence[GoalSpec]
    mode: Literal["sequential", "any"] = "sequential"

    def __post_init__(self) -> None:
        checks.settle(self, goals=checks.instances("MultiGoal: goals", self.goals, GoalSpec))
        checks.choice("MultiGoal: mode", self.mode, ("sequential", "any"))
        if not self.goals:
            raise DefinitionError("MultiGoal: it asks for nothing; give it goals.")

    @classmethod
    def from_dict(cls, data: State) -> MultiGoal:
        """The goals that JSON data describes, such as `to_dict` gives."""
        return checks.instance("The data of MultiGoal.from_dict", _json().parse_goal(data), cls)

    def to_dict(self) -> dict[str, Any]:
        """The goals as JSON data, as for `GoalSpec.to_dict`."""
        return dict(_json().dump_goal(self))


def _json() -> Any:
    # Found by name, since it builds on this module and loads Pydantic.
    return import_module("langgoap.model.goal_json")


Goal: TypeAlias = GoalSpec | MultiGoal


def map_goals(goal: Goal, change: Callable[[GoalSpec], GoalSpec]) -> Goal:
    """`goal`, with `change` applied to each `GoalSpec` in it."""
    if isinstance(goal, GoalSpec):
        return change(goal)
    return replace(goal, goals=[change(part) for part in goal.goals])


def with_constraints(goal: Goal, constraints: Sequence[ConstraintSpec]) -> Goal:
    """`goal`, with more bounds on whichever way it is reached."""

    def add(part: GoalSpec) -> GoalSpec:
        return replace(part, constraints=(*part.constraints, *constraints))

    if not constraints:
        return goal
    if isinstance(goal, MultiGoal) and goal.mode == "sequential":
        return replace(goal, goals=[*goal.goals[:-1], add(goal.goals[-1])])
    return map_goals(goal, add)


def subgoals_of(goal: Goal) -> list[Subgoal]:
    """The subgoals that a goal demands, on any way to it."""
    return [it for part in goal.goals for it in part.subgoals]


def outputs_of(goal: Goal) -> set[str]:
    """The outputs that a goal asks for, in itself and in its subgoals."""
    own = (it.outputs for it in subgoals_of(goal))
    return set[str]().union(*own, *(part.outputs for part in goal.goals))


def given_keys(goal: Goal) -> list[str]:
    """The keys that a goal brings values for, in itself and in its subgoals."""
    own = (key for it in subgoals_of(goal) for key in it.own_keys)
    return sorted({*own, *(key for part in goal.goals for key in part.inputs)})


def facts_named_in(goal: Goal) -> set[str]:
    """The keys of a goal's conditions, soft ones too."""
    hard = (part.conditions for part in goal.goals)
    soft = (it.conditions for part in goal.goals for it in part.soft_goals)
    own = (it.conditions for it in subgoals_of(goal))
    return set[str]().union(*hard, *soft, *own)


def routes(goal: Goal) -> list[Sequence[GoalSpec]]:
    """The ways to satisfy `goal`. Each is a series of goals to reach in order."""
    if isinstance(goal, MultiGoal) and goal.mode == "any":
        return [(part,) for part in goal.goals]
    return [goal.goals]
