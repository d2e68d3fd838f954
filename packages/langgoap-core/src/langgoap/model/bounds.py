"""How deep and how large a value may be. Past these limits, Python's own tools break on it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from itertools import chain
from types import MappingProxyType
from typing import Any

from pydantic import BaseModel

from langgoap.model.errors import DefinitionError
from langgoap.model.limits import MAX_DEPTH, MAX_DIGITS, TOO_LARGE

_FLAT = frozenset({str, float, bool, bytes, type(None)})


def check_value(who: str, value: object) -> None:
    """Refuse a value that is nested too deeply, holds too large an integer, or has a bad key.

    It takes linear time: a part that is shared, or part of a cycle, is looked at once.
    """
    if type(value) in _FLAT:
        return
    if isinstance(value, dict) and any(type(key) is str and not is_unicode(key) for key in value):
        raise DefinitionError(f"{who} has a key with a lone surrogate, which is not valid Unicode.")
    level: Iterable[Any] = [value]
    seen: dict[int, object] = {}
    for _ in range(MAX_DEPTH + 1):
        below = []
        for item in level:
            if type(item) in _FLAT:
                continue
            if isinstance(item, int):
                if abs(item) >= TOO_LARGE:
                    raise DefinitionError(f"{who} holds an integer of over {MAX_DIGITS:,} digits.")
            elif id(item) not in seen and (inside := _parts(item)) is not None:
                seen[id(item)] = item
                below.append(inside)
        if not below:
            return
        level = chain.from_iterable(below)
    raise DefinitionError(f"{who} is nested more than {MAX_DEPTH} levels deep.")


def is_unicode(text: str) -> bool:
    """Whether `text` has no lone surrogate, which no serializer takes."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def _parts(value: Any) -> Iterable[Any] | None:
    """What a container, a model or a dataclass holds. `None` for any other object."""
    if isinstance(value, (dict, MappingProxyType)):
        return chain(value, value.values())
    if isinstance(value, (list, tuple, set, frozenset, deque)):
        return value
    if isinstance(value, BaseModel):
        return chain(vars(value).values(), (value.model_extra or {}).values())
    if is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name, None) for field in fields(value)]
    return None
