import dataclasses
import math
import pickle
from datetime import timedelta

import pytest
from pydantic import BaseModel

from langgoap import (
    ActionQos,
    ActionSpec,
    Catalog,
    ConstraintSpec,
    DefinitionError,
    GoalPolicy,
    GoalSpec,
    GoapError,
    Minimize,
    MultiGoal,
    SoftGoal,
)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cost": math.nan}, "cost"),
        ({"cost": -1}, "cost"),
        ({"cost": math.inf}, "cost"),
        ({"cost": "1"}, "cost"),
        ({"resources": {"cost_usd": -0.1}}, "cost_usd"),
        ({"resources": {"cost": 1}}, "built-in"),
        ({"duration": timedelta(seconds=-1)}, "duration"),
        ({"timeout": 5}, "timeout must be a timedelta"),
        ({"effects": {"tags": ["a"]}}, "unhashable"),
        ({"preconditions": {"x": math.nan}}, "NaN"),
        ({"preconditions": ["x"]}, "preconditions must be a dict"),
        ({"effects": lambda state: {}}, "effect_keys"),
        ({"outputs": "url"}, "outputs must be a list"),
        ({"uses": {"gpu": 0.5}}, "gpu"),
        ({"max_retries": -1}, "max_retries"),
        ({"execute": "run"}, "execute"),
        ({"qos": "once"}, "qos"),
        ({"require_human_approval": "yes"}, "require_human_approval"),
        ({"human_input_key": "form"}, "human_input_key"),
    ],
)
def test_a_bad_action_is_refused_with_its_name_and_field(fields, cause):
    with pytest.raises(DefinitionError, match=f"'pay'.*{cause}"):
        ActionSpec("pay", **fields)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: ActionSpec(" "), "name"),
        (lambda: GoalSpec(), "asks for nothing"),
        (lambda: GoalSpec({"x": {}}), "unhashable"),
        (lambda: GoalSpec({"x": 1}, objectives={"cost": "minimise"}), "mean 'minimize'"),
        (lambda: GoalSpec({"x": 1}, constraints=[{"key": "cost"}]), "ConstraintSpec"),
        (lambda: ConstraintSpec("cost"), "max, min"),
        (lambda: ConstraintSpec("cost", max=math.nan), "max"),
        (lambda: ConstraintSpec("cost", min=2, max=1), "above max"),
        (lambda: ConstraintSpec("cost", max=1, level="Hard"), "mean 'hard'"),
        (lambda: MultiGoal([]), "asks for nothing"),
        (lambda: SoftGoal({}), "asks for nothing"),
        (lambda: ActionQos(max_attempts=0), "max_attempts"),
        (lambda: Catalog([ActionSpec("a"), ActionSpec("b"), ActionSpec("a")]), "named 'a'"),
        (lambda: Catalog([print]), "goapify_tool"),
        (lambda: Catalog([ActionSpec("a")] * 100_001), "100,000"),
    ],
)
def test_other_bad_definitions_name_their_cause(build, cause):
    with pytest.raises(DefinitionError, match=cause) as caught:
        build()
    assert isinstance(caught.value, ValueError)
    assert isinstance(caught.value, GoapError)


def test_definitions_copy_their_dicts_and_refuse_change():
    effects = {"x": True}
    action = ActionSpec("a", effects=effects)
    effects["y"] = True
    assert action.effects == {"x": True}
    with pytest.raises(TypeError):
        action.effects["y"] = True
    with pytest.raises(dataclasses.FrozenInstanceError):
        action.cost = 2
    assert {pickle.loads(pickle.dumps(action))} == {action}


def test_a_json_goal_equals_the_same_goal_in_python():
    goal = Catalog([ActionSpec("a", resources={"usd": 1})]).check_goal(
        {
            "conditions": {"x": True},
            "constraints": [{"key": "usd", "max": 2}],
            "objectives": {"cost": "minimize"},
            "soft_goals": [{"conditions": {"y": 1}, "weight": 3}],
            "deadline": 90,
            "policy": {"max_replans": 1},
        }
    )
    assert goal == GoalSpec(
        {"x": True},
        constraints=[ConstraintSpec("usd", max=2)],
        objectives={"cost": Minimize},
        soft_goals=[SoftGoal({"y": 1}, 3)],
        deadline=timedelta(seconds=90),
        policy=GoalPolicy(1),
    )


def test_a_misspelt_field_of_a_json_goal_does_not_vanish():
    with pytest.raises(DefinitionError, match="Did you mean 'constraints'"):
        Catalog([]).check_goal({"conditions": {"x": True}, "constraint": []})


def test_a_goals_inputs_fill_only_missing_data():
    catalog = Catalog([ActionSpec("refund", {"checked": True}, {"done": True})])
    goal = GoalSpec({"done": True}, inputs={"checked": True, "user": "b", "order": 7})
    assert catalog.start_state({"user": "a"}, goal) == {"user": "a", "order": 7}


def test_a_returned_model_feeds_inputs_of_its_type():
    class Order(BaseModel):
        id: int

    fetch, ship = ActionSpec("fetch", returns=Order), ActionSpec("ship", inputs={"order": Order})
    catalog = Catalog([fetch, ship])
    assert catalog.outputs_of(fetch) == ["order"]
    assert catalog.dependencies_of(ship) == ["order"]
