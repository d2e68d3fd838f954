"""How each built-in type, each of NumPy's, and each of LangGOAP's own records becomes data."""

import math
import sys
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Callable
from dataclasses import MISSING, fields
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from io import BytesIO
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import SecretBytes, SecretStr

from langgoap.model.bounds import is_unicode
from langgoap.model.constraints import AllBut, ConstraintSpec, Direction, Objective
from langgoap.model.errors import GoapError
from langgoap.model.goal import GoalPolicy, GoalSpec, MultiGoal, SoftGoal
from langgoap.model.plan import CSPMetadata, PlanMetadata, PlannedSubgoal, ScheduleEntry
from langgoap.model.result import ActionResult
from langgoap.model.score import BendableScore, HardSoftScore, SimpleScore
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import FrozenDict

Convert: TypeAlias = Callable[[Any], Any]

_RESULT_FIELDS = [it.name for it in fields(ActionResult)]  # a new one goes at the end
_read_result = attrgetter(*_RESULT_FIELDS)
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


class Unstorable(GoapError):
    """A value can't be stored and given back as it was. The message names its type."""


class Kind(NamedTuple):
    """`dump(value, pack)` gives data, and `load(data, unpack)` gives the value back.

    Checkpoints hold the name, and a record's field names: a rename needs a migration.
    """

    name: str
    dump: Callable[[Any, Any], Any]
    load: Callable[[Any, Convert], Any]


def _leaf(name: str, dump: Convert, load: Convert) -> Kind:
    return Kind(name, lambda value, _: dump(value), lambda data, _: load(data))


def _collection(kind: Any) -> Kind:
    return Kind(
        kind.__name__,
        lambda items, pack: [*map(pack, items)],
        lambda data, unpack: kind(map(unpack, data)),
    )


def _mapping(kind: Any) -> Kind:
    return Kind(
        kind.__name__,
        lambda value, pack: [[pack(key), pack(item)] for key, item in value.items()],
        lambda data, unpack: kind({unpack(key): unpack(item) for key, item in data}),
    )


def _record(kind: Any) -> Kind:
    defaults = [
        (it.name, it.default if it.default_factory is MISSING else it.default_factory())
        for it in fields(kind)
    ]
    return Kind(
        kind.__name__,
        lambda value, pack: {
            name: pack(item)
            for name, default in defaults
            if (item := getattr(value, name)) is not default and item != default
        },
        lambda data, unpack: kind(**{name: unpack(item) for name, item in data.items()}),
    )


def _dump_result(result: ActionResult, pack: Convert) -> list[Any]:
    """A run holds one for each step, so the fields go by position, and times as microseconds."""
    row = []
    for it in _read_result(result):
        if (kind := type(it)) is tuple:
            it = tuple(map(pack, it))
        elif kind is datetime:
            it = (it.astimezone(UTC) - _EPOCH) // _MICROSECOND
        elif kind is timedelta:
            it //= _MICROSECOND
        elif it and kind is not bool:
            it = pack(it)
        row.append(it)
    return row


def _load_result(data: list[Any], unpack: Convert) -> ActionResult:
    row = dict(zip(_RESULT_FIELDS, map(unpack, data), strict=False))
    row |= {name: tuple(map(unpack, row[name])) for name in ("updated", "edited")}
    if row["started_at"] is not None:
        row["started_at"] = _EPOCH + row["started_at"] * _MICROSECOND
    if row["duration"] is not None:
        row["duration"] *= _MICROSECOND
    return ActionResult(**row)


def _base64(value: bytes) -> str:
    return b64encode(value).decode()


def _dump_datetime(moment: datetime) -> list[Any]:
    return [moment.isoformat(), getattr(moment.tzinfo, "key", None), moment.fold]


def _load_datetime(data: list[Any]) -> datetime:
    text, zone, *fold = data
    moment = datetime.fromisoformat(text)
    if not fold:  # format 1
        return moment.astimezone(ZoneInfo(zone)) if zone else moment
    return moment.replace(tzinfo=ZoneInfo(zone) if zone else moment.tzinfo, fold=fold[0])


