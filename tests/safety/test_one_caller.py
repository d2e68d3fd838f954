"""Two callers answer one approval at once. Set LANGGOAP_RACES for more than 3 races each."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier, Event

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    GoapError,
    GoapGraph,
    GoapMiddleware,
    create_goap_tool,
    goapify_tool,
)
from tests.plugins.shop import Parent, say
from tests.runtime.kit import Thread, goal, question, under_a_parent
from tests.safety.crashing import calls_in
from tests.safety.savers import CLASSES, address, connect, processes

RACES = int(os.environ.get("LANGGOAP_RACES", 3))
HOSTS = ["graph", "child", "tool", "middleware"]


def build(host, saver, log):
    """A graph that asks before it pays, and its input."""

    @tool
    def pay() -> str:
        """Pay the bill."""
        with Path(log).open("a") as file:
            file.write("pay\n")
        time.sleep(0.05)
        return "paid"

    actions = [
        goapify_tool(pay, effects={"done": True}, require_human_approval=True, qos=FIRE_ONCE)
    ]
    if host == "graph":
        return GoapGraph(actions, goal=goal()).compile(saver), {"world_state": {}}
    if host == "child":
        return under_a_parent(actions, goal(), saver), {"world_state": {}}
    if host == "tool":
        planner = create_goap_tool(actions, goal=goal())
        model = Parent(turns=[[(planner.name, {"request": "Pay."})]])
        return create_agent(model, [planner], checkpointer=saver), say()
    model, guard = Parent(turns=[[("pay", {})]]), GoapMiddleware(actions)
    return create_agent(model, [pay], middleware=[guard], checkpointer=saver), say()


def config_of(log):
    return {"configurable": {"thread_id": str(log)}}


def plainly(graph, method, *args):
    return getattr(graph, method)(*args)


def answer(call, graph, log, said):
    try:
        result = call(graph, "invoke", Command(resume=said), config_of(log))
    except GoapError as error:
        assert "Another caller" in str(error)
        return "refused"
    return result["__interrupt__"][0].value["type"] if "__interrupt__" in result else said


def check(call, graph, log, endings):
    """One answer counted, and the thread is whole. A caller who came too late sees its end."""
    assert endings != ["refused"] * 2
    heard = set(endings) - {"refused"}
    assert heard <= {"yes", "no"}, (log.name, endings, calls_in(log))
    assert calls_in(log)["pay"] in {int(said == "yes") for said in heard}, (log.name, endings)
    if call(graph, "get_state", config_of(log)).next:
        # LangGraph forks an agent's thread for a caller who comes just as the answer is stored.
        assert log.name.startswith("middleware") and "refused" in endings
        before = calls_in(log)
        with suppress(GoapError):
            call(graph, "invoke", None, config_of(log))
        assert calls_in(log) == before


def answers_for(race):
    return ["yes", "no" if race % 3 == 2 else "yes"]


@pytest.mark.parametrize("host", HOSTS)
def test_j7_two_threads_answer_at_once(host, run, tmp_path):
    refusals, start = 0, Barrier(2)

    def call(graph, method, *args):
        return run(graph, *args) if method == "invoke" else plainly(graph, method, *args)

    def caller(graph, log, said):
        start.wait()
        return answer(call, graph, log, said)

    for race in range(RACES):
        log = tmp_path / f"{host}{race}"
        graph, given = build(host, InMemorySaver(), log)
        run(graph, given, config_of(log))
        with ThreadPoolExecutor(2) as pool:
            endings = list(pool.map(caller, [graph] * 2, [log] * 2, answers_for(race)))
        check(call, graph, log, endings)
        refusals += "refused" in endings
    assert refusals


def test_a_caller_who_comes_just_after_an_answer_does_not_take_its_call():
    arrivals, is_late, paid = [], Event(), []

    @wrap_tool_call
    def hold_up_the_first(request, handler):
        arrivals.append(request)
        if len(arrivals) == 1:
            time.sleep(0.05)  # for the answer's checkpoint to be stored
            late.append(pool.submit(answer, plainly, agent, "race", "no"))
            assert is_late.wait(60)
            time.sleep(0.1)
        is_late.set()
        return handler(request)

    @tool
    def pay() -> str:
        """Pay the bill."""
        paid.append(True)
        return "paid"

    guard = GoapMiddleware([goapify_tool(pay, effects={"done": True}, require_human_approval=True)])
    model, late = Parent(turns=[[("pay", {})]]), []
    agent = create_agent(
        model, [pay], middleware=[hold_up_the_first, guard], checkpointer=InMemorySaver()
    )
    agent.invoke(say(), config_of("race"))
    with ThreadPoolExecutor(1) as pool:
        assert answer(plainly, agent, "race", "yes") == "yes"
    assert (late[0].result(), paid) == ("refused", [True])


def worker(number, kind, url, is_async, races, start, endings):
    rng = random.Random(number)
    with connect(kind, url, is_async) as (saver, call):
        for race, (host, log) in enumerate(races):
            graph, _ = build(host, saver, log)
            start.wait(60)
            time.sleep(rng.choice([0, 0, rng.uniform(0, 0.02)]))
            endings.put((log, answer(call, graph, log, answers_for(race)[number])))


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_j7_two_processes_answer_at_once(request, tmp_path, kind, is_async):
    url, start, endings = address(kind, request), processes.Barrier(2), processes.Queue()
    races = [(host, tmp_path / f"{host}{n}") for host in HOSTS for n in range(RACES)]
    with connect(kind, url, is_async) as (saver, call):
        graphs = {}
        for host, log in races:
            graphs[log], given = build(host, saver, log)
            call(graphs[log], "invoke", given, config_of(log))
        workers = [
            processes.Process(target=worker, args=(n, kind, url, is_async, races, start, endings))
            for n in range(2)
        ]
        for process in workers:
            process.start()
        found = [endings.get(timeout=90) for _ in races * 2]
        for process in workers:
            process.join()
        for _, log in races:
            check(call, graphs[log], log, [ending for it, ending in found if it == log])
    assert sum(ending == "refused" for _, ending in found) > len(races) / 2


@pytest.mark.parametrize("is_child", [False, True], ids=["graph", "child"])
def test_a_second_answer_in_mid_call_is_refused_and_approves_nothing_later(run, calls, is_child):
    began, may_end = Event(), Event()
    gated = {"require_human_approval": True, "qos": FIRE_ONCE}
    pay = calls.step(
        "pay", "", "paid", does=lambda _: began.set() or (may_end.wait(60) and None), **gated
    )
    actions = [pay, calls.step("ship", "paid", **gated)]
    thread = Thread(run, actions, goal=goal())
    if is_child:
        thread.graph = under_a_parent(actions, goal(), thread.saver)
    thread.send({"world_state": {}})
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(thread.answer, "yes")
        assert began.wait(60)
        try:
            with pytest.raises(GoapError, match="Another caller"):
                thread.answer("yes")
        finally:
            may_end.set()
        assert question(first.result())["action"] == "ship"
    assert question(thread.send(None))["action"] == "ship"
    assert calls == ["pay"]
    thread.answer("yes")
    assert calls == ["pay", "ship"]


def test_an_answered_checkpoint_is_not_answered_again_by_its_id(run, calls):
    thread = Thread(run, [calls.step("pay", require_human_approval=True)])
    thread.start()
    paused = thread.graph.get_state(thread.config).config
    run(thread.graph, Command(resume="yes"), paused)
    with pytest.raises(GoapError, match="Another caller"):
        run(thread.graph, Command(resume="yes"), paused)
    assert calls == ["pay"]


def test_a_question_that_is_asked_again_can_be_answered_from_inside_the_stream(calls):
    steps = [
        calls.step("a", "", "a", require_human_approval=True),
        calls.step("b", "a", require_human_approval=True),
    ]
    thread = Thread(lambda graph, *args: graph.invoke(*args), steps)
    thread.start()
    for _ in range(3):
        assert question(thread.send(None))["action"] == "a"
    for chunk in thread.graph.stream(Command(resume="yes"), thread.config):
        if "__interrupt__" in chunk:
            while not thread.graph.get_state(thread.config).interrupts:
                time.sleep(0.01)
            thread.answer("yes")
    assert calls == ["a", "b"]


def slow_to_pay(saver, log, began, may_go_on):
    def look_up(state):
        began.set()
        assert may_go_on.wait(60)

    def pay(state):
        with Path(log).open("a") as file:
            file.write("pay\n")

    actions = [
        ActionSpec("look_up", {}, {"found": True}, execute=look_up),
        ActionSpec("pay", {"found": True}, {"done": True}, execute=pay, qos=FIRE_ONCE),
    ]
    return GoapGraph(actions, goal=goal()).compile(saver)


def first_caller(kind, url, is_async, log, *events):
    with connect(kind, url, is_async) as (saver, call):
        call(slow_to_pay(saver, log, *events), "invoke", {"world_state": {}}, config_of(log))


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize(
    ("apart", "is_async"), [(threading.Thread, False), (processes.Process, True)]
)
def test_a_run_in_its_first_invocation_is_not_resumed(request, tmp_path, kind, apart, is_async):
    url, log = address(kind, request), tmp_path / "log"
    began, may_go_on = events = processes.Event(), processes.Event()
    with connect(kind, url, False) as (saver, _):
        graph = slow_to_pay(saver, log, *events)
        first = apart(target=first_caller, args=(kind, url, is_async, log, *events))
        first.start()
        assert began.wait(60)
        with pytest.raises(GoapError, match="Another caller"):
            graph.invoke(None, config_of(log))
        may_go_on.set()
        first.join(60)
        assert graph.invoke(None, config_of(log))["status"] == "goal_achieved"
    assert calls_in(log)["pay"] == 1
