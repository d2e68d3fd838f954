"""A planner for remote callers, as a graph for the LangGraph server."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, cast

from langchain_core.language_models import BaseChatModel

from langgoap.journal import Journal
from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.errors import DefinitionError
from langgoap.model.goal import Goal
from langgoap.model.values import State
from langgoap.runtime.compiled import CompiledGoapGraph
from langgoap.runtime.graph import GoapGraph
from langgoap_tools.served.auth import role_auth, token_auth
from langgoap_tools.served.graph import ServedGraph
from langgoap_tools.served.http import GuardRuns
from langgoap_tools.served.outages import ResumableService

__all__ = ["GuardRuns", "ServedGraph", "from_factory", "role_auth", "serve", "token_auth"]


def serve(
    actions: Iterable[ActionSpec] | GoapGraph | CompiledGoapGraph,
    *,
    llm: BaseChatModel | str | None = None,
    goal: Goal | State | None = None,
    world_state: State | None = None,
    open_inputs: Sequence[str] = (),
    constraints: Sequence[ConstraintSpec] = (),
    graph_kwargs: State | None = None,
) -> ServedGraph:
    """A graph whose callers have only the rights of a request.

    Its input is a `request` in words or a JSON `goal`, and `inputs`. Its output is `answer`.

    Args:
        actions: What can be done, or a graph. The server brings its own saver and store.
        llm: Reads requests in words. Without it, callers give a JSON goal.
        goal: A fixed goal, for which callers give only inputs. By default, the graph's own.
        world_state: The host's facts and data, which callers can neither read nor replace.
        open_inputs: Outputs of actions for which a request's own value may stand in.
        constraints: The host's caps. They bind every run.
        graph_kwargs: Options of `GoapGraph`. If neither they nor the graph have a `journal`, it is
            the one at the URL in `LANGGOAP_JOURNAL`, which a scaffold sets.

    Returns:
        The graph for the LangGraph server to run.

    Example:
        ```python
        def make_graph():
            return serve(actions, constraints=[ConstraintSpec("cost_usd", max=1)])
        ```
    """
    if isinstance(actions, CompiledGoapGraph):
        if actions.interrupt_before_nodes or actions.interrupt_after_nodes:
            raise DefinitionError("A served graph has no breakpoints; use require_human_approval.")
        actions = cast(GoapGraph, actions.goap_graph)
    options = dict(checks.mapping("graph_kwargs", graph_kwargs))
    journal = options.get("journal") or getattr(actions, "journal", None)
    if journal is None and (url := os.environ.get("LANGGOAP_JOURNAL")):
        options["journal"] = Journal(url)
    return ServedGraph.build(
        ResumableService(
            actions,
            llm=llm,
            goal=goal,
            world_state=world_state,
            open_inputs=open_inputs,
            constraints=constraints,
            graph_kwargs=options,
        )
    )


def from_factory(factory: Any) -> ServedGraph:
    """What `serve` takes or returns, or a function that makes one, as a served graph."""
    made = factory() if callable(factory) else factory
    return made if isinstance(made, ServedGraph) else serve(made)
