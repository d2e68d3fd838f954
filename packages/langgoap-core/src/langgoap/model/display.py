"""Values as a person, a model or a remote caller sees them."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python


def plain(value: object) -> Any:
    """`value` as JSON data. A secret is masked, and an opaque object shows only its type."""
    if isinstance(value, Iterator):  # reading it would use it up
        return _opaque(value)
    try:
        return to_jsonable_python(value, fallback=_opaque, inf_nan_mode="strings")
    except Exception:  # noqa: BLE001 - binary, circular, or a user's own serializer
        return _opaque(value)


def as_json(value: object) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


def as_text(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    data = plain(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... [{len(text):,} characters in all]"


def _opaque(value: object) -> str:
    # Never its repr: a client's may hold a key.
    return f"<{type(value).__name__}>"
