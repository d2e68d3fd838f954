"""The exact planner, as a strategy."""

from dataclasses import dataclass

from langgoap.model.plan import Plan
from langgoap.planning import plan
from langgoap.strategies.base import Query, Strategy


@dataclass(frozen=True)
class AStarStrategy(Strategy):
    """The default: exact search, with CP-SAT where that is needed or quicker."""

    def _solve(self, query: Query) -> Plan | None:
        return plan(query.start, query.goal, query.catalog, query.barred)
