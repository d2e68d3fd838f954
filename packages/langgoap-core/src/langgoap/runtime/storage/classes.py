"""Objects of users' classes, stored as a class's name and what the object holds.

They are rebuilt without their validators, serializers and constructors, which could change them.
No class is ever imported because a checkpoint names it: one that is not loaded gives its data.
"""

import logging
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any, get_args

from pydantic import AnyUrl, BaseModel

from langgoap.model.copies import detached
from langgoap.runtime.storage.kinds import BY_TYPE, Convert, Kind

logger = logging.getLogger("langgoap")
_BUILT_INS = (OrderedDict, dict, list, tuple, set, frozenset, str, bytes, int, float)
_WRITTEN_AS_TEXT = (PurePath, AnyUrl, Fraction, IPv4Address, IPv4Network, IPv6Address, IPv6Network)
_FACTORIES = {it.__name__: it for it in (list, dict, set, int, float, str, bool)}
# By name, and by name and fields: classes that a factory made may share a name.
_KNOWN: dict[object, type] = {}


def kind_of(cls: type) -> Kind | None:
    """How objects of `cls` are stored, or `None` if that is left to the serializer."""
    if issubclass(cls, Enum):
        kind = _ENUM
    elif _has_fields(cls):
        kind = _OBJECT
    elif issubclass(cls, _BUILT_INS):
        kind = _SUBCLASS
    elif issubclass(cls, _WRITTEN_AS_TEXT):
        kind = _TEXT
    else:
        return None
    path = _path(cls)
    if _KNOWN.get(path) is not cls:
        _KNOWN[path] = _KNOWN[path, *_field_names(cls)] = cls
    return kind


def register(annotations: Iterable[Any]) -> None:
    """Prefer the classes in these annotations to any others of the same name."""
    for annotation in annotations:
        if not isinstance(annotation, type):
            register(get_args(annotation))
        elif annotation not in BY_TYPE:
            kind_of(annotation)


def _path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _has_fields(cls: Any) -> bool:
    return issubclass(cls, BaseModel) or (is_dataclass(cls) and cls.__new__ is object.__new__)


def _field_names(cls: Any) -> Iterable[str]:
    if issubclass(cls, BaseModel):
        return cls.model_fields.keys()  # type: ignore[no-any-return]
    return [it.name for it in fields(cls)] if is_dataclass(cls) else ()


def _find(path: str, fits: Callable[[Any], bool], names: Iterable[str] = ()) -> Any:
    cls = _KNOWN.get((path, *names)) or _KNOWN.get(path) or _search(path, len(sys.modules))
    return cls if cls and fits(cls) else None


@lru_cache(maxsize=256)
def _search(path: str, modules_loaded: int) -> type | None:
    """The newest loaded class of this name. A generic model falls back on its plain class."""
    classes: list[type] = [object]
    seen: set[int] = set()
    for cls in classes:
        below: list[type] = type.__subclasses__(cls)
        new = [it for it in below if id(it) not in seen]
        seen.update(map(id, new))
        classes += new
    for name in (path, path.partition("[")[0]):
        for cls in reversed(classes):
            if name.endswith(cls.__qualname__) and _path(cls) == name:
                return cls
    logger.warning("A stored %s is given as plain data: import its class before resuming.", path)
    return None


def _load_validated(data: list[Any], unpack: Convert) -> Any:
    """An enum's member, or a model of format 1. It gives the data if the class refuses that."""
    cls, value = _find(data[0], lambda it: issubclass(it, Enum | BaseModel)), unpack(data[1])
    with suppress(ValueError):
        if cls:
            return cls(value) if issubclass(cls, Enum) else cls.model_validate(value, by_name=True)
    return value


def _dump_object(value: Any, pack: Any) -> dict[str, Any]:
    cls = type(value)
    names = [name for name in _field_names(cls) if _holds(value, name)]
    items = [object.__getattribute__(value, name) for name in names]
    data: dict[str, Any] = {"class": _path(cls), "names": names, "values": [*map(pack, items)]}
    if isinstance(value, BaseModel):
        others = value.__pydantic_private__ or {}
        if value.model_extra is not None:
            data["extra"] = pack(value.model_extra)
        data["unset"] = [name for name in names if name not in value.model_fields_set]
    else:
        others = {k: it for k, it in getattr(value, "__dict__", {}).items() if k not in names}
    if others:  # these often hold a client or a lock, which the class then makes again
        data["others"] = kept = pack.what_can_be(others)
        data["is_partial"] = len(kept) < len(others)
    return data


