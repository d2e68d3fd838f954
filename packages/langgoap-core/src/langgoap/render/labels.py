"""What every picture says about a plan and its steps."""

import re
from datetime import timedelta

from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.plan import Plan

# Control codes, line breaks, marks that reorder text, and what UTF-8 or XML can't hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""`text` on one line, with each character that a terminal would obey spelled out, as `\n`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def names(plan: Plan) -> list[str]:
    # `plan()` may have returned None, and every picture starts here.
    return [printable(it) for it in checks.instance("The plan to draw", plan, Plan).action_names]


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


def headline(plan: Plan) -> str:
    count = len(plan.actions)
    if not count:
        return "Nothing to do"
    text = f"{count} step{'s' * (count > 1)}, cost {plan.total_cost:.12g}"
    usage = plan.metadata.csp.resource_usage if plan.metadata.csp else {}
    text += "".join(f", {printable(key)} {amount:.12g}" for key, amount in usage.items() if amount)
    if plan.schedule:
        text += f", takes {clock(max(entry.end for entry in plan.schedule))}"
    return f"{text}, optimal" if plan.optimal else text


def stages(plan: Plan) -> list[list[int]]:
    """The steps, grouped by the longest chain before them. Those in a group are independent."""
    depths: list[int] = []
    groups: dict[int, list[int]] = {}
    for step, waits in enumerate(plan.dependencies):
        depths.append(max([depths[i] + 1 for i in waits], default=0))
        groups.setdefault(depths[-1], []).append(step)
    return list(groups.values())


def bars(plan: Plan) -> list[tuple[timedelta, timedelta]]:
    """Each step's start and end. With no schedule, each stage stands for one second."""
    if plan.schedule:
        return [(entry.start, entry.end) for entry in plan.schedule]
    depths = sorted((step, depth) for depth, group in enumerate(stages(plan)) for step in group)
    return [(timedelta(seconds=depth), timedelta(seconds=depth + 1)) for _, depth in depths]
