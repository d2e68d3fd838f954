"""Mend a plan instead of making a new one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from langgoap.model.action import ActionSpec
from langgoap.model.errors import DefinitionError, PlanningLimitError
from langgoap.model.goal import GoalSpec
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning.effort import Effort, Exhausted
from langgoap.planning.replay import Replay, best_of
from langgoap.strategies.astar import AStarStrategy
from langgoap.strategies.base import PlanningStrategy, Query, Strategy
from langgoap.strategies.search_node import SearchNode
from langgoap.strategies.trim import trimmed

_MOST_PATCHES = 64
"""A plan that is broken in more places than this is not worth mending."""


@dataclass(frozen=True)
class RepairStrategy(Strategy):
    """Keeps the prior plan's steps that still work, and plans only across the gaps.

    A mended plan is valid, but may not be the cheapest.

    Attributes:
        inner: Makes the first plan and each patch, and plans afresh when mending fails.
    """

    inner: PlanningStrategy = field(default_factory=AStarStrategy)

    def __post_init__(self) -> None:
        if isinstance(self.inner, type) or not isinstance(self.inner, PlanningStrategy):
            raise DefinitionError(f"RepairStrategy: {self.inner!r} is not an object with plan().")

    def _solve(self, query: Query) -> Plan | None:
        mended = []
        if query.prior_plan:
            known, names = query.catalog.by_name, query.prior_plan.action_names
            steps = [known[name] for name in names[query.current_step :] if name in known]
            for origin in SearchNode.origins(query):
                with suppress(Exhausted, PlanningLimitError):
                    if found := _Mending(origin, self.inner).mend(steps):
                        mended.append(found)
        return best_of(mended).to_plan() if mended else query.ask(self.inner)


class _Mending:
    def __init__(self, origin: SearchNode, inner: PlanningStrategy) -> None:
        self.origin, self.inner = origin, inner
        self.here = origin.copy()
        self.steps: list[ActionSpec] = []
        self.patches = 0

    def mend(self, prior: Sequence[ActionSpec]) -> Replay | None:
        here, blocked = self.here, 0
        for place, action in enumerate(prior):
            if not here.can_take(action):
                blocked += here.may_use(action)
                # Along a dead branch, only the 1st, 2nd, 4th... step is worth a search.
                if blocked.bit_count() == 1 or not here.may_use(action):
                    self._patch_for(action, prior[place:])
                if not here.can_take(action):
                    continue
            blocked = 0
            if not here.is_idle(action):
                here.take(action)
                self.steps.append(action)
        if (not here.arrived or here.route.soft_goals) and not self._patch(here.rest()):
            return None
        return self.origin.judged(trimmed(self.origin, self.steps, Effort()))

    def _patch_for(self, action: ActionSpec, later: Sequence[ActionSpec]) -> None:
        """Bring about what a step needs; or, if it is ruled out, what it did for a subgoal."""
        here, route = self.here, self.here.route
        facts: State = {}
        data = []
        if here.may_use(action):
            facts, data = action.preconditions, here.catalog.dependencies_of(action)
        elif here.stage < len(route.parts) - 1:
            part, outputs = route.parts[here.stage], here.catalog.outputs_of(action)
            facts = {key: it for key, it in part.conditions.items() if key in action.fact_keys_set}
            data = [key for key in part.outputs if key in outputs]
        if facts or data:
            left = here.bounds_left([*filter(here.may_use, later)]) if route.bounds else []
            goal = GoalSpec(
                facts,
                outputs=data,
                constraints=[replace(it, min=None) for it in left if it.max is not None],
                objectives=route.ranking,
                capacities=route.capacities,
            )
            self._patch(here.rest(goal))

    def _patch(self, gap: Query) -> bool:
        self.patches += 1
        if self.patches > _MOST_PATCHES:
            raise Exhausted
        if (patch := gap.ask(self.inner)) is None:
            return False
        for name in patch.action_names:
            action = gap.catalog.by_name.get(name)
            if action is None or not self.here.can_take(action):
                return False
            self.here.take(action)
            self.steps.append(action)
        return True
