import asyncio
import copy
import json
import threading
from collections import defaultdict, namedtuple
from typing import Any, TypedDict

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphDrained
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import RunControl
from pydantic import BaseModel

from langgoap import (
    ActionSpec,
    ConstraintSpec,
    DefinitionError,
    GoalSpec,
    GoapGraph,
    GoapSubgraph,
    add_goap_subgraph,
    plan,
)
from langgoap_tools.testing import ScriptedGoalModel
from tests.runtime.kit import goal, outcomes


def chain(length):
    return [ActionSpec(f"s{i}", {f"f{i}": True}, {f"f{i + 1}": True}) for i in range(length)]


def test_it_compiles_to_a_graph_with_three_nodes(calls):
    compiled = GoapGraph([calls.step("a")], goal=goal()).compile()
    assert isinstance(compiled, CompiledStateGraph)
    assert set(compiled.nodes) == {"__start__", "planner", "executor", "observer"}
    assert compiled.with_config(tags=["x"]).goap_goal == goal()
    assert set(compiled.get_input_jsonschema()["properties"]) == {"goal", "world_state"}


def test_batch_takes_json_goals_and_its_runs_share_nothing():
    echo = ActionSpec("echo", {}, {"done": True}, execute=lambda state: {"out": state["n"]})
    given = [{"goal": {"conditions": {"done": True}}, "world_state": {"n": n}} for n in range(20)]
    compiled = GoapGraph([echo]).compile()
    for results in (compiled.batch(given), asyncio.run(compiled.abatch(given))):
        assert [result["world_state"]["out"] for result in results] == list(range(20))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "no goal"),
        ("publish it", "must be a dict"),
        ({"goal": "publish it"}, "GoalSpec"),
        ({"goal": goal(), "worldstate": {}}, "Did you mean 'world_state'"),
        ({"topic": "x"}, "not 'topic'"),
        ({"goal": goal(), "world_state": []}, "world state must be a dict"),
    ],
)
def test_bad_input_names_its_cause(run, calls, given, cause):
    with pytest.raises(DefinitionError, match=cause):
        run(GoapGraph([calls.step("a")]).compile(), given)


@pytest.mark.parametrize(
    "option",
    [
        {"parallel": "all"},
        {"max_concurrency": 0},
        {"sensors": ["weather"]},
        {"strategy": "mcts"},
        {"tracer": [print]},
        {"history": {}},
    ],
)
def test_a_bad_option_is_refused_when_the_graph_is_built(option):
    with pytest.raises(DefinitionError, match=next(iter(option))):
        GoapGraph([], **option)


def test_progress_arrives_on_the_custom_stream_without_the_world_state(calls):
    actions = [calls.step("a", does=[OSError("down")]), calls.step("b", cost=2)]
    given = {"goal": goal(), "world_state": {"api_key": "sk-1"}}
    events = list(GoapGraph(actions).compile().stream(given, stream_mode="custom"))
    assert [event["type"].removeprefix("goap_") for event in events] == [
        *("plan", "action_start", "action_end"),
        *("plan", "replan", "action_start", "action_end"),
    ]
    assert events[4]["reason"] == "'a' failed: down"
    assert "sk-1" not in json.dumps(events)


def test_streamed_states_stay_as_they_were():
    given = {"goal": goal("f3"), "world_state": {"f0": True}}
    states = list(GoapGraph(chain(3)).compile().stream(given, stream_mode="values"))
    assert [len(state["execution_history"]) for state in states] == [0, 0, 1, 2, 3, 3]
    assert [len(state["world_state"]) for state in states] == [1, 1, 2, 3, 4, 4]


def test_d6_5000_steps_need_no_recursion_setting_even_inside_a_lambda():
    graph = GoapGraph(chain(5000))
    result = RunnableLambda(lambda _: graph.invoke(goal("f5000"), {"f0": True})).invoke(0)
    assert (result["status"], len(result["execution_history"])) == ("goal_achieved", 5000)


