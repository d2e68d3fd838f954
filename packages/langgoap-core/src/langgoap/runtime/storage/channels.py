"""The graph's state: channels that show rich values and store plain ones.

With a saver, every write arrives packed (see `codec`), because savers store writes too.
A channel keeps both forms, so a step costs only what it changed.
"""

from bisect import insort
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, Self

from langgraph.channels import BaseChannel
from langgraph.errors import EmptyChannelError

from langgoap.compat.checkpoints import MISSING
from langgoap.runtime.storage.codec import TAG, unpack

DELETED: Any = {TAG: "deleted"}
"""As a value in a write to a `Merged` channel, it removes the key. Write it unpacked."""
_UNSET: Any = object()


class Latest(BaseChannel[Any, Any, Any]):
    """Holds the last value written."""

    def __init__(self, load: Callable[[Any], Any] = unpack) -> None:
        super().__init__(Any)
        self.load = load
        self.stored = self.value = _UNSET

    @property
    def ValueType(self) -> Any:
        return Any

    @property
    def UpdateType(self) -> Any:
        return Any

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def fold(self, write: Any) -> None:
        """Apply one write. Earlier values may have been streamed, so they are never changed."""
        self.stored, self.value = write, self.load(write)

    def update(self, values: Sequence[Any]) -> bool:
        for write in values:
            self.fold(write)
        return bool(values)

    def is_available(self) -> bool:
        return self.value is not _UNSET

    def get(self) -> Any:
        if self.value is _UNSET:
            raise EmptyChannelError
        return self.value

    def checkpoint(self) -> Any:
        return MISSING if self.stored is _UNSET else self.stored

    def copy(self) -> Self:
        twin = type(self)(self.load)
        twin.stored, twin.value = self.stored, self.value
        return twin

    def from_checkpoint(self, checkpoint: Any) -> Self:
        restored = type(self)(self.load)
        if checkpoint is not MISSING:
            restored.fold(checkpoint)
        return restored


class Text(Latest):
    """Stored inside a list, because the Postgres saver writes a bare string unencrypted."""

    def fold(self, write: Any) -> None:
        self.stored = write if isinstance(write, list) else [write]
        self.value = self.load(self.stored[0])


class Merged(Latest):
    """A dict. A write adds to it, and a write inside a list replaces it."""

    def fold(self, write: Any) -> None:
        before = {} if self.stored is _UNSET else self.stored
        if isinstance(write, list) or self.value is _UNSET:
            self.stored = self.value = {}
            write = write[0] if isinstance(write, list) else write
        value = self.value.copy()
        has_containers = any(isinstance(item, (dict, list)) for item in write.values())
        stored = self.stored.copy() if has_containers or self.stored is not self.value else value
        for key, item in write.items():
            if type(item) is dict and item == DELETED:
                value.pop(key, None)
                stored.pop(key, None)
                continue
            # A tool may give the same list again with more in it, and changes are told by identity.
            is_again = isinstance(item, (dict, list)) and item is before.get(key)
            stored[key], value[key] = item.copy() if is_again else item, self.load(item)
        self.stored, self.value = stored, value


class History(Latest):
    """Results in plan order, whichever ended first. A write adds to it, and `None` clears it."""

    def fold(self, write: Any) -> None:
        if write is None or self.value is _UNSET:
            self.stored = self.value = []
        self.stored, self.value = self.stored + (write or []), self.value.copy()
        for result in write or ():
            insort(self.value, self.load(result), key=attrgetter("step"))
