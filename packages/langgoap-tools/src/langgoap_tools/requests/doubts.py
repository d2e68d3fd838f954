"""Reasons to ask the model once more, although its answer is valid.

A small model is better at saying what is wanted than at finding that in a list, and often stops
after one call. Comparing words shows many such slips. It only raises the question, since words
can't tell a synonym from a mistake: the model's second answer stands.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from langgoap.model.errors import InterpretationError
from langgoap_tools.requests.form import Call, Form
from langgoap_tools.requests.menu import NO_MATCH, Item
from langgoap_tools.requests.wording import (
    has_number_word,
    is_identifier,
    numbers_in,
    stems,
    without_ids,
    words_in,
)

MAX_PARTS = 8  # of a request; a longer one is prose, in which "and" seldom starts a new wish
MAX_QUOTED_CHARS = 200

_JOINT = re.compile(r"(?:\b(?:and|then|also)\b[\s,]*)+", re.I)
_NEGATION = re.compile(r"\b(?:no|not|never|nothing|without|dont)\b|n['\u2019]t\b", re.I)
_FILLER = re.compile(
    r".|an|the|of|to|for|in|on|at|by|from|with|and|or|so|is|are|be|has|have|it|its|me|my|our"
    r"|their|them|they|this|that"
)


def doubts_about(form: Form, items: Mapping[str, Item], request: str) -> list[str]:
    """What to ask the model about its first answer; nothing, as a rule."""
    doubts = list(_overlooked(form, items, request))
    for call in form.calls:
        if call.name == NO_MATCH:
            doubts += _declined(call, items, request)
        elif call.name in items:
            doubts += _numbers_from_nowhere(call, items[call.name], request)
    return list(dict.fromkeys(doubts))


def check_nothing_lost(first: Form, second: Form) -> None:
    """Told of one part of a request, a small model may answer with that part alone."""
    named = {it.name for it in first.calls} - {NO_MATCH}
    if len(second.calls) < len(first.calls) or named - {it.name for it in second.calls}:
        raise InterpretationError("Asked once more, the model left out a call.")


def _declined(call: Call, items: Mapping[str, Item], request: str) -> Iterator[str]:
    """An action that the model declined, and yet named as its intent.

    Asked again, a small model takes that action, even if the request wants its opposite. So the
    request must have the action's verb, and no negation.
    """
    intent = _terms(call.intent)
    best = _best_match(intent, items.values())
    if not best or _NEGATION.search(request):
        return
    if intent <= _terms_of(best) and _verbs(best) & _terms(request):
        yield f'There is a function "{best.name}". Call it if the request asks for that.'


def _overlooked(form: Form, items: Mapping[str, Item], request: str) -> Iterator[str]:
    """The parts of the request that match an action better than they match any call."""
    parts = _JOINT.split(request, MAX_PARTS)
    called = [items[it.name] for it in form.calls if it.name in items]
    if not 0 < len(called) == len(form.calls) < len(parts) <= MAX_PARTS:
        return
    for part in (it.strip(" ,.") for it in parts if not _NEGATION.search(it)):
        terms = _terms(part)
        best = _best_match(terms, items.values())
        if best and all(_shared(terms, best) > _shared(terms, it) for it in called):
            yield (
                f'A call is missing, if "{part[:MAX_QUOTED_CHARS]}" asks for one. '
                f'Then add "{best.name}" to "calls".'
            )


def _numbers_from_nowhere(call: Call, item: Item, request: str) -> Iterator[str]:
    """An optional number may be a word of another language.

    To drop it would be a guess too: the call would run with the default, such as a full refund.
    """
    rest = without_ids(request, call.arguments)
    if numbers_in(rest) or has_number_word(rest):
        return
    for key, parameter in item.parameters.items():
        is_number = type(call.arguments.get(key)) in (int, float) and not is_identifier(key)
        if is_number and parameter.optional:
            yield f"The request does not seem to give {key!r}. Unless it does, make it null."


def _best_match(terms: set[str], items: Iterable[Item]) -> Item | None:
    """The item that has most of `terms`. Between equals, their names decide."""
    best = max(items, key=lambda it: (_shared(terms, it), len(terms & _terms(it.name))))
    return best if _shared(terms, best) else None


def _shared(terms: set[str], item: Item) -> int:
    return len(terms & _terms_of(item))


def _terms_of(item: Item) -> set[str]:
    return _terms(f"{item.name} {item.description}")


def _verbs(item: Item) -> set[str]:
    return set(stems([*words_in(item.name)[:1], *words_in(item.description)[:1]]))


def _terms(text: str) -> set[str]:
    return set(stems([it for it in words_in(text) if not _FILLER.fullmatch(it)]))
