"""The cheapest plan for a monotone task: A* from the goal, in turns with cutting planes."""

from collections.abc import Sequence
from operator import attrgetter

from langgoap.planning.compile.integer_costs import STEPS
from langgoap.planning.compile.task import Task
from langgoap.planning.effort import MILLISECOND, WORK_LIMIT
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.relaxation import Estimate, Relaxation
from langgoap.planning.heuristics.relaxed_plans import RelaxedPlans
from langgoap.planning.search.regression import Regression
from langgoap.planning.search.sweep import Sweep

_NARROW, _WIDE = 20, 50
"""The states grow as a power of the needs that are open at once. Up to the first number this search
beats CP-SAT, and past the second it is not worth a try."""

_SHALLOW = 3
"""Up to chains of this many steps, as in set cover, CP-SAT's own linear relaxation is tight."""

_CLOSE = 0.2
"""CP-SAT soon closes a gap of this share, or of half as much once cutting planes have stalled."""

_FIRST_TURN = 40
"""The work for each op that the first search gets."""

_LEAST_SHARE = 0.1
"""A search gets the share of its turn that it has closed of the gap, and at least this."""

_LONG_TURN = 50 * MILLISECOND
"""From here on, it pays to improve the plan in hand before a search."""


class Backward:
    """Seeks the cheapest plan of one task, with no regard to bounds.

    Attributes:
        root: The best estimate so far, for whatever goes on from here.
    """

    def __init__(self, task: Task, root: Estimate, findings: Findings) -> None:
        self.task, self.root, self.findings = task, root, findings
        self.effort, self._best = findings.effort, root.relaxed_plan

    def run(self, *, cuts: bool) -> list[int] | None:
        """The plan, or `None` if another solver had better go on."""
        task, effort = self.task, self.effort
        width, depth = _outline(task, self._best)
        if width > (_WIDE if depth > _SHALLOW else _NARROW // 2):
            return None
        self._best = self._plan()
        regression, turn = Regression(task, effort), _FIRST_TURN * (len(task.pre) + 100)
        if self._search(regression, turn):
            return self._plan()
        if depth <= _SHALLOW or (self._gap < _CLOSE and not regression.cyclic):
            return None
        if cuts and effort.allows_cpsat and self._cut_and_search(regression, turn):
            return self._plan()
        if regression.cyclic or self._gap < _CLOSE / 2 or _outline(task, self._best)[0] > _NARROW:
            return None
        return self._plan() if self._search(regression, WORK_LIMIT) else None

    def _cut_and_search(self, regression: Regression, turn: int) -> bool:
        """Search again under each better bound. False if the bound stalls first."""
        from langgoap.planning.heuristics.cutting_planes import CuttingPlanes

        task, cutting = self.task, turn
        goal = sorted(set(task.goal).difference(task.start))
        planes = CuttingPlanes(task, self.findings, task.price, self.root, goal)
        while not planes.stalled:
            planes.tighten(cutting)
            # Cuts gain less and less, so the search's turns grow faster.
            cutting, turn = cutting * 3 // 2, turn * 2
            self._best = min(self._best, planes.cheapest, key=task.price_of)
            self.root = max(self.root, planes.estimate(), key=attrgetter("bound"))
            if self._search(regression, turn):
                return True
        return False

    @property
    def _gap(self) -> float:
        return 1 - self.root.bound / self.task.price_of(self._best)

    def _plan(self) -> list[int]:
        return Relaxation(self.task, self.effort).minimal(self._best)

    def _search(self, regression: Regression, work: int) -> bool:
        """Seek a plan that costs less than the best. True if that ended within `work`."""
        if work > _LONG_TURN:
            relaxed = RelaxedPlans(self.findings)
            self._best = relaxed.improved(self.task, self._plan())
            relaxed.offer(self.task, self._best)
        upper = self.task.price_of(self._best) // STEPS * STEPS
        search, before = Sweep(regression.graph(self.root, upper), self.effort), self.effort.used
        first = search.bound
        while search.advance(upper):
            self.findings.raise_bound(self.task, int(search.bound))
            # The work grows steeply with the bound, so a search that lags is stopped early.
            closed = (search.bound - first) / (upper - first)
            if self.effort.used - before > work * max(closed, _LEAST_SHARE):
                return False
        if search.way is not None:
            self._best = search.way[::-1]
        return True


def _outline(task: Task, plan: Sequence[int]) -> tuple[int, int]:
    """On the way back through a plan: the most needs at once, and their longest chain."""
    start, needs = set(task.start), dict.fromkeys(set(task.goal).difference(task.start), 1)
    width, depth = len(needs), 0
    for op in reversed(plan):
        level = max([needs.pop(atom, 0) for atom in task.add[op]])
        for atom in task.pre[op]:
            if atom not in start:
                needs[atom] = max(needs.get(atom, 0), level + 1)
        if (width := max(width, len(needs))) > _WIDE:
            break
        depth = max(depth, level)
    return width, depth
