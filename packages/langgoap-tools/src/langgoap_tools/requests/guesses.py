"""Values that a model filled in, where it should have said that the request gives none."""

import re

from langgoap.model.display import as_text
from langgoap.model.values import State
from langgoap_tools.requests.menu import Item
from langgoap_tools.requests.wording import (
    has_number_word,
    has_words,
    is_identifier,
    numbers_in,
    without_ids,
)

_PLACEHOLDERS = ("", "null", "none", "unknown", "n/a")
_LOOKS_LIKE_AN_ID = re.compile(r"[A-Za-z][A-Za-z_-]*\d[\w-]*|\d{5,}")


def is_guess(item: Item, key: str, given: State, request: str, state: State) -> bool:
    """Whether nothing in the request bears out the value that a call gives for `key`."""
    value, parameter, words = given[key], item.parameters[key], item.policy.vocabulary
    others = {name: it for name, it in given.items() if name != key}
    rest, text = without_ids(request, others), as_text(value)
    # The model was only asked in case the request has its own value for one of these.
    is_supplied = key in state or key in words.outputs
    if isinstance(value, bool) or text in parameter.choices:
        return False
    if is_identifier(key):  # each id is checked later; here, that it is not another argument's
        return is_supplied and value in others.values() and not has_words(rest, text)
    if parameter.format in ("date", "date-time"):  # the model is not told today's date
        return not numbers_in(rest)
    if isinstance(value, int | float):
        if has_number_word(rest) or abs(value) in numbers_in(rest):
            return False
        # It may be worked out from another number, or be the 1 of "a ticket".
        return is_supplied or not (numbers_in(rest) or parameter.optional or value == 1)
    if is_supplied and value in others.values():
        return True
    must_be_quoted = (
        (is_supplied and parameter.format is None)
        or words.is_secret(key)
        or text.strip().lower() in _PLACEHOLDERS
        or (_LOOKS_LIKE_AN_ID.fullmatch(text) is not None and not parameter.optional)
    )
    return must_be_quoted and not has_words(request, text)
