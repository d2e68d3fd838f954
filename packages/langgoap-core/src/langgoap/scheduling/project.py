"""Steps with lengths and capacities: bounds on their makespan, and quick schedules."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from heapq import heappop, heappush
from math import gcd

from langgoap.model.action import ActionSpec
from langgoap.model.errors import DefinitionError
from langgoap.model.plan import ScheduleEntry


@dataclass(frozen=True, slots=True)
class Schedule:
    """One entry for each step, in plan order. `optimal` is a proof that none ends sooner."""

    entries: Sequence[ScheduleEntry]
    makespan: timedelta
    optimal: bool


def over_capacity(action: ActionSpec, capacities: Mapping[str, int]) -> str | None:
    """Why `action` can never run, as a clause to follow its name; `None` if it fits."""
    for name, amount in action.uses.items():
        if amount > (capacity := capacities.get(name, 1)):
            return f"uses {amount} of {name!r}, and the goal's capacities allow {capacity}"
    return None


def in_ticks(actions: Iterable[ActionSpec | None]) -> tuple[timedelta, list[int]]:
    """The longest tick that divides every duration, and each duration as a count of it."""
    micros = [it.duration // timedelta.resolution if it and it.duration else 0 for it in actions]
    if sum(micros) > timedelta.max // timedelta.resolution:
        raise DefinitionError(
            f"The durations add up to over {timedelta.max.days:,} days, the limit."
        )
    tick = gcd(*micros) or 1
    return timedelta(microseconds=tick), [length // tick for length in micros]


class Project:
    """Steps to be scheduled, with times in whole ticks."""

    def __init__(
        self,
        steps: Sequence[ActionSpec],
        waits: Sequence[Sequence[int]],
        capacities: Mapping[str, int],
    ) -> None:
        for step in steps:
            if problem := over_capacity(step, capacities):
                raise DefinitionError(f"Action {step.name!r} {problem}.")
        self.steps, self.waits, self.capacities = steps, waits, capacities
        self.tick, self.lengths = in_ticks(steps)
        # The longest chains of steps before each step, and from its start on.
        self.heads: list[int] = []
        for before in waits:
            self.heads.append(max([self.heads[i] + self.lengths[i] for i in before], default=0))
        self.tails = list(self.lengths)
        for step_at in reversed(range(len(steps))):
            for i in waits[step_at]:
                self.tails[i] = max(self.tails[i], self.lengths[i] + self.tails[step_at])
        self.users = users_of(steps)
        self.lower_bound = max([0, *self.tails, *map(self._busy_until, self.users)])

    def _busy_until(self, name: str) -> int:
        users = self.users[name]
        load = sum(self.lengths[i] * amount for i, amount in users.items())
        return (
            min(self.heads[i] for i in users)
            - (-load // self.capacities.get(name, 1))
            + min(self.tails[i] - self.lengths[i] for i in users)
        )

    def makespan(self, starts: Sequence[int]) -> int:
        return max(map(int.__add__, starts, self.lengths), default=0)

    def quick_starts(self) -> list[int]:
        """The best of three rules: first come, most urgent first, and plan order.

        A plan that was chosen for its makespan is in order of start, so the last rule recovers it.
        """
        if not self.users:
            return self.heads
        rules = (self.heads, [-tail for tail in self.tails], range(len(self.steps)))
        return min(map(self.pack, rules), key=self.makespan)

    def pack(self, priorities: Sequence[int]) -> list[int]:
        """Start each step as early as it can, handing out capacity in order of `priorities`.

        Given the start times of a valid schedule, no step starts later than it did.
        """
        starts = [0] * len(self.steps)
        # For each name, a heap of (free from, amount).
        pools = {name: [(0, self.capacities.get(name, 1))] for name in self.users}
        for at in sorted(range(len(starts)), key=priorities.__getitem__):
            start = max([starts[i] + self.lengths[i] for i in self.waits[at]], default=0)
            held = held_by(self.steps[at])
            for name, amount in held:
                while amount > 0:
                    free_from, free = heappop(pools[name])
                    start, amount = max(start, free_from), amount - free
                    if amount < 0:
                        heappush(pools[name], (free_from, -amount))
            for name, amount in held:
                heappush(pools[name], (start + self.lengths[at], amount))
            starts[at] = start
        return starts

    def schedule(self, starts: Sequence[int], optimal: bool) -> Schedule:
        tick = self.tick
        entries = [
            ScheduleEntry(step.name, tick * start, tick * length, tick * (start + length))
            for step, start, length in zip(self.steps, starts, self.lengths, strict=True)
        ]
        return Schedule(entries, tick * self.makespan(starts), optimal)


def held_by(action: ActionSpec) -> list[tuple[str, int]]:
    """The capacity that an action takes up in a schedule: none, if it takes no time."""
    return [it for it in action.uses.items() if it[1]] if action.duration else []


def users_of(actions: Sequence[ActionSpec]) -> dict[str, dict[int, int]]:
    """For each name in `uses`, the amount that each action holds, by position."""
    users: dict[str, dict[int, int]] = {}
    for position, action in enumerate(actions):
        for name, amount in held_by(action):
            users.setdefault(name, {})[position] = amount
    return users
