"""Plans in Mermaid's and Graphviz's languages. Names appear only in labels, and escaped."""

import re
from datetime import timedelta

from langgoap.model.plan import Plan
from langgoap.render.labels import bars, details, headline, names

# All but letters, digits, spaces and a lone joiner within a word, which Markdown leaves alone.
# Mermaid takes any line that holds "direction LR" for a statement, even in quotes.
_MERMAID_SYNTAX = re.compile(r"[^\w -]|(?<![^\W_])[_-]|[_-](?![^\W_])|^ |(?<=direction) ")
# A flowchart finds line breaks, formulas and icons even once escaped. An empty tag splits them.
_MERMAID_MACRO = re.compile(r"#92;(?=n)|#36;(?=#36;)|#58;(?=fa)")


def render_mermaid(plan: Plan) -> str:
    """A Mermaid flowchart of the steps and their dependencies."""
    labels = [_MERMAID_MACRO.sub(r"\g<0><wbr>", _mermaid(name)) for name in names(plan)]
    nodes = [f's{i + 1}["{it}<br>{details(plan.actions[i])}"]' for i, it in enumerate(labels)]
    lines = [*nodes, *_edges(plan, "-->")] or [f's0["{headline(plan)}"]']
    return "\n    ".join(["flowchart TD", *lines])


def render_mermaid_gantt(plan: Plan) -> str:
    """A Mermaid Gantt chart of the schedule. A plan with no durations is drawn by stage."""
    labels = names(plan)
    spans = [[round(it / timedelta(milliseconds=1)) for it in bar] for bar in bars(plan)]
    makespan = max([end for _, end in spans], default=0)
    lines = [
        "gantt",
        f"title {headline(plan)} (axis in {'seconds' if plan.schedule else 'stages'})",
        # Times since the epoch read the same in every time zone.
        "dateFormat x",
        "axisFormat %s.%L" if plan.schedule and makespan < 10_000 else "axisFormat %s",
        "todayMarker off",
    ]
    if not plan.schedule and makespan < 10_000:
        lines.append("tickInterval 1second")
    for number, (name, (start, end)) in enumerate(zip(labels, spans, strict=True), 1):
        kind = "" if end > start else "milestone, "
        # The number keeps a name such as "title" from being read as a keyword.
        lines.append(f"{number}. {_mermaid(name)} :{kind}s{number}, {start}, {end - start}ms")
    return "\n    ".join(lines)


def render_dot(plan: Plan) -> str:
    """A Graphviz digraph of the steps and their dependencies."""
    nodes = [
        f's{i + 1} [label="{_dot(name)}\\n{details(plan.actions[i])}"]'
        for i, name in enumerate(names(plan))
    ]
    style = [
        f'graph [label="{headline(plan)}", labelloc=t, fontname=Helvetica]',
        "node [shape=box, style=rounded, fontname=Helvetica]",
    ]
    return "\n    ".join(["digraph plan {", *style, *nodes, *_edges(plan, "->")]) + "\n}"


def _edges(plan: Plan, arrow: str) -> list[str]:
    steps = enumerate(plan.dependencies, 1)
    return [f"s{i + 1} {arrow} s{number}" for number, waits in steps for i in waits]


def _mermaid(text: str) -> str:
    return _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", text)


def _dot(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
