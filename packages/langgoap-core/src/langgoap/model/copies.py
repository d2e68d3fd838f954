"""The world state as user code sees it: its own to change, at no cost for what it doesn't read."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from langgoap.model.bounds import check_value as check_value
from langgoap.model.values import FrozenDict, State

_CONTAINERS = (dict, list, set, tuple)


class PrivateState(dict[str, Any]):
    """A dict whose dicts, lists and sets are copied when first read. Other objects are shared."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._source = state
        self._copies: dict[int, Any] = {}

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if isinstance(value, _CONTAINERS) and value is self._source.get(key):
            value = self[key] = _detached(value, self._copies)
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
    if not isinstance(value, _CONTAINERS) or type(value) is not type(original):
        return False
    try:
        return bool(value == original)
    except (ValueError, RecursionError):  # a new array in it, or a cycle
        return False


def _detached(value: Any, copies: dict[int, Any]) -> Any:
    """A copy of the containers in `value`. Unlike `deepcopy`, it leaves clients and arrays be."""
    if not isinstance(value, _CONTAINERS) or isinstance(value, FrozenDict):
        return value
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, tuple):
        items = [_detached(item, copies) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return tuple.__new__(type(value), items)
    twin: Any = copy(value)
    copies[id(value)] = twin
    if not isinstance(value, set):
        for place, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, _CONTAINERS):
                twin[place] = _detached(item, copies)
    return twin