async def test_d7_neither_planning_nor_a_sync_tool_blocks_the_loop(calls):
    loop = asyncio.get_running_loop()

    def needs_the_loop(*_):
        ran = threading.Event()
        loop.call_soon_threadsafe(ran.set)
        assert ran.wait(30)

    class Slow:
        def plan(self, start, goal, actions, **_):
            needs_the_loop()
            return plan(start, goal, actions)

    graph = GoapGraph([calls.step("a", does=needs_the_loop)], strategy=Slow())
    assert (await graph.ainvoke(goal()))["status"] == "goal_achieved"


async def test_async_actions_under_invoke_share_one_loop_even_inside_another():
    loops = set()

    async def note(state):
        loops.add(asyncio.get_running_loop())

    graph = GoapGraph([ActionSpec("a", {}, {"done": True}, execute=note)])
    assert [graph.invoke(goal())["status"] for _ in range(2)] == ["goal_achieved"] * 2
    assert len(loops) == 1


@pytest.mark.parametrize("width", [1, 2])
async def test_cancellation_reaches_the_calls_and_is_no_failure(width):
    started, cancelled = asyncio.Barrier(width + 1), asyncio.Queue()

    async def wait(state):
        try:
            await started.wait()
            await asyncio.Event().wait()
        finally:
            cancelled.put_nowait(True)

    names = ["a", "b"][:width]
    actions = [ActionSpec(name, {}, {name: True}, aexecute=wait) for name in names]
    task = asyncio.create_task(GoapGraph(actions, parallel=True).ainvoke(goal(" ".join(names))))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [await asyncio.wait_for(cancelled.get(), 30) for _ in names] == [True] * width


@pytest.mark.parametrize("error", [StopIteration(), KeyError(), TimeoutError()])
def test_an_exception_with_no_text_is_a_failure_under_its_name(run, calls, error):
    result = run(GoapGraph([calls.step("a", does=[error])]), goal())
    assert type(error).__name__ in result["execution_history"][0].error


Pair = namedtuple("Pair", "left right")


@pytest.mark.parametrize(
    "read",
    [
        lambda state: state["box"],
        lambda state: state.get("box"),
        lambda state: state.pop("box"),
        lambda state: state.setdefault("box"),
        lambda state: state.popitem()[1],
        lambda state: next(iter(state.values())),
        lambda state: dict(state.items())["box"],
        lambda state: dict(state)["box"],
        lambda state: {**state}["box"],
        lambda state: (state | {})["box"],
        lambda state: ({} | state)["box"],
        lambda state: state.copy()["box"],
        lambda state: copy.copy(state)["box"],
    ],
)
def test_no_way_of_reading_the_state_lets_an_action_change_it(calls, read):
    client = threading.Lock()

    def box():
        return defaultdict(list, pair=Pair([1], {2}), client=client)

    def spoil(state):
        found = read(state)
        found["pair"].left.append(0)
        found["pair"].right.add(0)
        found["new"].append(0)
        assert found["client"] is client

    world = {"box": box()}
    result = GoapGraph([calls.step("a", does=spoil)]).invoke(goal(), world)
    assert outcomes(result) == [("a", True)]
    assert result["world_state"]["box"] == world["box"] == box()


def test_data_that_looks_like_the_checkpoint_format_stays_data(run, calls):
    lookalike = {"__goap__": "tuple", "of": [1]}
    result = run(GoapGraph([calls.step("a", does=[{"b": lookalike}])]), goal(), {"a": lookalike})
    assert result["world_state"]["a"] == result["world_state"]["b"] == lookalike


def test_a_declared_output_that_never_came_is_no_success(run):
    result = run(GoapGraph([ActionSpec("a", outputs=["url"])]), GoalSpec(outputs=["url"]))
    assert result["status"] == "no_plan"
    assert "it gave no 'url'" in result["reason"]


class AsDict(TypedDict, total=False):
    order: dict[str, Any]
    outcome: dict[str, Any]
    status: str


class AsModel(BaseModel):
    order: dict[str, Any] = {}
    outcome: dict[str, Any] = {}
    status: str = ""


