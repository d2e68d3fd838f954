"""Values as plain JSON data, so that every saver gives back what it was given.

A value that JSON can't hold becomes `{TAG: kind, "of": data}`, and so does each container
around it. What has no tag at its top therefore needs no unpacking, whatever its size.
Parts that lie deep, or are large and shared, go into a table and leave their index behind.
Objects that neither `kinds` nor `classes` knows are left to the saver's serializer.
"""

from contextlib import suppress
from math import isfinite
from operator import is_
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgoap.model.bounds import is_unicode
from langgoap.model.catalog import Catalog
from langgoap.model.display import plain
from langgoap.model.errors import GoapError
from langgoap.model.limits import MAX_DEPTH
from langgoap.model.values import EMPTY
from langgoap.runtime.storage import classes
from langgoap.runtime.storage.kinds import BY_TYPE, FORMAT_1_RESULT, NUMPY, is_numpy
from langgoap.runtime.storage.kinds import Unstorable as Unstorable

TAG = "__goap__"
_BY_NAME = {it.name: it for it in (*BY_TYPE.values(), *classes.KINDS, NUMPY, FORMAT_1_RESULT)}
# Some serializer reads a dict with one of these keys as an object of its own.
_MARKERS = frozenset({TAG, "lc", "__bytes__", "__interrupt__", "__send__", "__delta_snapshot__"})
_EXACT_IN_JSON = 2**53
_LEVELS_IN_A_PART = 24  # each takes up to three levels of JSON, and Redis allows 128
_ITEMS_WORTH_SHARING = 64  # a smaller part is written again wherever it appears


def pack(value: Any, serde: SerializerProtocol | None = None) -> Any:
    """`value` as plain data, in linear time. One that is plain already is returned as it is.

    Args:
        value: What to store.
        serde: The saver's serializer. If given, each object that is left to it is tried on it.

    Raises:
        Unstorable: If some part would not come back as it is.
    """
    if value is None or type(value) is bool or (type(value) is str and value.isascii()):
        return value
    packer = _Packer(serde)
    try:
        data = packer(value)
    except RecursionError:
        raise _too_deep(value) from None
    if packer.table:
        data = {TAG: "table", "of": [*packer.table, data]}
    return data if data is value else _Packed(data, value)


def pack_somehow(value: Any, serde: SerializerProtocol | None) -> Any:
    """For the result of a call that was made: as JSON data, if it can't be stored as it is."""
    with suppress(Unstorable):
        return pack(value, serde)
    return pack(plain(value))


def unpack(data: Any) -> Any:
    """The value that `pack` was given: the very object, until it has been through a saver."""
    if type(data) is _Packed:
        return data.value
    if not _is_tagged(data):
        return data
    table: list[Any] = []

    def load(part: Any) -> Any:
        if not _is_tagged(part):
            return part
        if (name := part[TAG]) == "index":
            return table[part["of"]]
        if name not in _BY_NAME:
            raise GoapError(f"A stored {name!r} can only be read by a newer release of LangGOAP.")
        return _BY_NAME[name].load(part["of"], load)

    for part in data["of"] if data[TAG] == "table" else [data]:
        table.append(load(part))
    return table[-1]


def escape(value: Any) -> Any:
    """What stands in for `pack` when there is no saver: just enough for `unpack` to be safe."""
    return _Packed({TAG: "unstored"}, value) if _is_tagged(value) else value


def register_classes(catalog: Catalog) -> None:
    """Let the classes that actions declare come before any others of the same name."""
    declared: dict[int, Any] = {}
    for action in catalog:
        effects = EMPTY if callable(action.effects) else action.effects
        facts = map(type, (*action.preconditions.values(), *effects.values()))
        inputs = (*action.inputs.values(), *action.optional_inputs.values())
        for it in (*facts, *inputs, action.returns):
            declared[id(it)] = it
    classes.register(declared.values())


