"""What the plugins need of LangGraph beyond its public names."""

from dataclasses import replace
from hashlib import sha256

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph.config import get_config
from langgraph.types import interrupt

from langgoap.compat.checkpoints import Checkpoints, saver_in
from langgoap.drive import Logic
from langgoap.model.values import State

NODE_FINISHED: str = keys.CONFIG_KEY_NODE_FINISHED
"""Under this key of its config, a server gives a graph a hook of its own."""


def shares_a_saved_task(config: RunnableConfig) -> bool:
    """Whether a turn's tool calls run side by side in one checkpointed task.

    They do in a plain `ToolNode`. LangChain's agents `Send` each call to a task of its own.
    """
    is_sent = keys.PUSH in config.get("metadata", {}).get("langgraph_triggers", ())
    return not is_sent and bool(saver_in(config))


def with_namespace(config: RunnableConfig, call_id: str) -> RunnableConfig:
    """A config under which a child graph's checkpoints belong to one tool call.

    LangGraph numbers a task's children as they start. Calls that run side by side may start in
    another order after a pause, and would then resume each other's runs.
    """
    number = int.from_bytes(sha256(call_id.encode()).digest()[:8])
    options = config["configurable"]
    scratchpad = replace(options[keys.CONFIG_KEY_SCRATCHPAD], subgraph_counter=lambda: number)
    return {**config, "configurable": {**options, keys.CONFIG_KEY_SCRATCHPAD: scratchpad}}


def ask(question: State) -> Logic[object]:
    """Pause for an answer, without taking one that a parent graph kept from an earlier question."""
    config = get_config()
    if saver := saver_in(config):
        yield from Checkpoints(saver, config).has_asked()
    return interrupt(question)
