"""A request's budget, deadline and objectives."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from langgoap.model.action import MAKESPAN
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec, Direction, Maximize, Minimize
from langgoap.model.values import exact
from langgoap_tools.requests.form import MEASURES, UNITS, Form, Limit
from langgoap_tools.requests.policy import cannot_serve
from langgoap_tools.requests.wording import NUMBER, has_words, is_identifier, numbers_in

_UP_TO_TEN = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTS = {word: count for count, word in enumerate(_UP_TO_TEN, 1)}
_COUNTS |= {"a": 1, "an": 1, "fifteen": 15, "twenty": 20, "thirty": 30, "fifty": 50}
_PLAIN_CAP = re.compile(
    r"\b(?:under|below|within|(?:with)?in the next|inside(?: of)?|at most"
    r"|(?<!no )(?<!not )less than|(?:no|not|never|don['\u2019]?t)(?: \w+)? (?:more|longer) than"
    r"|budget(?: of| is)?|max(?:imum)?(?: of)?):? "
    rf"(?:\$(?P<dollars>{NUMBER})(?!\w|[.,]\d)|(?P<count>{NUMBER}|{'|'.join(_COUNTS)}) "
    r"(?P<unit>dollar|cent|second|minute|hour|day)s?\b)",
    re.I,
)
_PLAIN_HURRY = re.compile(r"\b(?:asap|as (?:fast|quickly|soon) as (?:possible|you can))\b", re.I)


def limits_of(form: Form, request: str, catalog: Catalog) -> dict[str, Any]:
    """The `constraints` and `objectives` that the request states, as fields of a goal.

    Raises:
        Forbidden: If one is a hard bound on something that the actions don't declare.
    """
    numbers = numbers_in(request)
    # One of which the request has neither the words nor the amount is made up.
    stated = [it for it in form.limits if has_words(request, it.words) or numbers & _amounts(it)]
    stated += _overlooked(request, form, stated, catalog)
    bounds = [bound for it in stated for bound in _bounds(it, catalog)]
    aims = (aim for it in stated for aim in _objectives(it, catalog))
    return {"constraints": bounds, "objectives": dict(aims)}


def _overlooked(request: str, form: Form, stated: Sequence[Limit], catalog: Catalog) -> list[Limit]:
    """The limits in plain English that the model passed over, or gave another unit."""
    read = {(amount, it.unit) for it in stated for amount in _amounts(it)}
    # "Hotels under $200" is an argument. An id that is the same number is not.
    arguments = [
        value
        for call in form.calls
        for key, value in call.arguments.items()
        if not is_identifier(key)
    ]
    plain = [Limit(words=it, minimize="time") for it in _PLAIN_HURRY.findall(request)[:1]]
    for found in _PLAIN_CAP.finditer(request):
        amount = _amount(found["dollars"] or found["count"])
        unit = f"{found['unit'] or 'dollar'}s".lower()
        is_new = amount not in arguments and (amount, unit) not in read
        if is_new and _is_measured(UNITS[unit][0], catalog):
            plain.append(Limit(words=found[0], at_most=amount, unit=unit))
    texts = [it for it in arguments if isinstance(it, str)]
    return [it for it in plain if not any(has_words(text, it.words) for text in texts)]


def _bounds(limit: Limit, catalog: Catalog) -> Iterator[ConstraintSpec]:
    is_own = limit.unit in catalog.resource_keys
    key, factor = (limit.unit, 1) if is_own else UNITS.get(limit.unit, (limit.unit, 1))
    kinds: list[tuple[float | None, str, Any]] = [
        (limit.at_most, "max", "hard"),
        (limit.at_least, "min", "hard"),
        (limit.ideally_at_most, "max", "soft"),
    ]
    for amount, side, level in kinds:
        if amount is not None and _is_measured(key, catalog):
            bound: dict[str, Any] = {side: _scaled(amount, factor)}
            yield ConstraintSpec(key, level=level, **bound)
        elif amount is not None and level == "hard":
            raise cannot_serve(f"they declare nothing to hold {limit.words!r} against.")


def _objectives(limit: Limit, catalog: Catalog) -> Iterator[tuple[str, Direction]]:
    for name, direction in ((limit.minimize, Minimize), (limit.maximize, Maximize)):
        key = name if name in catalog.resource_keys else MEASURES.get(name or "")
        if key and key in catalog.resource_keys:
            yield key, direction


def _is_measured(key: str, catalog: Catalog) -> bool:
    # With no durations, every plan would meet a time limit on paper.
    return any(it.duration for it in catalog) if key == MAKESPAN else key in catalog.resource_keys


def _amounts(limit: Limit) -> set[float | None]:
    return {limit.at_most, limit.at_least, limit.ideally_at_most}


def _amount(text: str) -> float:
    return _COUNTS.get(text.lower()) or float(text.replace(",", ""))


def _scaled(amount: float, factor: float) -> float:
    return float(exact(amount) * exact(factor))
