"""What every picture says about a plan and its steps."""

import re
from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import groupby

from langgoap.model.action import ActionSpec
from langgoap.model.plan import Plan

LONG_LIST = 10
"""Past so many items, a line for each is more than a reader takes in."""

_MOST_WORDS = 6
_ITEM = re.compile(r"(.*)\[(\d{1,9})\](\)?)")
# Control codes, line breaks, marks that reorder text, and what UTF-8 or XML can't hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""`text` on one line, with each character that a terminal would obey spelled out, as `\n`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def ranges(items: Iterable[int]) -> str:
    """Places in a list, as "0..3, 7"."""
    numbered = groupby(enumerate(sorted(set(items))), key=lambda it: it[1] - it[0])
    runs = [[item for _, item in run] for _, run in numbered]
    return ", ".join(_cut([f"{it[0]}..{it[-1]}" if len(it) > 1 else f"{it[0]}" for it in runs]))


def folded(labels: Iterable[str], most: int = LONG_LIST) -> list[str]:
    """Labels, with one for all the items of a list where there are more than `most`."""
    parts = [(it, _ITEM.fullmatch(it)) for it in labels]
    items: dict[tuple[str, ...], list[int]] = {}
    for found in filter(None, (it for _, it in parts)):
        items.setdefault(found.group(1, 3), []).append(int(found[2]))
    long = {
        kind: f"{kind[0]}[{ranges(it)}]{kind[1]}" for kind, it in items.items() if len(it) > most
    }
    kept = []
    for label, match in parts:
        if not match or (kind := match.group(1, 3)) not in long:
            kept.append(label)
        elif items.pop(kind, None):
            kept.append(long[kind])
    return kept


def tally(labels: Iterable[str]) -> str:
    """Labels for a sentence: short, however many they are."""
    return ", ".join(_cut(folded(labels, most=2)))


def _cut(words: list[str]) -> list[str]:
    if len(words) <= _MOST_WORDS:
        return words
    return [*words[: _MOST_WORDS - 2], f"{len(words) - _MOST_WORDS + 1:,} more", words[-1]]


def clock(span: timedelta) -> str:
    """A time such as "0.5s" or "1h30m"."""
    minutes, seconds = divmod(span, timedelta(minutes=1))
    hours, minutes = divmod(minutes, 60)
    parts = zip((*divmod(hours, 24), minutes, seconds.total_seconds()), "dhms", strict=True)
    shown = [f"{size:f}".rstrip("0").rstrip(".") + unit for size, unit in parts if size]
    return "".join(shown) or "0s"


def details(action: ActionSpec) -> str:
    parts = ["cost varies" if callable(action.cost) else f"cost {action.cost:.12g}"]
    if action.duration is not None:
        parts.append(clock(action.duration))
    if action.require_human_approval:
        parts.append("needs approval")
    return ", ".join(parts)


def headline(plan: Plan, escape: Callable[[str], str] = str) -> str:
    """The plan in a line. `escape` is applied to the user's names."""

    def shown(name: str) -> str:
        return escape(printable(name))

    # A subgoal with no list has the one place 0.
    has_list = {it.subgoal for it in plan.steps if it.item is not None}
    unmet = [
        shown(it.name) + f"[{ranges(it.given_up)}]" * (it.name in has_list or any(it.given_up))
        for it in plan.subgoals
        if it.given_up
    ]
    ending = f", leaves {', '.join(_cut(unmet))} unmet" if unmet else ""
    count = len(plan.actions)
    if not count:
        return f"Nothing to do{ending}"
    text = f"{count:,} step{'s' * (count > 1)}, cost {plan.total_cost:.12g}"
    usage = plan.metadata.csp.resource_usage if plan.metadata.csp else {}
    text += "".join(f", {shown(key)} {amount:.12g}" for key, amount in usage.items() if amount)
    if plan.schedule:
        text += f", takes {clock(max(entry.end for entry in plan.schedule))}"
    return f"{text}, optimal{ending}" if plan.optimal else text + ending
