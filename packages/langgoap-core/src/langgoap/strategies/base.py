"""What a strategy is."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, runtime_checkable

from langgoap.grounding.api import plans_by
from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.goal import Goal
from langgoap.model.plan import Plan
from langgoap.model.values import State


@runtime_checkable
class PlanningStrategy(Protocol):
    """A way to plan. The runtime checks each plan that it is handed, before any step runs."""

    def plan(
        self,
        start: State,
        goal: Goal,
        actions: Sequence[ActionSpec],
        *,
        blacklisted_actions: Collection[str] | None = None,
        prior_plan: Plan | None = None,
        current_step: int = 0,
    ) -> Plan | None:
        """A plan, or `None` if the strategy found none.

        Args:
            start: The world state now.
            goal: What is left of the goal, with what is left of each cap.
            actions: What can be done.
            blacklisted_actions: The names of those that the plan may not hold.
            prior_plan: On a replan, the plan that broke.
            current_step: Its first step that is not done. In a parallel run, later ones may be.
        """


class Query(NamedTuple):
    """The arguments of `plan`, checked."""

    start: State
    goal: Goal
    catalog: Catalog
    barred: Collection[str] = ()
    prior_plan: Plan | None = None
    current_step: int = 0

    @classmethod
    def checked(cls, start: State, goal: Goal | State, actions: Iterable[ActionSpec]) -> "Query":
        catalog = Catalog.of(actions)
        goal = catalog.check_goal(goal)
        return cls(catalog.start_state(start, goal), goal, catalog)

    def for_task(self) -> "Query":
        """This query, with the steps of its prior plan as the actions of a ground catalog."""
        prior, known = self.prior_plan, self.catalog.by_name
        if prior is None or not any(it.subgoal for it in prior.steps):
            return self
        actions = [known.get(it.name, it.action) for it in prior.steps]
        return self._replace(prior_plan=replace(prior, actions=actions))

    def ask(self, strategy: PlanningStrategy) -> Plan | None:
        return strategy.plan(
            self.start,
            self.goal,
            self.catalog,
            blacklisted_actions=sorted(self.barred),
            prior_plan=self.prior_plan,
            current_step=self.current_step,
        )


class Strategy(ABC):
    """The base of the built-in strategies."""

    def plan(
        self,
        start: State,
        goal: Goal | State,
        actions: Iterable[Entry],
        *,
        blacklisted_actions: Collection[str] | None = None,
        prior_plan: Plan | None = None,
        current_step: int = 0,
    ) -> Plan | None:
        """A plan, or `None` if there is none. See `PlanningStrategy` for the arguments."""
        step = checks.count("current_step", current_step)

        def solver(
            start: State, goal: Goal, catalog: Catalog, barred: Collection[str]
        ) -> list[Plan]:
            found = self._solve(Query(start, goal, catalog, barred, prior_plan, step).for_task())
            return [found] if found else []

        return next(iter(plans_by(solver, start, goal, actions, blacklisted_actions)), None)

    @abstractmethod
    def _solve(self, query: Query) -> Plan | None: ...
