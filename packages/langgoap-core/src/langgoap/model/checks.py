"""Checks on the fields of a definition. Each returns the value to keep.

`field` opens the error message, as in "Action 'publish': cost".
"""

import math
from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from functools import partial
from inspect import isroutine
from numbers import Integral, Real
from typing import Any, TypeVar

from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.values import EMPTY, FrozenDict, State, is_hashable

T = TypeVar("T")


def settle(definition: object, **fields: object) -> None:
    """Store checked values on a frozen dataclass."""
    for name, value in fields.items():
        object.__setattr__(definition, name, value)


def text(field: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise DefinitionError(f"{field} must be a non-empty string, not {value!r}.")
    return value


def choice(field: str, value: object, allowed: Iterable[str]) -> str:
    options = list(allowed)
    if not isinstance(value, str) or value not in options:
        hint = did_you_mean(value, options)
        raise DefinitionError(f"{field} must be one of {options}, not {value!r}.{hint}")
    return value


def amount(field: str, value: object) -> float:
    is_number = isinstance(value, float | int | Decimal | Real) and not isinstance(value, bool)
    number = float(value) if is_number else math.nan  # type: ignore[arg-type]
    if not 0 <= number < math.inf:
        raise DefinitionError(f"{field} must be a finite number, zero or more, not {value!r}.")
    return number


def count(field: str, value: object, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        raise DefinitionError(f"{field} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def span(field: str, value: object) -> timedelta | None:
    if value is not None and (not isinstance(value, timedelta) or value < timedelta(0)):
        raise DefinitionError(f"{field} must be a timedelta, zero or more, not {value!r}.")
    return value


def instance(field: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise DefinitionError(f"{field} must be a {kind.__name__}, not a {type(value).__name__}.")
    return value


def function(field: str, value: object) -> None:
    if value is not None and not callable(value):
        raise DefinitionError(f"{field} must be callable, not a {type(value).__name__}.")


def _listed(field: str, values: object) -> Iterable[Any]:
    # A lone string is iterable too, and would be taken letter by letter.
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise DefinitionError(f"{field} must be a list or a tuple, not a {type(values).__name__}.")
    return values


def instances(field: str, values: object, kind: type[T]) -> tuple[T, ...]:
    return tuple(instance(f"{field}: each entry", value, kind) for value in _listed(field, values))


def names(field: str, values: object) -> tuple[str, ...]:
    if isinstance(values, dict):  # its values would be dropped
        raise DefinitionError(
            f"{field} must be a list of names, not a dict. To store a tool's result under "
            "another name, use result_key; to take an argument from another key, use bind."
        )
    found = [text(f"{field}: each name", value) for value in _listed(field, values)]
    return tuple(sorted(found) if isinstance(values, set | frozenset) else dict.fromkeys(found))


def mapping(field: str, values: object) -> State:
    if values is None or values is EMPTY:
        return EMPTY
    if not isinstance(values, dict | Mapping):
        raise DefinitionError(f"{field} must be a dict, not a {type(values).__name__}.")
    for key in values:
        text(f"{field}: each key", key)
    return FrozenDict(values)


def facts(field: str, values: object) -> State:
    checked = mapping(field, values)
    for key, value in checked.items():
        if not is_hashable(value):
            raise DefinitionError(
                f"{field}[{key!r}] is an unhashable {type(value).__name__}. "
                "A fact must be hashable: use a tuple or a frozenset."
            )
        if callable(value) and (isroutine(value) or isinstance(value, partial)):
            raise DefinitionError(
                f"{field}[{key!r}] is a function, and a fact is only compared for equality. "
                "To test a value, write a @condition, and ask for {name: True}."
            )
        if value != value:
            raise DefinitionError(f"{field}[{key!r}] is NaN, which equals nothing.")
    return checked


def amounts(field: str, values: object) -> Mapping[str, float]:
    items = mapping(field, values).items()
    return FrozenDict({key: amount(f"{field}[{key!r}]", v) for key, v in items}) or EMPTY


def counts(field: str, values: object) -> Mapping[str, int]:
    items = mapping(field, values).items()
    return FrozenDict({key: count(f"{field}[{key!r}]", v) for key, v in items}) or EMPTY
