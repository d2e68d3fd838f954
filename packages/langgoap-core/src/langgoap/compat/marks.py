"""Marks that a node stores at once, in a graph whose durability is not ours to choose.

A mark is a pending write under a task id of its own, which LangGraph ignores. It outlives a crash
of the node that wrote it, so that the node can tell a second run from its first.
"""

import json
from functools import partial
from typing import Any, Self
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from langgoap.compat.checkpoints import (
    NOT_STORED,
    address_of,
    blank_new_answer,
    read_checkpoint,
    saver_in,
    wait_until_stored,
    writes_of,
)
from langgoap.drive import Call, Logic
from langgoap.model.errors import GoapError

_CHANNEL = "goap_mark"


class Marks:
    """A node's access to marks.

    Attributes:
        checkpoint: The id of the checkpoint that the node runs from.
    """

    def __init__(self, saver: BaseCheckpointSaver[Any], config: RunnableConfig) -> None:
        options = config["configurable"]
        self._call = options.get(keys.CONFIG_KEY_CALL)
        self._saver, self._config, self._thread = saver, config, options["thread_id"]
        self._running: dict[str, str] = options[keys.CONFIG_KEY_CHECKPOINT_MAP]
        self._namespace = max(self._running, key=len)
        self.checkpoint = self._running[self._namespace]

    @classmethod
    def of(cls, config: RunnableConfig) -> Self | None:
        """`None` if nothing is stored while the graph runs, so that no crash leaves a trace."""
        saver, durability = saver_in(config), config["configurable"].get(keys.CONFIG_KEY_DURABILITY)
        return cls(saver, config) if saver and durability != "exit" else None

    def _address(self, checkpoint: str) -> RunnableConfig:
        return address_of(self._thread, self._namespace, checkpoint)

    def write(self, checkpoint: str, mark: Any) -> Logic[None]:
        """Store JSON data at a checkpoint of the node's graph."""
        address, writes = self._address(checkpoint), [(_CHANNEL, json.dumps(mark))]
        yield Call.method(self._saver, "put_writes", address, writes, str(uuid4()))

    def read(self, checkpoint: str) -> Logic[list[Any]]:
        """The marks at a checkpoint, in any order."""
        writes = writes_of((yield from read_checkpoint(self._saver, self._address(checkpoint))))
        return [json.loads(value) for _, channel, value in writes if channel == _CHANNEL]

    def wait_until_stored(self) -> Logic[None]:
        """Wait for the node's checkpoint and its parents', which are stored in the background."""
        for namespace, checkpoint in self._running.items():
            yield from wait_until_stored(partial(self._is_stored, checkpoint, namespace))

    def _is_stored(self, checkpoint: str, namespace: str) -> Logic[bool]:
        """The node's own graph knows that with no read, unless it has just been resumed."""
        if self._call and namespace == self._namespace:
            loop = self._call.keywords["schedule_task"].__self__
            if storing := getattr(loop, "_put_checkpoint_fut", None):
                if storing.done() and (storing.cancelled() or storing.exception()):
                    raise GoapError(NOT_STORED)
                return bool(storing.done())
        address = address_of(self._thread, namespace, checkpoint)
        return (yield from read_checkpoint(self._saver, address)) is not None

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
                yield from blank_new_answer(self._saver, self._config)
            return passed, pause
