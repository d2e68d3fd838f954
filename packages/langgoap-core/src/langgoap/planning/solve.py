"""Which solver gets a task, and for how long. Each one's answer is exact; this is about speed."""

from contextlib import suppress
from functools import partial
from typing import Literal

from langgoap.planning.callables import Unwatched
from langgoap.planning.effort import MILLISECOND, Exhausted
from langgoap.planning.findings import Findings
from langgoap.planning.labels import Labels
from langgoap.planning.makespan_slots import Slots
from langgoap.planning.patterns import Patterns
from langgoap.planning.prices import STEPS
from langgoap.planning.problem import Problem
from langgoap.planning.relaxation import Estimate, Relaxation
from langgoap.planning.replay import Replay
from langgoap.planning.search import Race, run
from langgoap.planning.space import Space
from langgoap.planning.task import Task
from langgoap.scheduling.project import in_ticks

Engine = Literal["search", "cpsat"]
"""`"search"` never uses CP-SAT. `"cpsat"` tries it before any search, where it applies."""

_SMALL = 60
"""Up to this many ops, search is tried first, to spare the time that OR-Tools takes to load."""


def solve(problem: Problem, findings: Findings, engine: Engine | None = None) -> None:
    """Fill in `findings`, which is `complete` unless the effort ran out."""
    solver = _Solver(problem, findings, engine)
    while True:
        try:
            return solver.run()
        except Unwatched as unwatched:
            problem.watched |= unwatched.keys
            findings.lower_bound = 0.0
        except Exhausted:
            findings.complete = False
            if solver.spare and not findings.plans:
                with suppress(Exhausted):
                    findings.offer(*solver.spare)
            return None


class _Solver:
    """Each method that returns a bool says whether the answer is now proven."""

    def __init__(self, problem: Problem, findings: Findings, engine: Engine | None) -> None:
        self.problem, self.findings, self.engine = problem, findings, engine
        self.effort, self.route = findings.effort, problem.route
        self.spare: tuple[Task, list[int]] | None = None

    def run(self) -> None:
        task = self.problem.compile()
        self.effort.used += 10 * len(task.pre)
        relaxation = Relaxation(task, self.effort)
        if (root := relaxation.estimate(task.start)) is None or self._guess(relaxation, root):
            return
        if (pruned := self.problem.pruned(relaxation)) is not task:
            task, relaxation = pruned, Relaxation(pruned, self.effort)
            if (root := relaxation.estimate(task.start)) is None or self._guess(relaxation, root):
                return
        if (self.route.timed and self._hurry(relaxation)) or self._spare_caps(task, 0):
            return
        if self.engine == "search" or not self._select(task, root):
            self._search(task, root)

    def _settles(self, cheapest: Replay) -> bool:
        """Whether no bound or objective tells against the plan of least price."""
        if not self.route.additive or self.findings.front:
            return False
        return not cheapest.flaw and not cheapest.excesses(hard=False)

    def _guess(self, relaxation: Relaxation, root: Estimate, *, own_price: bool = True) -> bool:
        """Try the relaxation's own plan. Most tasks end here."""
        task, ops = relaxation.task, root.guess
        if own_price:
            self.findings.raise_bound(task, root.bound)
        if task.price_of(ops) > root.bound:
            ops = relaxation.minimal(ops)
        if not (task.monotone or task.is_plan(ops)):
            return False
        plan = self.findings.offer(task, ops, draft=self.route.timed)
        return task.price_of(ops) // STEPS == root.bound // STEPS and self._settles(plan)

    def _spare_caps(self, task: Task, work: int) -> bool:
        """With no plan in hand, look for one that uses the least of what a hard cap counts. That
        may also prove that the cap can't be met. `work` is what a search may take for each."""
        for column, _, most, weight in task.prices.bounds:
            if self.findings.plans or weight or most is None or column in task.prices.makespans:
                continue
            radix = max(task.price, default=0) * STEPS + 1
            amounts = zip(task.prices.columns[column], task.price, strict=True)
            frugal = task.repriced([amount * radix + price for amount, price in amounts])
            relaxation = Relaxation(frugal, self.effort)
            if (root := relaxation.estimate(task.start)) is None or root.bound // radix > most:
                return True
            self._guess(relaxation, root, own_price=False)
            if work and not task.dynamic:
                with self.effort.at_most(work):
                    ops = self._race(Space(frugal, self.effort), root, own_price=False)
                    if ops is None or frugal.price_of(ops) // radix > most:
                        return True
        return False

    def _hurry(self, relaxation: Relaxation) -> bool:
        """Try the quickest way to each fact. If even that is too slow, there is no plan."""
        task = relaxation.task
        tick, lengths = in_ticks(task.actions)
        depth, supporter, _ = relaxation.explore(task.start, lengths)
        least = tick * max([depth[atom] for atom in task.goal], default=0)
        if least.total_seconds() > self.route.deadline:
            return True
        ops = relaxation.minimal(relaxation.backchain(supporter))
        if task.monotone or task.is_plan(ops):
            self.findings.offer(task, ops, draft=True)
        return False

    def _select(self, task: Task, root: Estimate) -> bool:
        """Use CP-SAT, if it suits the task."""
        route = self.route
        if task.dynamic or route.rewards_delay or (route.timed and len(route.parts) > 1):
            return False
        if not task.monotone and (
            route.rewards_padding or not (route.bounds or route.timed or self.engine)
        ):
            return False
        if not self.engine and len(task.pre) <= _SMALL:
            with self.effort.at_most((100 if len(task.pre) <= _SMALL // 3 else 8) * MILLISECOND):
                self._search(task, root)
                return True
        if not self.effort.allows_cpsat:
            return False
        from langgoap.planning.cpsat import Selection

        if task.monotone or (route.timed and not Slots(task).repeats):
            return Selection(task, self.findings, root).run()
        with self.effort.at_most((4_000 if route.timed else 1_000) * MILLISECOND):
            return Selection(task, self.findings, root).run()
        return False

    def _search(self, task: Task, root: Estimate) -> None:
        space, findings = Space(task, self.effort), self.findings
        if self.route.additive and not (self.route.bounds or findings.front):
            self._race(space, root)
            return
        # A monotone task has had its best guess. Any other may still be settled by price alone.
        if not task.monotone:
            with self.effort.at_most(5_000 * MILLISECOND):
                ops = self._race(space, root)
                if ops is None or self._settles(findings.offer(task, ops)):
                    return
        with self.effort.at_most(20 * MILLISECOND):
            Labels(space, findings).run()
            return
        if self._spare_caps(task, 1_000 * MILLISECOND):
            return
        patterns = None
        if not (task.dynamic or task.monotone):
            patterns = Patterns(space)
            patterns.grow(50 * MILLISECOND)
        Labels(space, findings, patterns).run()

    def _race(self, space: Space, root: Estimate, *, own_price: bool = True) -> list[int] | None:
        """The plan of least price."""
        race = Race(space, partial(self._note, space.task))
        try:
            return run(race, root)
        finally:
            if own_price:
                self.findings.raise_bound(space.task, int(min(race.lower, race.upper)))

    def _note(self, task: Task, ops: list[int]) -> None:
        """Keep a plan that is not proven cheapest. It may hide padding, which must not pay."""
        if self.route.rewards_padding:
            self.spare = task, ops
        else:
            self.findings.offer(task, ops)
