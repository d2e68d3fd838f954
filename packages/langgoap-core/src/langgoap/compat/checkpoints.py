"""What the runtime needs of LangGraph beyond its public names."""

import time
from collections.abc import Callable, Iterator
from functools import partial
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
Write = tuple[str, str, Any]
"""A pending write: its task, its channel and its value."""

_CHECKPOINT_WAIT_SECONDS = 30
_ANSWER_WAIT_SECONDS = 1  # none comes if it was given by its question's id
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.02
NOT_STORED = "A call was not made, since the saver has stored nothing."


def saver_in(config: RunnableConfig) -> Saver | None:
    """The saver of the graph that a node runs in."""
    return config["configurable"].get(keys.CONFIG_KEY_CHECKPOINTER) or None


def address_of(thread: object, namespace: str, checkpoint: str | None = None) -> RunnableConfig:
    """That of a checkpoint; with none given, of the latest."""
    at = {"thread_id": str(thread), "checkpoint_ns": namespace}
    return {"configurable": at | ({"checkpoint_id": checkpoint} if checkpoint else {})}


def read_checkpoint(saver: Saver, address: RunnableConfig) -> Logic[CheckpointTuple | None]:
    while True:
        try:
            return (yield Call.method(saver, "get_tuple", address))  # type: ignore[no-any-return]
        except RuntimeError as error:  # this saver has no lock against another thread's writes
            if not (isinstance(saver, InMemorySaver) and "during iteration" in str(error)):
                raise


def writes_of(saved: CheckpointTuple | None) -> list[Write]:
    return (saved and saved.pending_writes) or []


def _poll(look: Callable[[], Logic[object]], seconds: float) -> Logic[bool]:
    """Whether `look` has come true within that time."""
    deadline, pause = time.monotonic() + seconds, _FIRST_POLL_SECONDS
    while not (yield from look()):
        if time.monotonic() > deadline:
            return False
        yield Sleep(pause)
        pause = min(2 * pause, _LONGEST_POLL_SECONDS)
    return True


def wait_until_stored(is_stored: Callable[[], Logic[object]]) -> Logic[None]:
    """Wait for a checkpoint, which by default is stored in the background."""
    if not (yield from _poll(is_stored, _CHECKPOINT_WAIT_SECONDS)):
        raise GoapError(NOT_STORED)


def _holds_an_answer(saver: Saver, address: RunnableConfig) -> Logic[bool]:
    writes = writes_of((yield from read_checkpoint(saver, address)))
    return any(it[:2] == (keys.NULL_TASK_ID, keys.RESUME) and it[2] is not None for it in writes)


def _blank_answer(saver: Saver, address: RunnableConfig) -> Logic[None]:
    yield Call.method(saver, "put_writes", address, [(keys.RESUME, None)], keys.NULL_TASK_ID)


def blank_new_answer(saver: Saver, config: RunnableConfig) -> Logic[None]:
    """Blank the answer that this invocation brought, or `invoke(None)` would bring it again.

    The outermost graph keeps it, and stores it in the background.
    """
    options = config["configurable"]
    running = options[keys.CONFIG_KEY_CHECKPOINT_MAP]
    root = address_of(options["thread_id"], namespace := min(running, key=len), running[namespace])
    yield from _poll(partial(_holds_an_answer, saver, root), _ANSWER_WAIT_SECONDS)
    yield from _blank_answer(saver, root)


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
            yield address_of(self._thread, namespace, ids[namespace])

    def pause(self) -> Logic[Pause | None]:
        """What has happened at this checkpoint before, if the node is not new to it."""
        saved = yield from read_checkpoint(self._saver, self._own)
        writes = writes_of(saved)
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
            if (yield from _holds_an_answer(self._saver, address)):
                yield from _blank_answer(self._saver, address)

    def wait_for_parents(self) -> Logic[None]:
        """A child's checkpoints are found through its parent's, so they are lost with it."""
        for address in self._parents:
            yield from wait_until_stored(partial(read_checkpoint, self._saver, address))
