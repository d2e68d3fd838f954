"""What the commands work on: actions, a goal and a state, loaded and checked."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import langgoap
from langgoap.cli.output import Output
from langgoap.cli.references import load, load_data
from langgoap.grounding import explain
from langgoap.grounding.api import plans_by
from langgoap.grounding.search import exactly
from langgoap.model import checks
from langgoap.model.catalog import Catalog
from langgoap.model.errors import DefinitionError
from langgoap.model.goal import Goal, GoalSpec, MultiGoal, with_constraints
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning import Explanation
from langgoap.rules.given import secrets_in
from langgoap.strategies.vetting import PlanRefused, name_of, vetted

if TYPE_CHECKING:
    from langgoap.runtime.graph import GoapGraph


@dataclass(frozen=True)
class Actions:
    """What ACTIONS names. `graph` and `store` are there if it was a graph."""

    catalog: Catalog
    graph: GoapGraph | None = None
    store: Any = None

    @classmethod
    def load(cls, reference: str) -> Actions:
        value = load(reference)
        graph = getattr(value, "goap_graph", value)
        # Looking first keeps LangGraph unloaded for a plain list.
        if hasattr(graph, "expected_catalog") and isinstance(graph, langgoap.GoapGraph):
            return cls(graph.catalog, graph, getattr(value, "store", None))
        if isinstance(value, str | Mapping) or not isinstance(value, Collection):
            raise _wrong_type(reference, value, "a list of ActionSpecs, or a GoapGraph")
        return cls(Catalog.of(value))


@dataclass(frozen=True)
class Task:
    """A planning problem. `strategy` is `None` for the exact planner."""

    actions: Actions
    goal: Goal
    state: State
    strategy: Any

    @classmethod
    def load(
        cls, actions: str, goal: str | None, state: str | None, strategy: Any, output: Output
    ) -> Task:
        source, wanted, world = load_parts(actions, goal, state, output)
        if wanted is None:
            raise DefinitionError(f"Give a GOAL: {actions} has none of its own.")
        return cls(
            source, wanted, world or {}, strategy or (source.graph and source.graph.strategy)
        )

    def plan(self) -> Plan | str:
        """A plan, or why there is none."""
        strategy = self.strategy
        try:
            found = plans_by(vetted(strategy) if strategy else exactly, *self._problem())
        except PlanRefused as refusal:
            return str(refusal)
        opening = f"{name_of(strategy)} found no plan. " if strategy else ""
        return found[0] if found else f"{opening}{self.explain(None)}"

    def explain(self, action: str | None) -> Explanation:
        return explain(*self._problem(), action)

    def _problem(self) -> tuple[State, Goal, Catalog]:
        graph = self.actions.graph
        catalog = graph.expected_catalog if graph else self.actions.catalog
        goal = with_constraints(self.goal, graph.constraints if graph else ())
        return catalog.start_state(self.state, goal), goal, catalog


def load_parts(
    actions: str, goal: str | None, state: str | None, output: Output
) -> tuple[Actions, Goal | None, State | None]:
    """What the arguments name, checked. From here on, `output` masks the secrets among them."""
    source = Actions.load(actions)
    wanted = source.graph and source.graph.goal if goal is None else load_data(goal)
    if goal is not None and not isinstance(wanted, GoalSpec | MultiGoal | Mapping):
        raise _wrong_type(goal, wanted, "a GoalSpec, a MultiGoal or a JSON goal")
    world = {} if state is None else load_data(state)
    if not isinstance(world, Mapping):
        raise _wrong_type(str(state), world, "a dict, or a JSON object")
    world = dict(checks.mapping("The world state", world))
    aim = None if wanted is None else source.catalog.check_goal(wanted)
    output.mask = secrets_in(source.catalog, world, aim).mask
    return source, aim, None if state is None else world


def _wrong_type(reference: str, value: object, wanted: str) -> DefinitionError:
    return DefinitionError(f"{reference} must be {wanted}, not a {type(value).__name__}.")
