"""Where a graph's saver can be wrapped, and how its namespaces and tasks are told apart."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph._internal._config import recast_checkpoint_ns
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.constants import START
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel._algo import task_path_str
from langgraph.pregel._checkpoint import (
    put_writes_accepts_task_path as put_writes_accepts_task_path,
)

START_TASK_PATH = task_path_str((keys.PULL, START))
"""The task that copies a graph's input into its channels."""

# If either hook were renamed, an override would be skipped without a word.
_choose_for_run = CompiledStateGraph._defaults
_choose_for_state = CompiledStateGraph._state_checkpointer


class WrapsSaver(CompiledStateGraph[Any, Any, Any, Any]):
    """A graph that puts a wrapper around its saver, be that its own, a parent's or a server's."""

    def wrap_saver(self, saver: BaseCheckpointSaver[Any], config: RunnableConfig) -> Any:
        """The saver to use for one run, or for one look at or update of the state."""
        return saver

    def _defaults(self, config: RunnableConfig, **options: Any) -> Any:
        return tuple(
            self.wrap_saver(it, config) if isinstance(it, BaseCheckpointSaver) else it
            for it in _choose_for_run(self, config, **options)
        )

    def _state_checkpointer(self, config: RunnableConfig) -> Any:
        return self.wrap_saver(_choose_for_state(self, config), config)


def graph_path(config: RunnableConfig) -> str:
    """The names of the nodes that a graph runs under. A child graph's path is a longer one."""
    return recast_checkpoint_ns(config.get("configurable", {}).get("checkpoint_ns") or "")
