"""The real ChatOpenAI client, against a local mock that enforces strict structured output."""

import json

import pytest
from langchain_openai import ChatOpenAI

from langgoap import (
    ActionSpec,
    ConstraintSpec,
    GoalInterpreter,
    GoalSpec,
    InterpretationError,
    create_goap_tool,
)
from tests.plugins.mocks import OpenAI, serving, strict_mode_problems
from tests.plugins.shop import Shop, refund_goal, refunded

ORDER = {"inputs": [{"key": "order_id", "value": 1042}]}
REFUND = {"conditions": [{"key": "refunded", "value": True}], **ORDER}


@pytest.fixture
def openai():
    mock = OpenAI()
    with serving(mock) as mock.url:
        mock.llm = ChatOpenAI(model="gpt-4o-mini", base_url=mock.url, api_key="-", max_retries=0)
        yield mock


def test_the_mock_rejects_what_strict_mode_does():
    loose = {"type": "object", "properties": {"a": {"enum": [*map(str, range(1001))]}}}
    expected = ["everything is typed", "closed objects", "all required", "1,000 enum values"]
    assert strict_mode_problems(loose) == expected


def test_d3_a_request_runs_through_the_real_client(openai, run):
    shop, openai.script = Shop(), [REFUND]
    tool = create_goap_tool(shop.actions, llm=openai.llm, world_state={"api_key": "sk-host"})
    assert json.loads(run(tool, "Refund order 1042"))["status"] == "goal_achieved"
    assert shop.calls == refunded()
    assert "sk-host" not in json.dumps(openai.requests)


def test_a_model_may_be_given_by_name(openai, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", openai.url)
    monkeypatch.setenv("OPENAI_API_KEY", "-")
    openai.script = [REFUND | {"limits": [{"key": "cost_usd", "max": 2}]}]
    goal = GoalInterpreter("openai:gpt-4o-mini", Shop().actions).interpret("1042, under $2")
    assert goal == refund_goal(constraints=[ConstraintSpec("cost_usd", max=2)])


def schema_of(request):
    return request["response_format"]["json_schema"]["schema"]["properties"]


def test_the_schema_admits_only_what_the_actions_produce_and_take(openai):
    openai.script = [REFUND]
    actions = [*Shop().actions, ActionSpec("mail", {"is_open": True}, inputs={"receipt": str})]
    GoalInterpreter(openai.llm, actions).interpret("Refund order 1042")
    schema = schema_of(openai.requests[0])
    assert schema["conditions"]["items"]["properties"]["key"]["enum"] == ["is_fraud", "refunded"]
    assert schema["inputs"]["items"]["properties"]["key"]["enum"] == ["order_id"]
    assert schema["outputs"]["items"]["enum"] == ["receipt"]


def test_with_a_fixed_goal_the_schema_has_only_inputs(openai):
    shop, openai.script = Shop(), [ORDER]
    create_goap_tool(shop.actions, llm=openai.llm, goal=GoalSpec({"refunded": True})).invoke("1042")
    assert (list(schema_of(openai.requests[0])), shop.calls) == (["refusal", "inputs"], refunded())


@pytest.mark.parametrize(("size", "width"), [(1, 1), (400, 1), (400, 60), (1000, 1), (5000, 1)])
def test_the_schema_stays_within_the_providers_limits(openai, size, width):
    actions = [
        ActionSpec(
            f"tool_{i}",
            effects={f"{'f' * width}{i}": True},
            inputs={f"in_{i}": int},
            outputs=[f"out_{i}"],
        )
        for i in range(size)
    ]
    openai.script = [{"outputs": ["out_0"], "inputs": [{"key": "in_0", "value": 5}]}]
    goal = GoalInterpreter(openai.llm, actions).interpret("out_0 for 5")
    assert goal == GoalSpec(outputs=["out_0"], inputs={"in_0": 5})


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"role": "assistant", "content": "Sure! Refunding."}, "no answer"),
        ({"role": "assistant", "content": '{"conditions": "yes"}'}, "conditions: Input should"),
        ({"role": "assistant", "content": "[]"}, "answer is wrong"),
        ({}, "asks for nothing"),
        ({"outputs": ["receipt"], "limits": [{"key": "cost", "max": -1}]}, "limits.0.max"),
        (REFUND | {"inputs": [{"key": "order_id", "value": n} for n in (1, 2)]}, "two values"),
    ],
)
def test_nonsense_is_corrected_once_and_then_refused(openai, answer, cause):
    openai.script = [answer, REFUND, answer, answer]
    interpreter = GoalInterpreter(openai.llm, Shop().actions)
    assert interpreter.interpret("Refund order 1042") == refund_goal()
    with pytest.raises(InterpretationError, match=cause):
        interpreter.interpret("Refund order 1042")
    assert len(openai.requests) == 4


def test_the_providers_own_refusal_is_passed_on(openai):
    openai.script = [{"role": "assistant", "content": None, "refusal": "I won't do that."}] * 2
    with pytest.raises(InterpretationError, match="won't do that"):
        GoalInterpreter(openai.llm, Shop().actions).interpret("Refund order 1042")
