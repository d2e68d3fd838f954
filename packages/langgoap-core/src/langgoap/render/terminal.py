"""Plans for a terminal. All but the names is ASCII."""

from collections.abc import Sequence
from datetime import timedelta

from rich.cells import cell_len

from langgoap.model.plan import Plan
from langgoap.render.boxes import Box, boxes, stages
from langgoap.render.labels import clock, headline

_GANTT_WIDTH = 40
_WIDEST_COLUMN = 60


def render_ascii(plan: Plan) -> str:
    """The steps and what each waits for, with a bracket around those that can run together.

    Args:
        plan: What to draw.

    Returns:
        Lines of plain text.
    """
    labels, rows = _numbered(drawn := boxes(plan)), []
    for group in stages(drawn):
        bracket = f"/{'|' * (len(group) - 2)}\\" if len(group) > 1 else " "
        for mark, step in zip(bracket, group, strict=True):
            rows.append((f"{mark} {labels[step]}", drawn[step].details, _after(drawn[step])))
    return _table(headline(plan), rows)


def render_ascii_gantt(plan: Plan) -> str:
    """The schedule as bars. A plan with no durations is drawn by stage.

    Args:
        plan: What to draw.

    Returns:
        Lines of plain text.
    """
    drawn, rows = boxes(plan), []
    makespan = max([timedelta.resolution, *(it.end for it in drawn)])
    for label, box in zip(_numbered(drawn), drawn, strict=True):
        start, end = box.start, box.end
        left = min(round(start / makespan * _GANTT_WIDTH), _GANTT_WIDTH - 1)
        right = max(round(end / makespan * _GANTT_WIDTH), left + 1)
        bar = " " * left + ("#" if end > start else "*") * (right - left)
        when = f"{clock(start)} - {clock(end)}" if plan.schedule else f"stage {end.seconds}"
        rows.append((label, f"|{bar:<{_GANTT_WIDTH}}|", when, _after(box)))
    return _table(headline(plan), rows)


def _numbered(drawn: Sequence[Box]) -> list[str]:
    digits = len(str(len(drawn)))
    return [f"{number:>{digits}}. {it.label()}" for number, it in enumerate(drawn, 1)]


def _after(box: Box) -> str:
    waits = ", ".join(str(i + 1) for i in box.waits)
    return waits and f"after {waits}"


def _table(title: str, rows: Sequence[Sequence[str]]) -> str:
    # One very long cell must not widen every row.
    widths = [min(max(map(cell_len, it)), _WIDEST_COLUMN) for it in zip(*rows, strict=True)]
    lines = [title]
    for row in rows:
        cells = (it + " " * (width - cell_len(it)) for it, width in zip(row, widths, strict=True))
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
