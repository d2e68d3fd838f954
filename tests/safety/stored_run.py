"""A run that pauses with something in every part of its state.

`format_1.sql` was stored from it, and must keep opening: add to this file, and change nothing.
"""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from types import MappingProxyType
from uuid import UUID
from zoneinfo import ZoneInfo

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    ConstraintSpec,
    GoalPolicy,
    GoalSpec,
    Minimize,
    MultiGoal,
    SoftGoal,
)

WORLD = {
    "pair": (1, ("a", None)),
    "tags": frozenset({"x", 2}),
    "seen": {(1, 2)},
    "rates": MappingProxyType({"eur": (1, 1)}),
    "wait": timedelta(days=-1, microseconds=1),
    "day": date(2027, 1, 4),
    "hour": time(9, 30),
    "moments": [datetime(2027, 1, 4, tzinfo=it) for it in (None, UTC, ZoneInfo("Europe/Paris"))],
    "by_id": {7: {"price": Decimal("0.10")}, (1, 2): b"\x00\xff"},
    "numbers": [2**70, -(2**53), float("inf"), 0.1 + 0.2, 1.0, 1e300, True],
    "id": UUID(int=1),
    "empty": [{}, [], (), "", None],
    "text": "日本語 \x00 '\"\n",
    "lookalikes": [{"__goap__": "tuple", "of": []}, {"lc": 1, "type": "secret", "id": ["HOME"]}],
    "a.b": {"z": 1, "a": 2},
}
GOAL = MultiGoal(
    [
        GoalSpec({"stage": ("quoted", 1)}, inputs={"due": date(2027, 2, 1)}),
        GoalSpec(
            {"paid": True},
            outputs=["receipt"],
            constraints=[
                ConstraintSpec("cost_usd", max=1),
                ConstraintSpec("cost", max=9, level="soft"),
            ],
            objectives={"cost_usd": Minimize},
            soft_goals=[SoftGoal({"thanked": True}, 0.5, "manners")],
            deadline=timedelta(hours=1),
            capacities={"desk": 2},
            policy=GoalPolicy(max_replans=3),
        ),
    ]
)


def _down(state):
    raise OSError("down")


QUOTED = {"stage": ("quoted", 1)}
ACTIONS = [
    ActionSpec("quote_cheap", {}, QUOTED, execute=_down, resources={"cost_usd": 0.1}),
    ActionSpec("quote", {}, QUOTED, 2, resources={"cost_usd": 0.2}, can_rerun=False),
    ActionSpec(
        "pay",
        QUOTED,
        {"paid": True},
        execute=lambda state: {"receipt": (state["pair"], state["due"])},
        inputs={"pair": tuple, "due": date},
        outputs=["receipt"],
        resources={"cost_usd": 0.3},
        duration=timedelta(seconds=1.5),
        uses={"desk": 1},
        qos=FIRE_ONCE,
        require_human_approval=True,
    ),
]


def check_ending(result):
    receipt = (WORLD["pair"], date(2027, 2, 1))
    made = {"due": receipt[1], **QUOTED, "paid": True, "receipt": receipt}
    assert result["status"] == "goal_achieved"
    assert result["world_state"] == WORLD | made
    assert all(type(result["world_state"][key]) is type(value) for key, value in WORLD.items())
    assert result["world_state"]["moments"][2].tzinfo == ZoneInfo("Europe/Paris")
    assert result["goal"] == GOAL
    assert (result["spent"], result["replan_count"]) == ({"cost_usd": 0.6}, 1)
    assert result["blacklisted_actions"] == ["quote_cheap"]
    assert result["plan"].actions == tuple(ACTIONS[1:])
    assert result["plan"].metadata.csp.makespan == timedelta(seconds=1.5)
    history = [(it.action_name, it.error) for it in result["execution_history"]]
    assert history == [("quote_cheap", "down"), ("quote", None), ("pay", None)]
