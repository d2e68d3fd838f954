"""The search that handles everything: bounds, any objective, a front, callables and makespans.

A *label* is one way to reach a state, with what it has used. A state keeps each label that no
other beats. Labels leave the queue in order of price, so a plan comes before any plan that pads it.
"""

import math
from collections.abc import Callable
from functools import cache
from heapq import heappop, heappush
from itertools import count
from operator import add, le
from typing import NamedTuple

from langgoap.planning.compile.integer_costs import STEPS
from langgoap.planning.compile.state_space import StateSpace, unpack
from langgoap.planning.effort import Exhausted, TooLong
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.pattern_databases import PatternDatabases, distance
from langgoap.planning.heuristics.relaxation import Relaxation
from langgoap.planning.replay import Replay
from langgoap.planning.search.astar import LONGEST, Trail, length_of, ops_of
from langgoap.planning.search.stubborn_sets import StubbornSets
from langgoap.scheduling.project import Project


class _Mark(NamedTuple):
    """What is compared between the labels of a state.

    Attributes:
        sums: The price and the columns, signed so that less is better.
        tally: Where padding would pay, the steps as a multiset. Ops that differ only in what they
            consume count as one kind.
        timeline: Where time matters, each step with its depth among the steps that it waits for.
    """

    sums: tuple[int, ...]
    tally: int
    timeline: frozenset[tuple[str, int]]


