"""Step records as they are stored.

A record is a row of JSON text: the fields that most steps have, in a fixed order, and then any
others by name. Text is quick to write, compare and size, and the garbage collector passes over it.
The user's values lie beside the row, and a large one is stored once, however many steps took it.
"""

import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from langgoap.model.values import State
from langgoap.rules.records import StepRecord
from langgoap.rules.values import are_equal
from langgoap.runtime.storage.changes import SMALL_BYTES, size_of

_COLUMNS = ("action", "subgoal", "item", "phase", "position", "calls", "charges", "call")
_ORIGIN_COLUMNS = ("about", "relied", "results", "order")
_NAMED_VALUES = ("arguments", "outputs")
_VALUES = frozenset({*_NAMED_VALUES, "asked"})
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class StoredSteps:
    """The `steps` channel: a record under each step's id, and `[value]` under a random key."""

    def __init__(self, entries: State) -> None:
        self._entries = entries
        self._latest: dict[str, tuple[str, Any]] = {}  # by name: a large value, and its key

    def load(self) -> Iterator[StepRecord]:
        for step, entry in self._entries.items():
            if not isinstance(entry, list):
                values: dict[str, Any] = {"row": entry} if isinstance(entry, str) else dict(entry)
                for field, name, key in values.pop("large", ()):
                    self._latest[name] = key, (value := self._entries[key][0])
                    values[field] = {**values[field], name: value}
                data = _from_row(json.loads(values.pop("row")), _COLUMNS)
                if "origin" in data:
                    data["origin"] = _from_row(data["origin"], _ORIGIN_COLUMNS)
                yield StepRecord.load(step, data | values)

    def dump(self, record: StepRecord) -> Iterator[tuple[str, Any]]:
        """The entries to write for a record."""
        data = record.dump()
        values = {} if _VALUES.isdisjoint(data) else {it: data.pop(it) for it in _VALUES & {*data}}
        for field in values.keys() & _NAMED_VALUES if values else ():
            for name, value in values[field].items():
                if size_of([value]) >= SMALL_BYTES:
                    key, known = self._latest.get(name, ("", None))
                    if type(known) is not type(value) or not are_equal(known, value):
                        self._latest[name] = (key := uuid4().hex), value
                        yield key, [value]
                    values[field] = {**values[field], name: None}
                    values.setdefault("large", []).append([field, name, key])
        if "origin" in data:
            data["origin"] = _row(data["origin"], _ORIGIN_COLUMNS)
        row = _encode(_row(data, _COLUMNS))
        yield record.id, {"row": row, **values} if values else row


def _row(data: dict[str, Any], columns: tuple[str, ...]) -> list[Any]:
    return [*[data.pop(it, None) for it in columns], data]


def _from_row(row: list[Any], columns: tuple[str, ...]) -> dict[str, Any]:
    usual = {name: it for name, it in zip(columns, row, strict=False) if it is not None}
    return {**usual, **row[-1]}
