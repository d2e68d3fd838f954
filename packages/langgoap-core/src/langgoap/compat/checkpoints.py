"""What the runtime needs of LangGraph beyond its public names."""

from collections.abc import Iterator
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph._internal._config import ensure_config
from langgraph._internal._typing import MISSING as MISSING
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from langgoap.drive import Call, Logic, Sleep
from langgoap.model.errors import GoapError

Saver = BaseCheckpointSaver[Any]
Pause = Literal["asked", "taken", "edited"]
_PARENT_WAIT_SECONDS = 30
_POLL_SECONDS = 0.02


def saver_in(config: RunnableConfig) -> Saver | None:
    """The saver of the graph that a node runs in."""
    return config["configurable"].get(keys.CONFIG_KEY_CHECKPOINTER) or None


def read_checkpoint(saver: Saver, address: RunnableConfig) -> Logic[CheckpointTuple | None]:
    while True:
        try:
            return (yield Call.method(saver, "get_tuple", address))  # type: ignore[no-any-return]
        except RuntimeError as error:  # this saver has no lock against another thread's writes
            if not (isinstance(saver, InMemorySaver) and "during iteration" in str(error)):
                raise


class Invocation:
    """How a graph is being called."""

    def __init__(self, graph: Pregel[Any, Any, Any, Any], config: RunnableConfig | None) -> None:
        self.config = ensure_config(graph.config, config)
        options = self.config["configurable"]
        self.saver: Saver | None = graph._resolve_checkpointer(self.config)
        self.durability: str | None = options.get(keys.CONFIG_KEY_DURABILITY)
        self.is_child = keys.CONFIG_KEY_TASK_ID in options
        self.is_in_a_stream = keys.CONFIG_KEY_STREAM in options
        self.is_resuming = bool(options.get(keys.CONFIG_KEY_RESUMING))
        # A child gets a new namespace for each call, unless it was compiled to keep one.
        self.may_reuse_thread: bool = not self.is_resuming and (
            graph.checkpointer is True or not self.is_child
        )


class Checkpoints:
    """The checkpoints that a node is running from: its own graph's, and its parents'."""

    def __init__(self, saver: Saver, config: RunnableConfig) -> None:
        self._saver = saver
        options = config["configurable"]
        self._thread, self._task = options["thread_id"], options[keys.CONFIG_KEY_TASK_ID]
        *self._parents, self._own = self._addresses(options[keys.CONFIG_KEY_CHECKPOINT_MAP])

    def _addresses(self, ids: dict[str, str]) -> Iterator[RunnableConfig]:
        # Inside a `@task`, the parent's checkpoint is listed again under the task's namespace.
        first = {ids[namespace]: namespace for namespace in sorted(ids, key=len, reverse=True)}
        for namespace in sorted(first.values(), key=len):
            at = {"checkpoint_ns": namespace, "checkpoint_id": ids[namespace]}
            yield {"configurable": {"thread_id": self._thread, **at}}

    def _read(self, address: RunnableConfig) -> Logic[CheckpointTuple | None]:
        return (yield Call.method(self._saver, "get_tuple", address))  # type: ignore[no-any-return]

    def pause(self) -> Logic[Pause | None]:
        """What has happened at this checkpoint before, if the node is not new to it."""
        saved = yield from self._read(self._own)
        writes = (saved and saved.pending_writes) or ()
        if questions := [value for _, channel, value in writes if channel == keys.INTERRUPT]:
            return "asked" if any(questions) else "taken"
        return "edited" if saved and saved.metadata.get("source") in ("update", "fork") else None

    def has_asked(self) -> Logic[bool]:
        """Whether this node has paused here before. If not, no waiting answer is meant for it."""
        if not (asked := (yield from self.pause()) in ("asked", "edited")):
            yield from self._forget_old_answers()
        return asked

    def take_up(self) -> Logic[None]:
        """Blank the node's question as its call goes on, so that a crash won't look like a pause.

        A mark in the state won't do: the answer is only there for this one superstep.
        """
        yield Call.method(self._saver, "put_writes", self._own, [(keys.INTERRUPT, [])], self._task)

    def _forget_old_answers(self) -> Logic[None]:
        """Blank the last answer that a parent holds, before a new question is asked.

        LangGraph keeps it for as long as the parent's node is unfinished, and hands it to the
        child again on `invoke(None)`: one "yes" would approve the next call too.
        """
        for address in self._parents:
            saved = yield from self._read(address)
            for task, channel, answer in (saved and saved.pending_writes) or ():
                if (task, channel) == (keys.NULL_TASK_ID, keys.RESUME) and answer is not None:
                    yield Call.method(self._saver, "put_writes", address, [(channel, None)], task)

    def wait_for_parents(self) -> Logic[None]:
        """Wait until the parents' checkpoints are stored, which by default is in the background.

        A child's checkpoints are found through its parent's, so they are lost with it.
        """
        for address in self._parents:
            for _ in range(int(_PARENT_WAIT_SECONDS / _POLL_SECONDS)):
                if (yield from self._read(address)):
                    break
                yield Sleep(_POLL_SECONDS)
            else:
                raise GoapError("A FIRE_ONCE call was not made: its parent graph stored nothing.")