@pytest.mark.parametrize("schema", [AsDict, AsModel])
def test_a_subgraph_touches_only_its_two_keys(run, calls, schema):
    parent = StateGraph(schema)
    action = calls.step("a", does=lambda state: {"saw": sorted(state)})
    keys = {"input_key": "order", "output_key": "outcome"}
    add_goap_subgraph(parent, name="goap", actions=[action], goal=goal(), **keys)
    compiled = parent.add_edge(START, "goap").compile()
    result = run(compiled, {"order": {"id": 1}, "status": "mine"})
    assert (result["order"], result["status"]) == ({"id": 1}, "mine")
    assert json.loads(json.dumps(result["outcome"])) == result["outcome"]
    assert result["outcome"]["world_state"] == {"id": 1, "done": True, "saw": ["id"]}
    assert [name for name, _ in compiled.get_subgraphs()] == ["goap"]


def test_a_subgraph_needs_its_keys_in_the_parent():
    with pytest.raises(DefinitionError, match="'world_state' is not in the parent's state"):
        add_goap_subgraph(StateGraph(AsDict), name="goap", actions=[], goal=goal())


def test_a_goap_subgraph_runs_to_its_own_goal(run, calls):
    compiled = GoapSubgraph([calls.step("a")], goal()).compile()
    assert run(compiled, {"goal": "a parent's own"})["status"] == "goal_achieved"


async def test_the_event_stream_gets_the_same_preparation(calls):
    compiled = GoapGraph([calls.step("a")], goal=goal()).compile()
    events = [event async for event in compiled.astream_events({"world_state": {}}, version="v2")]
    assert events[-1]["data"]["output"]["status"] == "goal_achieved"


def test_a_misspelt_option_of_compile_or_a_missing_thread_is_named(run, calls):
    graph = GoapGraph([calls.step("a")], goal=goal())
    with pytest.raises(DefinitionError, match="Did you mean 'checkpointer'"):
        graph.compile(checkpointr=InMemorySaver())
    with pytest.raises(DefinitionError, match="thread_id"):
        run(graph.compile(InMemorySaver()), {})


@pytest.mark.parametrize("options", [{}, {"stream_mode": ["updates"]}, {"version": "v2"}])
def test_updates_look_the_same_with_a_saver_as_without(calls, options):
    graph = GoapGraph([calls.step("a", does=[{"pair": (1, 2)}])], goal=goal())
    config = {"configurable": {"thread_id": "1"}}
    bare, saved = (
        list(graph.compile(it).stream({}, config, **options)) for it in (None, InMemorySaver())
    )
    assert saved == bare
    assert "'world_state': {'done': True, 'pair': (1, 2)}" in str(saved)
    assert "'execution_history': [Act" in str(saved)


@pytest.mark.parametrize("method", ["invoke_nl", "ainvoke_nl"])
def test_a_request_in_words_runs_under_the_hosts_cap(calls, method):
    actions = [
        calls.step("dear", usd=5),
        calls.step("cheap", cost=2, usd=1, inputs={"order_id": int}),
    ]
    graph = GoapGraph(actions, constraints=[ConstraintSpec("cost_usd", max=1)])
    llm = ScriptedGoalModel(goal(usd=999, inputs={"order_id": "7"}))
    result = getattr(graph, method)("Do order 7, for up to $999", {"api_key": "sk-1"}, llm=llm)
    result = asyncio.run(result) if method == "ainvoke_nl" else result
    assert (result["status"], calls) == ("goal_achieved", ["cheap"])
    assert result["world_state"] == {"api_key": "sk-1", "order_id": 7, "done": True}


def test_a_drain_stops_a_run_after_the_step_that_is_under_way(run, calls):
    control = RunControl()
    first = calls.step("first", gives="ready", does=lambda _: control.request_drain())
    graph = GoapGraph([first, calls.step("second", "ready")], goal=goal()).compile()
    with pytest.raises(GraphDrained):
        run(graph, {"world_state": {}}, control=control)
    assert calls == ["first"]
