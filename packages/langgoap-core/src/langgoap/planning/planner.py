"""The planner's front door."""

from collections.abc import Collection, Iterable

from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import DefinitionError, PlanningLimitError
from langgoap.model.goal import Goal
from langgoap.model.limits import MAX_PLAN_STEPS
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning.compile.problem import Problem
from langgoap.planning.effort import Effort
from langgoap.planning.findings import Findings
from langgoap.planning.replay import Replay, best_of
from langgoap.planning.route import Route
from langgoap.planning.solve import Engine, solve


def plan(
    start: State,
    goal: Goal | State,
    actions: Iterable[ActionSpec],
    blacklisted_actions: Collection[str] | None = None,
    *,
    time_budget_ms: float | None = None,
    engine: Engine | None = None,
) -> Plan | None:
    """The best plan within the goal's hard caps, or `None` if it is proven that there is none.

    The same input gives the same plan in any process, whatever the order of `actions`. At the work
    limit, which is about ten seconds' worth, the best plan so far comes with `optimal=False`.

    Args:
        start: The world state.
        goal: A goal, or its JSON form.
        actions: What can be done. A `Catalog` is indexed only once, however often it is used.
        blacklisted_actions: Names of actions to leave out.
        time_budget_ms: A clock in place of the work limit. Any valid plan is then sought first.
        engine: `"search"` never uses CP-SAT to choose steps; `"cpsat"` tries it first.

    Raises:
        PlanningLimitError: If a limit is reached with no plan in hand.
    """
    effort, catalog = Effort(time_budget_ms), Catalog.of(actions)
    goal = catalog.check_goal(goal)
    barred = checks.names("blacklisted_actions", blacklisted_actions) if blacklisted_actions else ()
    if engine is not None:
        checks.choice("engine", engine, ("search", "cpsat"))
    return best_plan(catalog.start_state(start, goal), goal, catalog, barred, effort, engine)


def best_plan(
    start: State,
    goal: Goal,
    catalog: Catalog,
    blacklisted: Collection[str],
    effort: Effort,
    engine: Engine | None = None,
) -> Plan | None:
    """`plan`, for arguments that are already checked."""
    routes, results = Route.all_of(goal), []
    for route, share in zip(routes, effort.split(len(routes)), strict=True):
        findings = Findings(share)
        solve(Problem(start, route, catalog, blacklisted), findings, engine)
        results.append(findings)
    if not (plans := _plans(results)):
        return None
    bounds = [it.lower_bound for it in results if it.plans or not it.complete]
    best = plans[0] if len(plans) == 1 else best_of(plans)
    return best.to_plan(optimal=all(it.complete for it in results), lower_bound=min(bounds))


def pareto_plans(start: State, goal: Goal | State, actions: Iterable[ActionSpec]) -> list[Plan]:
    """The plans within the hard caps that no other plan beats on all of the goal's objectives.

    There is one for each point of the front: the cheapest. They come best first, as `plan` ranks
    them. At the work limit the list is those found so far, each with `optimal=False`.

    Raises:
        PlanningLimitError: If the work limit is reached with no plan in hand.
    """
    effort, catalog = Effort(), Catalog.of(actions)
    goal = catalog.check_goal(goal)
    start, routes = catalog.start_state(start, goal), Route.all_of(goal)
    if any(route.ranking != routes[0].ranking for route in routes):
        raise DefinitionError("pareto_plans: the goals of an 'any' must have the same objectives.")
    findings = Findings(effort, front=True)
    for route in routes:
        solve(Problem(start, route, catalog), findings)
    plans = sorted(_plans([findings]), key=lambda it: it.rank)
    return [it.to_plan(optimal=findings.complete) for it in plans]


def _plans(results: list[Findings]) -> list[Replay]:
    """The plans that were found. Having none is an answer only if that is proven."""
    plans = [plan for findings in results for plan in findings.plans]
    if plans or all(findings.complete for findings in results):
        return plans
    if any(findings.too_long for findings in results):
        raise PlanningLimitError(f"No plan was found within {MAX_PLAN_STEPS:,} steps, the limit.")
    limit = "its time budget" if results[0].effort.deadline else "its work limit"
    raise PlanningLimitError(
        f"The planner reached {limit} without finding a plan or proving that there is none. "
        "A larger time_budget_ms lets it go on."
    )
