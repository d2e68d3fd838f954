"""Linking by type: which arguments an action's result feeds, though no name says so."""

from collections import abc
from collections.abc import Iterator, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, Union, get_args, get_origin

from langgoap.model.action import ActionSpec
from langgoap.model.errors import DefinitionError
from langgoap.model.values import is_hashable

Shape: TypeAlias = tuple[int, Any]
"""A class, and how many lists deep it lies: `list[Order]` is `(1, Order)`."""

_LISTS = (list, abc.Sequence, abc.Collection, abc.Iterable)
# Bases that every record has, such as `object` and `BaseModel`, say nothing of what it is.
_GENERAL_MODULES = ("builtins", "abc", "typing", "typing_extensions", "collections", "pydantic")


def shapes_of(kind: Any, depth: int = 0) -> Iterator[Shape]:
    """What a value of this type may be, other than `None`."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for it in inner:
            yield from shapes_of(it, depth)
    elif origin is Annotated:
        yield from shapes_of(inner[0], depth)
    elif inner and (origin in _LISTS or (origin is tuple and inner[1:] == (...,))):
        yield from shapes_of(inner[0], depth + 1)
    elif kind not in (None, NoneType):
        # A JSON schema, or a type such as `Literal`, is no class that a result could have.
        yield depth, kind if isinstance(origin or kind, type) and is_hashable(kind) else Any


def fed_by_type(actions: Sequence[ActionSpec], named: set[str]) -> Mapping[str, Sequence[str]]:
    """For each action with `returns`, the unbound inputs that its result fits.

    Args:
        actions: The catalog.
        named: The keys that an action or a subgoal writes by name, which are never linked.

    Raises:
        DefinitionError: A result fits two arguments of one action, or only some of the actions
            that read one key.
    """
    takers: dict[Shape, set[tuple[str, str]]] = {}  # each an action's name, and its argument
    typed: dict[str, list[str]] = {}  # for each key, the actions that want a user's class there
    for action in actions:
        for key, kind in action.inputs.items():
            if key not in named and key not in action.bind:
                for shape in shapes_of(kind):
                    takers.setdefault(shape, set()).add((action.name, key))
                    if not _is_general(shape[1]):
                        typed.setdefault(key, []).append(action.name)

    found: dict[str, list[str]] = {}
    for source in (it for it in actions if it.returns):
        fitting = [
            set().union(*(takers.get((depth, base), ()) for base in _lineage(kind)))
            for depth, kind in shapes_of(source.returns)
        ]
        if fitting and (keys := _checked(source, set.intersection(*fitting), typed)):
            found[source.name] = keys
    return found


def _checked(
    source: ActionSpec, links: set[tuple[str, str]], typed: Mapping[str, list[str]]
) -> list[str]:
    """The keys of these links, once each is known to be the only thing that could be meant."""
    by_taker: dict[str, list[str]] = {}
    for taker, key in sorted(links):
        by_taker.setdefault(taker, []).append(key)
    if len(by_taker.get(source.name, ())) > 1:  # add(a, b) does not mean to write a and b
        del by_taker[source.name]
    for taker, keys in by_taker.items():
        if len(keys) > 1:
            raise DefinitionError(
                f"The result of {source.name!r} fits the arguments {keys[0]!r} and {keys[1]!r} of "
                f"{taker!r} by type. Say where the others come from, as in "
                f"bind={{{keys[0]!r}: {keys[0]!r}}}, or give {source.name!r} a result_key."
            )
    fed = sorted({keys[0] for keys in by_taker.values()})
    for key in fed:
        for taker in (it for it in typed.get(key, ()) if (it, key) not in links):
            raise DefinitionError(
                f"The result of {source.name!r} would be stored as {key!r} by its type, but "
                f"{taker!r} takes another type under that name. Give that type's producer a "
                f"result_key, and {taker!r} bind={{{key!r}: that key}}."
            )
    return fed


def _lineage(kind: Any) -> Iterator[Any]:
    """A class and its bases."""
    if kind is not Any:
        yield kind
    # A TypedDict has its bases only in `__orig_bases__`.
    for base in {*getattr(kind, "__bases__", ()), *getattr(kind, "__orig_bases__", ())}:
        if not _is_general(base):
            yield from _lineage(base)


def _is_general(kind: Any) -> bool:
    return str((get_origin(kind) or kind).__module__).partition(".")[0] in _GENERAL_MODULES
