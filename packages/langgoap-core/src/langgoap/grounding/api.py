"""`plan`, `pareto_plans` and `explain`."""

from collections.abc import Collection, Iterable
from typing import Literal

from langgoap import planning
from langgoap.grounding.explanation import explain_search
from langgoap.grounding.reasons import why_no_plan
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.search import Search, Solver, exactly, is_ground
from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.errors import DefinitionError, PlanningLimitError
from langgoap.model.goal import Goal, subgoals_of
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning import Explanation
from langgoap.rules.knowledge import Knowledge


def plan(
    start: State,
    goal: Goal | State,
    actions: Iterable[Entry],
    blacklisted_actions: Collection[str] | None = None,
    *,
    time_budget_ms: float | None = None,
    engine: Literal["search", "cpsat"] | None = None,
) -> Plan | None:
    """Find the best plan within the goal's hard caps. Nothing is called.

    The same input gives the same plan in any process, whatever the order of `actions`. At the work
    limit, which is about ten seconds' worth, the best plan so far comes with `optimal=False`.

    Args:
        start: The world state.
        goal: A goal, or its JSON form.
        actions: What can be done. A `Catalog` is indexed only once, however often it is used.
        blacklisted_actions: Names of actions to leave out.
        time_budget_ms: A clock in place of the work limit. Any valid plan is then sought first.
        engine: `"search"` never uses CP-SAT to choose steps; `"cpsat"` tries it first.

    Returns:
        The plan, or `None` if it is proven that there is none.

    Raises:
        PlanningLimitError: If a limit is reached with no plan in hand.

    Example:
        ```python
        found = plan({"order_id": 7}, GoalSpec({"refunded": True}), [check, refund])
        found.action_names  # ["check", "refund"]
        ```
    """

    def solver(start: State, goal: Goal, catalog: Catalog, barred: Collection[str]) -> list[Plan]:
        options = {"time_budget_ms": time_budget_ms, "engine": engine}
        found = planning.plan(start, goal, catalog, barred, **options)  # type: ignore[arg-type]
        return [found] if found else []

    is_default = time_budget_ms is None and engine is None
    found = plans_by(exactly if is_default else solver, start, goal, actions, blacklisted_actions)
    return found[0] if found else None


def pareto_plans(start: State, goal: Goal | State, actions: Iterable[Entry]) -> list[Plan]:
    """Find the plans within the hard caps that no other beats on all of the goal's objectives.

    Args:
        start: The world state.
        goal: A goal, or its JSON form.
        actions: What can be done.

    Returns:
        The cheapest plan for each point of the front, best first, as `plan` ranks them. At the
        work limit, those found so far, each with `optimal=False`.

    Raises:
        PlanningLimitError: If the work limit is reached with no plan in hand.

    Example:
        ```python
        goal = GoalSpec({"shipped": True}, objectives={"cost_usd": Minimize, "makespan": Minimize})
        for choice in pareto_plans({}, goal, actions):
            print(choice.action_names, choice.metadata.csp.objective_values)
        ```
    """

    def solver(start: State, goal: Goal, catalog: Catalog, barred: Collection[str]) -> list[Plan]:
        # An action that is left out may be the only one to declare a resource of the goal.
        unusable = {"is barred": True}
        usable = [it.but(preconditions=unusable) if it.name in barred else it for it in catalog]
        return planning.pareto_plans(start, goal, usable if barred else catalog)

    return plans_by(solver, start, goal, actions)


def explain(
    start: State,
    goal: Goal | State,
    actions: Iterable[Entry],
    action: str | ActionSpec | None = None,
    *,
    blacklisted_actions: Collection[str] | None = None,
) -> Explanation:
    """Say what the best plan is, or name the cause of there being none.

    Args:
        start: The world state.
        goal: A goal, or its JSON form.
        actions: What can be done.
        action: Also say why this action was picked, or what the best plan through it would cost.
        blacklisted_actions: Names of actions to leave out.

    Returns:
        The plan and the sentences. `str()` gives them as one text.

    Raises:
        DefinitionError: If no action has that name.

    Example:
        ```python
        print(explain({"order_id": 7}, GoalSpec({"refunded": True}), actions, "escalate"))
        ```
    """
    catalog = Catalog.of(actions)
    goal = catalog.check_goal(goal)
    name = action.name if isinstance(action, ActionSpec) else action
    if name is not None:
        catalog.named(name)
    return explain_search(_search(exactly, start, goal, catalog, blacklisted_actions), name)


def plans_by(
    solver: Solver,
    start: State,
    goal: Goal | State,
    actions: Iterable[Entry],
    blacklisted: Collection[str] | None = None,
) -> list[Plan]:
    """What any planner of plain tasks finds, once all else is compiled away."""
    catalog = Catalog.of(actions)
    goal = catalog.check_goal(goal)
    if is_ground(catalog) or _is_plain(goal, catalog):
        return list(solver(catalog.start_state(start, goal), goal, catalog, _names(blacklisted)))
    search = _search(solver, start, goal, catalog, blacklisted)
    found = search.best()
    if not (found.plans or found.is_exact):
        reasons = " ".join(why_no_plan(search, found)[1:])
        raise PlanningLimitError(f"No plan was found, but that is no proof. {reasons}")
    return list(found.plans)


def _names(blacklisted: Collection[str] | None) -> Collection[str]:
    return checks.names("blacklisted_actions", blacklisted) if blacklisted else ()


def _is_plain(goal: Goal, catalog: Catalog) -> bool:
    return not (
        catalog.conditions or catalog.offered or subgoals_of(goal) or catalog.derived(_has_data)
    )


def _has_data(catalog: Catalog) -> bool:
    """Whether an action has arguments, or side effects that bear on the order of steps."""
    for it in catalog:
        if it.inputs or it.optional_inputs or it.qos or it.undo or it.once_per is not None:
            return True
    return False


def _search(
    solver: Solver, start: State, goal: Goal, catalog: Catalog, blacklisted: Collection[str] | None
) -> Search:
    known = Knowledge(catalog, catalog.start_state(start, goal))
    grounding = Grounding(known, goal)
    expansions = grounding.expand()
    for subgoal in subgoals_of(goal):
        if (problem := expansions[subgoal.name].problem) and not subgoal.optional:
            raise DefinitionError(problem)
    return Search(grounding, goal, catalog, solver, _names(blacklisted))
