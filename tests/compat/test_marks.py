"""What a mark means on each saver, with a plain LangGraph graph."""

import time
from typing import TypedDict
from uuid import uuid4

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from langgraph.utils.runnable import RunnableCallable

from langgoap import GoapError
from langgoap.compat.checkpoints import saver_in
from langgoap.compat.marks import Marks
from langgoap.drive import run_async, run_sync
from tests.safety.savers import CLASSES, address, connect


class State(TypedDict, total=False):
    found: object


class PowerCut(BaseException):
    """Passes through every handler, as the end of the process would."""


def graph_of(logic, saver, *, nested=False):
    """A graph whose last node runs `logic(marks)`, sync or async."""

    def node(state, config):
        return {"found": run_sync(logic(Marks.of(config)))}

    async def anode(state, config):
        return {"found": await run_async(logic(Marks.of(config)))}

    steps = [("first", lambda state: {}), ("last", RunnableCallable(node, anode))]
    graph = StateGraph(State).add_sequence(steps).add_edge(START, "first")
    if nested:
        graph = StateGraph(State).add_node("child", graph.compile()).add_edge(START, "child")
    return graph.compile(saver)


def new_thread():
    return {"configurable": {"thread_id": uuid4().hex}}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("kind", CLASSES)
def test_a_mark_outlives_its_node_and_is_not_taken_for_its_result(request, kind, is_async, nested):
    def logic(marks):
        yield from marks.wait_until_stored()
        found = yield from marks.read(marks.checkpoint)
        if len(found) < 2:
            yield from marks.write(marks.checkpoint, {"run": len(found)})
            raise PowerCut
        return sorted(it["run"] for it in found)

    with connect(kind, address(kind, request), is_async) as (saver, call):
        graph, config = graph_of(logic, saver, nested=nested), new_thread()
        for given in ({}, None):
            with pytest.raises(PowerCut):
                call(graph, "invoke", given, config)
        assert call(graph, "invoke", None, config) == {"found": [0, 1]}


@pytest.mark.parametrize(
    ("saver", "durability", "expected"),
    [
        (None, None, [False, False]),
        (InMemorySaver(), "exit", [True, False]),
        (InMemorySaver(), None, [True, True]),
    ],
)
def test_there_are_marks_only_where_a_crash_leaves_a_trace(saver, durability, expected):
    def node(state, config):
        return {"found": [saver_in(config) is not None, Marks.of(config) is not None]}

    graph = StateGraph(State).add_node(node).add_edge(START, "node").compile(saver)
    assert graph.invoke({}, new_thread(), durability=durability) == {"found": expected}


class Slow(InMemorySaver):
    """It is late with each checkpoint, and counts its reads."""

    def __init__(self, error=None):
        super().__init__()
        self.error, self.stored, self.reads = error, set(), 0

    def put(self, config, checkpoint, metadata, versions):
        time.sleep(0.03)
        if self.error and metadata["step"] == 1:
            raise self.error
        stored = super().put(config, checkpoint, metadata, versions)
        self.stored.add(checkpoint["id"])
        return stored

    def get_tuple(self, config):
        self.reads += 1
        return super().get_tuple(config)


@pytest.mark.parametrize("nested", [False, True])
def test_a_node_waits_for_its_checkpoint_and_reads_only_its_parents(run, nested):
    saver = Slow()

    def logic(marks):
        before = saver.reads
        yield from marks.wait_until_stored()
        return [marks.checkpoint in saver.stored, saver.reads > before]

    assert run(graph_of(logic, saver, nested=nested), {}, new_thread())["found"] == [True, nested]


def test_a_node_does_not_go_on_from_a_checkpoint_that_was_lost(run):
    went_on = []

    def logic(marks):
        yield from marks.wait_until_stored()
        went_on.append(True)

    with pytest.raises((GoapError, ConnectionError)):
        run(graph_of(logic, Slow(ConnectionError())), {}, new_thread())
    assert not went_on


@pytest.mark.parametrize("nested", [False, True])
def test_an_answer_that_was_passed_over_settles_no_later_question(nested):
    def logic(marks):
        if not (found := (yield from marks.read(marks.checkpoint))):
            interrupt("Pay?")
            yield from marks.write(marks.checkpoint, "began")
            raise PowerCut
        if not (asked := [it for it in found if it != "began"]):
            passed, pause = yield from marks.pass_over_answers("Again?")
            yield from marks.write(marks.checkpoint, passed)
            raise pause
        return [interrupt("Again?") for _ in range(asked[0] + 1)][-1]

    graph, config = graph_of(logic, InMemorySaver(), nested=nested), new_thread()
    graph.invoke({}, config)
    with pytest.raises(PowerCut):
        graph.invoke(Command(resume="old"), config)
    for given in (Command(resume="old"), None):
        assert [it.value for it in graph.invoke(given, config)["__interrupt__"]] == ["Again?"]
    assert graph.invoke(Command(resume="new"), config) == {"found": "new"}
