"""Finds the name that another is a slip of the keyboard for, among thousands."""

import re
from collections.abc import Iterable, Iterator

_SHORTEST = 5  # letters: shorter names are often real words one letter apart, as "pad" and "paid"
_LONGEST = 100


class Spellings:
    """An index of names, by each way of leaving one letter out."""

    def __init__(self, names: Iterable[str]) -> None:
        self._whole = {_letters(name): name for name in sorted(names)}
        self._cut = {it: name for whole, name in self._whole.items() for it in _cuts(whole)}

    def meant_by(self, name: str) -> str | None:
        """A name that differs in case or separators, or by a letter added, dropped or moved on.

        Another letter or digit, or a plural, makes another word: `picked` is no slip for `packed`.
        """
        whole = _letters(name)
        slips = (self._whole.get(it) for it in (whole, *_cuts(whole), *_swaps(whole)))
        return next((it for it in (*slips, self._cut.get(whole)) if it and it != name), None)


def _letters(name: str) -> str:
    # A separator between two digits matters: "at_1_12" is not "at_11_2".
    return re.sub(r"(?<!\d)[\s_-]|[\s_-](?!\d)", "", name.lower())


def _cuts(word: str) -> Iterator[str]:
    # Neither end: "hits" is not "hit", nor "plan_b" "plan", nor "lname" "name".
    for at in range(1, len(word) - 1) if _SHORTEST <= len(word) <= _LONGEST else ():
        if word[at].isalpha():
            yield word[:at] + word[at + 1 :]


def _swaps(word: str) -> Iterator[str]:
    for at in range(1, len(word) - 2) if _SHORTEST <= len(word) <= _LONGEST else ():
        if word[at : at + 2].isalpha():
            yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]
