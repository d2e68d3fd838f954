"""One name that arguments of different types share, and inputs that nothing seems to give."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import is_dataclass
from itertools import combinations
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from langgoap.checking.report import Finding
from langgoap.checking.spelling import Spellings
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import did_you_mean
from langgoap.planning import listed

Form: TypeAlias = tuple[Any, ...]
"""A class for each level of a value: `list[str]` is `(list, str)`, and anything is `()`."""

_JSON = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


def mixed_types(catalog: Catalog, scoped: Collection[str]) -> Iterator[Finding]:
    """A run has one value for each name, but for the `scoped` ones, which subgoals give."""
    takers: dict[str, dict[frozenset[Form], list[str]]] = {}
    for action in catalog:
        for key, kind in action.argument_types.items():
            if key not in action.bind and () not in (forms := frozenset(_forms(kind))) and forms:
                takers.setdefault(key, {}).setdefault(forms, []).append(action.name)
    for key, by_type in takers.items():
        pairs = combinations(by_type, 2)
        if clash := next((it for it in pairs if not _may_agree(*it)), None):
            sides = " and ".join(f"{_words(it)} for {listed(by_type[it], 3)}" for it in clash)
            message = f"{key!r} is {sides}, but a run has one value for it. Rename one, or bind it."
            names = tuple(name for it in clash for name in by_type[it])
            yield Finding("mixed_types", key not in scoped, message, key, names)


def misspelt_inputs(catalog: Catalog, given: Collection[str]) -> Iterator[Finding]:
    """The inputs that nothing gives, though an action gives nearly that name."""
    takers: dict[str, list[str]] = {}
    for action in catalog:
        for key in (key for name in action.inputs for key in action.keys_for(name)):
            if not (key in given or key in catalog.producers or key in catalog.setters):
                takers.setdefault(key, []).append(action.name)
    outputs = Spellings([*catalog.producers, *catalog.offered] if takers else ())
    for key, names in takers.items():
        if key not in catalog.offered and (meant := outputs.meant_by(key)):
            message = f"No action gives {key!r}, for {listed(names)}. Did you mean {meant!r}?"
            yield Finding("missing_input", False, message, key, tuple(names))


def inputs_of_undos(catalog: Catalog, given: Collection[str]) -> Iterator[Finding]:
    """An undo that lacks an argument would fail only when there is something to undo."""
    for action in (it for it in catalog if it.undo):
        if not isinstance(undo := action.undo, ActionSpec):
            from langgoap.tools import as_action  # it loads LangChain

            undo = as_action(undo)
        own = {*action.argument_types, *catalog.outputs_of(action)}
        own.update(getattr(action.returns, "__annotations__", ()))
        for key in (key for name in undo.inputs for key in undo.keys_for(name)):
            if not (key in own or key in given or key in catalog.producers):
                message = (
                    f"{undo.name!r} takes {key!r}, which is no argument or output of "
                    f"{action.name!r}: its result or the state must hold it."
                    f"{did_you_mean(key, own)}"
                )
                yield Finding("missing_input", False, message, key, (action.name,))


def _forms(kind: Any) -> Iterator[Form]:
    """What a value of a type or a JSON schema may be, other than `None`."""
    origin, inner = get_origin(kind), get_args(kind)
    if isinstance(kind, Mapping):
        name = kind.get("type")
        yield (_JSON[name],) if isinstance(name, str) and name in _JSON else ()
    elif origin in (Union, UnionType, Literal, Annotated):
        members = map(type, inner) if origin is Literal else inner
        for it in inner[:1] if origin is Annotated else members:
            yield from _forms(it)
    elif (base := origin or kind) in (list, set, frozenset, tuple):
        items = _forms(inner[0] if inner and base is not tuple else Any)
        yield from ((list, *it) for it in items)
    elif base in _JSON.values() or is_dataclass(base) or hasattr(base, "model_fields"):
        yield (base,)
    elif base not in (None, NoneType):
        yield ()  # a date, an enum or a path may well be given as text


def _may_agree(first: frozenset[Form], second: frozenset[Form]) -> bool:
    return any(all(map(_fit, one, other)) for one in first for other in second)


def _fit(one: type, other: type) -> bool:
    pair = {one, other}
    if bool in pair:
        return one is other
    is_record_and_dict = dict in pair and not pair <= {*_JSON.values()}
    is_related = issubclass(one, other) or issubclass(other, one)
    return is_related or is_record_and_dict or pair == {int, float}


def _words(forms: frozenset[Form]) -> str:
    names = ("[".join(it.__name__ for it in form) + "]" * (len(form) - 1) for form in forms)
    return " | ".join(sorted(names))
