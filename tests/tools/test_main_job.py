"""Tools and a goal in; a plan, a run and a replan out. Only the chat model is scripted."""

import math
import sqlite3
import tracemalloc
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

import numpy
import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import BaseModel

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    DefinitionError,
    GoalSpec,
    GoapGraph,
    MaxActionsPolicy,
    StoreExecutionHistory,
    create_goap_agent,
    goapify_tool,
)
from langgoap_tools.testing import ScriptedGoalModel

RESEARCH, FAST, PREMIUM, PUBLISH = (
    "research_topic",
    "write_article_fast",
    "write_article_premium",
    "publish_article",
)
START = {"world_state": {"topic": "GOAP"}}
FLAGS = {
    "preconditions": {
        FAST: {"researched": True},
        PREMIUM: {"researched": True},
        PUBLISH: {"written": True},
    },
    "effects": {
        RESEARCH: {"researched": True},
        FAST: {"written": True},
        PREMIUM: {"written": True},
        PUBLISH: {"published": True},
    },
}


class Newsroom:
    def __init__(self, failures=0, error=None):
        self.calls = Counter()

        @tool
        def research_topic(topic: str) -> str:
            """Research a topic."""
            self.calls[RESEARCH] += 1
            return f"notes on {topic}"

        @tool
        def write_article_fast(brief: str) -> str:
            """Write quickly."""
            self.calls[FAST] += 1
            if self.calls[FAST] <= failures:
                raise error or RuntimeError("rate limited")
            return f"quick take: {brief}"

        @tool
        async def write_article_premium(brief: str) -> str:
            """Write well."""
            self.calls[PREMIUM] += 1
            return f"long read: {brief}"

        @tool
        def publish_article(draft: str) -> str:
            """Publish a draft."""
            self.calls[PUBLISH] += 1
            return f"published {draft}"

        self.tools = [research_topic, write_article_fast, write_article_premium, publish_article]

    def agent(self, goal=None, flags=FLAGS, **options):
        usual = {
            "costs": {PREMIUM: 5},
            "result_keys": {RESEARCH: "brief", FAST: "draft", PREMIUM: "draft", PUBLISH: "url"},
        }
        goal = goal or GoalSpec({"published": True})
        return create_goap_agent(self.tools, goal, **usual | flags | options)


def steps(result):
    return [(it.action_name, it.success) for it in result["execution_history"]]


def test_a1_the_cheapest_plan_runs(run):
    result = run(Newsroom().agent(), START)
    assert result["status"] == "goal_achieved"
    assert result["plan"].action_names == [RESEARCH, FAST, PUBLISH]
    assert (result["plan"].total_cost, result["replan_count"]) == (3.0, 0)
    assert result["world_state"]["brief"] == "notes on GOAP"
    assert result["world_state"]["draft"] == "quick take: notes on GOAP"


def test_a2_a_failed_tool_is_blacklisted_and_the_run_replans(run):
    room = Newsroom(failures=1)
    result = run(room.agent(), START)
    assert (result["status"], result["replan_count"]) == ("goal_achieved", 1)
    assert result["blacklisted_actions"] == [FAST]
    assert (result["plan"].action_names, result["plan"].total_cost) == ([PREMIUM, PUBLISH], 6.0)
    assert steps(result) == [(RESEARCH, True), (FAST, False), (PREMIUM, True), (PUBLISH, True)]
    assert result["execution_history"][1].error == "rate limited"
    assert room.calls[RESEARCH] == 1


def test_a3_a_forgiven_tool_runs_again(run):
    room = Newsroom(failures=1)
    result = run(room.agent(max_retries={FAST: 1}), START)
    assert (result["status"], result["blacklisted_actions"]) == ("goal_achieved", [])
    assert room.calls == {RESEARCH: 1, FAST: 2, PUBLISH: 1}


def test_a4_result_keys_alone_order_the_tools(run):
    result = run(Newsroom().agent(GoalSpec(outputs=("url",)), flags={}), START)
    assert result["status"] == "goal_achieved"
    assert result["plan"].action_names == [RESEARCH, FAST, PUBLISH]
    assert result["world_state"].keys() == {"topic", "brief", "draft", "url"}


@pytest.mark.parametrize(
    "mapping",
    [*FLAGS, "resources", "costs", "result_keys", "max_retries", "durations", "effect_validators"],
)
def test_a5_a_misspelt_tool_name_is_refused(mapping):
    with pytest.raises(DefinitionError, match=f"{mapping}.*Did you mean 'publish_article'"):
        Newsroom().agent(**{mapping: {"publsh_article": {"approved": True}}})


def test_a6_two_tools_with_one_name_are_refused():
    room = Newsroom()
    room.tools.append(Newsroom().tools[0])
    with pytest.raises(DefinitionError, match=RESEARCH):
        room.agent()


@pytest.mark.parametrize("cost", [math.nan, -1])
def test_a6_a_bad_cost_is_refused(cost):
    with pytest.raises(DefinitionError, match=f"{FAST}.*cost"):
        Newsroom().agent(costs={FAST: cost})