def _holds(value: Any, name: str) -> bool:
    return name in vars(value) if isinstance(value, BaseModel) else hasattr(value, name)


def _load_object(data: dict[str, Any], unpack: Convert) -> Any:
    values = dict(zip(data["names"], map(unpack, data["values"]), strict=True))
    extra = unpack(data.get("extra"))
    if not (cls := _find(data["class"], _has_fields, data["names"])):
        return values | (extra or {})
    others = {name: unpack(item) for name, item in data.get("others", ())}
    fill = _fill_model if issubclass(cls, BaseModel) else _fill_dataclass
    value = object.__new__(cls)
    fill(value, values, others, data | {"extra": extra})
    return value


def _fill_model(model: Any, values: dict[str, Any], private: dict[str, Any], data: Any) -> None:
    cls, extra = type(model), data["extra"]
    given = {*values, *(extra or ())}.difference(data.get("unset", ()))
    for name, field in cls.model_fields.items():  # one may have been added since
        if name not in values and not field.is_required():
            values[name] = field.get_default(call_default_factory=True, validated_data=values)
    state = {"__dict__": values, "__pydantic_fields_set__": given, "__pydantic_extra__": extra}
    if data.get("is_partial") or cls.__private_attributes__.keys() - private.keys():
        BaseModel.__setstate__(model, detached(state) | {"__pydantic_private__": None})
        model.model_post_init(None)
        private = (model.__pydantic_private__ or {}) | private
    state["__pydantic_private__"] = private if cls.__pydantic_post_init__ else None
    BaseModel.__setstate__(model, state)


def _fill_dataclass(value: Any, values: dict[str, Any], others: dict[str, Any], data: Any) -> None:
    def assign(attributes: dict[str, Any]) -> None:
        for name, item in attributes.items():
            with suppress(AttributeError):  # a slot that has been removed since
                object.__setattr__(value, name, item)

    for field in fields(value):  # one may have been added since
        if field.name not in values and field.default_factory is not MISSING:
            values[field.name] = field.default_factory()
        elif field.default is not MISSING:
            values.setdefault(field.name, field.default)
    if data.get("is_partial"):
        assign(detached(values))
        with suppress(AttributeError, TypeError):  # it has none, or one that needs arguments
            value.__post_init__()
    assign(values | others)


def _base_of(cls: type) -> Any:
    return next(base for base in _BUILT_INS if issubclass(cls, base))


def _dump_subclass(value: Any, pack: Any) -> list[Any]:
    base = _base_of(type(value))
    if base in (str, bytes, int, float):
        [inner] = base.__getnewargs__(value)  # `str(value)` would ask the subclass
    else:
        inner = dict(value) if base is OrderedDict else base(value)
    others = pack.what_can_be(getattr(value, "__dict__", {}))
    factory = value.default_factory if isinstance(value, defaultdict) else None
    return [_path(type(value)), pack(inner), others, getattr(factory, "__name__", "")]


def _load_subclass(data: list[Any], unpack: Convert) -> Any:
    inner = unpack(data[1])
    if not (cls := _find(data[0], lambda it: issubclass(it, type(inner)))):
        return inner
    base = _base_of(cls)
    try:
        value = base.__new__(cls, inner)
    except TypeError:  # a class written in C, such as `struct_time`
        return inner
    if base is OrderedDict:
        for key, item in inner.items():
            OrderedDict.__setitem__(value, key, item)
    elif base in (dict, list, set):
        base.__init__(value, inner)
    if isinstance(value, defaultdict):
        value.default_factory = _FACTORIES.get(data[3])
    for name, item in data[2]:
        vars(value)[name] = unpack(item)
    return value


def _load_text(data: list[Any], unpack: Convert) -> Any:
    cls = _find(data[0], lambda it: issubclass(it, _WRITTEN_AS_TEXT))
    return (cls or str)(unpack(data[1]))


_ENUM = Kind("declared", lambda it, pack: [_path(type(it)), pack(it.value)], _load_validated)
_OBJECT = Kind("object", _dump_object, _load_object)
_SUBCLASS = Kind("subclass", _dump_subclass, _load_subclass)
_TEXT = Kind("text", lambda it, pack: [_path(type(it)), pack(str(it))], _load_text)
KINDS = (_ENUM, _OBJECT, _SUBCLASS, _TEXT)
