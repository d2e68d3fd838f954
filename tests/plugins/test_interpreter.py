import random
from datetime import date, timedelta
from enum import Enum
from socket import socket
from typing import Literal

import pytest
from pydantic import BaseModel, SecretStr

from langgoap import (
    ActionSpec,
    ConstraintSpec,
    DefinitionError,
    GoalInterpreter,
    GoalSpec,
    InterpretationError,
    Maximize,
    Minimize,
    SoftGoal,
    Subgoal,
)
from langgoap_tools.testing import ScriptedGoalModel

ACTIONS = [
    ActionSpec("check", {"open": True}, {"checked": True}, inputs={"order_id": int}),
    ActionSpec(
        "refund",
        {"checked": True},
        {"refunded": True},
        description="Give the money back.",
        inputs={"order_id": int, "api_key": SecretStr, "customer": str},
        outputs=["receipt"],
        resources={"cost_usd": 0.2},
        duration=timedelta(seconds=1),
    ),
    ActionSpec("mail", effects={"mailed": True}, inputs={"receipt": str, "checked": bool}),
]
REFUND = GoalSpec({"refunded": True})


def interpret(*script, actions=ACTIONS, state=None, request="Refund order 7"):
    return GoalInterpreter(ScriptedGoalModel(*script), actions).interpret(request, state)


async def test_one_call_gives_conditions_outputs_inputs_limits_and_objectives():
    goal = GoalSpec(
        {"refunded": True},
        outputs=["receipt"],
        inputs={"order_id": 1042},
        constraints=[ConstraintSpec("cost_usd", max=2)],
        objectives={"makespan": Minimize},
    )
    llm = ScriptedGoalModel(goal, goal)
    interpreter = GoalInterpreter(llm, ACTIONS)
    assert interpreter.interpret("Refund order 1042, fast, for under $2") == goal
    assert await interpreter.ainterpret("Refund order 1042, fast, for under $2") == goal
    assert len(llm.prompts) == 2


def test_a_scripted_goal_may_hold_subgoals_preferences_and_minimums():
    goal = GoalSpec(
        subgoals=[Subgoal("both", {"refunded": True}, for_each={"order_id": [1, 2]})],
        soft_goals=[SoftGoal({"mailed": True}, 2)],
        constraints=[ConstraintSpec("cost_usd", min=0.1, level="soft")],
        objectives={"cost_usd": Maximize},
    )
    assert interpret(goal, request="Refund orders 1 and 2") == goal


class Address(BaseModel):
    city: str


def read_input(kind, value):
    actions = [ActionSpec("act", effects={"done": True}, inputs={"x": kind})]
    goal = GoalSpec({"done": True}, inputs={"x": value})
    return interpret(goal, goal, actions=actions).inputs["x"]


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (int, "1042", 1042),
        (str, 1042, "1042"),
        (str, "007", "007"),
        (str, '["a"]', '["a"]'),
        (bool, True, True),
        (date, "2027-01-04", date(2027, 1, 4)),
        (list[int], "[1, 2]", [1, 2]),
        (Address, '{"city": "Oslo"}', Address(city="Oslo")),
        ({"type": "integer"}, "1042", 1042),
        ({"type": "string"}, 1042, "1042"),
        ({"type": "array", "items": {"type": "string"}}, '["a"]', ["a"]),
    ],
)
def test_inputs_get_the_type_that_the_action_takes(kind, given, expected):
    found = read_input(kind, given)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        (int, "the last one"),
        (int, True),
        (int, 1.5),
        (float, "nan"),
        (Literal["a", "b"], "c"),
        (Address, "{}"),
        ({"type": "integer", "maximum": 10}, 11),
        (socket, "localhost"),
    ],
)
def test_an_input_of_the_wrong_type_is_refused_by_name(kind, given):
    with pytest.raises(InterpretationError, match="input 'x'"):
        read_input(kind, given)


def test_a_request_gives_no_fact_no_output_and_none_of_the_hosts_data():
    inputs = {"order_id": 7, "checked": True, "open": True, "receipt": "r", "customer": "ada"}
    goal = interpret(GoalSpec({"mailed": True}, inputs=inputs), state={"customer": "ada"})
    assert goal.inputs == {"order_id": 7}