@pytest.mark.parametrize("form", ["action", "tool", "ready action"])
def test_a7_a_result_that_contradicts_its_effect_branches_the_run(run, form):
    calls = []

    def check(world=None):
        """Check for fraud."""
        calls.append("check")
        return {"is_fraud": True}

    def refund():
        calls.append("refund")

    forms = {
        "action": ActionSpec("check", execute=check),
        "tool": tool(check),
        "ready action": goapify_tool(check, read_only=True),
    }
    agent = create_goap_agent(
        [forms[form], refund],
        GoalSpec({"refunded": True}),
        preconditions={"refund": {"is_fraud": False}},
        effects={"check": {"is_fraud": False}, "refund": {"refunded": True}},
    )
    result = run(agent, {"world_state": {}})
    assert calls == ["check"]
    assert (result["status"], result["replan_count"]) == ("no_plan", 1)
    assert result["world_state"] == {"is_fraud": True}


def test_a_replaced_action_reads_results_against_its_own_effects(run):
    def check():
        return {"is_fraud": True, "approved": True}

    first = goapify_tool(check, effects={"approved": False})
    action = replace(first, effects={"is_fraud": False})
    result = run(GoapGraph([action]), GoalSpec({"is_fraud": False}))
    assert result["world_state"] == {"is_fraud": True}


def test_a8_a_missing_fact_is_not_false(run):
    refund = ActionSpec("refund", {"is_fraud": False}, {"refunded": True})
    result = run(GoapGraph([refund]), GoalSpec({"refunded": True}), {})
    assert (result["status"], steps(result)) == ("no_plan", [])
    assert "is_fraud" in result["reason"]


@pytest.mark.parametrize("handling", [True, "Sorry.", str])
def test_a9_a_handled_tool_error_is_a_failure(run, handling):
    room = Newsroom(failures=1, error=ToolException("no quota"))
    room.tools[1].handle_tool_error = handling
    result = run(room.agent(), START)
    assert (result["status"], result["replan_count"]) == ("goal_achieved", 1)
    assert result["execution_history"][1].error == "no quota"
    assert result["world_state"]["draft"].startswith("long read")


def by_argument(log: dict):
    log["lines"].append("half done")
    raise RuntimeError("broke")


def by_injected_state(state: Annotated[dict, InjectedState]):
    by_argument(state["log"])


def by_runtime(runtime: ToolRuntime):
    by_argument(runtime.state["log"])


@pytest.mark.parametrize(
    "action",
    [
        ActionSpec("act", effects={"done": True}, execute=by_injected_state),
        *(
            goapify_tool(it, effects={"done": True})
            for it in (by_argument, by_injected_state, by_runtime)
        ),
    ],
)
def test_a10_a_failed_action_leaves_the_state_as_it_was(run, action):
    mine = {"log": {"lines": ["start"]}}
    result = run(GoapGraph([action]), GoalSpec({"done": True}), mine)
    assert result["execution_history"][0].error == "broke"
    assert result["world_state"] == mine == {"log": {"lines": ["start"]}}


def test_a11_a_missing_argument_is_named_with_its_tool(run):
    room = Newsroom()
    result = run(room.agent(), {"world_state": {}})
    assert result["status"] == "no_plan"
    assert f"{RESEARCH!r} needs the input 'topic'" in result["reason"]
    assert result["missing_inputs"] == ["topic"]
    assert not room.calls


def test_a12_big_and_live_data_is_never_copied_or_read(run):
    class Untouchable:
        def _refuse(self, *args):
            raise AssertionError("data was copied, compared, hashed or printed")

        __hash__ = __eq__ = __repr__ = __reduce_ex__ = _refuse

    agent = Newsroom().agent()
    run(agent, START)  # so that no import is counted below
    client = sqlite3.connect(":memory:")
    data = {"text": "x" * 50_000_000, "array": numpy.zeros(5_000_000), "client": client}
    data["other"] = Untouchable()
    tracemalloc.start()
    try:
        result = run(agent, {"world_state": START["world_state"] | data})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        client.close()
    assert result["status"] == "goal_achieved"
    assert all(result["world_state"][key] is value for key, value in data.items())
    assert peak < 5_000_000


def test_a13_failures_do_not_use_up_the_replans(run):
    def cheap():
        raise RuntimeError("down")

    def dear():
        return "ok"

    actions = [
        goapify_tool(
            body,
            name=f"{body.__name__}{stage}",
            preconditions={f"stage{stage}": True},
            effects={f"stage{stage + 1}": True},
            cost=cost,
        )
        for stage in range(15)
        for body, cost in ((cheap, 1), (dear, 2))
    ]
    agent = create_goap_agent(actions, GoalSpec({"stage15": True}))
    result = run(agent, {"world_state": {"stage0": True}})
    assert (result["status"], result["replan_count"]) == ("goal_achieved", 15)


class Order(BaseModel):
    total: int


def test_a_returned_model_feeds_an_argument_of_its_type(run):
    def fetch(order_id: int) -> Order:
        return Order(total=order_id * 2)

    def bill(purchase: Order):
        return purchase.total

    goal = GoalSpec(outputs=["billed"], inputs={"order_id": 21})
    result = run(create_goap_agent([bill, fetch], goal, result_keys={"bill": "billed"}), {})
    assert result["world_state"]["billed"] == 42


