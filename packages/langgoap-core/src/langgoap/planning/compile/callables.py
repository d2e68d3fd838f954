"""Callable costs and effects, and which keys they read.

A callable may read any key, but to track every key would make every action relevant. So it sees
the state through a `View`. If it reads a key that may change and is not tracked yet, planning
starts again with that key watched. Callables are pure, so the keys they never read can't matter.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from langgoap.model.action import ActionSpec
from langgoap.model.errors import DefinitionError, GoapError
from langgoap.model.values import State

T = TypeVar("T")

UNCHANGED = object()
"""The value of a watched key that no step has set yet."""

PENDING = object()
"""In a start state, data that an earlier step will have written. It counts as present, but a
callable does not see it."""


class Unwatched(BaseException):
    """A callable read these keys. It is no `Exception`, so that the callable can't swallow it."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = frozenset(keys)


class View(Mapping[str, Any]):
    """A read-only state: the start, under the values that steps gave to the watched keys."""

    __slots__ = ("_changeable", "_start", "_watched")

    def __init__(self, start: State, changeable: Collection[str], watched: State) -> None:
        self._start, self._changeable, self._watched = start, changeable, watched

    def __getitem__(self, key: str) -> Any:
        if key in self._changeable:
            if key not in self._watched:
                raise Unwatched([key])
            if (value := self._watched[key]) is not UNCHANGED:
                return value
        if (value := self._start[key]) is PENDING:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        if len(self._watched) < len(self._changeable):
            raise Unwatched(self._changeable)
        changed = [key for key, value in self._watched.items() if value is not UNCHANGED]
        known = [key for key, value in self._start.items() if value is not PENDING]
        return iter(dict.fromkeys(known + changed))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def copy(self) -> dict[str, Any]:
        return dict(self)


def evaluate(action: ActionSpec, state: State) -> tuple[float, State]:
    """The cost and the effects of `action` in `state`."""
    try:
        return action.cost_in(state), action.effects_in(state)
    except GoapError:
        raise
    except Exception as error:
        # The error's own text may quote data, so it stays in the cause.
        missing = isinstance(error, KeyError)
        hint = " Use state.get() for a key that may not be set yet." if missing else ""
        raise DefinitionError(
            f"Action {action.name!r}: its cost or effects raised {type(error).__name__} "
            f"during planning.{hint}"
        ) from error


def constant(function: Callable[[State], T], view: View, reads: set[str]) -> T | None:
    """What `function` gives, if that is the same in every state. What it read goes to `reads`."""
    try:
        return function(view)
    except Unwatched as unwatched:
        reads |= unwatched.keys
    except Exception:  # noqa: BLE001 - it raises again, if the action can ever be called
        return None
    return None
