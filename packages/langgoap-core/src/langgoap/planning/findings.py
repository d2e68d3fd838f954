"""The best that the solvers have found so far for one route."""

from collections.abc import Sequence
from operator import le

from langgoap.model.action import ActionSpec
from langgoap.model.limits import MAX_PLAN_STEPS
from langgoap.model.values import total
from langgoap.planning.compile.task import Task
from langgoap.planning.effort import Effort, TooLong
from langgoap.planning.replay import Replay


class Findings:
    """Valid plans only: each is replayed from the user's own definitions before it is kept.

    Attributes:
        plans: The best plan; or, for a `front`, those that no other beats on every objective.
        complete: Whether it is proven that there is nothing better.
        lower_bound: No plan costs less.
        too_long: Whether it was a plan's length, not the effort, that ended the search.
    """

    def __init__(self, effort: Effort, *, front: bool = False) -> None:
        self.effort, self.front = effort, front
        self.plans: list[Replay] = []
        self.complete, self.too_long = True, False
        self.lower_bound = 0.0

    def _covers(self, rank: Sequence[float], other: Sequence[float]) -> bool:
        return tuple(rank) <= tuple(other) and (not self.front or all(map(le, rank[:-1], other)))

    def covers(self, rank: Sequence[float]) -> bool:
        """Whether a plan of this rank would add nothing."""
        return any(self._covers(plan.rank, rank) for plan in self.plans)

    def offer(self, task: Task, ops: Sequence[int], *, draft: bool = False) -> Replay:
        """Keep a plan if it is valid and adds something. It must hold no needless step."""
        return self.offer_steps(task, task.steps(ops), draft=draft)

    def offer_steps(self, task: Task, steps: Sequence[ActionSpec], *, draft: bool) -> Replay:
        if len(steps) > MAX_PLAN_STEPS:
            raise TooLong
        plan = Replay(task.state, task.route, task.catalog, steps, self.effort)
        plan.draft = draft and not task.route.rewards_delay
        if not plan.flaw:
            # Between equals, the one with fewer steps wins.
            rivals = [
                it for it in self.plans if len(it.steps) <= len(plan.steps) or it.rank != plan.rank
            ]
            if not any(self._covers(it.rank, plan.rank) for it in rivals):
                self.plans = [it for it in self.plans if not self._covers(plan.rank, it.rank)]
                self.plans.append(plan)
                self.effort.end_grace()
        return plan

    def raise_bound(self, task: Task, price: int) -> None:
        """Note that no plan has a price below this."""
        forgone = total(soft.weight for soft in task.route.soft_goals)
        self.lower_bound = max(self.lower_bound, task.costs.least_cost(price) - forgone)
