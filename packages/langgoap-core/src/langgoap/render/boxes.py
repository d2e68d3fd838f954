"""What every picture draws: a box for each step, or for one action's steps in a long list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from heapq import heapify, heappop, heappush

from langgoap.model import checks
from langgoap.model.plan import Plan, PlannedSubgoal
from langgoap.render.labels import LONG_LIST, details, printable, ranges


@dataclass(eq=False)
class Box:
    """One step, several like steps, or a subgoal whose steps are not planned yet.

    Attributes:
        waits: The positions of the earlier boxes that it waits for.
        stage: The length of the longest chain before it. Boxes of one stage are independent.
        start: When it starts. With no schedule, each stage stands for one second.
    """

    name: str
    details: str
    subgoal: str | None = None
    items: Sequence[int] = ()
    waits: list[int] = field(default_factory=list)
    stage: int = 0
    start: timedelta = timedelta()
    end: timedelta = timedelta()

    def label(self, escape: Callable[[str], str] = str) -> str:
        """As `Step.label`, with the user's names escaped."""
        name = escape(printable(self.name))
        if self.subgoal is None:
            return name
        items = f"[{ranges(self.items)}]" if self.items else ""
        return f"{name} ({escape(printable(self.subgoal))}{items})"


def boxes(plan: Plan) -> list[Box]:
    """In an order in which each comes after those that it waits for."""
    # `plan()` may have returned None, and every picture starts here.
    steps = checks.instance("The plan to draw", plan, Plan).steps
    long = {it.subgoal for it in steps if (it.item or 0) >= LONG_LIST}
    groups: dict[object, list[int]] = {}
    for at, step in enumerate(steps):
        groups.setdefault(
            (step.subgoal, step.action.name) if step.subgoal in long else at, []
        ).append(at)
    made = {_box(plan, members): members for members in groups.values()}
    box_of = {at: box for box, members in made.items() for at in members}
    waits = {
        box: {box_of[it] for at in members for it in plan.dependencies[at]} - {box}
        for box, members in made.items()
    }
    for subgoal in (it for it in plan.subgoals if it.pending):
        box = Box("steps to come", "planned during the run", subgoal.name)
        waits[box] = {box_of[at] for at in subgoal.after}
        for taker in (box_of[at] for at in _takers(plan, subgoal)):
            waits[taker] = waits[taker] - waits[box] | {box}
    ordered = _in_order(waits)
    for box in ordered:
        earlier = [ordered[at] for at in box.waits]
        box.stage = max([it.stage + 1 for it in earlier], default=0)
        if not plan.schedule:
            box.start, box.end = timedelta(seconds=box.stage), timedelta(seconds=box.stage + 1)
        elif box not in made:
            box.start = box.end = max([it.end for it in earlier], default=box.start)
    return ordered


def _box(plan: Plan, members: list[int]) -> Box:
    step, count = plan.steps[members[0]], len(members)
    text = details(step.action) if count == 1 else f"{count:,} steps, each {details(step.action)}"
    items = [it for at in members if (it := plan.steps[at].item) is not None]
    box = Box(step.action.name, text, step.subgoal, items)
    if plan.schedule:
        box.start = min(plan.schedule[at].start for at in members)
        box.end = max(plan.schedule[at].end for at in members)
    return box


def _takers(plan: Plan, subgoal: PlannedSubgoal) -> list[int]:
    return [
        at
        for at, action in enumerate(plan.actions)
        if any(subgoal.name in action.keys_for(it) for it in action.inputs)
    ]


def _in_order(waits: dict[Box, set[Box]]) -> list[Box]:
    """Items that take turns make their boxes wait in a circle, which is cut at its first box."""
    every = list(waits)
    followers: dict[Box, list[int]] = {box: [] for box in every}
    for at, box in enumerate(every):
        for earlier in waits[box]:
            followers[earlier].append(at)
    left = [len(waits[box]) for box in every]
    heapify(ready := [at for at, count in enumerate(left) if not count])
    place: dict[Box, int] = {}
    while len(place) < len(every):
        box = every[heappop(ready)] if ready else next(it for it in every if it not in place)
        box.waits = sorted(place[it] for it in waits[box] if it in place)
        place[box] = len(place)
        for at in followers[box]:
            left[at] -= 1
            if not left[at] and every[at] not in place:
                heappush(ready, at)
    return list(place)


def stages(drawn: Sequence[Box]) -> list[list[int]]:
    """The positions of the boxes, by stage."""
    groups: dict[int, list[int]] = {}
    for at, box in enumerate(drawn):
        groups.setdefault(box.stage, []).append(at)
    return list(groups.values())