def test_a_tool_gets_the_graphs_config_store_and_stream(run):
    @tool
    def note(
        runtime: ToolRuntime[dict], config: RunnableConfig, db: Annotated[BaseStore, InjectedStore]
    ):
        """Take a note."""
        assert runtime.store is db
        assert runtime.config["configurable"]["user"] == "ada"
        runtime.stream_writer("noting")
        db.put(("notes",), config["configurable"]["user"], {"plan": runtime.context["plan"]})
        return Command(update={"note": runtime.state["topic"]})

    store = InMemoryStore()
    agent = create_goap_agent(
        [goapify_tool(note, outputs=["note"])], GoalSpec(outputs=["note"]), store=store
    )
    call = (START, {"configurable": {"user": "ada"}})
    assert run(agent, *call, context={"plan": "pro"})["world_state"]["note"] == "GOAP"
    assert store.get(("notes",), "ada").value == {"plan": "pro"}
    assert "noting" in agent.stream(*call, context={"plan": "pro"}, stream_mode="custom")


def test_bad_arguments_are_no_unknown_outcome(run):
    def charge(amount: int):
        raise AssertionError

    actions = [
        goapify_tool(charge, effects={"paid": True}, qos=FIRE_ONCE),
        ActionSpec("invoice", effects={"paid": True}, cost=2),
    ]
    result = run(GoapGraph(actions), GoalSpec({"paid": True}), {"amount": "sk-secret"})
    assert steps(result) == [("charge", False), ("invoice", True)]
    assert "sk-secret" not in str(result["execution_history"])


def test_options_go_to_the_graph_or_to_compile(run):
    goal, saver = GoalSpec({"published": True}), InMemorySaver()
    agent = Newsroom().agent(
        goal,
        llm="ignored",
        resources={RESEARCH: {"cost_usd": 0.25}},
        durations={RESEARCH: timedelta(seconds=2)},
        effect_validators={FAST: lambda before, after: "long" in after["draft"]},
        termination_policies=[MaxActionsPolicy(2)],
        checkpointer=saver,
        name="newsroom",
    )
    assert (agent.goap_goal, agent.name) == (goal, "newsroom")
    config = {"configurable": {"thread_id": "1"}}
    result = run(agent, START, config)
    assert (result["status"], result["spent"]["cost_usd"]) == ("terminated", 0.25)
    assert steps(result) == [(RESEARCH, True), (FAST, False)]
    assert saver.get(config)


def test_a_ready_action_takes_the_mappings_and_keeps_its_gate(run):
    room = Newsroom()
    room.tools[3] = goapify_tool(room.tools[3], require_human_approval=True)
    agent, config = room.agent(checkpointer=InMemorySaver()), {"configurable": {"thread_id": "1"}}
    assert run(agent, START, config)["__interrupt__"][0].value["action"] == PUBLISH
    assert "url" in run(agent, Command(resume="yes"), config)["world_state"]


@pytest.mark.parametrize(
    ("ready", "cause"),
    [
        (ActionSpec(PUBLISH, {"approved": True}), "already has preconditions"),
        (ActionSpec(PUBLISH), "an action, not a tool"),
        (goapify_tool(by_argument, name=PUBLISH, result_key="link"), "already has result_key"),
    ],
)
def test_a_mapping_never_replaces_what_a_ready_action_says(ready, cause):
    room = Newsroom()
    room.tools[3] = ready
    with pytest.raises(DefinitionError, match=cause):
        room.agent()


def test_a_goal_in_words_is_interpreted_once(run):
    with pytest.raises(ValueError, match="llm"):
        Newsroom().agent("Publish an article")
    llm = ScriptedGoalModel(GoalSpec({"published": True}, inputs={"topic": "owls"}))
    agent = Newsroom().agent("Publish an article on owls", llm=llm)
    assert agent.goap_goal.conditions == {"published": True}
    for _ in range(2):
        assert run(agent, {})["world_state"]["brief"] == "notes on owls"


def test_a_later_run_avoids_the_tool_that_just_failed(run):
    room, store = Newsroom(failures=1), InMemoryStore()
    agent = room.agent(history=StoreExecutionHistory(store))
    assert run(agent, START)["replan_count"] == 1
    assert steps(run(agent, START)) == [(RESEARCH, True), (PREMIUM, True), (PUBLISH, True)]

    cooled = StoreExecutionHistory(store, cooldown=timedelta(0))
    assert (FAST, True) in steps(run(room.agent(history=cooled), START))
    assert [it["success"] for it in cooled.records(FAST)] == [False, True]


def test_a_tool_that_just_failed_is_used_if_there_is_no_other_way(run):
    room = Newsroom(failures=1)
    flags = FLAGS | {"preconditions": FLAGS["preconditions"] | {PREMIUM: {"subscribed": True}}}
    agent = room.agent(flags=flags, history=StoreExecutionHistory(InMemoryStore()))
    assert [run(agent, START)["status"] for _ in range(2)] == ["no_plan", "goal_achieved"]
