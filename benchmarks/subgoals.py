"""Planning for many like jobs that are stated as subgoals, grounding included."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langgoap import ActionSpec, ConstraintSpec, GoalSpec, Subgoal, plan

SIZES = (100, 1000)
REPEATS = 2


def case(
    count: int,
    *,
    cap: float | None = None,
    lock: bool = False,
    optional: bool = False,
    separate: bool = False,
    down: bool = False,
) -> Callable[[], Any]:
    """Each URL is fetched for $0.03, or from a dearer mirror for $0.01, and then summarized.

    Args:
        count: How many URLs.
        cap: The dollars that may be spent, for each. A summary takes $0.01.
        lock: Whether a summary is written between a drain and a restore, under a shared lock.
        optional: Whether an item may be given up.
        separate: Whether each URL has a `Subgoal` of its own, in place of one `for_each`.
        down: Whether the cheap provider is blacklisted.
    """

    def tool(name: str, *facts: dict[str, Any], cents: int = 0, **more: Any) -> ActionSpec:
        more = {"inputs": {"url": str}, "cost": 2, **more}
        return ActionSpec(name, *facts, resources={"cost_usd": cents / 100}, **more)

    live, off = ({"live": it} if lock else {} for it in (True, False))
    actions = [
        tool("fetch", cents=3, outputs=["page"], read_only=True),
        tool("mirror", cents=1, outputs=["page"], read_only=True, cost=5),
        tool("summarize", off, cents=1, inputs={"page": str}, outputs=["summary"]),
    ]
    if lock:
        actions += [
            tool("drain", {"lock": "free"}, {"lock": "held"} | off, about={"lock": []}),
            tool("restore", {"lock": "held"} | off, {"lock": "free"} | live, about={"lock": []}),
        ]
    urls = [f"https://example.com/{it}" for it in range(count)]
    asked: dict[str, Any] = {"conditions": live, "outputs": ["summary"], "optional": optional}
    subgoals = (
        [Subgoal(f"job{at}", inputs={"url": it}, **asked) for at, it in enumerate(urls)]
        if separate
        else [Subgoal("jobs", for_each={"url": urls}, max_items=count, **asked)]
    )
    caps = [ConstraintSpec("cost_usd", max=round(cap * count, 4))] if cap else []
    goal = GoalSpec(subgoals=subgoals, constraints=caps)
    return lambda: plan({"lock": "free"}, goal, actions, ["fetch"] * down)


SHAPES: dict[str, dict[str, Any]] = {
    "a list": {},
    "separate subgoals": {"separate": True},
    "one provider blacklisted": {"down": True},
    "loose cap": {"cap": 0.05},
    "binding cap": {"cap": 0.0301},
    "lock": {"lock": True},
    "lock, binding cap": {"lock": True, "cap": 0.0301},
    "separate, lock, binding cap": {"separate": True, "lock": True, "cap": 0.0301},
    "optional, all fit": {"optional": True},
    "optional, two thirds fit": {"optional": True, "cap": 0.0133},
    "optional, lock, two thirds fit": {"optional": True, "lock": True, "cap": 0.0133},
}


def _timed(planner: Callable[[], Any]) -> tuple[float, bool]:
    began = time.process_time()
    is_proven = planner().optimal
    return time.process_time() - began, is_proven


def main(tasks: Path | None) -> None:
    case(SIZES[0], cap=0.0301)()  # loads OR-Tools
    print(f"| Shape | {' | '.join(f'{it:,} items, ms' for it in SIZES)} | Growth | Proven |")
    print("|---|--:|--:|--:|---|")
    for name, shape in SHAPES.items():
        planners = [case(size, **shape) for size in SIZES]
        (small, _), (large, _) = best = [min(_timed(it) for _ in range(REPEATS)) for it in planners]
        proven = "yes" if all(it for _, it in best) else "no"
        times = f"{small * 1000:.0f} | {large * 1000:.0f} | {large / small:.1f}x"
        print(f"| {name} | {times} | {proven} |", flush=True)
