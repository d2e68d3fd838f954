"""What a call's result says: that it is an error, or that its facts can't be believed."""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import chain, compress, repeat
from operator import contains, itemgetter
from types import SimpleNamespace
from typing import Any, TypeAlias

from pydantic import BaseModel

from langgoap.model.action import ActionSpec
from langgoap.model.display import as_text
from langgoap.model.errors import error_text
from langgoap.model.values import EMPTY, State, holds, is_fact_value, unmet

# Passes a dropped letter ("frad"), and not another word ("charged" and "changed" are 0.86).
_TYPO_SIMILARITY = 0.87
_ERROR_TEXT = re.compile(r"[\s\ufeff]*error:", re.IGNORECASE)
_JSON_START = re.compile(r"[\s\ufeff]*(?=[{\[])")
_SEPARATORS = re.compile(r"[\W_]+")
_VERB = re.compile(r"^(?:[Ii]s|[Hh]as|[Ww]as)(?=[A-Z_\W])")
_DIGITS = re.compile(r"\d+")
_CACHED_NAMES = 4096  # tools return the same keys and types again and again
_LEAVES = frozenset({str, int, float, bool, type(None)})

_Reader: TypeAlias = Callable[[Any], Mapping[Any, Any]]


def from_json_text(result: object) -> Any:
    """The object or array that a text spells. Any other result is given back as it is."""
    text = result.decode(errors="replace") if isinstance(result, bytes) else result
    if isinstance(text, str) and (start := _JSON_START.match(text)):
        with suppress(ValueError, RecursionError):
            return json.loads(text[start.end() :], strict=False)
    return result


def named_in(result: Any, keys: Iterable[str]) -> dict[str, Any]:
    """The values that a dict, a model, a dataclass or a named tuple holds under these keys."""
    if type(result) in _LEAVES:  # most results, and the other tests are slow
        return {}
    if isinstance(result, (dict, Mapping)):
        return {key: result[key] for key in keys if key in result}
    if not _reader_of(result):
        return {}
    # By attribute, so that a property counts.
    found = {key: getattr(result, key) for key in keys if hasattr(result, key)}
    return {key: value for key, value in found.items() if not callable(value)}


def returned_error(result: object, action: ActionSpec) -> str | None:
    """The text of the error that a call returned instead of raising, if it is one."""
    if isinstance(result, Exception):
        return error_text(result)
    if isinstance(result, str) and _ERROR_TEXT.match(result):
        return result.strip()
    data = from_json_text(result)
    for key, value in named_in(data, ("error", "ok", "success")).items():
        if key in action.fact_keys_set or key in action.outputs:
            continue
        if key == "error" and _is_truthy(value):
            if isinstance(value, Exception):
                return error_text(value)
            return as_text(data if value is True else value)
        if key != "error" and any(holds({key: value}, key, no) for no in (False, "false")):
            return as_text(data)
    return None


def misreading(
    result: object,
    action: ActionSpec,
    *,
    declared: State | None = None,
    known: Container[str] = (),
) -> str | None:
    """Why a result is unreadable: it contradicts a declared effect where facts are not read.

    Args:
        result: What the call returned.
        action: The action that was called.
        declared: Its effects for this call. Callable effects are checked only if this is given.
        known: Keys at the top of the result that have a meaning of their own, and are passed over.
    """
    if declared is None:
        declared = EMPTY if callable(action.effects) else action.effects
    if result is None or not declared or (type(result) in (list, tuple) and not result):
        return None
    data = from_json_text(result)
    shown = named_in(data, declared)
    if not (unshown := {key: value for key, value in declared.items() if key not in shown}):
        return None
    if found := next(_contradictions(data, unshown, action, known), None):
        key, where = found
        return (
            f"The result of {action.name!r} holds {where} with another value than the declared "
            f"{unshown[key]!r}. Did you mean {key!r}? Give that key at the top of the result, "
            "or say how to read it with goapify_tool(facts=...)."
        )
    return None


