"""Actions and facts that only the planner sees, and the words for them in an explanation."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from langgoap.grounding.expansion import Instance
from langgoap.model.action import ActionSpec
from langgoap.model.values import EMPTY, State

_BLANK = ActionSpec("blank", cost=0, read_only=True)

_WORDS = [
    (re.compile(r"the (?:output|input) '([^']*)' from '<reach \1>'"), r"the subgoal '\1'"),
    (re.compile(r"'<reach ([^']*)>'"), r"the subgoal '\1'"),
    (re.compile(r"<have ([^>]*)> = True(.*?no action) sets it"), r"'\1'\2 gives it"),
    (re.compile(r" Did you mean '<[^']*>'\?"), ""),
]


def reach(key: str) -> str:
    """The name of the action that gives a subgoal's value, or an item's."""
    return f"<reach {key}>"


def have(key: str) -> str:
    """A fact that never holds. Unlike an input, it is not left for the host to supply."""
    return f"<have {key}>"


def is_bookkeeping(name: str) -> bool:
    return name.startswith("<") and name.endswith(">")


def in_words(text: str) -> str:
    for pattern, words in _WORDS:
        text = pattern.sub(words, text)
    return text


def bookkeeping(
    name: str, gives: str, facts: State = EMPTY, data: Iterable[str] = ()
) -> ActionSpec:
    """An action that takes no call and no step of a run. It tells the planner what gives a key."""
    inputs = dict.fromkeys(data, Any)
    return _BLANK.but(name=name, preconditions=facts, inputs=inputs, outputs=(gives,))


def reaching(key: str, instances: Sequence[Instance], data: Iterable[str] = ()) -> ActionSpec:
    """Bookkeeping that gives `key`, and needs all that these instances ask or wait for."""
    facts = {key: value for it in instances for key, value in it.conditions.items()}
    asked = [key for it in instances for key in it.awaited or it.outputs.values()]
    return bookkeeping(reach(key), key, facts, [*data, *asked])
