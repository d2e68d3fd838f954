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
    """

    source: Source
    keys: tuple[str, ...]
    evaluate: Callable[[State], Any]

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
    keys = tuple(_parameters(source))
    return Expression(source, keys, lambda values: source(**{key: values[key] for key in keys}))


def _parameters(function: Callable[..., Any]) -> Iterator[str]:
    try:
        parameters = signature(function).parameters
    except ValueError:
        raise DefinitionError("it has no signature. Wrap it in a lambda.") from None
    for name, it in parameters.items():
        if it.default is Parameter.empty:  # a default, as in `lambda order, n=n:`, names no key
            if it.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
                raise DefinitionError(f"each parameter must name one key, which {it} does not.")
            yield name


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
