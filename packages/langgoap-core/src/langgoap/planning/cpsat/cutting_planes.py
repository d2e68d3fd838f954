"""The landmarks that bound a task's cost best, found by cutting planes on a linear program.

CP-SAT's own linear relaxation is weak where many ops feed each other: it takes a sliver of each.
So a small program is solved, landmarks that its solution misses are added, and so on. It works in
floats, but decides nothing: any landmark is true, and the proof is left to CP-SAT.
"""

from collections.abc import Iterable, Sequence
from random import Random

from ortools.linear_solver import pywraplp  # type: ignore[import-untyped]

from langgoap.planning.compile.task import Task
from langgoap.planning.effort import MILLISECOND, Effort
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.minimal_landmarks import MinimalLandmarks
from langgoap.planning.heuristics.relaxed_plans import RelaxedPlans

_MOST_WORK = 4_000 * MILLISECOND
"""This leaves CP-SAT about half of the work limit."""

_TRIES = 10
"""Landmarks sought in each round. That takes about as long as to solve the program again."""

_STALL_ROUNDS, _STALL_GAIN = 10, 1.003
"""If so many rounds raise the bound by less than this factor, branching does better."""

_ROUNDS_PER_PLAN = 3
"""How often a solution is rounded to a plan."""

_MISSED = 0.99
"""A landmark is added if the solution takes less than this of its ops together."""

_ZERO = 1e-3

_SETTINGS = "use_preprocessing: false use_scaling: false use_dual_simplex: true"
"""With these, each solve goes on from the last one's basis."""


def binding_landmarks(
    task: Task, findings: Findings, column: int, known: Iterable[Iterable[int]], goal: Sequence[int]
) -> list[tuple[int, ...]]:
    """The landmarks that a bound on one column rests on. Plans met on the way are offered."""
    effort, relaxed, bounds = findings.effort, RelaxedPlans(findings), list[float]()
    program = _Program(task, effort, task.costs.columns[column])
    for landmark in known:
        program.require(landmark)
    with effort.at_most(_MOST_WORK):
        while (bound := program.solve()) is not None:
            bounds.append(bound)
            stalled = len(bounds) > _STALL_ROUNDS and bound <= bounds[-_STALL_ROUNDS] * _STALL_GAIN
            last = stalled or not program.cut(goal)
            if last or len(bounds) % _ROUNDS_PER_PLAN == 1:
                relaxed.offer(task, ops := relaxed.greedy(task, program.discounted()))
            if last:
                relaxed.offer(task, relaxed.improved(task, ops))
                break
    return program.binding


class _Program:
    """The least sum of `amounts` within the hard caps, if ops could be taken in fractions."""

    def __init__(self, task: Task, effort: Effort, amounts: Sequence[int]) -> None:
        self.effort, self._finder, self._rng = effort, MinimalLandmarks(task), Random(0)
        effort.spend(10 * len(amounts))
        self._solver = solver = pywraplp.Solver.CreateSolver("GLOP")
        solver.SetSolverSpecificParametersAsString(_SETTINGS)
        self._shares = [solver.NumVar(0, 1, "") for _ in amounts]
        self._costs = self._fill(solver.Objective(), amounts, max(amounts) or 1)
        self._caps = []
        for column, most in task.costs.caps:
            scale = max(most, *task.costs.columns[column]) or 1
            row = solver.Constraint(0, most / scale)
            self._caps.append((row, self._fill(row, task.costs.columns[column], scale)))
        self._rows: dict[tuple[int, ...], pywraplp.Constraint] = {}
        self._entries = len(amounts)
        self._taken = self._average = self._reduced = self._taxed = [0.0] * len(amounts)
        self.binding: list[tuple[int, ...]] = []

    def _fill(self, row: pywraplp.Constraint, amounts: Sequence[int], scale: int) -> list[float]:
        scaled = [amount / scale for amount in amounts]
        for share, amount in zip(self._shares, scaled, strict=True):
            row.SetCoefficient(share, amount)
        return scaled

    def require(self, landmark: Iterable[int]) -> bool:
        """Add a landmark. False if it was there already."""
        if (ops := tuple(sorted(landmark))) in self._rows:
            return False
        self.effort.spend(5 + len(ops))
        self._rows[ops] = row = self._solver.Constraint(1, self._solver.infinity())
        for op in ops:
            row.SetCoefficient(self._shares[op], 1)
        self._entries += len(ops)
        return True

    def solve(self) -> float | None:
        """The bound, or `None` if the program has no solution."""
        solver, shares = self._solver, self._shares
        if (seconds := self.effort.seconds_left) is not None:
            solver.SetTimeLimit(1 + int(seconds * 1000))
        if solver.Solve() != solver.OPTIMAL:
            self.binding = list(self._rows)  # Together they may rule out every plan.
            return None
        self.binding = [ops for ops, row in self._rows.items() if row.dual_value()]
        self._taken = [it.solution_value() for it in shares]
        self._reduced = [abs(it.reduced_cost()) for it in shares]
        # Solutions jump from corner to corner. Cuts that aim at their average hold for longer.
        self._average = [(a + b) / 2 for a, b in zip(self._average, self._taken, strict=True)]
        self._taxed = self._costs
        for row, amounts in self._caps:
            rate = abs(row.dual_value())
            self._taxed = [a + rate * b for a, b in zip(self._taxed, amounts, strict=True)]
        self.effort.spend(len(shares) + self._entries * (20 + solver.iterations()) // 300)
        return float(solver.Objective().Value())

    def cut(self, goal: Sequence[int]) -> bool:
        """Add landmarks that the solution misses. False if none was found."""
        added, random = 0, self._rng.random
        for _ in range(_TRIES):
            self.effort.spend(len(self._shares))
            # Allowing first the ops that are taken, or nearly so, keeps them out of the landmark.
            ranks = [
                -taken * random() if taken > _ZERO else _ZERO + reduced * (1 + random())
                for taken, reduced in zip(self._average, self._reduced, strict=True)
            ]
            order = sorted(range(len(ranks)), key=ranks.__getitem__)
            if landmark := self._finder.find(self._rng.choice(goal), order, self._taken, _MISSED):
                added += self.require(landmark)
        return bool(added)

    def discounted(self) -> list[int]:
        """Prices at which a greedy plan follows the solution, and minds the caps as it does."""
        pairs = zip(self._taxed, self._taken, strict=True)
        return [1 + int(cost * (1 - taken) ** 2 / _ZERO**2) for cost, taken in pairs]
