"""The private names of other libraries stay in one folder, and mean what it takes them to."""

import asyncio
import re
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.sqlite.aio import AsyncSqliteStore
from langgraph.types import Command, interrupt

from langgoap.compat.checkpoints import Checkpoints, Invocation
from langgoap.compat.stores import loop_of
from langgoap.drive import run_sync

PACKAGES = Path(__file__).parents[2] / "packages"
PRIVATE = re.compile(
    r"^\s*from (langgraph|langchain|deepagents)\w*(\.\w+)*(\._\w+[.\w]* import| import (.*\W)?_\w)"
    r"|__pregel|lc_source",
    re.MULTILINE,
)
CONFIG = {"configurable": {"thread_id": "1"}}


class Nothing(TypedDict, total=False):
    pass


def one_node(node, saver=None):
    return StateGraph(Nothing).add_node("node", node).add_edge(START, "node").compile(saver)


def test_no_other_module_uses_one():
    users = {it for it in PACKAGES.glob("*/src/**/*.py") if PRIVATE.search(it.read_text())}
    assert {it.parent.name for it in users} == {"compat"}


def test_a_child_sees_its_parents_saver_and_durability():
    saver, seen = InMemorySaver(), []
    child = one_node(lambda state: None)
    one_node(lambda state, config: seen.append(Invocation(child, config)), saver).invoke(
        {}, CONFIG, durability="exit"
    )
    [call], top = seen, Invocation(child, CONFIG)
    assert (call.saver, call.durability, call.is_child) == (saver, "exit", True)
    assert (top.saver, top.is_child, top.may_reuse_thread) == (None, False, True)


def test_a_node_can_tell_whether_it_has_paused_before():
    saver, seen = InMemorySaver(), []

    def node(state, config):
        seen.append(run_sync(Checkpoints(saver, config).pause()))
        interrupt("?")

    graph = one_node(node, saver)
    graph.invoke({}, CONFIG, durability="sync")
    graph.invoke(Command(resume="yes"), CONFIG)
    assert seen == [None, "asked"]


async def test_an_async_store_names_its_loop():
    async with AsyncSqliteStore.from_conn_string(":memory:") as store:
        assert loop_of(store) is asyncio.get_running_loop()
