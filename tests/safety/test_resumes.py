"""A run that is stored and loaded after every superstep does what an unbroken one does."""

import random
from zlib import crc32

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from langgoap import ActionSpec, GoalSpec, GoapGraph, Subgoal, condition, current_call

CONFIG = {"configurable": {"thread_id": "1"}}


@condition
def even(d0):
    return d0 % 2 == 0


def catalog(seed, calls):
    """What a call does follows from its name and its arguments."""
    rng = random.Random(seed)

    def make(i, spare):
        name, bind = f"a{i}{'b' * spare}", {"x": rng.choice(["user.age", "n"])}
        data = [it for it in ("item_id", "n", *(f"d{j}" for j in range(i))) if rng.random() < 0.4]
        bind = bind if rng.random() < 0.3 else {}
        needs = {f"f{j}": True for j in range(i) if rng.random() < 0.3}
        needs |= {"even": True} if i > 1 and rng.random() < 0.15 else {}
        extra = rng.choice(["n", "user"]) if rng.random() < 0.12 else None

        def execute(state):
            calls.append(
                call := (name, current_call().subgoal, [state[it] for it in (*data, *bind)])
            )
            luck = crc32(repr((seed, name, call[2])).encode())
            if luck % 7 == 0:
                raise OSError("down")
            more = {"n": luck % 3, "user": {"age": luck % 2}}
            return {f"d{i}": luck // 7 % 4} | ({extra: more[extra]} if extra else {})

        return ActionSpec(
            name,
            needs,
            {f"f{i}": True},
            1 + spare,
            execute=execute,
            inputs=dict.fromkeys(["item_id"] * (i == 3) + data, int),
            bind=bind,
            outputs=[f"d{i}", *[extra] * bool(extra and rng.random() < 0.5)],
            read_only=rng.random() < 0.7,
            max_retries=rng.randint(0, 1),
        )

    items = Subgoal(
        "all",
        {"f3": True},
        outputs=["d2"],
        for_each={"item_id": rng.choice([[1, 2, 1], "ids", "[d0, n]"])},
        optional=rng.random() < 0.5,
    )
    goal = GoalSpec({"f4": True}, subgoals=[items] * (seed % 2))
    return [even, *(make(i, spare) for i in range(5) for spare in (0, 1))], goal


def ending(seed, **options):
    calls = []
    actions, goal = catalog(seed, calls)
    graph = GoapGraph(actions, goal=goal, parallel=False).compile(InMemorySaver(), **options)
    world = {"item_id": 9, "n": 1, "user": {"age": 1}, "ids": [3, 4]}
    result = graph.invoke({"world_state": world}, CONFIG)
    while result["status"] == "executing":
        result = graph.invoke(None, CONFIG)
    keys = ("status", "world_state", "subgoals", "replan_count", "left_standing")
    return calls, [result[key] for key in keys]


@pytest.mark.parametrize("seed", [*range(40), 197, 287])
def test_a_resume_changes_nothing(seed):
    assert ending(seed, interrupt_after=["planner", "executor"]) == ending(seed)
