"""A goal converts to JSON and back."""

import json
import random
from datetime import date, timedelta

import pytest
from pydantic import SecretStr

from langgoap import (
    ConstraintSpec,
    DefinitionError,
    GoalPolicy,
    GoalSpec,
    Maximize,
    Minimize,
    MultiGoal,
    Objective,
    SoftGoal,
    Subgoal,
)

SCALARS = [True, False, None, 0, 1, -7, 2**70, 0.1, 1.0, "", "1", "ë", "a.b"]


def value(rng, depth=0):
    kind = rng.randrange(4) if depth < 3 else 2
    parts = [value(rng, depth + 1) for _ in range(rng.randrange(3))] if kind < 2 else ()
    return [parts, dict(zip("xyz", parts, strict=False)), *rng.choices(SCALARS, k=2)][kind]


def some(rng, **fields):
    return {name: it for name, it in fields.items() if rng.random() < 0.5}


def random_subgoal(rng, name):
    wants = rng.choice(
        [{"call": "f"}, {"conditions": {"f": rng.choice(SCALARS)}}, {"outputs": "o"}]
    )
    fields = some(
        rng,
        inputs={"a": value(rng)},
        bind={"b": "user.zip"},
        for_each={"c": rng.choice(["hits[].url", [], [value(rng), value(rng)], range(3)])},
        when="go",
        optional=True,
        max_items=rng.randint(3, 9),
        expected={"o": value(rng)},
    )
    return Subgoal(name, **{k: [it] if k == "outputs" else it for k, it in wants.items()}, **fields)


def random_goal(rng):
    bound = some(rng, min=0, level="soft", weight=rng.random(), name="cap")
    fields = some(
        rng,
        outputs=["x", "y"],
        inputs={"goals": value(rng)},
        subgoals=[random_subgoal(rng, f"s{n}") for n in range(rng.randrange(3))],
        expected={"x": value(rng)},
        constraints=[ConstraintSpec("usd", max=rng.random(), **bound)],
        objectives={"b": Maximize, "a": Minimize, "time": Objective("makespan", Maximize)},
        soft_goals=[SoftGoal({"nice": True}, **some(rng, weight=2.5, name="wish"))],
        deadline=timedelta(microseconds=rng.randrange(10 ** rng.randint(0, 14))),
        capacities={"gpu": rng.randrange(3)},
        policy=GoalPolicy(rng.randrange(20)),
    )
    return GoalSpec({"done": rng.choice(SCALARS)}, **fields)


def test_random_goals_come_back_equal():
    for seed in range(400):
        rng = random.Random(seed)
        goal = random_goal(rng)
        if seed % 4 == 0:
            goal = MultiGoal([goal, random_goal(rng)], rng.choice(["any", "sequential"]))
        text = json.dumps(goal.to_dict(), allow_nan=False)
        back = type(goal).from_dict(json.loads(text))
        assert back == goal and repr(back) == repr(goal), seed


def test_defaults_are_left_out():
    goal = GoalSpec({"paid": True}, deadline=timedelta(minutes=1))
    assert goal.to_dict() == {"conditions": {"paid": True}, "deadline": 60}


def in_a_circle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"inputs": {"day": [date(2030, 1, 1)]}}, r"goal.inputs\['day'\]\[0\] is a date"),
        ({"inputs": {"key": SecretStr("hunter2")}}, "is a SecretStr"),
        ({"inputs": {"x": {1: "a"}}}, "has a key that is not text"),
        ({"inputs": {"x": float("inf")}}, "is inf"),
        ({"inputs": {"x": in_a_circle()}}, "holds itself"),
        ({"inputs": {"x": 10**5000}}, "integer of over 4,300 digits"),
        ({"conditions": {"at": (1, 2)}}, "is a tuple"),
        ({"constraints": [ConstraintSpec("usd", max=1, where=bool)]}, "where is a function.$"),
        ({"subgoals": [Subgoal("s", call="f", when=lambda go: go)]}, "when is a function. Write"),
    ],
)
def test_what_json_would_not_give_back_is_refused(fields, problem):
    with pytest.raises(DefinitionError, match=problem):
        GoalSpec(outputs=["x"], **fields).to_dict()


def test_from_dict_names_what_is_wrong():
    with pytest.raises(DefinitionError, match="must be a GoalSpec, not a MultiGoal"):
        GoalSpec.from_dict({"goals": [{"outputs": ["x"]}]})
    with pytest.raises(DefinitionError, match="must be a dict, not a str"):
        GoalSpec.from_dict('{"outputs": ["x"]}')
    with pytest.raises(DefinitionError, match="Did you mean 'outputs'"):
        GoalSpec.from_dict({"output": ["x"]})


def test_a_deadline_is_in_seconds_or_iso_8601():
    def deadline(value):
        return GoalSpec.from_dict({"outputs": ["x"], "deadline": value}).deadline

    assert {*map(deadline, [90, 90.0, "90", "PT1M30S", "00:01:30"])} == {timedelta(seconds=90)}
    for unclear in (True, "15:00", "soon", "nan", 10**400):
        with pytest.raises(DefinitionError, match="give seconds"):
            deadline(unclear)
