"""Subjects: the values that a result is about, where a model writes each call's arguments."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import is_id

Subject: TypeAlias = Mapping[str, str]
"""The digest of each value, by name."""

_DIGITS = 20  # 80 bits: no two values of one thread will share them
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,30}")


def digest(value: object) -> str:
    """A fingerprint. A model writes one id now as `7` and now as `"7"`, so those share theirs."""
    is_integer = isinstance(value, str) and _INTEGER.fullmatch(value)
    return fingerprint(int(str(value)) if is_integer else value, _DIGITS)


def disagreement(one: Subject, other: Subject) -> str | None:
    """A name that both have, with unequal values."""
    return next((name for name, it in one.items() if other.get(name, it) != it), None)


def may_be_same_thing(one: Subject, other: Subject) -> bool:
    """Whether no id tells two calls apart. Another amount does not make another refund."""
    return all(other.get(name, it) == it for name, it in one.items() if is_id(name))
