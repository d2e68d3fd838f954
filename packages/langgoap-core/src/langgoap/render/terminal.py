"""Plans for a terminal. All but the names is ASCII."""

from collections.abc import Sequence
from datetime import timedelta

from rich.cells import cell_len

from langgoap.model.plan import Plan
from langgoap.render.labels import bars, clock, details, headline, names, stages

_GANTT_WIDTH = 40
_WIDEST_COLUMN = 60


def render_ascii(plan: Plan) -> str:
    """The steps and what each waits for, with a bracket around those that can run together."""
    labels = _numbered(plan)
    rows = []
    for group in stages(plan):
        bracket = f"/{'|' * (len(group) - 2)}\\" if len(group) > 1 else " "
        for mark, step in zip(bracket, group, strict=True):
            rows.append((f"{mark} {labels[step]}", details(plan.actions[step]), _after(plan, step)))
    return _table(headline(plan), rows)


def render_ascii_gantt(plan: Plan) -> str:
    """The schedule as bars. A plan with no durations is drawn by stage."""
    labels, spans = _numbered(plan), bars(plan)
    makespan = max([timedelta.resolution, *(end for _, end in spans)])
    rows = []
    for step, (start, end) in enumerate(spans):
        left = min(round(start / makespan * _GANTT_WIDTH), _GANTT_WIDTH - 1)
        right = max(round(end / makespan * _GANTT_WIDTH), left + 1)
        bar = " " * left + ("#" if end > start else "*") * (right - left)
        when = f"{clock(start)} - {clock(end)}" if plan.schedule else f"stage {end.seconds}"
        rows.append((labels[step], f"|{bar:<{_GANTT_WIDTH}}|", when, _after(plan, step)))
    return _table(headline(plan), rows)


def _numbered(plan: Plan) -> list[str]:
    labels = names(plan)
    digits = len(str(len(labels)))
    return [f"{number:>{digits}}. {name}" for number, name in enumerate(labels, 1)]


def _after(plan: Plan, step: int) -> str:
    waits = ", ".join(str(i + 1) for i in plan.dependencies[step])
    return waits and f"after {waits}"


def _table(title: str, rows: Sequence[Sequence[str]]) -> str:
    # One very long cell must not widen every row.
    widths = [min(max(map(cell_len, it)), _WIDEST_COLUMN) for it in zip(*rows, strict=True)]
    lines = [title]
    for row in rows:
        cells = (it + " " * (width - cell_len(it)) for it, width in zip(row, widths, strict=True))
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