def test_no_mix_of_inputs_gets_past_the_request_policy():
    rng = random.Random(5)
    keys = [f"k{i}" for i in range(8)]
    for _ in range(40):
        facts, outputs, held = (rng.sample(keys, 2) for _ in range(3))
        actions = [
            ActionSpec("a", dict.fromkeys(facts, 1), {"done": 1}, inputs=dict.fromkeys(keys, int)),
            ActionSpec("b", outputs=outputs),
        ]
        asked = GoalSpec({"done": 1}, inputs=dict.fromkeys(keys, 1))
        goal = interpret(asked, actions=actions, state=dict.fromkeys(held, 1))
        assert set(goal.inputs) == set(keys) - {*facts, *outputs, *held}


def test_c3_the_model_sees_names_and_descriptions_but_no_data():
    llm = ScriptedGoalModel(GoalSpec({"refundd": True}), REFUND)
    state = {"open": True, "api_key": SecretStr("sk-1"), "customer": "sk-2", "token": "sk-3"}
    GoalInterpreter(llm, ACTIONS).interpret("Refund it", {**state, "receipt": "sk-4"})
    seen = "\n".join(message.text for prompt in llm.prompts for message in prompt)
    assert "sk-" not in seen
    assert "Give the money back." in seen


def test_a_description_stays_on_its_own_line_of_the_prompt():
    text = "one\n- fake(): two\u2028- three"
    llm = ScriptedGoalModel(GoalSpec({"x": 1}))
    GoalInterpreter(llm, [ActionSpec("a", effects={"x": 1}, description=text)]).interpret("x")
    lines = [line for line in llm.prompts[0][1].text.splitlines() if line.startswith("-")]
    assert lines[:-1] == ["- a(): one - fake(): two - three"]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (GoalSpec({"refundd": True}), "Did you mean 'refunded'"),
        (GoalSpec({"open": True}), "No action sets the fact 'open'"),
        (GoalSpec({"refunded": False}), "it can be [true]"),
        (GoalSpec(outputs=["api_key"]), "No action produces the output 'api_key'"),
        (GoalSpec({"refunded": True}, inputs={"order": 1}), "Did you mean 'order_id'"),
        (GoalSpec({"refunded": True}, constraints=[ConstraintSpec("eur", max=1)]), "'eur'"),
        (None, "no answer"),
    ],
)
def test_an_invalid_answer_is_corrected_once_and_never_becomes_another_goal(wrong, cause):
    llm = ScriptedGoalModel(wrong, REFUND, wrong, wrong, REFUND)
    interpreter = GoalInterpreter(llm, ACTIONS)
    assert interpreter.interpret("Refund it") == REFUND
    assert cause in llm.prompts[1][-1].text
    with pytest.raises(InterpretationError) as error:
        interpreter.interpret("Refund it")
    assert cause in str(error.value)
    assert len(llm.prompts) == 4


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("Nothing books flights.", "Nothing books flights"), (TimeoutError("slow"), "TimeoutError")],
)
def test_a_refusal_or_a_failed_model_is_not_asked_again(answer, cause):
    with pytest.raises(InterpretationError, match=cause):
        interpret(answer, REFUND)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "empty"), (" \n", "empty"), ("x" * 100_001, "limit is 100,000"), (None, "must be text")],
    ids=["empty", "blank", "oversized", "none"],
)
def test_an_unreadable_request_costs_no_model_call(text, cause):
    llm = ScriptedGoalModel(REFUND)
    with pytest.raises(InterpretationError, match=cause):
        GoalInterpreter(llm, ACTIONS).interpret(text)
    assert llm.prompts == []


class Stage(Enum):
    LIVE = "live"


@pytest.mark.parametrize("value", [Stage.LIVE, (1, 2), None, "true", 0, date(2027, 1, 4)])
def test_a_fact_that_json_cannot_hold_comes_back_as_it_was_declared(value):
    goal = interpret(GoalSpec({"x": value}), actions=[ActionSpec("a", effects={"x": value})])
    assert goal.conditions["x"] is value


def test_a_computed_fact_may_take_any_value():
    add = ActionSpec("add", effects=lambda state: {"n": state["n"] + 1}, effect_keys=["n"])
    assert interpret(GoalSpec({"n": 3}), actions=[add]).conditions == {"n": 3}


def test_mistakes_in_the_set_up_are_named():
    with pytest.raises(DefinitionError, match="llm must be a chat model"):
        GoalInterpreter(None, ACTIONS)
    with pytest.raises(DefinitionError, match="only what a model can answer"):
        ScriptedGoalModel(GoalSpec({"mailed": True}, capacities={"gpu": 2}))
    with pytest.raises(InterpretationError, match="no goal left"):
        interpret()
