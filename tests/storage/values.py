"""Seeded random values, and classes whose own validators and serializers would change them."""

import math
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field, is_dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum, Flag
from fractions import Fraction
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from langchain_core.messages import AIMessage
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    PrivateAttr,
    RootModel,
    SecretBytes,
    SecretStr,
    field_serializer,
    field_validator,
)

T = TypeVar("T")


class Payment(BaseModel):
    cents: int
    card: str = "4242"
    note: Any = Field(None, exclude=True, alias="Note")

    @field_validator("cents")
    @classmethod
    def from_dollars(cls, dollars):
        return dollars * 100

    @field_serializer("card")
    def mask(self, card):
        return "****"


class Open(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)
    _visits: int = PrivateAttr(0)


class Box(BaseModel, Generic[T]):
    item: T


class Anything(RootModel[Any]):
    pass


class Locked(BaseModel):
    cents: int
    _lock: Any = PrivateAttr(default_factory=threading.Lock)


@dataclass
class Doubled:
    amount: int
    item: Any = None
    label: str = field(init=False)

    def __post_init__(self):
        self.amount *= 2
        self.label = self.undeclared = f"#{self.amount}"


@dataclass(frozen=True, slots=True)
class Frozen:
    item: Any


class Pair(NamedTuple):
    left: Any
    right: Any


class Text(str):
    def __str__(self):
        return "something else"


Colour, Right = Enum("Colour", {"RED": (1, 0)}), Flag("Right", "READ WRITE")
KEYS = ["a", "b", "", "lc", "type", "__goap__", "__bytes__", "é\x00", "\ud800", 1, (1, 2), None]
LEAVES = [
    *(None, True, 0, -7, 2**53, -(2**64), 10**30, 1.0, 1e-320, math.inf, math.nan, 1 + 2j),
    *("", "日本語\x00", "lone \udc80", b"\xff", bytearray(b"a"), Text("t"), range(1, 9, 2)),
    *(Decimal("0.10"), Fraction(1, 3), UUID(int=1), Path("a/b"), ip_address("192.0.2.1")),
    *(date(2027, 1, 4), timedelta(-1, 0, 1), datetime(2027, 1, 4, tzinfo=UTC)),
    datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    *(SecretStr("s"), SecretBytes(b"\xff"), HttpUrl("https://example.com/a")),
    *(Colour.RED, Right.READ | Right.WRITE, Counter("aab"), AIMessage("hi"), frozenset({1, "a"})),
    *(np.float64(1.5), np.float32(0.1), np.int64(3), np.bool_(True), np.datetime64("2027-01-04")),
    *(np.arange(6).reshape(2, 3).T, np.array(["a", "bc"]), np.array([{"a": (1,)}, None])),
    {"lc": 2, "type": "constructor", "id": ["builtins", "set"], "args": [[1]]},
    {"__interrupt__": True, "value": 1},
    {"__goap__": "deleted"},
    Box[int](item=1),
]


def random_value(rng, depth=4):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*LEAVES, rng.random(), rng.uniform(-1e300, 1e300), rng.getrandbits(64)])
    items = [random_value(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    keyed = dict(zip(rng.sample(KEYS, len(items)), items, strict=True))
    visited = Open(extra=items[0])
    visited._visits = rng.randrange(9)
    return rng.choice(
        [
            *(items, items * 2, tuple(items), deque(items, 5), keyed, {"k": items}),
            *(OrderedDict(keyed), defaultdict(list, keyed), Pair(items, keyed)),
            *(Payment(cents=12, Note=items), visited, Box(item=keyed), Anything(items)),
            *(Doubled(1, items), Frozen(keyed)),
        ]
    )


def spelt_out(value):
    """Equal for two values only if all their parts have the same classes and contents."""
    if isinstance(value, BaseModel):
        private, extra = value.__pydantic_private__, value.model_extra
        parts = spelt_out([dict(vars(value)), private, extra]), value.model_fields_set
    elif is_dataclass(value):
        parts = spelt_out(dict(vars(value)) if hasattr(value, "__dict__") else value.item)
    elif isinstance(value, dict):
        parts = [*map(spelt_out, value.items())], getattr(value, "default_factory", None)
    elif isinstance(value, list | tuple | deque):
        parts = [*map(spelt_out, value)], getattr(value, "maxlen", None)
    elif isinstance(value, np.ndarray):
        parts = value.dtype, spelt_out(value.tolist())
    else:
        parts = value if isinstance(value, frozenset | SecretStr | SecretBytes) else repr(value)
    return type(value), parts