def _contradictions(
    data: Any, unshown: State, action: ActionSpec, known: Container[str]
) -> Iterator[tuple[str, str]]:
    """Each declared key that the result gives another value elsewhere, and where."""
    if isinstance(data, str):  # such as a dict's repr, YAML, or JSON in a code fence
        for key in (key for key, value in unshown.items() if value is False):
            if re.search(rf"\b{re.escape(key)}['\"]?\s*[:=]\s*true\b", data, re.IGNORECASE):
                yield key, f"{key!r} in its text"
        if not _JSON_START.match(data):
            return
    elif not _reader_of(data):  # an object whose attributes are not read for facts
        held = {key: getattr(data, key) for key in unshown if hasattr(data, key)}
        for key in unmet(held, unshown):
            if key in held and not callable(held[key]):
                yield key, f"an attribute {key!r}"

    others = {*action.fact_keys_set, *action.preconditions, *action.outputs} - unshown.keys()
    for depth, records in enumerate(_levels(data, known)):
        names = [it for it in set().union(*records) - others if isinstance(it, str)]
        for key, declared in unshown.items():
            for name in sorted(filter(_quick_test(key), names)):
                is_sure = _letters(name) == _letters(key)
                if not (is_sure or _is_near(key, name)):
                    continue
                having = compress(records, map(contains, records, repeat(name)))
                for value in map(itemgetter(name), having):
                    # "report" is no spelling of "has_report" unless it holds a bool too.
                    is_meant = is_sure or type(value) is type(declared)
                    if is_meant and value is not declared and not is_fact_value(value, declared):
                        yield key, f"a nested {name!r}" if depth else repr(name)


@lru_cache(_CACHED_NAMES)
def _quick_test(key: str) -> Callable[[str], object]:
    """Whether a name may be near a key, by its first letter. A result may have a million."""
    initials = _letters(key)[:1] + _stem(key)[:1] or "_"
    return re.compile(rf"[\W_]*(is|has|was)?[\W_]*[{initials}]", re.IGNORECASE).match


def _levels(data: object, known: Container[str]) -> Iterator[list[Mapping[Any, Any]]]:
    """The records in a value, JSON text included, one depth at a time. Each comes once.

    A depth is taken one type at a time, so that the loops over plain data run in C.
    """
    if known and (read := _reader_of(data)):
        data = {name: it for name, it in read(data).items() if name not in known}
    seen: dict[int, object] = {}  # holds each value, so that no id is used again
    level = [data]
    while level:
        kinds = set(map(type, level))
        if str in kinds and (decoded := _decoded([it for it in level if type(it) is str])):
            level += decoded
            kinds.update(map(type, decoded))
        records: list[Mapping[Any, Any]] = []
        parts: list[Iterable[Any]] = []
        for kind, alike in _by_type(level, kinds).items():
            fresh: dict[int, Any] = dict(zip(map(id, alike), alike, strict=True))
            for it in fresh.keys() & seen.keys():
                del fresh[it]
            seen |= fresh
            if kind is dict:
                records += fresh.values()
                parts.append(chain.from_iterable(map(dict.values, fresh.values())))
            elif read := _reader_of(alike[0]):
                records += (found := [*map(read, fresh.values())])
                parts.append(chain.from_iterable(it.values() for it in found))
            elif issubclass(kind, list | tuple):
                parts += fresh.values()
        yield records
        level = [*chain.from_iterable(parts)]


def _by_type(values: list[Any], kinds: set[type]) -> dict[type, list[Any]]:
    """The values that may hold others. `kinds` are the types of all."""
    found: dict[type, list[Any]] = {kind: [] for kind in kinds - _LEAVES}
    if len(kinds) == 1:
        return dict.fromkeys(found, values)
    for it in values if found else ():
        if type(it) in found:
            found[type(it)].append(it)
    return found


def _decoded(texts: list[str]) -> list[Any]:
    whole = "".join(texts)
    # Without a brace, even an escaped one, no text holds a record.
    if "{" not in whole and "\\" not in whole:
        return []
    return [*map(from_json_text, filter(_JSON_START.match, texts))]


@lru_cache(_CACHED_NAMES)
def _is_near(key: str, name: str) -> bool:
    one, other = _stem(key), _stem(name)
    # Another first letter or number is another fact: "unlocked", "step2".
    return (
        one[:1] == other[:1]
        and _DIGITS.findall(one) == _DIGITS.findall(other)
        and SequenceMatcher(None, one, other).ratio() >= _TYPO_SIMILARITY
    )


def _stem(name: str) -> str:
    return _letters(_VERB.sub("", name))


def _letters(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


def _reader_of(value: object) -> _Reader | None:
    """What gives a record's fields by name; `None` for a value that is no record."""
    kind: Any = type(value)
    return _reader_for(kind)


@lru_cache(_CACHED_NAMES)
def _reader_for(kind: type) -> _Reader | None:
    if issubclass(kind, Mapping):
        return lambda it: it
    if issubclass(kind, BaseModel):
        return lambda it: vars(it) | it.model_extra if it.model_extra else vars(it)
    if is_dataclass(kind):
        names = [it.name for it in fields(kind)]
        return lambda it: {name: getattr(it, name, None) for name in names}
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return lambda it: dict(zip(it._fields, it, strict=True))
    is_old_model = hasattr(kind, "__fields__")  # Pydantic 1
    return vars if is_old_model or issubclass(kind, SimpleNamespace) else None


def _is_truthy(value: object) -> bool:
    with suppress(ValueError):  # an array has no one truth value
        return bool(value)
    return True
