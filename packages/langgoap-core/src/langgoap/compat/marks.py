"""Marks that a node stores at once, in a graph whose durability is not ours to choose.

A mark is a pending write under a task id of its own, which LangGraph ignores. It outlives a crash
of the node that wrote it, so that the node can tell a second run from its first.
"""

import json
from itertools import count
from typing import Any, Self
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from langgoap.drive import Call, Logic, Sleep
from langgoap.model.errors import GoapError

_CHANNEL = "goap_mark"
_LONGEST_WAIT_SECONDS = 30
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.002, 0.1


def saver_in(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    """The saver of the graph that a node runs in."""
    return config["configurable"].get(keys.CONFIG_KEY_CHECKPOINTER) or None


class Marks:
    """A node's access to marks.

    Attributes:
        checkpoint: The id of the checkpoint that the node runs from.
    """

    def __init__(self, saver: BaseCheckpointSaver[Any], config: RunnableConfig) -> None:
        options = config["configurable"]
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
        saved = yield Call.method(self._saver, "get_tuple", self._address(checkpoint))
        writes = (saved and saved.pending_writes) or ()
        return [json.loads(value) for _, channel, value in writes if channel == _CHANNEL]

    def wait_until_stored(self) -> Logic[None]:
        """Wait for the node's checkpoint and its parents', which are stored in the background."""
        waited, pause = 0.0, _FIRST_POLL_SECONDS
        for namespace, checkpoint in self._running.items():
            while not (yield from self._is_stored(self._address(checkpoint, namespace))):
                if waited > _LONGEST_WAIT_SECONDS:
                    raise GoapError("A call was not made, since the saver has stored nothing.")
                yield Sleep(pause)
                waited, pause = waited + pause, min(2 * pause, _LONGEST_POLL_SECONDS)

    def _is_stored(self, address: RunnableConfig) -> Logic[bool]:
        try:
            return bool((yield Call.method(self._saver, "get_tuple", address)))
        except RuntimeError as error:  # InMemorySaver has no lock against the thread that writes
            if "during iteration" in str(error):
                return False
            raise

    def pass_over_answers(self, question: object) -> Logic[tuple[int, GraphInterrupt]]:
        """Ask a question that no answer given so far may settle.

        LangGraph hands a node its old answers again after a crash, and on `invoke(None)`.

        Returns:
            How many `interrupt` calls the node's next run must pass over to get the new answer,
            and the pause to raise.
        """
        for namespace, checkpoint in self._running.items():
            address, blank = self._address(checkpoint, namespace), [(keys.RESUME, None)]
            yield Call.method(self._saver, "put_writes", address, blank, keys.NULL_TASK_ID)
        for passed in count():
            try:
                interrupt(question)
            except GraphInterrupt as pause:
                return passed, pause
        raise AssertionError
