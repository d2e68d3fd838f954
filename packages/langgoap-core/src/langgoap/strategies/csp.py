"""The exact planner, with CP-SAT first."""

from dataclasses import dataclass

from langgoap.model.plan import Plan
from langgoap.planning import plan
from langgoap.strategies.base import Query, Strategy


@dataclass(frozen=True)
class CSPRefinementStrategy(Strategy):
    """Exact, with constraints first: CP-SAT chooses the steps under all the bounds at once.

    Search takes over where the choice can't be put in order, or depends on callables.
    """

    def _solve(self, query: Query) -> Plan | None:
        return plan(query.start, query.goal, query.catalog, query.barred, engine="cpsat")
