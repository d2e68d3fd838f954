"""Expressions: JMESPath strings over the world state, or functions whose parameters name keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from inspect import Parameter, iscoroutinefunction, signature
from typing import Any, TypeAlias

from langgoap.model import checks
from langgoap.model.errors import DefinitionError
from langgoap.model.values import EMPTY, FrozenDict, State, is_hashable

Source: TypeAlias = str | Callable[..., Any]
"""An expression as it is written."""

_MAX_CHARS = 10_000


@dataclass(frozen=True, slots=True)
class Expression:
    """A checked expression.

    Attributes:
        source: What was written.
        keys: The keys of the world state that it reads.
        evaluate: Takes the values of those keys, and gives its own. It may raise anything.
        defaults: The keys that it can do without, since their parameters have defaults.
    """

    source: Source
    keys: tuple[str, ...]
    evaluate: Callable[[State], Any]
    defaults: tuple[str, ...] = ()

    @staticmethod
    def of(source: Source) -> Expression:
        """`source`, compiled. A `DefinitionError` says what is wrong with it."""
        return (_compile if is_hashable(source) else _compile.__wrapped__)(source)

    def __str__(self) -> str:
        source = self.source
        return repr(source) if isinstance(source, str) else getattr(source, "__name__", "function")


@lru_cache(maxsize=4096)
def _compile(source: Source) -> Expression:
    if isinstance(source, str):
        if len(source) > _MAX_CHARS:
            raise DefinitionError(f"it has more than {_MAX_CHARS:,} characters, the limit.")
        from langgoap.model.jmes import compile_path

        return Expression(source, *compile_path(source))
    if not callable(source) or iscoroutinefunction(source):
        kind = "async function" if callable(source) else type(source).__name__
        raise DefinitionError(f"it must be a JMESPath string or a plain function, not this {kind}.")
    parameters = list(_parameters(source))
    keys = tuple(it.name for it in parameters)
    defaults = tuple(it.name for it in parameters if it.default is not Parameter.empty)
    return Expression(
        source, keys, lambda values: source(**{key: values[key] for key in values}), defaults
    )


def _parameters(function: Callable[..., Any]) -> Iterator[Parameter]:
    try:
        parameters = signature(function).parameters
    except ValueError:
        raise DefinitionError("it has no signature. Wrap it in a lambda.") from None
    for it in parameters.values():
        if it.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            raise DefinitionError(f"each parameter must name one key, which {it} does not.")
        yield it


def is_expression(source: object) -> bool:
    return isinstance(source, str) or callable(source)


def keys_of(source: Any) -> tuple[str, ...]:
    """The keys that `source` reads; none if it is a literal list, or `None`."""
    return Expression.of(source).keys if is_expression(source) else ()


def checked(field: str, source: Any) -> Expression:
    """`source`, compiled. `field` opens the error message."""
    try:
        return Expression.of(source)
    except DefinitionError as error:
        raise DefinitionError(f"{field} is not a valid expression: {error}") from None


def bindings(field: str, values: object) -> Mapping[str, Source]:
    """A checked mapping from names to expressions."""
    found = checks.mapping(field, values)
    for name, source in found.items():
        checked(f"{field}[{name!r}]", source)
    return FrozenDict(found) or EMPTY
