"""Sync and async code under either driver."""

import asyncio
import os
import signal
import threading
from datetime import timedelta

import pytest

from langgoap import ActionSpec, GoapGraph
from tests.runtime.kit import goal


def graph_of(execute, **options):
    return GoapGraph([ActionSpec("a", {}, {"done": True}, execute=execute, **options)], goal=goal())


@pytest.mark.parametrize("timeout", [None, timedelta(minutes=1)], ids=["inline", "background"])
def test_g31_ctrl_c_cancels_an_async_tool_under_invoke(timeout):
    cancelled = threading.Event()

    async def wait(state):
        await asyncio.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            cancelled.set()
            raise

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            graph_of(wait, timeout=timeout).invoke()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert cancelled.wait(20)


def test_an_awaitable_that_a_sync_function_returns_is_awaited(run):
    async def fetch():
        await asyncio.sleep(0)
        return {"page": 1}

    assert run(graph_of(lambda state: fetch()))["world_state"] == {"page": 1, "done": True}


def test_an_async_tool_that_exits_leaves_later_runs_working():
    async def leave(state):
        raise SystemExit

    async def stay(state):
        return None

    with pytest.raises(SystemExit):
        graph_of(leave).invoke()
    assert graph_of(stay).invoke()["status"] == "goal_achieved"


async def test_sync_tools_of_many_runs_all_overlap():
    barrier = threading.Barrier(200)
    graph = graph_of(lambda state: {"place": barrier.wait(60)})
    results = await asyncio.gather(*(graph.ainvoke() for _ in range(200)))
    assert {it["world_state"]["place"] for it in results} == set(range(200))
