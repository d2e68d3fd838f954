"""What a claim means on each saver, with a plain LangGraph graph."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event
from typing import TypedDict
from uuid import uuid4

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from langgoap import GoapError
from langgoap.compat import claimants, claims
from langgoap.drive import Call, run_sync
from tests.safety.savers import CLASSES, address, connect, processes

YES = Command(resume="yes")


class State(TypedDict, total=False):
    answer: str


def asking(saver, node=lambda state: {"answer": interrupt("Pay?")}):
    return StateGraph(State).add_node("ask", node).add_edge(START, "ask").compile(saver)


def paused(graph):
    config = {"configurable": {"thread_id": uuid4().hex}}
    graph.invoke({}, config, durability="sync")
    return config


def hold(kind, url, config, holds, elsewhere):
    if elsewhere:
        claimants.MACHINE, claims.LEASE_SECONDS = "another machine", 1.0
    with connect(kind, url, False) as (saver, _), claims.OneCaller(asking(saver), YES, config):
        holds.set()
        time.sleep(120)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("elsewhere", [False, True], ids=["this machine", "another"])
def test_a_claim_holds_until_its_process_is_killed(request, kind, elsewhere):
    url, holds = address(kind, request), processes.Event()
    with connect(kind, url, False) as (saver, _):
        config = paused(graph := asking(saver))
        before = graph.get_state(config)
        holder = processes.Process(target=hold, args=(kind, url, config, holds, elsewhere))
        holder.start()
        try:
            assert holds.wait(60)
            with pytest.raises(GoapError, match="Another"), claims.OneCaller(graph, YES, config):
                pass
        finally:
            os.kill(holder.pid, signal.SIGKILL)
            holder.join()
        assert graph.get_state(config) == before
        with claims.OneCaller(graph, YES, config):
            assert graph.invoke(YES, config) == {"answer": "yes"}


def contend(kind, url, configs, start, winners):
    with connect(kind, url, False) as (saver, _):
        graph = asking(saver)
        for number, config in enumerate(configs):
            start.wait(60)
            try:
                with claims.OneCaller(graph, YES, config):
                    graph.invoke(YES, config, durability="sync")
                    winners.put(number)
                    start.wait(60)
            except GoapError:
                start.wait(60)


@pytest.mark.parametrize("kind", CLASSES)
def test_one_of_three_processes_gets_a_claim(request, kind):
    url, start, winners = address(kind, request), processes.Barrier(3), processes.SimpleQueue()
    with connect(kind, url, False) as (saver, _):
        configs = [paused(asking(saver)) for _ in range(5)]
    job = (kind, url, configs, start, winners)
    workers = [processes.Process(target=contend, args=job) for _ in range(3)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    assert [it.exitcode for it in workers] == [0] * 3
    assert list(iter(lambda: None if winners.empty() else winners.get(), None)) == list(range(5))


def test_a_claim_is_released_when_the_invocation_raises():
    config = paused(graph := asking(InMemorySaver()))
    for _ in range(2):
        with pytest.raises(KeyError), claims.OneCaller(graph, None, config):
            raise KeyError


def test_a_node_hears_one_answer_and_the_losers_is_not_stored():
    both_answered, heard = Barrier(2), []

    def node(state, config):
        answer = interrupt("Pay?")
        both_answered.wait(60)
        run_sync(claims.claim_answer(config))
        heard.append(answer)
        return {"answer": answer}

    config = paused(graph := asking(InMemorySaver(), node))
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(graph.invoke, Command(resume=it), config) for it in ("yes", "no")]
    assert {type(job.exception()) for job in jobs} == {type(None), claims.ThreadBusy}
    assert [graph.get_state(config).values["answer"]] == heard
    _, asked, _ = graph.checkpointer.list(config)
    assert [it[2] for it in asked.pending_writes if it[1] == "__resume__" and it[2]] == [heard]


@pytest.mark.parametrize("forks", [False, True], ids=["at the call", "at the answer"])
def test_a_late_caller_does_not_make_the_call_that_was_allowed(forks):
    began, may_end, made = Event(), Event(), []

    def pay():
        made.append(began.set())
        may_end.wait(60)

    config = paused(graph := calling(InMemorySaver(), pay))
    at_the_question = graph.get_state(config).config
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(graph.invoke, YES, config, durability="sync")
        assert began.wait(60)
        try:
            with pytest.raises(claims.ThreadBusy):
                graph.invoke(YES, at_the_question if forks else config)
        finally:
            may_end.set()
    assert first.result() and len(made) == 1


def calling(saver, pay):
    def ask(state, config):
        interrupt("Pay?")
        return {"answer": run_sync(claims.claim_answer(config))}

    def call(state, config):
        run_sync(claims.claim_call(config, state["answer"], "1", Call(pay)))

    return StateGraph(State).add_sequence([ask, call]).add_edge(START, "ask").compile(saver)


def die_in_the_call(url, config):
    with connect("sqlite", url, False) as (saver, _):
        graph = calling(saver, lambda: os.kill(os.getpid(), signal.SIGKILL))
        graph.invoke(YES, config, durability="sync")


def test_a_call_that_a_kill_cut_off_is_not_made_again_on_the_same_answer(request):
    url, made = address("sqlite", request), []
    with connect("sqlite", url, False) as (saver, _):
        config = paused(graph := calling(saver, lambda: made.append("pay")))
        process = processes.Process(target=die_in_the_call, args=(url, config))
        process.start()
        process.join()
        for _ in range(2):
            with pytest.raises(claims.CallInDoubt):
                graph.invoke(None, config)
    assert made == []
