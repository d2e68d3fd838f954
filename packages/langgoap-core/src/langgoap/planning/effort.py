"""The limit on planning: counted work by default, so that load can't change a plan; or a clock."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from time import perf_counter

from langgoap.model import checks

MILLISECOND = 1_000
"""The work of about a millisecond. A unit also stands for at most about 80 bytes kept."""

WORK_LIMIT = 10_000 * MILLISECOND

_GRACE = 0.03
"""Seconds past its budget in which a search may still find its first plan."""


class Exhausted(Exception):
    """The work or the time is used up."""


class TooLong(Exhausted):
    """The plan at hand has more steps than a plan may."""


class Effort:
    """Counts the work of one call to the planner, and raises `Exhausted` at its limit."""

    def __init__(self, time_budget_ms: float | None = None) -> None:
        self.used = 0
        self.limit: float = WORK_LIMIT
        self.deadline: float | None = None
        self._grace = _GRACE
        if time_budget_ms is not None:
            # Freeing a large search takes a few hundredths of the time that built it.
            seconds = checks.amount("time_budget_ms", time_budget_ms) / 1000 * 0.96
            self.limit, self.deadline = math.inf, perf_counter() + seconds

    def spend(self, work: int) -> None:
        self.used += work
        if self.used > self.limit or (
            self.deadline and perf_counter() > self.deadline + self._grace
        ):
            raise Exhausted

    def split(self, ways: int) -> Iterator["Effort"]:
        """Efforts to be used one after another. Each gets an equal share of what is left."""
        for left in range(ways, 1, -1):
            part = copy(self)
            part.limit = self.used + (self.limit - self.used) / left
            if (seconds := self.seconds_left) is not None:
                part.deadline, part._grace = perf_counter() + seconds / left, self._grace / ways
            yield part
            self.used = part.used
        yield self

    def end_grace(self) -> None:
        """There is a plan in hand, so the clock is now strict."""
        self._grace = 0.0

    @property
    def seconds_left(self) -> float | None:
        """`None` if there is no clock."""
        return None if self.deadline is None else max(self.deadline - perf_counter(), 0.0)

    @property
    def allows_cpsat(self) -> bool:
        """Whether there is time for OR-Tools to load, which can't be interrupted."""
        left = self.seconds_left
        return left is None or left > (
            0.02 if "ortools.sat.python.cp_model" in sys.modules else 1.5
        )

    @contextmanager
    def at_most(self, work: int) -> Iterator[None]:
        """Leave the block quietly once it has done this much work."""
        outer = self.limit
        self.limit = min(outer, self.used + work)
        try:
            yield
        except Exhausted:
            pass
        finally:
            self.limit = outer

    @contextmanager
    def overdraft(self) -> Iterator[None]:
        """Let the block finish whatever it takes, as when it puts a found plan in order."""
        limits = self.limit, self._grace
        self.limit = self._grace = math.inf
        try:
            yield
        finally:
            self.limit, self._grace = limits[0], min(limits[1], self._grace)
