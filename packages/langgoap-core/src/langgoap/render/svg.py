"""A plan as a self-contained SVG, so that a saved notebook shows it anywhere."""

from html import escape
from statistics import fmean

from rich.cells import cell_len

from langgoap.model.plan import Plan
from langgoap.render.boxes import boxes, stages
from langgoap.render.labels import clock, headline

MAX_BOXES = 200

# In pixels. The font is monospaced, so that a width follows from a count of cells.
_CELL, _BOX, _ROW, _GAP, _TOP = 7.3, 42, 78, 16, 32
_LINE = 'fill="none" stroke="#888"'


def render_svg(plan: Plan) -> str:
    """One row for each stage. An edge that skips a row gets a lane between that row's boxes."""
    drawn = boxes(plan)
    labels = [
        (it.label(), f"{it.details}, from {clock(it.start)}" if plan.schedule else it.details)
        for it in drawn
    ]
    widths = [max(map(cell_len, label)) * _CELL + _GAP for label in labels]
    groups = stages(drawn)
    last_row = {i: row for row, group in enumerate(groups) for it in group for i in drawn[it].waits}
    shapes = []
    title = headline(plan)
    half = cell_len(title) * _CELL / 2
    above: dict[int, float] = {}  # Where each step's edges leave the row above.
    for row, group in enumerate(groups):
        top = _TOP + row * _ROW
        sources = {step: [above[i] for i in drawn[step].waits] for step in group}
        lanes = {step: [x] for step, x in above.items() if last_row.get(step, 0) > row}
        sizes = {step: widths[step] for step in group} | dict.fromkeys(lanes, 0.0)
        sources |= lanes
        left = -(sum(sizes.values()) + _GAP * (len(sizes) - 1)) / 2
        half, above = max(half, -left), {}
        for step in sorted(sources, key=lambda it: fmean(sources[it] or [0])):
            x = above[step] = left + sizes[step] / 2
            left += sizes[step] + _GAP
            shapes += [_edge(source, x, top, through=step in lanes) for source in sources[step]]
            if step not in lanes:
                shapes.append(_box(x, top, sizes[step], *labels[step]))
    width, height = round(2 * half + _GAP), _TOP + (len(groups) - 1) * _ROW + _BOX + _GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="{-width / 2} 0 {width} {height}" style="max-width:100%;height:auto" '
            'font-family="monospace" font-size="12" text-anchor="middle">',
            f'<text y="18" fill="#888">{escape(title)}</text>',
            *shapes,
            "</svg>",
        ]
    )


def _edge(source: float, x: float, top: int, *, through: bool) -> str:
    start, bend = top - _ROW + _BOX, top - (_ROW - _BOX) // 2 - 3
    ending = f"v{_BOX + 6}" if through else "v6m-4 -6l4 6l4 -6"
    curve = f"M{source:.1f} {start}C{source:.1f} {bend} {x:.1f} {bend} {x:.1f} {top - 6}"
    return f'<path d="{curve}{ending}" {_LINE}/>'


def _box(x: float, top: int, width: float, name: str, note: str) -> str:
    return (
        f'<g transform="translate({x:.1f} {top})">'
        f'<rect x="{-width / 2:.1f}" width="{width:.1f}" height="{_BOX}" rx="6" '
        'fill="#eef2ff" stroke="#6366f1"/>'
        f'<text y="17" fill="#111" font-weight="bold">{escape(name)}</text>'
        f'<text y="33" fill="#555">{note}</text></g>'
    )
