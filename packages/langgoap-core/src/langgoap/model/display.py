"""Values as a person, a model or a remote caller sees them."""

import json
import re
from collections import deque
from collections.abc import Iterator
from math import isfinite
from types import MappingProxyType
from typing import Any

from langgoap.model.limits import MAX_DEPTH, TOO_LARGE

_MOST_REPEATED_ITEMS = 1_000_000  # shared parts can make a small value's text exponentially long
_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(value: object) -> Any:
    """`value` as JSON data. It never raises, and takes linear time.

    A secret is masked. An opaque object shows only its type, and so does a part that is too
    deep, too large, or inside itself. A lone surrogate becomes U+FFFD.
    """
    if type(value) is str and value.isascii():
        return value
    try:
        return _Walk().plain(value, 0)
    except RecursionError:  # the caller was deep already
        return _opaque(value)


class _Walk:
    def __init__(self) -> None:
        self.items = self.repeated = 0
        self.seen: dict[int, tuple[object, Any, int]] = {}  # a value, its data, and its items

    def plain(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is str:
            return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
        if kind is int:
            return value if abs(value) < TOO_LARGE else _opaque(value)
        if value is None or kind is bool or (kind is float and isfinite(value)):
            return value
        if depth >= MAX_DEPTH:
            return _opaque(value)
        if id(value) in self.seen:
            _, data, items = self.seen[id(value)]
            if self.repeated + items > _MOST_REPEATED_ITEMS:
                return _opaque(value)
            self.repeated, self.items = self.repeated + items, self.items + items
            return data
        self.seen[id(value)], before = (value, f"<{kind.__name__}>", 0), self.items
        depth += 1
        if isinstance(value, (dict, MappingProxyType)):
            data = {
                key if type(key) is str and key.isascii() else self.key(key, depth): (
                    it if type(it) is str and it.isascii() else self.plain(it, depth)
                )
                for key, it in value.items()
            }
            self.items += len(data)
        elif isinstance(value, (list, tuple, set, frozenset, deque)):
            data = [self.plain(it, depth) for it in value]
            self.items += len(data)
        else:
            data = self.plain(_converted(value), depth - 1)
        self.seen[id(value)] = value, data, self.items - before
        return data

    def key(self, key: object, depth: int) -> str:
        data = self.plain(key, depth)
        if isinstance(data, list):
            return ",".join(map(as_text, data))
        return "None" if data is None else as_text(data)


def _converted(value: object) -> Any:
    from pydantic_core import to_jsonable_python  # planning does without it

    if isinstance(value, Iterator):  # reading it would use it up
        return _opaque(value)
    try:
        if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            data = value.tolist()
            return str(data) if type(data) is type(value) else data
        data = to_jsonable_python(value, fallback=_opaque, inf_nan_mode="strings")
    except Exception:  # noqa: BLE001 - binary, circular, or a user's own serializer
        return _opaque(value)
    return json.dumps(data) if isinstance(data, float) and not isfinite(data) else data


def as_json(value: object) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


def as_text(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    data = plain(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... [{len(text):,} characters in all]"


def _opaque(value: object) -> str:
    # Never its repr: a client's may hold a key.
    return f"<{type(value).__name__}>"
