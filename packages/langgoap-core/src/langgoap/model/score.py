"""Scores. Higher is better in all three: a penalty subtracts, and a reward adds.

Scores of one kind compare level by level. Ordering two kinds is a `TypeError`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import total_ordering
from typing import TypeAlias

from langgoap.model import checks


@dataclass(frozen=True, slots=True, order=True)
class SimpleScore:
    """The score of a plan whose goal has only conditions and outputs.

    Args:
        scalar: Minus the plan's cost.
    """

    scalar: float

    def is_feasible(self) -> bool:
        """Always true: there is no hard level to break."""
        return True


@dataclass(frozen=True, slots=True, order=True)
class HardSoftScore:
    """A hard level that outweighs any soft one.

    Args:
        hard: Minus any excess over the hard bounds.
        soft: Minus the cost and the penalties.
    """

    hard: float
    soft: float

    def is_feasible(self) -> bool:
        """Whether no hard constraint is broken."""
        return self.hard >= 0


@total_ordering
@dataclass(frozen=True, slots=True)
class BendableScore:
    """Any number of hard levels, then of soft ones, most important first.

    Args:
        hard_levels: Minus any excess over the hard bounds.
        soft_levels: A level for each objective, and then one for the cost.
    """

    hard_levels: Sequence[float]
    soft_levels: Sequence[float]

    def __post_init__(self) -> None:
        checks.settle(
            self, hard_levels=tuple(self.hard_levels), soft_levels=tuple(self.soft_levels)
        )

    def is_feasible(self) -> bool:
        """Whether no hard constraint is broken."""
        return all(level >= 0 for level in self.hard_levels)

    def __lt__(self, other: BendableScore) -> bool:
        if not isinstance(other, BendableScore):
            return NotImplemented
        mine, theirs = ((len(it.hard_levels), len(it.soft_levels)) for it in (self, other))
        if mine != theirs:
            raise TypeError(f"Can't order scores with {mine} and {theirs} (hard, soft) levels.")
        return (*self.hard_levels, *self.soft_levels) < (*other.hard_levels, *other.soft_levels)


Score: TypeAlias = SimpleScore | HardSoftScore | BendableScore
