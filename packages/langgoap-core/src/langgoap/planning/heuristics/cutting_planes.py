"""The landmarks that bound a task's cost best, found by cutting planes on a linear program.

Where many ops feed each other, dual ascent is weak, and so is CP-SAT's own linear relaxation. So a
small program is solved, landmarks that its solution misses are added, and so on. It works in
floats, but decides nothing: any landmark is true, and the proof is left to A* or CP-SAT.

Importing this loads a part of OR-Tools.
"""

from collections.abc import Iterable, Sequence
from random import Random

from ortools.linear_solver import pywraplp  # type: ignore[import-untyped]

from langgoap.planning.compile.task import Task
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.minimal_landmarks import MinimalLandmarks
from langgoap.planning.heuristics.relaxation import Estimate
from langgoap.planning.heuristics.relaxed_plans import RelaxedPlans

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

_PARTS = 1 << 20
"""A cap's price is taken to this many parts of a unit."""


def _times(factor: float, whole: int) -> int:
    count, per = factor.as_integer_ratio()
    return whole * count // per


class CuttingPlanes:
    """The least sum of `amounts` within `caps`, if ops could be taken in fractions.

    Attributes:
        binding: The landmarks that the bound rests on, each with its dual value.
        stalled: Whether more rounds would add little.
        cheapest: The plan of least price that was met on the way.
    """

    def __init__(
        self,
        task: Task,
        findings: Findings,
        amounts: Sequence[int],
        root: Estimate,
        goal: Sequence[int],
        caps: Sequence[tuple[int, int]] = (),
    ) -> None:
        self.task, self.effort, self._amounts, self._goal = task, findings.effort, amounts, goal
        self._relaxed, self._finder = RelaxedPlans(findings), MinimalLandmarks(task)
        self._rng, self._bounds = Random(0), list[float]()
        self.effort.spend(10 * len(amounts))
        self._solver = solver = pywraplp.Solver.CreateSolver("GLOP")
        solver.SetSolverSpecificParametersAsString(_SETTINGS)
        self._shares = [solver.NumVar(0, 1, "") for _ in amounts]
        self._scale, self._limits, self._rates = max(amounts) or 1, caps, [0.0] * len(caps)
        self._costs = self._fill(solver.Objective(), amounts, self._scale)
        self._caps = []
        for column, most in caps:
            scale = max(most, *task.costs.columns[column]) or 1
            row = solver.Constraint(0, most / scale)
            self._caps.append((row, self._fill(row, task.costs.columns[column], scale)))
        self._rows: dict[tuple[int, ...], pywraplp.Constraint] = {}
        self._entries = len(amounts)
        self._taken = self._average = self._reduced = self._taxed = [0.0] * len(amounts)
        self.binding: dict[tuple[int, ...], float] = {}
        self.stalled, self.cheapest = False, root.relaxed_plan
        for _, landmark in root.landmarks:
            self._require(landmark)

    def tighten(self, work: int) -> None:
        """Go on for about this much work. Plans met on the way are offered."""
        task, relaxed, bounds = self.task, self._relaxed, self._bounds
        until = self.effort.used + work
        while not self.stalled and self.effort.used < until:
            if (bound := self._solve()) is None:
                self.stalled = True
                return
            bounds.append(bound)
            flat = len(bounds) > _STALL_ROUNDS and bound <= bounds[-_STALL_ROUNDS] * _STALL_GAIN
            self.stalled = flat or not self._cut()
            if self.stalled or len(bounds) % _ROUNDS_PER_PLAN == 1:
                ops = relaxed.greedy(task, self._discounted())
                for plan in (ops, relaxed.improved(task, ops)) if self.stalled else (ops,):
                    relaxed.offer(task, plan)
                    self.cheapest = min(self.cheapest, plan, key=task.price_of)

    def estimate(self) -> Estimate:
        """The bound with no regard to caps, and the landmarks that it rests on."""
        slack = list(self._amounts)
        landmarks = self._share_out(slack, self._scale)
        return Estimate(sum(share for share, _ in landmarks), landmarks, slack, self.cheapest)

    def bound(self) -> int:
        """No plan within the caps has a lower sum. Each cap is priced at its dual (Lagrange)."""
        slack, refund = [amount * _PARTS for amount in self._amounts], 0
        for (column, most), rate in zip(self._limits, self._rates, strict=True):
            amounts = self.task.costs.columns[column]
            tax = _times(rate, self._scale * _PARTS) // (max(most, *amounts) or 1)
            slack = [left + tax * amount for left, amount in zip(slack, amounts, strict=True)]
            refund += tax * most
        shares = sum(share for share, _ in self._share_out(slack, self._scale * _PARTS))
        return -((refund - shares) // _PARTS)

    def _share_out(self, slack: list[int], scale: int) -> list[tuple[int, set[int]]]:
        """Take the shares out of `slack`. Each is cut to fit, so rounding can't make it false."""
        landmarks = []
        for ops, dual in self.binding.items():
            if (share := min(_times(dual, scale), *map(slack.__getitem__, ops))) > 0:
                landmarks.append((share, set(ops)))
                for op in ops:
                    slack[op] -= share
        return landmarks

    def _fill(self, row: pywraplp.Constraint, amounts: Sequence[int], scale: int) -> list[float]:
        scaled = [amount / scale for amount in amounts]
        for share, amount in zip(self._shares, scaled, strict=True):
            row.SetCoefficient(share, amount)
        return scaled

    def _require(self, landmark: Iterable[int]) -> bool:
        """Add a landmark. False if it was there already."""
        if (ops := tuple(sorted(landmark))) in self._rows:
            return False
        self.effort.spend(5 + len(ops))
        self._rows[ops] = row = self._solver.Constraint(1, self._solver.infinity())
        for op in ops:
            row.SetCoefficient(self._shares[op], 1)
        self._entries += len(ops)
        return True

    def _solve(self) -> float | None:
        """The bound, or `None` if the program has no solution."""
        solver, shares = self._solver, self._shares
        if (seconds := self.effort.seconds_left) is not None:
            solver.SetTimeLimit(1 + int(seconds * 1000))
        if solver.Solve() != solver.OPTIMAL:
            self.binding = dict.fromkeys(self._rows, 0.0)  # Together they may rule out every plan.
            return None
        self.binding = {ops: dual for ops, row in self._rows.items() if (dual := row.dual_value())}
        self._taken = [it.solution_value() for it in shares]
        self._reduced = [abs(it.reduced_cost()) for it in shares]
        # Solutions jump from corner to corner. Cuts that aim at their average hold for longer.
        self._average = [(a + b) / 2 for a, b in zip(self._average, self._taken, strict=True)]
        self._taxed = self._costs
        self._rates = [abs(row.dual_value()) for row, _ in self._caps]
        for (_, amounts), rate in zip(self._caps, self._rates, strict=True):
            self._taxed = [a + rate * b for a, b in zip(self._taxed, amounts, strict=True)]
        self.effort.spend(len(shares) + self._entries * (20 + solver.iterations()) // 300)
        return float(solver.Objective().Value())

    def _cut(self) -> bool:
        """Add landmarks that the solution misses. False if none was found."""
        added, random, goal = 0, self._rng.random, self._goal
        for _ in range(_TRIES):
            self.effort.spend(len(self._shares))
            # Allowing first the ops that are taken, or nearly so, keeps them out of the landmark.
            ranks = [
                -taken * random() if taken > _ZERO else _ZERO + reduced * (1 + random())
                for taken, reduced in zip(self._average, self._reduced, strict=True)
            ]
            order = sorted(range(len(ranks)), key=ranks.__getitem__)
            if landmark := self._finder.find(self._rng.choice(goal), order, self._taken, _MISSED):
                added += self._require(landmark)
        return bool(added)

    def _discounted(self) -> list[int]:
        """Prices at which a greedy plan follows the solution, and minds the caps as it does."""
        pairs = zip(self._taxed, self._taken, strict=True)
        return [1 + int(cost * (1 - taken) ** 2 / _ZERO**2) for cost, taken in pairs]
