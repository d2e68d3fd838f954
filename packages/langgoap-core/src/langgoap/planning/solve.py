"""Which solver gets a task, and for how long. Each one's answer is exact; this is about speed."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Literal

from langgoap.planning.compile.callables import Unwatched
from langgoap.planning.compile.macros import Macros
from langgoap.planning.compile.parts import Split, split
from langgoap.planning.compile.problem import Problem
from langgoap.planning.compile.state_space import StateSpace
from langgoap.planning.compile.task import Task
from langgoap.planning.cpsat.slots import Slots
from langgoap.planning.effort import MILLISECOND, Exhausted, TooLong
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.pattern_databases import PatternDatabases
from langgoap.planning.heuristics.relaxation import Estimate, Relaxation
from langgoap.planning.heuristics.relaxed_plans import RelaxedPlans
from langgoap.planning.search.astar import TINY, Race, run
from langgoap.planning.search.backward import Backward
from langgoap.planning.search.labels import Labels

Engine = Literal["search", "cpsat"]
"""`"search"` never uses CP-SAT. `"cpsat"` tries it before any search, where it applies."""

_SMALL = 60
"""Up to this many ops, search is tried first, to spare the time that OR-Tools takes to load."""

_MANY_PARTS = 10
"""With fewer, and no bounds, search puts the parts in order sooner than CP-SAT counts them."""

_LISTING = 100
"""The work for each op that a few parts may take to list their ways. Simple jobs take a fifth."""

_QUICK_ESTIMATE = 12
"""The work for each op within which the landmarks of most tasks are found."""


def solve(problem: Problem, findings: Findings, engine: Engine | None = None) -> None:
    """Fill in `findings`, which is `complete` unless the effort ran out."""
    solver = _Solver(problem, findings, engine)
    while True:
        try:
            return solver.run()
        except Unwatched as unwatched:
            problem.watched |= unwatched.keys
            findings.lower_bound = 0.0
        except Exhausted as cause:
            findings.complete, findings.too_long = False, isinstance(cause, TooLong)
            if solver.spare and not findings.plans:
                with suppress(Exhausted):
                    findings.offer(*solver.spare)
            return None


def _stand_alone(task: Task, parts: Split, root: Estimate) -> bool:
    """Whether there are parts, and every op that is in none is in every plan."""
    certain = [ops for _, ops in root.landmarks if len(ops) == 1]
    return bool(parts.parts) and len(set[int]().union(*parts.parts, *certain)) == len(task.pre)


class _Solver:
    """Each method that returns a bool says whether the answer is now proven."""

    def __init__(self, problem: Problem, findings: Findings, engine: Engine | None) -> None:
        self.problem, self.findings, self.engine = problem, findings, engine
        self.effort, self.route = findings.effort, problem.route
        self.relaxed = RelaxedPlans(findings)
        self.spare: tuple[Task, list[int]] | None = None

    def run(self) -> None:
        task, relaxed = self.problem.compile(), self.relaxed
        self.effort.used += 10 * len(task.pre)
        if (root := self._root(task)) is None or relaxed.proves(task, root):
            return
        self.effort.spend(3 * len(task.pre))
        reachable = Relaxation(task, self.effort).reachable()
        if (pruned := self.problem.pruned(task, reachable, front=self.findings.front)) is not task:
            self.effort.spend(10 * len(pruned.pre))
            if (root := self._root(task := pruned)) is None or relaxed.proves(task, root):
                return
        if (self.route.timed and relaxed.hurry(task)) or relaxed.spare_caps(task):
            return
        if self._has_time_to_spare(task):
            return
        by_price = relaxed.price_decides and not self.route.timed
        if task.monotone and by_price and self.engine != "cpsat":
            backward = Backward(task, root, self.findings)
            ops = backward.run(cuts=self.engine is None)
            if ops is not None and relaxed.settles(self.findings.offer(task, ops)):
                return
            root = backward.root
        self._count_or_search(task, root)

    def _count_or_search(self, task: Task, root: Estimate) -> None:
        countable = not (task.dynamic or self.route.timed or self.route.rewards_padding)
        parts = cache(lambda: split(task) if countable else None)
        macros = cache(lambda: Macros(task, self.effort, parts()))
        many_parts = False
        if not task.monotone and len(task.pre) > TINY and (found := parts()):
            many_parts = len(found.parts) >= _MANY_PARTS
            if many_parts or (_stand_alone(task, found, root) and self._is_simple(task, macros)):
                if self.relaxed.proves_by_parts(macros(), root):
                    return
                if self.effort.deadline or self.engine == "search":
                    self.relaxed.secure_by_parts(macros())  # CP-SAT may not get its turn.
        if self.engine == "search" or not self._select(task, root, macros, many_parts):
            self._search(task, root)

    def _is_simple(self, task: Task, macros: Callable[[], Macros]) -> bool:
        with self.effort.at_most(_LISTING * len(task.pre)):
            macros()
            return True
        return False

    def _root(self, task: Task) -> Estimate | None:
        """The estimate for the start. Where that is slow, a greedy plan is secured first."""
        relaxation = Relaxation(task, self.effort)
        if not self.findings.plans:
            with self.effort.at_most(_QUICK_ESTIMATE * (len(task.pre) + 1_000)):
                return relaxation.estimate(task.start)
            depth = relaxation.explore(task.start, task.price)[0]
            if (deepest := max([depth[atom] for atom in task.goal], default=0)) == math.inf:
                return None
            self.findings.raise_bound(task, int(deepest))
            self.relaxed.secure(task)
        return relaxation.estimate(task.start)

    def _has_time_to_spare(self, task: Task) -> bool:
        """Plan with no regard to a deadline, which is far easier. That plan may meet it anyway."""
        route, given = self.route, self.problem
        if not route.timed or not route.additive or route.rewards_padding or self.findings.front:
            return False
        untimed = route.without_deadlines()
        if len(task.pre) <= _SMALL or (task.monotone and not untimed.bounds):
            return False  # Little would be saved.
        easier = Findings(self.effort)
        problem = Problem(given.start, untimed, given.catalog, given.blacklisted)
        with self.effort.at_most(2_000 * MILLISECOND):
            solve(problem, easier, self.engine)
        for plan in easier.plans:
            timed = self.findings.offer_steps(task, plan.steps, draft=True)
            return easier.complete and not timed.flaw and timed.rank == plan.rank
        return easier.complete

    def _select(
        self, task: Task, root: Estimate, macros: Callable[[], Macros], many_parts: bool
    ) -> bool:
        """Use CP-SAT, if it suits the task."""
        route = self.route
        if task.dynamic or route.rewards_delay or (route.timed and len(route.parts) > 1):
            return False
        if not task.monotone and route.rewards_padding:
            return False
        if not (task.monotone or route.bounds or route.timed or self.engine or many_parts):
            return False
        if not self.engine and (patience := self._patience(task, many_parts)):
            with self.effort.at_most(patience * MILLISECOND):
                self._search(task, root)
                return True
        if not self.effort.allows_cpsat:
            return False
        from langgoap.planning.cpsat.selection import Selection

        def select(macros: Macros) -> bool:
            return Selection(macros, self.findings, root).run()

        if task.monotone:  # Only the whole task's model rules out that parts wait for each other.
            return select(macros()) or (not route.timed and select(Macros(task, self.effort)))
        if route.timed and not Slots(task).repeats:
            return select(macros())
        with self.effort.at_most(4_000 * MILLISECOND):
            return select(macros())
        return False

    def _patience(self, task: Task, many_parts: bool) -> int:
        """The milliseconds' worth of search to try before CP-SAT."""
        if len(task.pre) <= _SMALL // 3:
            return 100
        # Under a clock, a shorter budget would have searched. More time must not do worse.
        if self.effort.deadline:
            return 30
        if not (task.monotone or self.route.timed):
            return 0 if many_parts and len(task.pre) > 5 * _SMALL else 30
        return 8 if len(task.pre) <= _SMALL else 0

    def _search(self, task: Task, root: Estimate) -> None:
        space, findings = StateSpace(task, self.effort), self.findings
        if self.route.additive and not (self.route.bounds or findings.front):
            self._race(space, root)
            return
        # A monotone task has had its relaxed plan. Any other may still be settled by price alone.
        if not task.monotone:
            with self.effort.at_most(5_000 * MILLISECOND):
                ops = self._race(space, root)
                if ops is None or self.relaxed.settles(findings.offer(task, ops)):
                    return
        with self.effort.at_most(20 * MILLISECOND):
            Labels(space, findings).run()
            return
        # This will be slow, so first make sure of a good plan.
        self.relaxed.balance_caps(task, root)
        if not task.dynamic and self._cap_is_too_low(task):
            return
        patterns = None
        if not (task.dynamic or task.monotone):
            patterns = PatternDatabases(space)
            patterns.grow(50 * MILLISECOND)
        Labels(space, findings, patterns).run()

    def _cap_is_too_low(self, task: Task) -> bool:
        """With no plan in hand, search for the one that uses the least of each hard cap."""
        for column, most in task.costs.caps:
            if not self.findings.plans:
                with self.effort.at_most(1_000 * MILLISECOND):
                    frugal = task.taxed(column, task.prohibitive)
                    root = Relaxation(frugal, self.effort).estimate(task.start)
                    ops = root and run(
                        Race(StateSpace(frugal, self.effort), partial(self._note, task)), root
                    )
                    if ops is None or sum(task.costs.columns[column][op] for op in ops) > most:
                        return True
        return False

    def _race(self, space: StateSpace, root: Estimate) -> list[int] | None:
        """The plan of least price."""
        race = Race(space, partial(self._note, space.task))
        try:
            return run(race, root)
        finally:
            self.findings.raise_bound(space.task, int(min(race.lower, race.upper)))

    def _note(self, task: Task, ops: list[int]) -> None:
        """Keep a plan that is not proven cheapest. It may hide padding, which must not pay."""
        if self.route.rewards_padding:
            self.spare = task, ops
        else:
            self.findings.offer(task, ops)
