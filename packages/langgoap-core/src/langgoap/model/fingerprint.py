"""A digest that is equal for equal values, in any process."""

import pickle
from collections.abc import Iterator, Mapping, Set
from dataclasses import fields, is_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from hashlib import blake2b
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any
from uuid import UUID


def fingerprint(value: object, digits: int = 32) -> str:
    """`100`, `100.0` and `Decimal("100")` have the same one, as have a list and a tuple.

    An object that can't be pickled, such as a client, is equal only to itself.
    """
    text = f"{len(value)}:{value}" if type(value) is str else "".join(_parts(value))
    return blake2b(text.encode(errors="surrogatepass"), digest_size=digits // 2).hexdigest()


def _parts(value: Any) -> Iterator[str]:
    if isinstance(value, Enum):
        yield from _parts(value.value)
    elif isinstance(value, str | bytes):
        yield f"{len(value)}:{value}" if isinstance(value, str) else f"b{value.hex()};"
    elif value is None or isinstance(value, bool):
        yield f"{value};"
    elif isinstance(value, int | Integral):
        yield f"{int(value):#x};"
    elif isinstance(value, Real | Decimal):
        number = value if isinstance(value, Decimal) else Decimal(str(float(value)))
        is_whole = number.is_finite() and number == number.to_integral_value()
        yield f"{int(number):#x};" if is_whole else f"={number.normalize()};"
    elif isinstance(value, list | tuple):
        yield "["
        for item in value:
            yield from _parts(item)
        yield "]"
    elif isinstance(value, Mapping | Set):
        members = value.items() if isinstance(value, Mapping) else value
        yield from ("{", *sorted("".join(_parts(it)) for it in members), "}")
    elif (inside := _inside(value)) is not value:
        yield from _parts(inside)
    else:
        yield f"<{_pickled(value) or id(value)}>"


def _pickled(value: object) -> str | None:
    try:
        return blake2b(pickle.dumps(value)).hexdigest()
    except Exception:  # noqa: BLE001 - the edge of user code
        return None


def _inside(value: Any) -> Any:
    """The data that an object stands for; the object itself if it is opaque."""
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC)
    if isinstance(value, date | time | timedelta | UUID | PurePath):
        return str(value)
    if hasattr(value, "get_secret_value"):
        return value.get_secret_value()
    if hasattr(type(value), "model_fields"):
        return dict(value)
    if is_dataclass(value):
        return {it.name: getattr(value, it.name) for it in fields(value)}
    return value.tolist() if hasattr(value, "tolist") else value
