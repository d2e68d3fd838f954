"""Checks a model's values against the request's own words, since models make values up."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from pydantic_core import from_json
from Stemmer import Stemmer

from langgoap.model.display import as_text, plain
from langgoap.model.goal import GoalSpec
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import State

G = TypeVar("G", GoalSpec, Subgoal)

_ID_KEY = re.compile(
    r"(^|_)(?i:(id|uuid|sku)s?)$|[a-z\d](Id|ID|Number)s?$|(?<!^page)_(?i:numbers?)$"
)
_EMAIL_KEY = re.compile(r"e_?mail(_?address)?(es|s)?$", re.I)
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+\.[^\s@]+")
# Splits snake_case and camelCase too. In a script with no spaces, each character is a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_\u3040-\u9fff]+")
# Not `\w`: in a script with no spaces, an id touches the words around it.
_LETTER = r"[0-9A-Za-z_\u00c0-\u052f]"
# "10" is no whole word of "10.5", "A-10" or "$10", nor "b@x.org" of "a.b@x.org".
_WORD_START = rf"(?<!{_LETTER})(?<!{_LETTER}[-.@+])(?<![$€£])"
_WORD_END = rf"(?![-.@+]?{_LETTER})"
NUMBER = r"(?:(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,15})?|\.\d{1,15})"
_NUMBER_WORD = re.compile(
    r"\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty"
    r"|(thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|billion|dozen|half|quarter"
    r"|couple|pair|both|once|twice|single|double|first|second|third|\w+(ur|f|x|n|gh)th)s?\b",
    re.I,
)


def is_identifier(key: str) -> bool:
    """Whether a key's name says that it holds an id or an e-mail address."""
    return bool(_ID_KEY.search(key) or _EMAIL_KEY.search(key))


def has_words(request: str, text: str) -> bool:
    """Whether `text` is in the request, whatever its letter case and spacing."""
    words = " ".join(text.casefold().split())
    return bool(words) and words in " ".join(request.casefold().split())


def words_in(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def stems(words: list[str]) -> list[str]:
    # A stemmer has state, so threads can't share one.
    found: list[str] = Stemmer("english", 0).stemWords(words)
    return found


def without_ids(request: str, values: State) -> str:
    """The request, less one mention of each id among these values."""
    for key, value in values.items():
        for text in _identifiers(key, plain(value)):
            request = _whole_word(text).sub(" ", request, count=1)
    return request


def numbers_in(text: str) -> set[float]:
    """The numbers that are written in digits, with no sign."""
    return {float(it.replace(",", "")) for it in re.findall(NUMBER, text)}


def has_number_word(text: str) -> bool:
    return bool(_NUMBER_WORD.search(text))


def without_made_up_ids(goal: G, request: str) -> G:
    """`goal`, less each value with an id or an e-mail address that the request does not hold."""

    def held(values: State) -> dict[str, Any]:
        return {key: it for key, it in values.items() if _is_held(key, it, request)}

    goal = replace(goal, inputs=held(goal.inputs), expected=held(goal.expected))
    if isinstance(goal, GoalSpec):
        return replace(goal, subgoals=[without_made_up_ids(it, request) for it in goal.subgoals])
    if any(isinstance(it, tuple) for it in goal.for_each.values()):
        return replace(goal, for_each=held(goal.for_each))
    return goal


def _is_held(key: str, value: object, request: str) -> bool:
    return all(
        # "my order" is in the request, and is still no id.
        (re.fullmatch(r"\S+", text) or re.search(r"\d", text)) and _whole_word(text).search(request)
        for text in _identifiers(key, plain(value))
    )


def _whole_word(text: str) -> re.Pattern[str]:
    # The id "A" is not the article "a".
    case = re.I if re.search(r"[\d@]", text) else re.NOFLAG
    return re.compile(f"{_WORD_START}{re.escape(text)}{_WORD_END}", case)


def _identifiers(key: str, value: object) -> Iterator[str]:
    """The ids and e-mail addresses in JSON data, at any depth."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            value = from_json(value)
    if isinstance(value, Mapping):
        for name, part in value.items():
            yield from _identifiers(name, part)
    elif isinstance(value, list):
        for part in value:
            yield from _identifiers(key, part)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        text = as_text(value).removesuffix(".0") if isinstance(value, float) else str(value)
        # A key such as `email` may also hold a whole message.
        is_address = _EMAIL_KEY.search(key) and len(text.split()) < 2
        if _ID_KEY.search(key) or is_address or ("@" in text and _EMAIL.fullmatch(text[:320])):
            yield text
