"""Bounds and objectives on what a plan consumes."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum
from typing import Literal, Self

from langgoap.model import checks
from langgoap.model.action import COST, MAKESPAN, ActionSpec
from langgoap.model.errors import DefinitionError
from langgoap.model.values import exact, total


class Direction(StrEnum):
    """Which way an objective points."""

    MINIMIZE = "minimize"
    MAXIMIZE = "maximize"


Minimize = Direction.MINIMIZE
Maximize = Direction.MAXIMIZE


@dataclass(frozen=True, slots=True)
class AllBut:
    """A `where` predicate as plain data, for checkpoints.

    It lists the actions left out, so that one added during a pause counts against the cap.
    """

    names: frozenset[str]

    def __call__(self, action: ActionSpec) -> bool:
        return action.name not in self.names


@dataclass(frozen=True)
class Measure:
    """A sum over a plan's steps: of a resource, or of the built-in key `"cost"`.

    The other built-in key, `"makespan"`, is the length of the schedule in seconds.

    Attributes:
        key: What is summed.
        where: If given, only the actions that it accepts are counted.
    """

    key: str
    _: KW_ONLY
    where: Callable[[ActionSpec], bool] | None = None

    def __post_init__(self) -> None:
        who = f"{type(self).__name__} {checks.text('A key', self.key)!r}:"
        checks.function(f"{who} where", self.where)
        if self.where and self.key == MAKESPAN:
            raise DefinitionError(f"{who} a makespan is not a sum, so `where` can't narrow it.")

    def amount(self, action: ActionSpec, cost: float) -> float:
        """What one attempt at `action`, costing `cost`, adds to the sum."""
        if self.where and not self.where(action):
            return 0.0
        return cost if self.key == COST else action.resources.get(self.key, 0.0)


@dataclass(frozen=True, kw_only=True)
class ConstraintSpec(Measure):
    """A bound on a plan's sum of `resources[key]`, its `"cost"` or its `"makespan"`.

    Args:
        key: What is summed.
        max: The most that the sum may be.
        min: The least that it may be.
        level: A `"hard"` bound is never broken. A `"soft"` one adds to the plan's cost.
        weight: The cost of each unit by which a soft bound is missed.
        name: What messages call it.
        where: If given, only the actions that it accepts are counted.

    Example:
        ```python
        GoalSpec(outputs=["draft"], constraints=[ConstraintSpec("cost_usd", max=0.50)])
        ```
    """

    max: float | None = None
    min: float | None = None
    level: Literal["hard", "soft"] = "hard"
    weight: float = 1.0
    name: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        who = f"Constraint {self.name or self.key!r}:"
        checks.choice(f"{who} level", self.level, ("hard", "soft"))
        checks.settle(self, weight=checks.amount(f"{who} weight", self.weight))
        for bound in ("max", "min"):
            if (value := getattr(self, bound)) is not None:
                checks.settle(self, **{bound: checks.amount(f"{who} {bound}", value)})
        if self.max is None and self.min is None:
            raise DefinitionError(f"{who} give max, min or both.")
        if self.max is not None and self.min is not None and self.min > self.max:
            raise DefinitionError(f"{who} min {self.min} is above max {self.max}.")

    @property
    def hard(self) -> bool:
        return self.level == "hard"

    @property
    def is_cap(self) -> bool:
        """Whether it has a `max` that is never passed."""
        return self.hard and self.max is not None

    def less(self, used: float) -> Self:
        """What is left of these bounds once `used` is gone."""
        high, low = (it and max(0.0, total([it, -used])) for it in (self.max, self.min))
        return replace(self, max=high, min=low)

    def excess(self, used: float) -> float:
        """How far `used` lies outside the bounds; zero within them."""
        if self.max is not None and used > self.max:
            return float(exact(used) - exact(self.max))
        if self.min is not None and used < self.min:
            return float(exact(self.min) - exact(used))
        return 0.0


@dataclass(frozen=True)
class Objective(Measure):
    """A sum to make small or large. `objectives={key: Minimize}` is short for one of these.

    Args:
        key: What is summed: a resource, `"cost"` or `"makespan"`.
        direction: `Minimize` or `Maximize`.
        where: If given, only the actions that it accepts are counted.
    """

    direction: Direction = Minimize

    def __post_init__(self) -> None:
        super().__post_init__()
        field = f"Objective {self.key!r}: direction"
        chosen = checks.choice(field, self.direction, (d.value for d in Direction))
        checks.settle(self, direction=Direction(chosen))
