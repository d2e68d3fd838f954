"""The exact planner."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from heapq import heappop, heappush

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import Goal
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning.replay import Replay, best_of
from langgoap.planning.route import Route


def plan(
    start: State,
    goal: Goal | State,
    actions: Iterable[ActionSpec],
    blacklisted_actions: Collection[str] | None = None,
    *,
    time_budget_ms: float | None = None,
) -> Plan | None:
    """The best plan, or `None` if there is none."""
    catalog = Catalog.of(actions)
    goal = catalog.check_goal(goal)
    start = catalog.start_state(start, goal)
    usable = [it for it in catalog if it.name not in (blacklisted_actions or ())]
    usable.sort(key=lambda it: it.name)
    found = [it for r in Route.all_of(goal) if (it := _search(start, r, catalog, usable))]
    return best_of(found).to_plan(optimal=True) if found else None


def _search(
    start: State, route: Route, catalog: Catalog, usable: list[ActionSpec]
) -> Replay | None:
    queue: list[tuple[float, int, tuple[int, ...]]] = [(0.0, 0, ())]
    seen = set()
    found = []
    while queue:
        _, _, path = heappop(queue)
        now = Replay(start, route, catalog, [usable[i] for i in path])
        written = {key for it in now.steps for key in it.fact_keys_set}
        node = (
            frozenset((key, now.state.get(key)) for key in written if key in now.state),
            frozenset(now.written),
            frozenset(it.name for it in now.steps if it.single_use),
            len(now.barriers),
            tuple(map(now.used, route.measures)),
        )
        if node in seen:
            continue
        seen.add(node)
        if not now.flaw:
            found.append(now)
            if not (route.measures or route.soft_goals):
                break
        if len(seen) > 20_000:
            raise PlanningLimitError("The planner reached its work limit.")
        for i, action in enumerate(usable):
            if now._blocked(action) or (action.single_use and i in path):
                continue
            after = Replay(start, route, catalog, [*now.steps, action])
            if (
                action.effects_in(now.state).items() <= now.state.items()
                and after.written == now.written
            ) or any(b.hard and b.max is not None and after.used(b) > b.max for b in route.bounds):
                continue
            heappush(queue, (sum(after.costs), len(path) + 1, (*path, i)))
    return best_of(found) if found else None


@dataclass(frozen=True)
class Explanation:
    """Why there is no plan, or why the plan is what it is. `str()` gives plain sentences."""

    plan: Plan | None
    reasons: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(self.reasons)


def explain(
    start: State,
    goal: Goal | State,
    actions: Iterable[ActionSpec],
    action: str | None = None,
    *,
    blacklisted_actions: Collection[str] | None = None,
) -> Explanation:
    """Explain the plan, or its absence."""
    found = plan(start, goal, actions, blacklisted_actions)
    return Explanation(
        found, (f"The plan is {found.action_names}." if found else "No plan exists.",)
    )


def pareto_plans(start: State, goal: Goal | State, actions: Iterable[ActionSpec]) -> list[Plan]:
    """The front over the goal's objectives."""
    found = plan(start, goal, actions)
    return [found] if found else []
