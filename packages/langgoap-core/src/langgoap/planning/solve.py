"""Which solver gets a task, and for how long. Each one's answer is exact; this is about speed."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from langgoap.planning import patterns, search
from langgoap.planning.callables import Unwatched
from langgoap.planning.effort import MILLISECOND, Exhausted
from langgoap.planning.findings import Findings
from langgoap.planning.labels import Labels
from langgoap.planning.makespan_slots import Slots
from langgoap.planning.prices import STEPS
from langgoap.planning.problem import Problem
from langgoap.planning.relaxation import Estimate, Relaxation
from langgoap.planning.replay import Replay
from langgoap.planning.space import Space
from langgoap.planning.task import Task

Engine = Literal["search", "cpsat"]
"""`"search"` never uses CP-SAT. `"cpsat"` tries it before any search, where it applies."""

_SMALL = 60
"""Up to this many ops, search is tried first, to spare the time that OR-Tools takes to load."""


def solve(problem: Problem, findings: Findings, engine: Engine | None = None) -> None:
    """Fill in `findings`, which is `complete` unless the effort ran out."""
    while True:
        try:
            return _Solver(problem, findings, engine).run()
        except Unwatched as unwatched:
            problem.watched |= unwatched.keys
            findings.lower_bound = 0.0
        except Exhausted:
            findings.complete = False
            return None


class _Solver:
    """Each method that returns a bool says whether the answer is now proven."""

    def __init__(self, problem: Problem, findings: Findings, engine: Engine | None) -> None:
        self.problem, self.findings, self.engine = problem, findings, engine
        self.effort, self.route = findings.effort, problem.route

    def run(self) -> None:
        task = self.problem.compile()
        self.effort.spend(10 * len(task.pre))
        relaxation = Relaxation(task, self.effort)
        if (root := relaxation.estimate(task.start)) is None or self._guess(relaxation, root):
            return
        if (pruned := self.problem.pruned(relaxation)) is not task:
            task, relaxation = pruned, Relaxation(pruned, self.effort)
            if (root := relaxation.estimate(task.start)) is None or self._guess(relaxation, root):
                return
        if self.engine != "search" and self._select(task, root):
            return
        self._search(task, root)

    def _settles(self, cheapest: Replay) -> bool:
        """Whether the plan of least price is the answer, as no bound or objective tells against it."""
        if not self.route.additive or self.findings.front:
            return False
        return not cheapest.flaw and not cheapest.excesses(hard=False)

    def _guess(self, relaxation: Relaxation, root: Estimate) -> bool:
        """Try the relaxation's own plan. Most tasks end here."""
        task, ops = relaxation.task, root.guess
        self.findings.raise_bound(task, root.bound)
        if self.route.timed and any(action.uses for action in task.steps(ops)):
            return False  # Its schedule could take as long to find as the answer.
        if task.price_of(ops) > root.bound:
            ops = relaxation.minimal(ops)
        if not (task.monotone or task.is_plan(ops)):
            return False
        plan = self.findings.offer(task, ops)
        return task.price_of(ops) // STEPS == root.bound // STEPS and self._settles(plan)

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
        space = Space(task, self.effort)
        if not self.route.measures or (self.route.additive and not self._traded_off):
            self._race(space, root)
            return
        with self.effort.at_most(3_000 * MILLISECOND):
            if (ops := self._race(space, root)) is None:
                return
            if self._settles(self.findings.offer(task, ops)):
                return
        with self.effort.at_most(20 * MILLISECOND):
            Labels(space, self.findings).run()
            return
        # This will be slow. First make sure of a plan, by sparing what each hard cap counts.
        for column, _, most, weight in () if self.findings.plans else task.prices.bounds:
            if most is not None and weight is None and not task.dynamic:
                with self.effort.at_most(1_000 * MILLISECOND):
                    if self._least(task, column) > most:
                        return
        shapes = [] if task.dynamic or task.monotone else patterns.some(space, 100 * MILLISECOND)
        Labels(space, self.findings, shapes).run()

    @property
    def _traded_off(self) -> bool:
        return bool(self.route.bounds) or self.findings.front

    def _least(self, task: Task, column: int) -> int:
        """The least that a plan can add to a column."""
        amounts, radix = task.prices.columns[column], max(task.price, default=0) * STEPS
        frugal = task.repriced([a * radix + b for a, b in zip(amounts, task.price, strict=True)])
        root = Relaxation(frugal, self.effort).estimate(task.start)
        ops = root and self._race(Space(frugal, self.effort), root, own_price=False)
        return sum(amounts[op] for op in ops or ())

    def _race(self, space: Space, root: Estimate, *, own_price: bool = True) -> list[int] | None:
        """The plan of least price. Searches take turns, and the one that has got furthest gets most."""
        task, effort = space.task, self.effort
        race = search.Race(space, lambda ops: self.findings.offer(task, ops))
        runners: list[Iterator[float]] = [search.by_landmarks(race, root)]
        if not (task.monotone or task.dynamic):
            runners.append(search.by_patterns(race))
        spent, bounds = [0] * len(runners), [0.0] * len(runners)
        greedy = search.by_landmarks(race, root, greedy=True)
        # Any plan at all is sought first under a clock, and otherwise once the task proves hard.
        greedy_from = effort.used + (0 if effort.deadline else 200 * MILLISECOND)
        try:
            while True:
                if race.plan is None and effort.used >= greedy_from:
                    before = effort.used
                    if next(greedy, None) is None and race.plan is None:
                        return None
                    greedy_from += (effort.used - before) * (1 if effort.deadline else 2)
                    greedy_from += 0
                    continue
                turn, before = spent.index(min(spent)), effort.used
                if (bound := next(runners[turn], None)) is None:
                    return race.plan
                bounds[turn] = bound
                spent[turn] += (effort.used - before) * (1 if bound >= max(bounds) else 4)
        finally:
            if own_price:
                with suppress(OverflowError):
                    self.findings.raise_bound(task, int(min(max(bounds), race.upper)))
