"""Marks that a node stores at once, in a graph whose durability is not ours to choose.

A mark is a pending write under a task id of its own, which LangGraph ignores. It outlives a crash
of the node that wrote it, so that the node can tell a second run from its first.
"""

import json
from typing import Any, Self
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from langgoap.compat.checkpoints import read_checkpoint, saver_in
from langgoap.drive import Call, Logic, Sleep
from langgoap.model.errors import GoapError

_CHANNEL = "goap_mark"
_LONGEST_WAIT_SECONDS = 30
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.1
_POLLS_FOR_AN_ANSWER = 10  # none comes if it was given by its question's id
_NOT_STORED = "A call was not made, since the saver has stored nothing."
_LAST_ANSWER = keys.NULL_TASK_ID, keys.RESUME


class Marks:
    """A node's access to marks.

    Attributes:
        checkpoint: The id of the checkpoint that the node runs from.
    """

    def __init__(self, saver: BaseCheckpointSaver[Any], config: RunnableConfig) -> None:
        options = config["configurable"]
        self._call = options.get(keys.CONFIG_KEY_CALL)
        self._saver, self._thread = saver, str(options["thread_id"])
        self._running: dict[str, str] = options[keys.CONFIG_KEY_CHECKPOINT_MAP]
        self._namespace = max(self._running, key=len)
        self.checkpoint = self._running[self._namespace]

    @classmethod
    def of(cls, config: RunnableConfig) -> Self | None:
        """`None` if nothing is stored while the graph runs, so that no crash leaves a trace."""
        saver, durability = saver_in(config), config["configurable"].get(keys.CONFIG_KEY_DURABILITY)
        return cls(saver, config) if saver and durability != "exit" else None

    def _address(self, checkpoint: str, namespace: str | None = None) -> RunnableConfig:
        namespace = self._namespace if namespace is None else namespace
        at = {"checkpoint_ns": namespace, "checkpoint_id": checkpoint}
        return {"configurable": {"thread_id": self._thread, **at}}

    def write(self, checkpoint: str, mark: Any) -> Logic[None]:
        """Store JSON data at a checkpoint of the node's graph."""
        address, writes = self._address(checkpoint), [(_CHANNEL, json.dumps(mark))]
        yield Call.method(self._saver, "put_writes", address, writes, str(uuid4()))

    def read(self, checkpoint: str) -> Logic[list[Any]]:
        """The marks at a checkpoint, in any order."""
        writes = (yield from self._writes(self._address(checkpoint))) or ()
        return [json.loads(value) for _, channel, value in writes if channel == _CHANNEL]

    def wait_until_stored(self) -> Logic[None]:
        """Wait for the node's checkpoint and its parents', which are stored in the background."""
        waited, pause = 0.0, _FIRST_POLL_SECONDS
        for namespace, checkpoint in self._running.items():
            while not (yield from self._is_stored(checkpoint, namespace)):
                if waited > _LONGEST_WAIT_SECONDS:
                    raise GoapError(_NOT_STORED)
                yield Sleep(pause)
                waited, pause = waited + pause, min(2 * pause, _LONGEST_POLL_SECONDS)

    def _is_stored(self, checkpoint: str, namespace: str) -> Logic[bool]:
        """The node's own graph knows that with no read, unless it has just been resumed."""
        if self._call and namespace == self._namespace:
            loop = self._call.keywords["schedule_task"].__self__
            if storing := getattr(loop, "_put_checkpoint_fut", None):
                if storing.done() and (storing.cancelled() or storing.exception()):
                    raise GoapError(_NOT_STORED)
                return bool(storing.done())
        return (yield from self._writes(self._address(checkpoint, namespace))) is not None

    def pass_over_answers(self, question: object) -> Logic[tuple[int, GraphInterrupt]]:
        """Ask a question that no answer given so far may settle.

        LangGraph hands a node its old answers again after a crash, and on `invoke(None)`.

        Returns:
            How many `interrupt` calls the node's next run must pass over to get the new answer,
            and the pause to raise.
        """
        passed = 0
        try:
            while True:
                interrupt(question)
                passed += 1
        except GraphInterrupt as pause:
            if passed:
                yield from self._blank_last_answer()
            return passed, pause

    def _blank_last_answer(self) -> Logic[None]:
        """The outermost graph keeps it, and stores a new one in the background."""
        namespace = min(self._running, key=len)
        root = self._address(self._running[namespace], namespace)
        for _ in range(_POLLS_FOR_AN_ANSWER):
            writes = yield from self._writes(root)
            if any(it[:2] == _LAST_ANSWER and it[2] is not None for it in writes or ()):
                break
            yield Sleep(_LONGEST_POLL_SECONDS)
        task, channel = _LAST_ANSWER
        yield Call.method(self._saver, "put_writes", root, [(channel, None)], task)

    def _writes(self, address: RunnableConfig) -> Logic[list[Any] | None]:
        """A checkpoint's pending writes; `None` if it is not stored."""
        saved = yield from read_checkpoint(self._saver, address)
        return saved.pending_writes or [] if saved else None
