"""A planner as one node of another graph."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph.graph.state import StateGraph

from langgoap.model.catalog import Entry
from langgoap.model.display import plain as as_data
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.goal import Goal
from langgoap.model.values import State
from langgoap.runtime.graph import GoapGraph


class GoapSubgraph(GoapGraph):
    """A `GoapGraph` for use inside another graph. Its goal is fixed, whatever its input holds.

    Args:
        actions: What can be done.
        goal: The goal of every run.
        **options: Options of `GoapGraph`.
    """

    has_fixed_goal = True

    def __init__(self, actions: Sequence[Entry], goal: Goal | State, **options: Any) -> None:
        super().__init__(actions, goal=goal, **options)


def add_goap_subgraph(
    parent: StateGraph[Any, Any, Any, Any],
    *,
    name: str,
    actions: Sequence[Entry],
    goal: Goal | State,
    input_key: str = "world_state",
    output_key: str = "plan_result",
    **graph_options: Any,
) -> None:
    """Add a node that runs to `goal` from the dict under `input_key`.

    It writes only `output_key`: the run's result keys, with the plan and the history as plain
    dicts, since the parent's saver must be able to store them. It shares that saver, so an
    approval pauses the parent and resumes through it.

    Args:
        parent: The graph to add it to, before that is compiled.
        name: The node's name.
        actions: What can be done.
        goal: The goal of every run.
        input_key: The parent's key that holds the world state.
        output_key: The parent's key for the result.
        **graph_options: Options of `GoapGraph`.

    Raises:
        DefinitionError: If the parent's state lacks one of the two keys.

    Example:
        ```python
        parent = StateGraph(Newsroom)
        add_goap_subgraph(parent, name="write", actions=actions, goal=GoalSpec(outputs=["draft"]))
        parent.add_edge(START, "write")
        ```
    """
    for field, key in (("input_key", input_key), ("output_key", output_key)):
        if key not in parent.channels:
            hint = did_you_mean(key, parent.channels)
            raise DefinitionError(f"{field} {key!r} is not in the parent's state.{hint}")
    child = GoapSubgraph(actions, goal, **graph_options).compile(name=name)

    def read(state: Any) -> dict[str, Any]:
        world = state.get(input_key) if isinstance(state, dict) else getattr(state, input_key)
        return {"world_state": world}

    def write(result: State) -> dict[str, Any]:
        plain = {key: value for key, value in result.items() if key != "goal"}
        plain["plan"] = result["plan"] and result["plan"].to_dict()
        plain["execution_history"] = [
            as_data(asdict(entry)) for entry in result["execution_history"]
        ]
        return {output_key: plain}

    parent.add_node(name, RunnableLambda(read) | child | RunnableLambda(write))
