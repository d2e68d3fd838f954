"""A release pipeline. Its actions have no code, so running one only applies its effects."""

from datetime import timedelta

from langgoap import ActionSpec, GoalSpec, GoapGraph


def step(name: str, needs: list[str], gives: str, minutes: int, **options) -> ActionSpec:
    duration = timedelta(minutes=minutes)
    return ActionSpec(name, dict.fromkeys(needs, True), {gives: True}, duration=duration, **options)


ACTIONS = [
    step("build", ["merged"], "built", 4),
    step("write_notes", ["merged"], "documented", 3),
    step("scan", ["built"], "scanned", 5),
    step("test", ["built"], "tested", 12),
    step("test_sharded", ["built"], "tested", 3, cost=4),
    step("release", ["tested", "scanned", "documented"], "released", 2),
]
PARALLEL = GoapGraph(ACTIONS, parallel=True)
START = {"merged": True}
GOAL = GoalSpec({"released": True})
HOTFIX = GoalSpec({"released": True}, deadline=timedelta(minutes=15))
