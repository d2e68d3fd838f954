"""A large value as a chain of changes, each link of which is held by one checkpoint.

A link is `{"after": id, "edits": [...]}`: the edits, applied to the value that checkpoint `id`
holds. The first link has the `"whole"` value instead. Stored values are never changed in place,
so what has changed is told by identity.
"""

from collections.abc import Iterable, Sequence
from itertools import compress, islice
from operator import is_, is_not
from typing import Any, NamedTuple

from pydantic import SecretStr

SMALL_BYTES = 4096  # a database page: up to here, writing a value again is the cheaper way
_BYTES_FOR_AN_ITEM = 8
_NUMBERS = frozenset({bool, int, float, type(None)})
_LINKS_TO_JOIN = 16  # small links are joined, so that a restore reads few checkpoints


class Link(NamedTuple):
    holder: str  # the checkpoint's id
    data: dict[str, Any]
    is_joinable: bool


def link(holder: str, data: dict[str, Any]) -> Link:
    edits = data.get("edits", ())
    return Link(holder, data, len(edits) > 1 or 0 < size_of(edits) <= SMALL_BYTES)


def extended(chain: Sequence[Link], holder: str, edit: Any) -> list[Link]:
    """The chain with one more edit. Links are joined as digits carry, so it stays short."""
    links, new = list(chain), link(holder, {"after": chain[-1].holder, "edits": [edit]})
    while new.is_joinable and len(links) >= _LINKS_TO_JOIN:
        last, count = [*links[1 - _LINKS_TO_JOIN :], new], len(new.data["edits"])
        if not all(it.is_joinable and len(it.data["edits"]) == count for it in last):
            break
        del links[1 - _LINKS_TO_JOIN :]
        edits = [each for it in last for each in it.data["edits"]]
        new = Link(holder, {"after": links[-1].holder, "edits": edits}, True)
    return [*links, new]


def value_of(chain: Sequence[Link]) -> Any:
    value = chain[0].data["whole"]
    if len(chain) > 1:
        value = value.copy()
    for edit in (edit for it in chain[1:] for edit in it.data["edits"]):
        if isinstance(value, list):
            value += edit
            continue
        for key in edit.get("drop", ()):
            del value[key]
        value.update(edit["set"])
    return value


def edit_between(old: Any, new: Any) -> Any:
    """What turns one dict or list into the next, or `None` if it is better stored whole."""
    if isinstance(old, list) and isinstance(new, list):
        return new[len(old) :] if len(new) >= len(old) and all(map(is_, old, new)) else None
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None
    edit: dict[str, Any] = {}
    keys = list(new)
    if keys[: len(old)] != list(old):
        edit["drop"] = [key for key in old if key not in new]
        old = {key: item for key, item in old.items() if key in new}
        if keys[: len(old)] != list(old):
            return None
    changed = [*compress(keys, map(is_not, new.values(), old.values())), *keys[len(old) :]]
    edit["set"] = news = {key: new[key] for key in changed}
    # When next to nothing is kept, as in a new run, the chain starts again.
    may_be_new = "drop" in edit or 2 * len(news) >= len(new)
    kept = (item for key, item in new.items() if key not in news)
    return None if may_be_new and size_of(kept) <= SMALL_BYTES else edit


def size_of(values: Iterable[Any]) -> int:
    """About how many bytes this packed data takes. It stops counting past `SMALL_BYTES`."""
    items = list(islice(values, SMALL_BYTES // _BYTES_FOR_AN_ITEM + 1))
    size = _BYTES_FOR_AN_ITEM * len(items)
    for item in items:
        kind = type(item)
        if kind in _NUMBERS:
            continue
        if kind is str:
            size += len(item)
        elif isinstance(item, dict):
            if (size := size + 2 * _BYTES_FOR_AN_ITEM * len(item)) <= SMALL_BYTES:
                items += item.values()
        elif kind is list or kind is tuple:
            if (size := size + _BYTES_FOR_AN_ITEM * len(item)) <= SMALL_BYTES:
                items += item
        elif kind is SecretStr:
            size += len(item)
        else:
            size += SMALL_BYTES  # only the serializer knows
        if size > SMALL_BYTES:
            break
    return size
