"""A point on the way to a goal, from which the planner can be asked for the rest."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from types import MappingProxyType
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.goal import GoalSpec, MultiGoal
from langgoap.model.limits import MAX_PLAN_STEPS
from langgoap.model.values import State, holds, total, unmet
from langgoap.planning.compile.callables import PENDING, evaluate
from langgoap.planning.compile.problem import Problem
from langgoap.planning.effort import MILLISECOND, Effort, Exhausted
from langgoap.planning.findings import Findings
from langgoap.planning.replay import Replay
from langgoap.planning.route import Route
from langgoap.planning.solve import solve
from langgoap.scheduling import over_capacity
from langgoap.strategies.base import Query

_ONE_SEARCH = 4_000 * MILLISECOND
"""A search that can't prove its plan leaves the caller some effort to use it."""


class SearchNode:
    """Where some steps lead on one route. `take` moves it on, and `after` moves a copy.

    Attributes:
        changes: The facts that differ from those at the start.
        written: The data that the steps will have written.
        stage: How many of the route's goals are behind. The last one never is.
        spent: For each of the route's bounds, its sum so far.
        barred: The actions that are blacklisted or used up.
    """

    def __init__(self, query: Query, route: Route) -> None:
        self.query, self.catalog, self.route = query, query.catalog, route
        self.state = {key: it for key, it in query.start.items() if it is not PENDING}
        self.written = query.start.keys() - self.state.keys()
        self.changes: dict[str, Any] = {}
        self.stage = 0
        self.spent = (0.0,) * len(route.bounds)
        self.barred = frozenset(query.barred)
        self.apply({})

    @classmethod
    def origins(cls, query: Query) -> list[SearchNode]:
        """The start of each way to the goal."""
        return [cls(query, route) for route in Route.all_of(query.goal)]

    def copy(self) -> SearchNode:
        other = copy(self)
        other.state, other.changes = dict(self.state), dict(self.changes)
        other.written = set(self.written)
        return other

    def key(self) -> Hashable:
        """Equal for nodes with the same facts and data, whatever it took to reach them."""
        return frozenset(self.changes.items()), frozenset(self.written), self.stage

    def _has(self, keys: Iterable[str]) -> bool:
        return all(key in self.written or key in self.state for key in keys)

    @property
    def arrived(self) -> bool:
        """Whether the goal that is next holds."""
        part = self.route.parts[self.stage]
        return not unmet(self.state, part.conditions) and self._has(part.outputs)

    @property
    def overspent(self) -> bool:
        bounds = zip(self.route.bounds, self.spent, strict=True)
        return any(it.hard and it.max is not None and used > it.max for it, used in bounds)

    @property
    def overage(self) -> float:
        """The price so far of passing soft caps."""
        bounds = zip(self.route.bounds, self.spent, strict=True)
        soft = [(it, used) for it, used in bounds if not it.hard and it.max is not None]
        return sum(it.weight * it.excess(used) for it, used in soft if used > (it.min or 0))

    def may_use(self, action: ActionSpec) -> bool:
        return action.name not in self.barred and not (
            action.uses and over_capacity(action, self.route.capacities)
        )

    def can_take(self, action: ActionSpec) -> bool:
        """Whether `action` can run here, caps aside."""
        return (
            not unmet(self.state, action.preconditions)
            and (not action.inputs or self._has(self.catalog.dependencies_of(action)))
            and self.may_use(action)
        )

    def evaluate(self, action: ActionSpec) -> tuple[float, State]:
        """The cost and the effects of `action` here."""
        if callable(action.cost) or callable(action.effects):
            return evaluate(action, MappingProxyType(self.state))
        return action.cost, action.effects

    def is_idle(self, action: ActionSpec) -> bool:
        """Whether `action` would change nothing."""
        effects = self.evaluate(action)[1]
        return not unmet(self.state, effects) and self._has(self.catalog.outputs_of(action))

    def apply(self, effects: State) -> None:
        self.state.update(effects)
        for key, value in effects.items():
            if holds(self.query.start, key, value):
                self.changes.pop(key, None)
            else:
                self.changes[key] = value
        while self.stage < len(self.route.parts) - 1 and self.arrived:
            self.stage += 1

    def take(self, action: ActionSpec, effects: State | None = None) -> None:
        """Run `action`, with its own effects unless others are given."""
        cost, own = self.evaluate(action)
        if self.spent:
            bounds = zip(self.route.bounds, self.spent, strict=True)
            self.spent = tuple(total([used, it.amount(action, cost)]) for it, used in bounds)
        if action.single_use:
            self.barred |= {action.name}
        self.written.update(self.catalog.outputs_of(action))
        self.apply(own if effects is None else effects)

    def after(self, action: ActionSpec, effects: State | None = None) -> SearchNode:
        other = self.copy()
        other.take(action, effects)
        return other

    def bounds_left(self, reserved: Sequence[ActionSpec] = ()) -> list[ConstraintSpec]:
        """What is left of each bound, with some steps set aside. A deadline is left as it is."""
        left = []
        for bound, used in zip(self.route.bounds, self.spent, strict=True):
            kept = [bound.amount(it, 0 if callable(it.cost) else it.cost) for it in reserved]
            left.append(bound.less(total([used, *kept])))
        return left

    def rest(self, goal: GoalSpec | None = None) -> Query:
        """The problem of going on from here: to `goal`, or else to the end of the route."""
        start = {**dict.fromkeys(self.written, PENDING), **self.state}
        return Query(start, goal or self._goal_left(), self.catalog, self.barred)

    def _goal_left(self) -> GoalSpec | MultiGoal:
        route = self.route
        *earlier, last = route.parts[self.stage :]
        whole = GoalSpec(
            last.conditions,
            outputs=last.outputs,
            constraints=self.bounds_left(),
            objectives=route.ranking,
            soft_goals=route.soft_goals,
            capacities=route.capacities,
        )
        asking = [it for it in earlier if it.conditions or it.outputs]
        parts = [GoalSpec(it.conditions, outputs=it.outputs) for it in asking]
        return MultiGoal([*parts, whole]) if parts else whole

    def _problem(self, catalog: Catalog | None = None) -> Problem:
        rest = self.rest()
        return Problem(rest.start, Route(rest.goal.goals), catalog or self.catalog, self.barred)

    def relevant(self, effort: Effort, watched: Iterable[str] = ()) -> list[ActionSpec]:
        """The actions that may help on the rest of the route or set a `watched` key, by name."""
        problem = self._problem()
        problem.watched.update(watched)
        actions = [it for it in problem.compile_watching().actions if it]
        effort.spend(50 + 10 * len(actions))
        return actions

    def best_way(self, effort: Effort, catalog: Catalog | None = None) -> Replay | None:
        """The planner's way on from here, or `None` if there is none.

        Raises:
            Exhausted: If that is not known when the effort runs out.
        """
        if self.overspent:
            return None
        effort.spend(150 + len(self.state) // 2)
        findings = Findings(effort)
        with effort.at_most(_ONE_SEARCH):
            solve(self._problem(catalog), findings)
        if not (findings.plans or findings.complete):
            raise Exhausted
        return findings.plans[0] if findings.plans else None

    def judged(self, steps: Sequence[ActionSpec]) -> Replay | None:
        """`steps` from the very start, if they are a plan within the route's bounds."""
        replay = Replay(self.query.start, self.route, self.catalog, steps)
        return None if replay.flaw or len(steps) > MAX_PLAN_STEPS else replay
