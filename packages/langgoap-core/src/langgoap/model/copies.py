"""The world state as user code sees it: its own to change, at no cost for what it doesn't read."""

from collections import deque
from collections.abc import Iterator
from copy import copy
from dataclasses import fields, is_dataclass
from enum import Enum
from operator import is_
from typing import Any

from pydantic import BaseModel

from langgoap.model.bounds import check_value as check_value
from langgoap.model.values import FrozenDict, State

_CONTAINERS = (dict, list, set, tuple, deque, bytearray)
_SCALARS = frozenset({str, int, float, bool, type(None)})


class PrivateState(dict[str, Any]):
    """A dict whose containers, models and dataclasses are copied when first read."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._source = state
        self._copies: dict[int, Any] = {}

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if _is_data(value) and value is self._source.get(key):
            value = self[key] = detached(value, self._copies)
        return value

    # With __iter__ overridden, dict(self), {**self} and copy() go through __getitem__.
    def __iter__(self) -> Iterator[str]:
        return super().__iter__()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _read(self, *keys: str) -> None:
        for key in keys:
            if key in self:
                self[key]

    def get(self, key: str, default: Any = None, /) -> Any:
        self._read(key)
        return super().get(key, default)

    def pop(self, key: str, /, *default: Any) -> Any:
        self._read(key)
        return super().pop(key, *default)

    def setdefault(self, key: str, default: Any = None, /) -> Any:
        self._read(key)
        return super().setdefault(key, default)

    def popitem(self) -> tuple[str, Any]:
        self._read(*self)
        return super().popitem()

    def values(self) -> Any:
        self._read(*self)
        return super().values()

    def items(self) -> Any:
        self._read(*self)
        return super().items()


def is_unchanged(value: Any, original: Any) -> bool:
    """Whether `value` is `original`, or a private copy of it that was left as it was."""
    if value is original:
        return True
    if type(value) is not type(original) or not _is_data(value):
        return False
    try:
        if is_dataclass(value):  # its own `==` may skip fields, or go by identity
            mine, theirs = _attributes(value), _attributes(original)
            return mine.keys() == theirs.keys() and all(
                is_unchanged(it, theirs[name]) for name, it in mine.items()
            )
        return bool(value == original)
    except (ValueError, RecursionError):  # a new array in it, or a cycle
        return False


def detached(value: Any, copies: dict[int, Any] | None = None) -> Any:
    """A copy of the data in `value`. Unlike `deepcopy`, it leaves clients and arrays be."""
    if not _is_data(value):
        return value
    copies = {} if copies is None else copies
    if id(value) in copies:
        return copies[id(value)][1]
    if isinstance(value, tuple):
        items = [detached(item, copies) for item in value]
        twin = value if all(map(is_, items, value)) else tuple.__new__(type(value), items)
        return copies.setdefault(id(value), (value, twin))[1]
    twin = copy(value)
    copies[id(value)] = value, twin  # holding the value keeps its id its own
    if twin is value:  # its class says that it is not to be copied
        return value
    if isinstance(value, (dict, list, deque)):
        _detach_items(twin, copies)
    elif isinstance(value, BaseModel):
        for part in (vars(twin), twin.__pydantic_extra__, twin.__pydantic_private__):
            _detach_items(part or {}, copies)
    elif is_dataclass(value):
        for name, item in _attributes(value).items():
            object.__setattr__(twin, name, detached(item, copies))
    return twin


def _detach_items(twin: Any, copies: dict[int, Any]) -> None:
    for place, item in twin.items() if isinstance(twin, dict) else enumerate(list(twin)):
        if type(item) not in _SCALARS and (new := detached(item, copies)) is not item:
            twin[place] = new


def _is_data(value: object) -> bool:
    if type(value) in _SCALARS:
        return False
    if isinstance(value, _CONTAINERS):
        return not isinstance(value, FrozenDict)
    # LangChain's chat models, tools and retrievers are Pydantic models, and yet they are clients.
    has_fields = isinstance(value, BaseModel) or is_dataclass(type(value))
    return has_fields and not hasattr(type(value), "invoke") and not isinstance(value, Enum)


def _attributes(value: Any) -> dict[str, Any]:
    held = {it.name: getattr(value, it.name) for it in fields(value) if hasattr(value, it.name)}
    return held | getattr(value, "__dict__", {})
