"""No strategy is trusted: its plan is replayed before anything acts on it."""

from langgoap.model.errors import GoapError
from langgoap.model.plan import Plan
from langgoap.planning import build_plan, explain, find_flaw, plan
from langgoap.strategies.base import PlanningStrategy, Query


class PlanRefused(GoapError):
    """A strategy handed over a plan that does not work."""


def name_of(strategy: PlanningStrategy | None) -> str:
    return "AStarStrategy" if strategy is None else type(strategy).__name__


def vetted_plan(strategy: PlanningStrategy | None, query: Query) -> Plan | None:
    """The plan of `strategy`, or of the exact planner if that is `None`."""
    start, goal, catalog, barred = query[:4]
    if strategy is None:
        return plan(start, goal, catalog, barred)
    offered = query._replace(start=dict(start)).ask(strategy)
    if offered is None:
        return None
    if not isinstance(offered, Plan):
        raise PlanRefused(f"{name_of(strategy)} returned a {type(offered).__name__}, not a Plan.")
    # Only the names are taken: a strategy can't swap in an action without its gate or its price.
    steps = [catalog.by_name.get(action.name, action) for action in offered.actions]
    if flaw := find_flaw(start, goal, catalog, steps, barred):
        raise PlanRefused(f"The plan from {name_of(strategy)} was refused. {flaw}")
    return build_plan(
        start, goal, catalog, steps, optimal=offered.optimal, lower_bound=offered.lower_bound
    )


def why_none(strategy: PlanningStrategy | None, query: Query) -> str:
    """The explanation for when `vetted_plan` gave `None`."""
    reason = explain(query.start, query.goal, query.catalog, blacklisted_actions=query.barred)
    return f"{name_of(strategy)} found no plan. {reason}" if strategy else str(reason)
