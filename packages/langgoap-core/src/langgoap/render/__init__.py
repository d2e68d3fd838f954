"""A plan as text or as a picture. Nothing here needs a binary or the network."""

from collections.abc import Callable, Mapping

from langgoap.model import checks
from langgoap.model.plan import Plan
from langgoap.render.boxes import boxes
from langgoap.render.diagrams import render_dot, render_mermaid, render_mermaid_gantt
from langgoap.render.labels import printable
from langgoap.render.svg import MAX_BOXES, render_svg
from langgoap.render.terminal import render_ascii, render_ascii_gantt

__all__ = [
    "FORMATS",
    "notebook_bundle",
    "printable",
    "render_ascii",
    "render_ascii_gantt",
    "render_dot",
    "render_mermaid",
    "render_mermaid_gantt",
    "visualize",
]

FORMATS: Mapping[str, Callable[[Plan], str]] = {
    "ascii": render_ascii,
    "mermaid": render_mermaid,
    "dot": render_dot,
    "gantt": render_ascii_gantt,
    "mermaid_gantt": render_mermaid_gantt,
}


def visualize(plan: Plan, format: str = "auto") -> str:
    """A plan as text.

    Args:
        plan: What to draw.
        format: `"ascii"`, `"mermaid"`, `"dot"`, `"gantt"` or `"mermaid_gantt"`. `"auto"` is
            `"gantt"` for a plan with a schedule, and `"ascii"` for any other.

    Returns:
        The text to print, or the source of the diagram.

    Example:
        ```python
        print(visualize(plan({"order_id": 7}, goal, actions)))
        ```
    """
    checks.instance("visualize: plan", plan, Plan)
    if checks.choice("visualize: format", format, ["auto", *FORMATS]) == "auto":
        format = "gantt" if plan.schedule else "ascii"
    return FORMATS[format](plan)


def notebook_bundle(plan: Plan) -> dict[str, str]:
    """What a notebook shows and saves for a plan, by MIME type."""
    bundle = {"text/plain": visualize(plan)}
    if 0 < len(boxes(plan)) <= MAX_BOXES:
        bundle["image/svg+xml"] = render_svg(plan)
    return bundle
