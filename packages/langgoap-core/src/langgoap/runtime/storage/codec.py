"""Values as plain JSON data, so that every saver gives back what it was given.

A value that JSON can't hold becomes `{TAG: kind, "of": data}`, and so does each container
around it. What has no tag at its top therefore needs no unpacking, whatever its size.
Objects of other classes are left to the user's serializer.
"""

import math
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from operator import is_
from types import MappingProxyType
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from langgraph.checkpoint.serde.base import SerializerProtocol
from pydantic import BaseModel, SecretStr

from langgoap.model.catalog import Catalog
from langgoap.model.constraints import AllBut, ConstraintSpec, Direction, Objective
from langgoap.model.errors import GoapError
from langgoap.model.goal import GoalPolicy, GoalSpec, MultiGoal, SoftGoal
from langgoap.model.plan import CSPMetadata, PlanMetadata, PlannedSubgoal, ScheduleEntry
from langgoap.model.result import ActionResult
from langgoap.model.score import BendableScore, HardSoftScore, SimpleScore
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import EMPTY, FrozenDict

TAG = "__goap__"


class Unstorable(GoapError):
    """A value can't be stored and given back as it was. The message names its type."""


def pack(value: Any, serde: SerializerProtocol | None = None) -> Any:
    """`value` as plain data. One that is plain already is returned as it is.

    Raises:
        Unstorable: If `serde`, the saver's serializer, can't store what is left to it.
    """
    kind = type(value)
    if serde is not None:
        try:
            serde.dumps_typed(data := pack(value))
        except Exception as error:
            raise Unstorable(f"A {kind.__name__} can't be stored: {error}") from error
        return data
    codec = _BY_TYPE.get(kind)
    if codec is None or codec.is_plain(value):
        return value
    return {TAG: codec.name or kind.__name__, "of": codec.dump(value)}


def unpack(data: Any) -> Any:
    """The value that `pack` was given."""
    return _BY_NAME[data[TAG]].load(data["of"]) if _is_tagged(data) else data


def escape(value: Any) -> Any:
    """What stands in for `pack` when there is no saver: just enough for `unpack` to be safe."""
    return pack(value) if _is_tagged(value) else value


def register_classes(catalog: Catalog) -> None:
    """Let the models and enums that actions declare come back as themselves on every saver.

    No class is ever imported because a checkpoint names it.
    """
    kinds: list[Any] = []
    for action in catalog:
        effects = EMPTY if callable(action.effects) else action.effects
        kinds += map(type, (*action.preconditions.values(), *effects.values()))
        kinds += (action.returns, *action.inputs.values(), *action.optional_inputs.values())
    for kind in {it for it in kinds if isinstance(it, type)}:
        if issubclass(kind, BaseModel | Enum) and kind is not Direction:
            _DECLARED[_path(kind)], _BY_TYPE[kind] = kind, _BY_NAME["declared"]


class _Codec(NamedTuple):
    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]
    is_plain: Callable[[Any], bool] = lambda value: False
    name: str = ""


def _is_tagged(data: object) -> bool:
    return type(data) is dict and TAG in data


def _all_plain(values: Any) -> bool:
    # The first test spares a long list of strings the walk.
    return _BY_TYPE.keys().isdisjoint(map(type, values)) or all(map(is_, map(pack, values), values))


def _is_plain_dict(value: dict[Any, Any]) -> bool:
    # LangChain's serializer reads a dict with an "lc" key as one of its own objects.
    keys_are_plain = set(map(type, value)) <= {str} and TAG not in value and "lc" not in value
    return keys_are_plain and _all_plain(value.values())


def _collection(kind: Callable[[Any], Any]) -> _Codec:
    return _Codec(lambda items: [*map(pack, items)], lambda data: kind(map(unpack, data)))


def _mapping(kind: Callable[[Any], Any]) -> _Codec:
    return _Codec(
        lambda value: [[pack(key), pack(item)] for key, item in value.items()],
        lambda data: kind({unpack(key): unpack(item) for key, item in data}),
    )


def _record(kind: Any) -> _Codec:
    defaults = [(field.name, field.default) for field in fields(kind)]
    return _Codec(
        lambda value: {
            name: pack(item)
            for name, default in defaults
            if (item := getattr(value, name)) != default
        },
        lambda data: kind(**{name: unpack(item) for name, item in data.items()}),
    )


def _load_datetime(data: list[Any]) -> datetime:
    moment, zone = datetime.fromisoformat(data[0]), data[1]
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _load_secret(data: Any) -> SecretStr:
    if isinstance(data, dict):  # from the Redis saver; a strict serializer gives the bare text
        data = data["kwargs"]["_secret_value"]
    return SecretStr(data) if isinstance(data, str) else data


def _dump_declared(value: BaseModel | Enum) -> list[Any]:
    data = (
        value.value if isinstance(value, Enum) else value.model_dump(round_trip=True, by_alias=True)
    )
    return [_path(type(value)), pack(data)]


def _load_declared(data: list[Any]) -> Any:
    """The object, or its data if its class is gone or no longer takes that."""
    kind, values = _DECLARED.get(data[0]), unpack(data[1])
    with suppress(ValueError):
        if kind:
            return (
                kind(values)
                if issubclass(kind, Enum)
                else kind.model_validate(values, by_name=True)
            )
    return values


def _path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


_RECORDS = (
    *(GoalSpec, MultiGoal, GoalPolicy, SoftGoal, ConstraintSpec, Objective, AllBut),
    *(PlanMetadata, CSPMetadata, ScheduleEntry, SimpleScore, HardSoftScore, BendableScore),
    *(ActionResult, Subgoal, PlannedSubgoal),
)
# Checkpoints hold these class names and the records' field names: a rename needs a migration.
_BY_TYPE: dict[type, _Codec] = {
    int: _Codec(hex, lambda data: int(data, 16), lambda value: abs(value) < 2**53),
    float: _Codec(repr, float, math.isfinite),
    list: _collection(list)._replace(is_plain=_all_plain),
    dict: _mapping(dict)._replace(is_plain=_is_plain_dict),
    **{kind: _collection(kind) for kind in (tuple, set, frozenset)},
    **{kind: _mapping(kind) for kind in (MappingProxyType, FrozenDict)},
    **{kind: _Codec(str, kind) for kind in (Decimal, UUID, Direction)},
    **{kind: _record(kind) for kind in _RECORDS},
    bytes: _Codec(lambda value: b64encode(value).decode(), b64decode),
    SecretStr: _Codec(lambda it: it, _load_secret),  # it stays an object, so that traces mask it
    date: _Codec(date.isoformat, date.fromisoformat),
    time: _Codec(time.isoformat, time.fromisoformat),
    datetime: _Codec(lambda it: [it.isoformat(), getattr(it.tzinfo, "key", None)], _load_datetime),
    timedelta: _Codec(lambda it: [it.days, it.seconds, it.microseconds], lambda it: timedelta(*it)),
}
_BY_NAME = {kind.__name__: codec for kind, codec in _BY_TYPE.items()}
_BY_NAME["declared"] = _Codec(_dump_declared, _load_declared, name="declared")
_DECLARED: dict[str, type[BaseModel] | type[Enum]] = {}