class Labels:
    """Offers each plan that might be the best to `findings`. If `run` returns, that is a proof."""

    def __init__(
        self, space: StateSpace, findings: Findings, patterns: PatternDatabases | None = None
    ) -> None:
        self.space, self.findings, self.task = space, findings, space.task
        self.costs = costs = space.task.costs
        self._rows = list(zip(*costs.columns, strict=True))
        self._guides = [self._guide(it, patterns) for it in (self.task.price, *costs.columns[1:])]
        self._cost_guide = self._guide(costs.columns[0], patterns) if costs.ranking else None
        self._ahead = cache(self._look_ahead)
        self._padded, self._timed = self.task.route.rewards_padding, self.task.route.timed
        kinds: dict[object, int] = {}
        self._kinds = [
            kinds.setdefault(op if op in self.task.dynamic else shape, len(kinds))
            for op, shape in enumerate(zip(space.pre, space.keep, space.add, strict=True))
        ]

    def _guide(
        self, amounts: list[int], patterns: PatternDatabases | None
    ) -> Callable[[int], float]:
        """The stronger of two lower bounds on how much of `amounts` a state still needs."""
        relaxation = Relaxation(self.task.repriced(amounts), self.space.effort)
        tables = patterns.tables(amounts, [self.space.start]) if patterns else []

        def by_landmarks(state: int) -> float:
            estimate = relaxation.estimate(self.space.atoms(state))
            return estimate.bound if estimate else math.inf

        def by_tables(state: int) -> float:
            self.space.effort.spend(1 + sum(map(len, tables)) // 12)
            return distance(tables, state)

        start = self.space.start
        if not any(amounts) or (tables and by_tables(start) >= by_landmarks(start)):
            return by_tables
        return by_landmarks

    def _look_ahead(self, state: int) -> list[float] | None:
        """The least price still to pay, and the least of each column; `None` at a dead end."""
        ahead = [guide(state) for guide in self._guides]
        if math.inf in ahead:
            return None
        ahead.insert(1, self._cost_guide(state) if self._cost_guide else ahead[0] // STEPS)
        return ahead

    def _hopeless(self, least: list[float]) -> bool:
        """Whether plans that use at least this much of each column can be passed over."""
        penalty, unit = least[0], self.costs.unit
        for column, _, most, weight in self.costs.bounds:
            if most is not None and least[column] > most:
                if not weight:
                    return True
                penalty += (least[column] - most) * weight[0] // weight[1]
        if not self.findings.plans:
            return False
        levels = [least[it] / unit if sign > 0 else -math.inf for it, sign in self.costs.ranking]
        return self.findings.covers([*levels, penalty / unit])

    def _timeline(self, trail: Trail) -> tuple[frozenset[tuple[str, int]], int]:
        """The order among the steps so far, and a lower bound on their makespan."""
        task, steps = self.task, self.task.steps(ops_of(trail))
        self.space.effort.spend(40 + 15 * len(steps))
        waits = Replay(task.state, task.route, task.catalog, steps).dependencies
        depths: list[int] = []
        for before in waits:
            depths.append(1 + max([depths[it] for it in before], default=0))
        project = Project(steps, waits, task.route.capacities)
        least = self.costs.whole((project.tick * project.lower_bound).total_seconds())
        return frozenset(zip([it.name for it in steps], depths, strict=True)), least

    def _beaten(self, mark: _Mark, rivals: list[_Mark]) -> bool:
        self.space.effort.spend(len(rivals) // 2)
        for rival in reversed(rivals):
            if rival.tally == mark.tally:
                if all(map(le, rival.sums, mark.sums)) and rival.timeline <= mark.timeline:
                    return True
            elif self._pads(mark, rival):
                return True
        return False

    def _pads(self, mark: _Mark, core: _Mark) -> bool:
        """Whether `mark` is `core` with more steps, and none that lowers a callable's cost."""
        if core.tally == mark.tally or core.tally & ~mark.tally:
            return False
        return not self.task.dynamic or core.sums[0] <= mark.sums[0]

    def _with(self, tally: int, op: int) -> int:
        bit = 1 << self._kinds[op]
        while tally & bit:
            bit <<= len(self._kinds)
        self.space.effort.spend(bit.bit_length() // 200)
        return tally | bit

    def run(self) -> None:
        space, task, costs = self.space, self.task, self.costs
        # The order of steps that commute can still change a makespan.
        ops_in = space.applicable if self._timed else StubbornSets(space).ops
        closed: dict[int, list[_Mark]] = {}
        finished: list[_Mark] = []
        turn, nothing = count(0, -1), (0,) * len(costs.columns)
        queue: list[tuple[float, int, int, int, tuple[int, ...], int, Trail]]
        queue = [(0, 0, 0, space.start, nothing, 0, None)]
        while queue:
            bound, _, spent, state, used, tally, trail = heappop(queue)
            space.effort.spend(8)
            if (ahead := self._ahead(state)) is None:
                continue
            if spent + ahead[0] > bound:
                heappush(queue, (spent + ahead[0], next(turn), spent, state, used, tally, trail))
                continue
            least: list[float] = list(map(add, used, ahead[1:]))
            timeline = frozenset[tuple[str, int]]()
            if self._timed:
                timeline, makespan = self._timeline(trail)
                for column in costs.makespans:
                    least[column] = makespan
            sums = (spent, *costs.signed(used))
            mark, rivals = _Mark(sums, tally, timeline), closed.setdefault(state, [])
            if self._hopeless(least) or self._beaten(mark, rivals):
                continue
            rivals.append(mark)
            if not (self.findings.plans or self._padded):
                self.findings.raise_bound(task, int(bound))
            if state & space.goal == space.goal:
                self._finish(mark, trail, finished)
                continue
            if (length := length_of(trail)) > LONGEST:
                raise TooLong
            ops = unpack(ops_in(state))
            space.effort.spend(len(ops) * (space.weight + len(used)))
            for op in ops:
                after, row = space.apply(state, op)
                if space.gains(state, after):
                    paid = spent + (task.price[op] if row is None else costs.price(row))
                    total = tuple(map(add, used, row or self._rows[op]))
                    more = self._with(tally, op) if self._padded else 0
                    label = (paid, after, total, more, (trail, op, length + 1))
                    heappush(queue, (max(bound, paid), next(turn), *label))

    def _finish(self, mark: _Mark, trail: Trail, finished: list[_Mark]) -> None:
        self.space.effort.spend(50 + len(finished) // 4 + 10 * length_of(trail))
        if not any(self._pads(mark, core) for core in finished):
            finished.append(mark)
            plan = self.findings.offer(self.task, ops_of(trail))
            if self._timed and not plan.schedule.optimal:
                self.findings.complete = False
                raise Exhausted
