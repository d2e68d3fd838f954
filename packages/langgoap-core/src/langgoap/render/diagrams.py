"""Plans in Mermaid's and Graphviz's languages. Names appear only in labels, and escaped."""

import re
from collections.abc import Sequence
from datetime import timedelta

from langgoap.model.plan import Plan
from langgoap.render.boxes import Box, boxes
from langgoap.render.labels import headline

# All but letters, digits, spaces and a lone joiner within a word, which Markdown leaves alone.
# Mermaid takes any line that holds "direction LR" for a statement, even in quotes.
_MERMAID_SYNTAX = re.compile(r"[^\w -]|(?<![^\W_])[_-]|[_-](?![^\W_])|^ |(?<=direction) ")
# A flowchart finds line breaks, formulas and icons even once escaped. An empty tag splits them.
_MERMAID_MACRO = re.compile(r"#92;(?=n)|#36;(?=#36;)|#58;(?=fa)")


def render_mermaid(plan: Plan) -> str:
    """A Mermaid flowchart of the steps and their dependencies.

    Args:
        plan: What to draw.

    Returns:
        Mermaid source.
    """
    drawn = boxes(plan)
    nodes = [f's{n}["{it.label(_flowchart)}<br>{it.details}"]' for n, it in enumerate(drawn, 1)]
    lines = [*nodes, *_edges(drawn, "-->")] or [f's0["{headline(plan, _flowchart)}"]']
    return "\n    ".join(["flowchart TD", *lines])


def render_mermaid_gantt(plan: Plan) -> str:
    """A Mermaid Gantt chart of the schedule. A plan with no durations is drawn by stage.

    Args:
        plan: What to draw.

    Returns:
        Mermaid source.
    """
    drawn, unit = boxes(plan), timedelta(milliseconds=1)
    spans = [(round(it.start / unit), round(it.end / unit)) for it in drawn]
    makespan = max([end for _, end in spans], default=0)
    lines = [
        "gantt",
        f"title {headline(plan, _mermaid)} (axis in {'seconds' if plan.schedule else 'stages'})",
        # Times since the epoch read the same in every time zone.
        "dateFormat x",
        "axisFormat %s.%L" if plan.schedule and makespan < 10_000 else "axisFormat %s",
        "todayMarker off",
    ]
    if not plan.schedule and makespan < 10_000:
        lines.append("tickInterval 1second")
    for number, (box, (start, end)) in enumerate(zip(drawn, spans, strict=True), 1):
        kind = "" if end > start else "milestone, "
        # The number keeps a name such as "title" from being read as a keyword.
        lines.append(f"{number}. {box.label(_mermaid)} :{kind}s{number}, {start}, {end - start}ms")
    return "\n    ".join(lines)


def render_dot(plan: Plan) -> str:
    """A Graphviz digraph of the steps and their dependencies.

    Args:
        plan: What to draw.

    Returns:
        DOT source.
    """
    drawn = boxes(plan)
    nodes = [f's{n} [label="{it.label(_dot)}\\n{it.details}"]' for n, it in enumerate(drawn, 1)]
    style = [
        f'graph [label="{headline(plan, _dot)}", labelloc=t, fontname=Helvetica]',
        "node [shape=box, style=rounded, fontname=Helvetica]",
    ]
    return "\n    ".join(["digraph plan {", *style, *nodes, *_edges(drawn, "->")]) + "\n}"


def _edges(drawn: Sequence[Box], arrow: str) -> list[str]:
    return [f"s{i + 1} {arrow} s{n}" for n, box in enumerate(drawn, 1) for i in box.waits]


def _flowchart(text: str) -> str:
    return _MERMAID_MACRO.sub(r"\g<0><wbr>", _mermaid(text))


def _mermaid(text: str) -> str:
    return _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", text)


def _dot(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
