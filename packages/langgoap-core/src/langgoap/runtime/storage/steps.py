"""Step records as they are stored. A large argument is stored once, however many steps took it."""

from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from langgoap.model.values import State
from langgoap.rules.records import StepRecord
from langgoap.rules.values import are_equal
from langgoap.runtime.storage.changes import SMALL_BYTES, size_of

_FIELDS = ("arguments", "outputs")


class StoredSteps:
    """The `steps` channel: a record under each step's id, and `[value]` under a random key."""

    def __init__(self, entries: State) -> None:
        self._entries = entries
        self._latest: dict[str, tuple[str, Any]] = {}  # by name: a large value, and its key

    def load(self) -> Iterator[StepRecord]:
        for step, data in self._entries.items():
            if isinstance(data, dict):
                data = dict(data)
                for field, name, key in data.pop("large", ()):
                    self._latest[name] = key, (value := self._entries[key][0])
                    data[field] = {**data[field], name: value}
                yield StepRecord.load(step, data)

    def dump(self, record: StepRecord) -> Iterator[tuple[str, Any]]:
        """The entries to write for a record."""
        data = record.dump()
        for field in data.keys() & _FIELDS:
            for name, value in data[field].items():
                if size_of([value]) >= SMALL_BYTES:
                    key, known = self._latest.get(name, ("", None))
                    if type(known) is not type(value) or not are_equal(known, value):
                        self._latest[name] = (key := uuid4().hex), value
                        yield key, [value]
                    data[field] = {**data[field], name: None}
                    data.setdefault("large", []).append([field, name, key])
        yield record.id, data
