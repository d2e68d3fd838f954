"""The real LangSmith client, against a local mock that checks how runs nest."""

import json
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.tracers import LangChainTracer
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from langsmith import Client

from langgoap import (
    GoalSpec,
    GoapGraph,
    LangSmithTracer,
    MaxActionsPolicy,
    Subgoal,
    create_goap_tool,
    goapify_tool,
)
from tests.plugins.mocks import LangSmith, serving
from tests.plugins.shop import Parent, Shop, refund_goal, say, thread


@pytest.fixture
def smith():
    mock = LangSmith()
    with serving(mock) as url:
        mock.client = Client(api_url=url, api_key="-")
        mock.tracer = LangSmithTracer(client=mock.client, project_name="desk")
        yield mock
        mock.client.flush()


def traced(smith):
    smith.client.flush()
    return smith.paths()


def named(smith, name):
    return [run for run in smith.runs.values() if run["name"] == name]


def test_runs_nest_under_the_trace_of_the_graph_and_its_parent(smith, run):
    options = {"goal": refund_goal(), "graph_kwargs": {"tracer": smith.tracer}}
    tool = create_goap_tool(Shop().actions, **options)
    agent = create_agent(Parent(turns=[[(tool.name, {"request": "go"})]]), [tool], name="agent")
    run(agent, say(), {"callbacks": [LangChainTracer(client=smith.client, project_name="app")]})
    paths = traced(smith)
    assert all(path.startswith("agent") for path in paths)
    ends = [path.split("/")[-2:] for path in paths]
    assert ["planner", "plan"] in ends
    assert ["executor", "goap:refund"] in ends
    assert named(smith, "plan")[0]["outputs"]["action_names"] == ["check_fraud", "refund"]


def test_an_untraced_graph_gets_a_trace_of_its_own_without_the_state(smith, run):
    graph = GoapGraph(Shop().actions, tracer=smith.tracer).compile()
    run(graph, {"goal": refund_goal(500), "world_state": {"api_key": "sk-host"}})
    steps = ["plan", "goap:check_fraud", "goap:refund", "plan"]
    assert traced(smith) == ["goap_run", *(f"goap_run/{name}" for name in steps)]
    assert named(smith, "goap:refund")[0]["error"] == "the bank is down"
    assert named(smith, "goap_run")[0]["session_name"] == "desk"
    assert "sk-host" not in json.dumps(smith.runs)


def test_concurrent_runs_keep_their_own_traces(smith):
    graph = GoapGraph(Shop().actions, tracer=smith.tracer).compile()
    graph.batch([{"goal": refund_goal(i)} for i in range(6)])
    one = ["goap_run", "goap_run/plan", "goap_run/goap:check_fraud", "goap_run/goap:refund"]
    assert traced(smith) == one * 6


def test_nothing_is_left_open_by_a_pause_or_a_policy(smith, run):
    actions = Shop(require_human_approval=True).actions
    graph = GoapGraph(actions, tracer=smith.tracer).compile(InMemorySaver())
    run(graph, {"goal": refund_goal()}, thread())
    assert len(traced(smith)) == 3
    run(graph, Command(resume="yes"), thread())
    limited = GoapGraph(actions, tracer=smith.tracer, termination_policies=[MaxActionsPolicy(1)])
    assert run(limited, refund_goal())["status"] == "terminated"
    assert len(traced(smith)) == 8
    roots = sorted(named(smith, "goap_run"), key=lambda it: it["start_time"])
    assert [it["outputs"]["goal_achieved"] for it in roots] == [False, True, False]
    assert len({it["extra"]["metadata"]["goap_run_id"] for it in roots}) == 2


def test_parallel_steps_of_one_action_are_runs_of_their_own(smith):
    together = threading.Barrier(3, timeout=60)

    def fetch(url: str) -> str:
        together.wait()
        return "Error: 404" if url == "b" else url

    pages = Subgoal("pages", outputs=["page"], for_each={"url": list("abc")}, optional=True)
    action = goapify_tool(fetch, result_key="page", read_only=True)
    GoapGraph([action], tracer=smith.tracer).invoke(GoalSpec(subgoals=[pages]))
    traced(smith)
    for item in range(3):
        [run] = named(smith, f"goap:fetch (pages[{item}])")
        assert run["outputs"]["attempts"] == 1 and bool(run.get("error")) == (item == 1)
        assert run["extra"]["metadata"].items() >= {"subgoal": "pages", "item": item}.items()


def test_a_step_that_is_approved_after_a_pause_keeps_its_subgoal(smith):
    goal = GoalSpec(subgoals=[Subgoal("one", {"refunded": True}, inputs={"order_id": 1})])
    actions = Shop(require_human_approval=True).actions
    graph = GoapGraph(actions, tracer=smith.tracer).compile(InMemorySaver())
    graph.invoke({"goal": goal}, thread())
    graph.invoke(Command(resume=True), thread())
    assert "goap_run/goap:refund (one)" in traced(smith)
