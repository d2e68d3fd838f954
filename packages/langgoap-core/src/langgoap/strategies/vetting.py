"""No strategy is trusted: its plan is replayed before anything acts on it."""

from collections.abc import Collection

from langgoap.grounding.search import Solver
from langgoap.model.catalog import Catalog
from langgoap.model.errors import GoapError
from langgoap.model.goal import Goal
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning import build_plan, find_flaw
from langgoap.strategies.base import PlanningStrategy, Query


class PlanRefused(GoapError):
    """A strategy handed over a plan that does not work."""


def name_of(strategy: PlanningStrategy | None) -> str:
    return "AStarStrategy" if strategy is None else type(strategy).__name__


def vetted(strategy: PlanningStrategy, prior: Plan | None = None, current_step: int = 0) -> Solver:
    """`strategy`, as a solver whose plans are checked."""

    def solve(start: State, goal: Goal, catalog: Catalog, barred: Collection[str]) -> list[Plan]:
        query = Query(dict(start), goal, catalog, barred, prior, current_step)
        if (offered := query.for_task().ask(strategy)) is None:
            return []
        if not isinstance(offered, Plan):
            kind = type(offered).__name__
            raise PlanRefused(f"{name_of(strategy)} returned a {kind}, not a Plan.")
        # Only the names are taken: a strategy can't swap in an action without its gate or price.
        steps = [catalog.by_name.get(action.name, action) for action in offered.actions]
        if flaw := find_flaw(start, goal, catalog, steps, barred):
            raise PlanRefused(f"The plan from {name_of(strategy)} was refused. {flaw}")
        proof = {"optimal": offered.optimal, "lower_bound": offered.lower_bound}
        return [build_plan(start, goal, catalog, steps, **proof)]  # type: ignore[arg-type]

    return solve
