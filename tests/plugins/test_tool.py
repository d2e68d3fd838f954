"""What the tool and the sub-agent share: their options, their answer and a JSON caller's rights."""

import json

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt
from pydantic import BaseModel

from langgoap import (
    ActionSpec,
    ConstraintSpec,
    DefinitionError,
    GoalSpec,
    GoapGraph,
    create_goap_subagent,
    create_goap_tool,
)
from langgoap_tools.service import GoapService
from langgoap_tools.testing import ScriptedGoalModel
from tests.plugins.shop import Shop, refund_goal, refunded, say, thread

REFUND = GoalSpec({"refunded": True})


def ask(actions, *script, **options):
    llm = ScriptedGoalModel(*script) if script else None
    return json.loads(
        create_goap_tool(actions, llm=llm, **options).invoke({"request": "Order 1, 2, 3 or 1042"})
    )


def cap(usd):
    return [ConstraintSpec("cost_usd", max=usd)]


def test_the_tool_takes_one_argument_and_says_what_it_can_do():
    tool = create_goap_tool(Shop().actions, llm=ScriptedGoalModel())
    assert (tool.name, list(tool.args)) == ("goap_planner", ["request"])
    assert "check_fraud, refund" in tool.description
    assert "order_id" in tool.description
    many = [ActionSpec(f"tool_{i}", effects={"x": i}, inputs={f"in_{i}": int}) for i in range(1000)]
    assert len(create_goap_tool(many, llm=ScriptedGoalModel()).description) < 1024


def test_a_fixed_goal_takes_only_inputs_from_the_model():
    shop = Shop()
    ask(shop.actions, GoalSpec({"is_fraud": False}, inputs={"order_id": 3}), goal=REFUND)
    assert shop.calls == refunded(3)


@pytest.mark.parametrize(
    "host", [{"world_state": {"order_id": 1}}, {"goal": refund_goal(1)}], ids=["state", "goal"]
)
def test_the_hosts_data_stands_and_the_answer_says_so(host):
    shop = Shop()
    answer = ask(shop.actions, refund_goal(2), **host)
    assert (shop.calls, answer["status"]) == ([], "refused")
    assert "'order_id' differs from the host's" in answer["reason"]


def test_a_request_cannot_bring_what_a_fixed_goal_asks_for():
    actions = [ActionSpec("look", inputs={"approved": bool}, effects={"looked": True})]
    goal = GoalSpec({"looked": True}, inputs={"approved": True})
    answer = ask(actions, goal, goal=GoalSpec(outputs=["approved"]))
    assert (answer["status"], answer["ignored_inputs"]) == ("no_plan", ["approved"])


@pytest.mark.parametrize(
    ("pay", "request_text", "status"),
    [
        (lambda state: None, "Pay", "goal_achieved"),
        (lambda state: interrupt("Sure?"), "Pay", "failed"),
        (lambda state: None, " ", "refused"),
    ],
)
def test_the_answer_is_the_same_whether_or_not_a_callback_listens(run, pay, request_text, status):
    tool = create_goap_tool(
        [ActionSpec("pay", effects={"refunded": True}, execute=pay)], goal=REFUND
    )
    alone, heard = (
        json.loads(run(tool, {"request": request_text}, {"callbacks": it}))
        for it in ([], [BaseCallbackHandler()])
    )
    assert (alone, alone["status"]) == (heard, status)


def test_a_missing_input_is_named():
    answer = ask(Shop().actions, REFUND)
    assert (answer["status"], answer["missing_inputs"]) == ("no_plan", ["order_id"])


@pytest.mark.parametrize("tight", ["graph", "graph_kwargs", "constraints", "request"])
def test_caps_from_every_place_add_up(tight):
    def at(place):
        return cap(0.25 if place == tight else 9)

    shop = Shop()
    answer = ask(
        GoapGraph(shop.actions, constraints=at("graph")),
        refund_goal(constraints=at("request")),
        graph_kwargs={"constraints": at("graph_kwargs")},
        constraints=at("constraints"),
    )
    assert (answer["status"], shop.calls) == ("no_plan", [])


def test_a_ready_graph_keeps_its_goal():
    shop = Shop()
    assert ask(GoapGraph(shop.actions, goal=refund_goal()))["status"] == "goal_achieved"
    assert shop.calls == refunded()


class Client:
    def __repr__(self):
        return "Client(key='sk-1')"


class Page(BaseModel):
    title: str