class _Packed(dict[str, Any]):
    """Tagged data that remembers its value, so that the next step gets what the last returned."""

    __slots__ = ("value",)

    def __init__(self, data: dict[str, Any], value: Any) -> None:
        super().__init__(data)
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _is_tagged(data: object) -> bool:
    return type(data) in (dict, _Packed) and TAG in data  # type: ignore[operator]


def _too_deep(value: object) -> Unstorable:
    name = type(value).__name__
    return Unstorable(f"A {name} that is nested over {MAX_DEPTH} levels deep can't be stored.")


class _Packer:
    """One walk over one value."""

    __slots__ = ("is_optional", "items", "large", "path", "serde", "table")

    def __init__(self, serde: SerializerProtocol | None) -> None:
        self.serde, self.is_optional, self.items = serde, False, 0
        self.table: list[Any] = []
        self.path: set[int] = set()  # the containers that the walk is in
        self.large: dict[int, tuple[Any, Any]] = {}  # holding the value keeps its id its own

    def __call__(self, value: Any) -> Any:
        cls = type(value)
        if (
            (cls is str and is_unicode(value))
            or (cls is int and -_EXACT_IN_JSON < value < _EXACT_IN_JSON)
            or (cls is float and isfinite(value))
            or cls is bool
            or value is None
        ):
            self.items += 1
            return value
        key, path, before = id(value), self.path, self.items
        if key in self.large:
            self.large[key] = value, (data := self._in_table(self.large[key][1]))
            return data
        if key in path:
            raise Unstorable(f"A {cls.__name__} that holds itself can't be stored.")
        if len(path) > MAX_DEPTH:
            raise _too_deep(value)

        path.add(key)
        try:
            if cls is list or (cls is dict and _has_plain_keys(value)):
                items = value if cls is list else value.values()
                packed = [it if type(it) is str and it.isascii() else self(it) for it in items]
                self.items += len(packed)
                if all(map(is_, packed, items)):
                    data = value
                else:
                    of = packed if cls is list else [*map(list, zip(value, packed, strict=True))]
                    data = {TAG: cls.__name__, "of": of}
            elif kind := BY_TYPE.get(dict if cls is _Packed else cls) or (
                NUMPY if is_numpy(cls) else classes.kind_of(cls)
            ):
                data = {TAG: kind.name, "of": kind.dump(value, self)}
            else:
                data = self._left_to_serializer(value)
        finally:
            path.remove(key)

        self.items += 1
        if path and len(path) % _LEVELS_IN_A_PART == 0:
            data = self._in_table(data)
        if self.items - before > _ITEMS_WORTH_SHARING:
            self.large[key] = value, data
        return data

    def what_can_be(self, attributes: dict[str, Any]) -> list[list[Any]]:
        """Each name with its packed value, leaving out those that can't be stored for sure."""
        kept, was_optional, self.is_optional = [], self.is_optional, True
        for name, value in attributes.items():
            with suppress(Unstorable):
                kept.append([name, self(value)])
        self.is_optional = was_optional
        return kept

    def _in_table(self, data: Any) -> Any:
        if _is_tagged(data) and data[TAG] == "index":
            return data
        self.table.append(data)
        return {TAG: "index", "of": len(self.table) - 1}

    def _left_to_serializer(self, value: object) -> object:
        problem = Unstorable(
            f"A {type(value).__name__} can't be stored by this checkpointer. Give plain data, a "
            "model or a dataclass in its place, or use a serializer that takes it."
        )
        if self.serde is None:
            if self.is_optional:
                raise problem
            return value
        try:
            [back] = self.serde.loads_typed(self.serde.dumps_typed([value]))
        except Exception as error:  # the serializer is the user's, and may run the value's code
            raise problem from error
        if type(back) is not type(value):
            raise problem
        return value


def _has_plain_keys(value: dict[Any, Any]) -> bool:
    are_text = {*map(type, value)} <= {str}
    return are_text and _MARKERS.isdisjoint(value) and is_unicode("".join(value))
