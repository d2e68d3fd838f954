"""Plans from the relaxation alone, each for about one pass over the task.

Most tasks end with the first guess. The others give the solvers a plan to beat, and the caller one
to use if the effort runs out.
"""

from collections.abc import Sequence
from math import isqrt

from langgoap.planning.compile.integer_costs import STEPS
from langgoap.planning.compile.macros import Macros
from langgoap.planning.compile.task import Task
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.relaxation import Estimate, Relaxation
from langgoap.planning.heuristics.sequencing import in_order
from langgoap.planning.replay import Replay
from langgoap.scheduling.project import in_ticks

_PASSES = 20
"""About how many passes over the task may go to improving one plan."""


class RelaxedPlans:
    """Each method that returns a bool says whether the answer is now proven.

    Attributes:
        price_decides: Whether the guess at the cheapest plan was within all bounds.
    """

    def __init__(self, findings: Findings) -> None:
        self.findings, self.effort = findings, findings.effort
        self.price_decides = False

    def settles(self, cheapest: Replay) -> bool:
        """Whether no bound or objective tells against the plan of least price."""
        if not cheapest.route.additive or self.findings.front:
            return False
        return not cheapest.flaw and not cheapest.excesses(hard=False)

    def offer(self, task: Task, ops: Sequence[int]) -> Replay | None:
        if task.monotone or task.is_plan(ops):
            return self.findings.offer(task, ops, draft=task.route.timed)
        return None

    def proves(self, task: Task, root: Estimate) -> bool:
        """Try the relaxation's own plan, which is the cheapest if it works and meets the bound."""
        ops = root.relaxed_plan
        self.findings.raise_bound(task, root.bound)
        if task.price_of(ops) > root.bound:
            ops = Relaxation(task, self.effort).minimal(ops)
        if (plan := self.offer(task, ops)) is None:
            return False
        self.price_decides = self.settles(plan)
        return self.price_decides and task.price_of(ops) // STEPS == root.bound // STEPS

    def proves_by_parts(self, macros: Macros, root: Estimate) -> bool:
        """Give each part its cheapest path, and add the other ops that every plan holds.

        No plan has a lower price. So if these can be put in order, that is the cheapest plan.
        """
        if not all(group.paths for group in macros.groups):
            return True
        task = macros.task
        certain = [min(ops) for _, ops in root.landmarks if len(ops) == 1]
        runs = macros.cheapest(task, certain)
        self.findings.raise_bound(task, sum(map(task.price_of, runs)))
        plan = in_order(task, runs, self.effort)
        return plan is not None and self.settles(self.findings.offer(task, plan))

    def secure_by_parts(self, macros: Macros) -> None:
        """With no plan in hand, give each part the path that uses the least of the hard caps."""
        if not self.findings.plans:
            task = macros.task
            if plan := in_order(task, macros.cheapest(task.frugal(), macros.single), self.effort):
                self.findings.offer(task, plan)

    def greedy(self, task: Task, price: Sequence[int]) -> list[int]:
        """A relaxed plan that takes the way to each atom that seems cheapest at these prices."""
        relaxation = Relaxation(task, self.effort)
        supporter = relaxation.explore(task.start, price, summed=True)[1]
        return relaxation.minimal(relaxation.backchain(supporter))

    def improved(self, task: Task, best: list[int]) -> list[int]:
        """A relaxed plan at no higher price: each op in turn is replaced, given the others."""
        untried, barred = list(best), task.prohibitive
        with self.effort.at_most(len(task.pre) * _PASSES):
            while untried:
                price = list(task.price)
                for op in best:
                    price[op] = 0
                price[untried.pop()] = barred
                if task.price_of(other := self.greedy(task, price)) < task.price_of(best):
                    best, untried = other, list(other)
        return best

    def improve(self, task: Task, root: Estimate) -> None:
        """Offer the better of the landmarks' plan and the greedy one, once it is improved."""
        first = Relaxation(task, self.effort).minimal(root.relaxed_plan)
        best = min(first, self.greedy(task, task.price), key=task.price_of)
        self.offer(task, self.improved(task, best))

    def _taxed(self, task: Task, column: int, rate: int) -> tuple[int, int]:
        """Guess under a tax on one column. Returns the bound, and what the guess uses of it."""
        relaxation = Relaxation(task.taxed(column, rate), self.effort)
        root = relaxation.estimate(task.start)
        assert root, "Prices do not change what can be reached."
        ops = relaxation.minimal(root.relaxed_plan)
        self.offer(task, ops)
        return root.bound, sum(task.costs.columns[column][op] for op in ops)

    def spare_caps(self, task: Task) -> bool:
        """With no plan in hand, use the least of each hard cap. Even that may be too much."""
        for column, most in () if self.findings.plans else task.costs.caps:
            rate = task.prohibitive
            if self._taxed(task, column, rate)[0] // rate > most:
                return True
        if task.costs.caps:
            self.secure(task)
        return False

    def secure(self, task: Task) -> None:
        """With no plan in hand, try the greedy one that uses the least of the hard caps."""
        if not self.findings.plans:
            frugal = task.frugal()
            self.offer(task, ops := self.greedy(frugal, frugal.price))
            if not self.findings.plans and task.costs.caps:
                self.offer(task, self.improved(frugal, ops))

    def balance_caps(self, task: Task, root: Estimate) -> None:
        """Seek the lowest tax that keeps the guess within each hard cap."""
        for column, most in task.costs.caps:
            low, high = 1, 1 + 1000 * root.bound // (most or 1)
            while high > low * 21 // 20 + 1:
                rate = isqrt(low * high) + 1
                within = self._taxed(task, column, rate)[1] <= most
                low, high = (low, rate - 1) if within else (rate, high)

    def hurry(self, task: Task) -> bool:
        """Take the quickest way to each fact. Even that may miss the deadline."""
        relaxation = Relaxation(task, self.effort)
        tick, lengths = in_ticks(task.actions)
        depth, supporter, _ = relaxation.explore(task.start, lengths)
        least = tick * max([depth[atom] for atom in task.goal], default=0)
        if least.total_seconds() > task.route.deadline:
            return True
        self.offer(task, relaxation.minimal(relaxation.backchain(supporter)))
        return False
