"""Notes that belong to a parent graph's whole thread, or with no saver to its one invocation.

Each is a checkpoint in a namespace of its own. So it is stored at once, no fork or new input
loses it, no graph reads it as its state, and it is deleted with the thread.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Self, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph._internal._config import ensure_config
from langgraph.checkpoint.base import empty_checkpoint

from langgoap.compat.checkpoints import address_of, read_checkpoint
from langgoap.drive import Call, Logic, Sleep
from langgoap.model.fingerprint import fingerprint

T = TypeVar("T")
_NAMESPACE, _CHANNEL = "langgoap_notes", "note"
_POLL_SECONDS = 0.002


@dataclass
class _Invocation:
    control: object
    id: str = field(default_factory=lambda: uuid4().hex)
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def is_over(self) -> bool:
        # A RunControl takes no weak reference. The two are this object's, and the argument.
        return sys.getrefcount(self.control) <= 2


_invocations: dict[int, _Invocation] = {}
_locks = WeakValueDictionary[str, Any]()
_registry = Lock()


class Notes:
    """A node's access to the notes of the outermost graph that it runs in.

    Attributes:
        invocation: Names that graph's present call of `invoke` or `stream`.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        self._saver = options.get(keys.CONFIG_KEY_CHECKPOINTER) or None
        self._read_state = options.get(keys.CONFIG_KEY_READ)
        # It is the one object that a graph hands down to all its children.
        self._control = control = options[keys.CONFIG_KEY_RUNTIME].control
        with _registry:
            for key in [key for key, it in _invocations.items() if it.is_over]:
                del _invocations[key]
            found = _invocations.setdefault(id(control), _Invocation(control))
            self.invocation, self._unsaved = found.id, found.notes
            self._thread = str(options["thread_id"]) if self._saver else found.id
            self._lock = _locks.setdefault(self._thread, Lock())

    @classmethod
    def of(cls, config: RunnableConfig | None) -> Self | None:
        """`None` outside any graph."""
        options = ensure_config(config)["configurable"]
        return cls(options) if keys.CONFIG_KEY_TASK_ID in options else None

    def messages(self) -> Sequence[Any]:
        """Those in the state of the node's own graph, if it has any."""
        try:
            found = self._read_state and self._read_state("messages")
        except KeyError:
            return ()
        return found if isinstance(found, Sequence) else ()

    def alone(self, steps: Logic[T]) -> Logic[T]:
        """Run `steps` while nothing else in this process does so for the same thread."""
        while not self._lock.acquire(blocking=False):
            yield Sleep(_POLL_SECONDS)
        try:
            return (yield from steps)
        finally:
            self._lock.release()

    def read(self, name: str) -> Logic[Any]:
        """A note's JSON data, or `None`."""
        if self._saver is None:
            return json.loads(self._unsaved.get(name, "null"))
        saved = yield from read_checkpoint(self._saver, self._address(name))
        return saved and json.loads(saved.checkpoint["channel_values"][_CHANNEL])

    def write(self, name: str, data: Any) -> Logic[None]:
        if self._saver is None:
            self._unsaved[name] = json.dumps(data)
            return
        checkpoint = empty_checkpoint()
        checkpoint["channel_values"] = {_CHANNEL: json.dumps(data)}
        versions = checkpoint["channel_versions"] = {_CHANNEL: checkpoint["id"]}
        metadata = {"source": "update", "step": 0, "parents": {}}
        yield Call.method(self._saver, "put", self._address(name), checkpoint, metadata, versions)

    def _address(self, name: str) -> RunnableConfig:
        return address_of(self._thread, f"{_NAMESPACE}:{fingerprint(name)}")
