"""Facts, amounts and read-only mappings: what every definition is made of."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NoReturn, TypeAlias, TypeVar

State: TypeAlias = Mapping[str, Any]
"""A world state, or a part of one."""

V = TypeVar("V")


class FrozenDict(dict[str, V]):
    """A dict that refuses change. Unlike a mapping proxy, it pickles and dumps to JSON."""

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("Definitions are immutable; use dataclasses.replace() to make a new one.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


EMPTY: Mapping[str, Any] = FrozenDict()


def is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def holds(state: State, key: str, value: object) -> bool:
    """Whether one condition holds. A missing key satisfies nothing, not even `False`."""
    return key in state and is_fact_value(state[key], value)


def is_fact_value(found: object, wanted: object) -> bool:
    # Facts are hashable. Testing that first keeps an array's `==` out of it.
    return found is wanted or (is_hashable(found) and bool(found == wanted))


def unmet(state: State, conditions: State) -> list[str]:
    """The keys of the conditions that don't hold."""
    return [key for key, value in conditions.items() if not holds(state, key, value)]


@lru_cache(maxsize=1024, typed=True)
def exact(amount: float) -> Decimal:
    """An amount as it was typed, so that 0.1 + 0.2 is 0.3."""
    return Decimal(str(amount))


def total(amounts: Iterable[float]) -> float:
    """A sum that is exact in decimals."""
    return float(sum(map(exact, amounts)))
