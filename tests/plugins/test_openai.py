"""The real ChatOpenAI client, against a local mock that enforces strict structured output."""

import json

import pytest

from langgoap import (
    ActionSpec,
    ConstraintSpec,
    GoalInterpreter,
    GoalSpec,
    InterpretationError,
    create_goap_tool,
)
from tests.plugins.mocks import call, scripted_openai, strict_mode_problems
from tests.plugins.shop import Shop, refund_goal, refunded

REFUND = {"calls": [call("refund", order_id=1042)]}


@pytest.fixture
def openai():
    with scripted_openai() as mock:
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
    openai.script = [REFUND | {"limits": [{"words": "under $2", "at_most": 2, "unit": "dollars"}]}]
    goal = GoalInterpreter("openai:gpt-4o-mini", Shop().actions).interpret("1042, under $2")
    assert goal == refund_goal(constraints=[ConstraintSpec("cost_usd", max=2)])


def arguments_in(request):
    """The arguments that the form offers, for each name."""
    form = request["response_format"]["json_schema"]["schema"]["properties"]
    calls = [it["properties"] for it in form["calls"]["items"]["anyOf"]]
    return {
        it["name"]["enum"][0]: list(it.get("arguments", {}).get("properties", ())) for it in calls
    }


def test_the_form_offers_each_action_with_the_inputs_of_the_steps_toward_it(openai):
    openai.script = [REFUND]
    actions = [*Shop().actions, ActionSpec("mail", {"refunded": True}, inputs={"to": str})]
    GoalInterpreter(openai.llm, actions).interpret("Refund order 1042")
    assert arguments_in(openai.requests[0]) == {
        "check_fraud": ["order_id"],
        "refund": ["order_id"],
        "mail": ["to", "order_id"],
        "unavailable": [],
    }


def test_with_a_fixed_goal_the_form_has_only_its_inputs(openai):
    shop, one, two = Shop(), call("run", order_id=1), call("run", order_id=2)
    limit = {"words": "for $1", "at_most": 1, "unit": "dollars"}
    openai.script = [{"calls": [one]}, {"calls": [one, two]}, {"calls": [one], "limits": [limit]}]
    tool = create_goap_tool(shop.actions, llm=openai.llm, goal=GoalSpec({"refunded": True}))
    statuses = [json.loads(tool.invoke(it))["status"] for it in ("1", "1 and 2", "1 for $1")]
    assert (statuses, shop.calls) == (["goal_achieved", "refused", "refused"], refunded(1))
    assert arguments_in(openai.requests[0]) == {"run": ["order_id"], "unavailable": []}


@pytest.mark.parametrize(("size", "width"), [(1, 1), (400, 1), (400, 60), (1000, 1), (5000, 1)])
def test_the_prompt_and_the_form_stay_within_their_limits(openai, size, width):
    choices = {"type": "string", "enum": list("abcdefghijkl")}
    actions = [
        ActionSpec(
            f"{'t' * width}_{i}",
            description="The owl one." * (i == size - 1),
            inputs={f"in_{i}": int, "x": choices},
            outputs=[f"out_{i}"],
            resources={f"credits_{i}": 1},
        )
        for i in range(size)
    ]
    last = size - 1
    openai.script = [{"calls": [call(actions[-1].name, **{f"in_{last}": 5, "x": None})]}]
    goal = GoalInterpreter(openai.llm, actions).interpret("Owls for 5")
    assert goal == GoalSpec(outputs=[f"out_{last}"], inputs={f"in_{last}": 5})
    assert sum(len(it["content"]) for it in openai.requests[0]["messages"]) <= 20_000


def test_a_small_catalogs_prompt_and_form_never_change(openai):
    openai.script = [REFUND, REFUND]
    interpreter = GoalInterpreter(openai.llm, Shop().actions)
    interpreter.interpret("Refund order 1042")
    interpreter.interpret("Money back for 1042", {"is_fraud": False})
    first, second = ((it["messages"][0], it["response_format"]) for it in openai.requests)
    assert first == second


def raw(content):
    return {"role": "assistant", "content": content}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (raw("Sure! Refunding."), "no answer"),
        (raw('{"calls": "yes"}'), "calls: Input should"),
        (raw("[]"), "answer is wrong"),
        (raw('{"calls": [{"name": "refnd"}], "limits": []}'), "Did you mean 'refund'"),
        (raw('{"goal": {"conditions": {"refunded": true}}}'), "answer is wrong"),
        (REFUND | {"limits": [{"words": "", "at_most": -1, "unit": "cents"}]}, "limits.0.at_most"),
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