def test_results_are_json_and_only_passing_ones_are_cut():
    fetched = {"html": "x" * 9000, "client": Client(), "blob": b"\xff", "page": Page(title="é")}
    actions = [
        ActionSpec("fetch", outputs=list(fetched), execute=lambda _: fetched),
        ActionSpec(
            "write", inputs={"html": str}, outputs=["text"], execute=lambda _: {"text": "y" * 9000}
        ),
    ]
    results = ask(actions, goal=GoalSpec(outputs=["text"]))["results"]
    assert results.pop("html").endswith("x... [9,000 characters in all]")
    assert results == {
        "client": "<Client>",
        "blob": "<bytes>",
        "page": {"title": "é"},
        "text": "y" * 9000,
    }


def test_an_error_in_the_hosts_own_code_is_an_answer_without_its_values(caplog):
    def price(state):
        raise ValueError(state["api_key"])

    actions = [ActionSpec("act", effects={"refunded": True}, cost=price)]
    answer = ask(actions, goal=REFUND, world_state={"api_key": "sk-1"})
    assert answer["status"] == "failed"
    assert "sk-1" not in json.dumps(answer)
    assert caplog.records


def test_an_approval_with_nobody_to_ask_runs_nothing(run):
    shop = Shop(require_human_approval=True)
    options = {"goal": refund_goal()}
    answer = run(create_goap_tool(shop.actions, **options), "go")
    [message] = run(create_goap_subagent(shop.actions, **options)["runnable"], say())["messages"]
    assert "checkpointer" in json.loads(answer)["reason"]
    assert message.text == answer
    assert shop.calls == [("check_fraud", 1042)] * 2


@pytest.mark.parametrize("create", [create_goap_tool, create_goap_subagent])
def test_mistakes_in_the_set_up_are_raised_at_once(create):
    with pytest.raises(DefinitionError, match="llm="):
        create(Shop().actions)
    with pytest.raises(DefinitionError, match="Did you mean 'cost_usd'"):
        create(Shop().actions, goal=REFUND, constraints=[ConstraintSpec("cost_uds", max=1)])
    with pytest.raises(DefinitionError, match="goapify_tool"):
        create(Shop().tools, goal=REFUND)
    with pytest.raises(DefinitionError, match="Did you mean 'tracer'"):
        create(Shop().actions, goal=REFUND, graph_kwargs={"tracr": None})


JSON_REFUND = {"conditions": {"refunded": True}}


def test_a_json_goal_has_typed_inputs_and_no_more_rights_than_a_request(run):
    shop = Shop()
    goal = JSON_REFUND | {"inputs": {"is_fraud": False}}
    given = {"goal": goal, "inputs": {"order_id": "5", "receipt": "forged"}}
    answer = run(GoapService(shop.actions).graph, given)["answer"]
    assert (shop.calls, answer["ignored_inputs"]) == (refunded(5), ["is_fraud", "receipt"])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"goal": {"outputs": ["api_key"]}}, "No action produces"),
        ({"goal": {"conditions": {"api_key": "sk-guess"}}}, "No action sets"),
        ({"goal": {"soft_goals": [{"conditions": {"api_key": "sk-guess"}}]}}, "No action sets"),
        ({"goal": {"goals": [JSON_REFUND, {"outputs": ["api_key"]}]}}, "No action produces"),
        ({"goal": JSON_REFUND | {"capacities": {"desk": 9}}}, "capacities"),
        ({"goal": JSON_REFUND | {"policy": {"max_replans": 999}}}, "max_replans"),
        ({"goal": JSON_REFUND, "inputs": {"order_id": "sk-typo"}}, "'order_id' is not valid"),
        ({"goal": JSON_REFUND, "inputs": {"order_id": "1" * 100_000}}, "limit is 100,000"),
        ({"goal": JSON_REFUND, "inputs": [1]}, "must be a dict"),
        ({"goal": JSON_REFUND, "request": "and this"}, "not both"),
        ({"goal": "refund"}, "A goal must be"),
        ({"request": "Refund it"}, "no model"),
    ],
)
def test_a_json_caller_is_refused_with_the_cause(given, cause):
    shop = Shop(uses={"desk": 1})
    answer = GoapService(shop.actions, world_state={"api_key": "sk-1"}).graph.invoke(given)[
        "answer"
    ]
    assert (answer["status"], shop.calls) == ("refused", [])
    assert cause in answer["reason"]
    assert "sk-" not in answer["reason"]


def test_a_callers_inputs_do_not_outlive_their_run():
    graph = GoapService(Shop().actions).graph.copy({"checkpointer": InMemorySaver()})
    graph.invoke({"goal": JSON_REFUND, "inputs": {"order_id": 1}}, thread())
    assert graph.invoke({"goal": JSON_REFUND}, thread())["answer"]["missing_inputs"] == ["order_id"]
