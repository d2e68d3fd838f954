"""One way to satisfy a goal, with the limits and preferences of its parts brought together."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from langgoap.model.action import MAKESPAN
from langgoap.model.constraints import ConstraintSpec, Maximize, Measure, Objective
from langgoap.model.goal import Goal, GoalSpec, MultiGoal, SoftGoal, map_goals, routes


class Route:
    """Goals to reach in order. A bound or a preference of any of them is on the whole plan."""

    __slots__ = ("bounds", "capacities", "held_back", "measures", "parts", "ranking", "soft_goals")

    def __init__(self, parts: Sequence[GoalSpec]) -> None:
        self.parts = parts
        self.bounds: list[ConstraintSpec] = []
        self.ranking: dict[str, Objective] = {}
        self.soft_goals: list[SoftGoal] = []
        capacities: dict[str, int] = {}
        for part in parts:
            self.bounds += part.bounds
            self.soft_goals += part.soft_goals
            for name, objective in part.ranking.items() if part.objectives else ():
                self.ranking.setdefault(name, objective)
            for name, capacity in part.capacities.items():
                capacities[name] = min(capacity, capacities.get(name, capacity))
        self.capacities: Mapping[str, int] = capacities
        self.held_back: dict[str, int] | None = None if len(parts) > 1 else {}  # See relevance.py.
        self.measures: list[Measure] = [*self.bounds, *self.ranking.values()]

    @classmethod
    def all_of(cls, goal: Goal) -> list["Route"]:
        return [cls(parts) for parts in routes(goal)]

    def without_deadlines(self) -> "Route":
        """The same route, less its bounds on the makespan."""

        def untimed(part: GoalSpec) -> GoalSpec:
            bounds = [it for it in part.constraints if it.key != MAKESPAN]
            return replace(part, constraints=bounds, deadline=None)

        return Route(list(map(untimed, self.parts)))

    @property
    def timed(self) -> bool:
        """Whether the length of the schedule is bounded or ranked."""
        return any(measure.key == MAKESPAN for measure in self.measures)

    @property
    def deadline(self) -> float:
        """The tightest hard bound on the makespan, in seconds."""
        limits = [it.max for it in self.bounds if it.key == MAKESPAN and it.hard]
        return min([it for it in limits if it is not None], default=math.inf)

    @property
    def ranks_makespan(self) -> bool:
        """Whether a shorter schedule is an objective, so that the best plan has its shortest."""
        return Objective(MAKESPAN) in self.ranking.values()

    @property
    def ranks_by_cost(self) -> bool:
        """Whether no objective and no soft bound has a say in which plan is best."""
        return not self.ranking and all(bound.hard for bound in self.bounds)

    @property
    def additive(self) -> bool:
        """Whether each objective is a sum to minimise."""
        return all(it.direction != Maximize and it.key != MAKESPAN for it in self.ranking.values())

    @property
    def rewards_padding(self) -> bool:
        """Whether a step that the goal does not need could make a plan look better."""
        return any(bound.min for bound in self.bounds) or any(
            objective.direction == Maximize for objective in self.ranking.values()
        )

    @property
    def rewards_delay(self) -> bool:
        """Whether a longer schedule could make a plan look better."""
        return any(bound.min for bound in self.bounds if bound.key == MAKESPAN) or any(
            it.direction == Maximize for it in self.ranking.values() if it.key == MAKESPAN
        )


def left_of(goal: Goal, stage: int, used: Callable[[ConstraintSpec], float]) -> Goal:
    """The goals after the first `stage` of a series, with what is left of each bound."""

    def reduced(part: GoalSpec, passed: Sequence[GoalSpec] = ()) -> GoalSpec:
        whole = Route([*passed, part])
        return replace(
            part,
            constraints=[bound.less(used(bound)) for bound in whole.bounds],
            deadline=None,
            objectives=whole.ranking,
            soft_goals=whole.soft_goals,
            capacities=whole.capacities,
        )

    if not stage:
        return map_goals(goal, reduced)
    first, *later = goal.goals[stage:]
    return MultiGoal([reduced(first, goal.goals[:stage]), *map(reduced, later)])