def _dump_secret(secret: SecretStr) -> SecretStr:
    """It stays an object, so that traces mask it."""
    if not is_unicode(secret.get_secret_value()):
        raise Unstorable("A SecretStr with a lone surrogate can't be stored.")
    return secret


def _load_secret(data: Any) -> SecretStr:
    if isinstance(data, dict):  # from the Redis saver; a strict serializer gives the bare text
        data = data["kwargs"]["_secret_value"]
    return SecretStr(data) if isinstance(data, str) else data


def _dump_numpy(value: Any, pack: Convert) -> list[Any]:
    numpy = sys.modules["numpy"]
    if value.dtype == object:
        return ["objects", list(value.shape), [*map(pack, value.flat)]]
    if value.dtype.hasobject:
        raise Unstorable(f"An ndarray of {value.dtype} can't be stored.")
    numpy.save(file := BytesIO(), value, allow_pickle=False)
    return ["array" if isinstance(value, numpy.ndarray) else "scalar", _base64(file.getvalue())]


def _load_numpy(data: list[Any], unpack: Convert) -> Any:
    numpy = import_module("numpy")
    if data[0] == "objects":
        return numpy.fromiter(map(unpack, data[2]), object, math.prod(data[1])).reshape(data[1])
    array = numpy.load(BytesIO(b64decode(data[1])), allow_pickle=False)
    return array if data[0] == "array" else array[()]


def is_numpy(kind: type) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and (kind is numpy.ndarray or issubclass(kind, numpy.generic))


NUMPY = Kind("numpy", _dump_numpy, _load_numpy)
FORMAT_1_RESULT = _record(ActionResult)
_RECORDS = (
    *(GoalSpec, MultiGoal, GoalPolicy, SoftGoal, ConstraintSpec, Objective, AllBut),
    *(PlanMetadata, CSPMetadata, ScheduleEntry, SimpleScore, HardSoftScore, BendableScore),
    *(Subgoal, PlannedSubgoal),
)
BY_TYPE: dict[type, Kind] = {
    int: _leaf("int", hex, lambda data: int(data, 16)),
    float: _leaf("float", repr, float),
    complex: _leaf("complex", repr, complex),
    str: _leaf(
        "str",
        lambda text: _base64(text.encode(errors="surrogatepass")),
        lambda data: b64decode(data).decode(errors="surrogatepass"),
    ),
    bytes: _leaf("bytes", _base64, b64decode),
    bytearray: _leaf("bytearray", _base64, lambda data: bytearray(b64decode(data))),
    **{kind: _collection(kind) for kind in (list, tuple, set, frozenset)},
    **{kind: _mapping(kind) for kind in (dict, MappingProxyType, FrozenDict)},
    **{kind: _leaf(kind.__name__, str, kind) for kind in (Decimal, UUID, Direction)},
    **{kind: _record(kind) for kind in _RECORDS},
    ActionResult: Kind("result", _dump_result, _load_result),
    deque: Kind(
        "deque",
        lambda items, pack: [items.maxlen, *map(pack, items)],
        lambda data, unpack: deque(map(unpack, data[1:]), data[0]),
    ),
    range: Kind(
        "range",
        lambda it, pack: [*map(pack, (it.start, it.stop, it.step))],
        lambda data, unpack: range(*map(unpack, data)),
    ),
    SecretStr: _leaf("SecretStr", _dump_secret, _load_secret),
    SecretBytes: _leaf(
        "SecretBytes",
        lambda secret: SecretStr(_base64(secret.get_secret_value())),
        lambda data: SecretBytes(b64decode(_load_secret(data).get_secret_value())),
    ),
    date: _leaf("date", date.isoformat, date.fromisoformat),
    time: _leaf("time", time.isoformat, time.fromisoformat),
    datetime: _leaf("datetime", _dump_datetime, _load_datetime),
    timedelta: _leaf(
        "timedelta", lambda it: [it.days, it.seconds, it.microseconds], lambda it: timedelta(*it)
    ),
}
