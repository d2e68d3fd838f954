"""The exact planner, against a clock."""

from dataclasses import dataclass

from langgoap.model import checks
from langgoap.model.plan import Plan
from langgoap.planning import plan
from langgoap.strategies.base import Query, Strategy


@dataclass(frozen=True)
class AnytimePlanningStrategy(Strategy):
    """A valid plan early, and better ones until the time is up or one is proven best.

    With no plan in hand by then, it raises `PlanningLimitError`.

    Attributes:
        time_budget_ms: The time for each plan or replan.
    """

    time_budget_ms: float

    def __post_init__(self) -> None:
        checks.amount("AnytimePlanningStrategy: time_budget_ms", self.time_budget_ms)

    def _solve(self, query: Query) -> Plan | None:
        start, goal, catalog, barred, *_ = query
        return plan(start, goal, catalog, barred, time_budget_ms=self.time_budget_ms)
