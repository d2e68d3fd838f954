"""Which values are secret, and how they are kept out of all that is sent out."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, get_args
from urllib.parse import quote, quote_plus

from langgoap.model.catalog import Catalog
from langgoap.model.display import as_text, clip, plain
from langgoap.model.errors import error_text
from langgoap.model.ground import unscoped
from langgoap.model.values import State

MASK = "**********"
"""What Pydantic shows for a `SecretStr`."""

MAX_ERROR_CHARS = 4_000
_MAX_ARGUMENT_CHARS = 500
_CREDENTIAL = re.compile(
    r"(^|[_\W]|(?<=[a-z\d])(?=(?-i:[A-Z])))"  # the start of a word, in snake_case or camelCase
    r"((api|access|private|secret)[_\W]?key|token|pass(word|phrase)|secret)$",
    re.IGNORECASE,
)
_HTTP_CREDENTIALS = ("Bearer ", "Basic ")  # under another name, "authorization" is a payment's
_NUMBERS = (int, float, type(None))
_SCALARS = (str, *_NUMBERS)
_SHORTEST_IN_TEXT = 4  # masking every "a" would garble each message, and give the secret away
_MOST_SEARCHED = 2_000  # parts of one value: credentials lie near the top, and rows are many


@lru_cache(maxsize=4096)
def _names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name[-20:]))


def _taken_as_secrets(catalog: Catalog) -> frozenset[str]:
    return frozenset(
        key
        for action in catalog
        for name, kind in action.argument_types.items()
        if any(hasattr(it, "get_secret_value") for it in (kind, *get_args(kind)))
        for key in (name, action.bind.get(name))
        if isinstance(key, str)
    )


class Secrets:
    """Learns the secrets among the values that it is shown, and masks them anywhere.

    Args:
        catalog: An argument that an action takes as a `SecretStr` is a secret.
        public: Keys that their names alone don't make secret: the goal's outputs, and what a
            request gave.
    """

    def __init__(self, catalog: Catalog, public: Collection[str] = ()) -> None:
        self._typed, self._public = catalog.derived(_taken_as_secrets), public
        self._texts: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def learn(self, values: State) -> None:
        """Note values that may hold secrets."""
        for key, value in values.items():
            if not isinstance(value, _NUMBERS):
                self._search(key, value)

    def is_secret(self, key: str, value: object) -> bool:
        if not isinstance(value, str):
            return hasattr(value, "get_secret_value")
        name = unscoped(key)
        if value.startswith(_HTTP_CREDENTIALS) and name.lower() == "authorization":
            return True
        return name in self._typed or (_names_a_credential(name) and name not in self._public)

    def _search(self, key: str, value: Any) -> None:
        queue = [(key, value)]
        for key, value in queue:
            if self.is_secret(key, value):
                self._add(value if isinstance(value, str) else value.get_secret_value())
            elif not isinstance(value, _SCALARS):
                queue += islice(_parts(value), max(_MOST_SEARCHED - len(queue), 0))

    def _add(self, text: object) -> None:
        if isinstance(text, str) and len(text) >= _SHORTEST_IN_TEXT and text not in self._texts:
            raw = text.encode(errors="replace")
            # As an error or a URL would quote it.
            self._texts |= {text, repr(text)[1:-1], json.dumps(text)[1:-1]}
            self._texts |= {quote(raw), quote(raw, safe=""), quote_plus(raw)}
            self._pattern = None

    def mask(self, text: str) -> str:
        if not self._texts:
            return text
        if self._pattern is None:
            longest_first = sorted(self._texts, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, longest_first)))
        return self._pattern.sub(MASK, text)

    def error(self, error: BaseException | str) -> str:
        """An error's text, masked and then cut."""
        text = error if isinstance(error, str) else error_text(error)
        return clip(self.mask(text), MAX_ERROR_CHARS)

    def shown(self, key: str, value: object) -> Any:
        """A value as JSON data, with its secrets masked at any depth."""
        return MASK if self.is_secret(key, value) else self._masked(plain(value))

    def _masked(self, data: Any) -> Any:
        if isinstance(data, str):
            return self.mask(data)
        if isinstance(data, dict):
            return {
                self.mask(key): MASK if self.is_secret(key, it) else self._masked(it)
                for key, it in data.items()
            }
        return [self._masked(it) for it in data] if isinstance(data, list) else data

    def in_brief(self, arguments: State) -> dict[str, Any]:
        """Arguments as `shown`, but with long values cut. It reads only the start of those."""
        brief = {}
        for key, value in arguments.items():
            head = _head(value, [_MAX_ARGUMENT_CHARS])
            data = self.shown(key, head)
            if not isinstance(data, _NUMBERS):
                text = data if isinstance(data, str) else as_text(data)
                data = data if len(text) <= _MAX_ARGUMENT_CHARS else clip(text, _MAX_ARGUMENT_CHARS)
            brief[key] = data
        return brief

    def hidden_in(self, state: State) -> State:
        """`state`, with the mask in place of each key that is secret."""
        return {key: MASK if self.is_secret(key, it) else it for key, it in state.items()}


def _parts(value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return ((key if isinstance(key, str) else "", it) for key, it in value.items())
    if isinstance(value, list | tuple | set | frozenset):
        return (("", it) for it in value)
    if hasattr(type(value), "model_fields"):
        return dict(value).items()
    if is_dataclass(value) and not isinstance(value, type):
        return ((it.name, getattr(value, it.name, None)) for it in fields(value))
    return ()


def _head(value: Any, room: list[int]) -> Any:
    """The first parts of nested lists and dicts: so many that their text would be cut anyway."""
    room[0] -= 1
    if type(value) is list:
        return [_head(it, room) for it in islice(value, _MAX_ARGUMENT_CHARS) if room[0] > 0]
    if type(value) is dict:
        items = islice(value.items(), _MAX_ARGUMENT_CHARS)
        return {key: _head(it, room) for key, it in items if room[0] > 0}
    return value
