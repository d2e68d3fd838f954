"""A guarded agent is killed in a call, or resumed twice at once. The model is scripted."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from threading import Barrier, Event
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from langgoap import (
    FIRE_ONCE,
    ConstraintSpec,
    GoapError,
    GoapMiddleware,
    current_call,
    goapify_tool,
)
from tests.plugins.shop import APPROVE, REJECT, Parent, replies, say, strict_saver, thread
from tests.safety.savers import CLASSES, address, connect, processes

YES, PAY = Command(resume=APPROVE), ("pay", {"order_id": 1})


class Bank:
    """It keeps its own books, in a file. Each payment is $100."""

    def __init__(self, folder, *, cap=1000, nested=False, **options):
        self.folder, self.cap, self.nested, self.options = folder, cap, nested, options
        self.books = folder / "books"
        self.books.touch()

    def build(self, saver, during=lambda: None, turns=([PAY],), inside=()):
        @tool
        def pay(order_id: int) -> str:
            """Pay for an order."""
            with self.books.open("a") as books:
                print(current_call().idempotency_key, file=books)
            during()
            return "paid"

        action = goapify_tool(pay, effects={"paid": True}, resources={"usd": 100}, **self.options)
        self.guard = GoapMiddleware([action], constraints=[ConstraintSpec("usd", max=self.cap)])
        model, own = Parent(turns=list(turns)), None if self.nested else saver
        agent = create_agent(model, [pay], middleware=[self.guard, *inside], checkpointer=own)
        if not self.nested:
            return agent
        return (
            StateGraph(MessagesState)
            .add_node("agent", agent)
            .add_edge(START, "agent")
            .compile(saver)
        )

    @contextmanager
    def agent(self, **options):
        with SqliteSaver.from_conn_string(str(self.folder / "runs.db")) as saver:
            yield self.build(saver, **options)

    def invoke(self, given, **options):
        with self.agent(**options) as agent:
            result = agent.invoke(given, thread())
            self.spent = self.guard.spent(agent.get_state(thread()).values).get("usd")
        return result

    def _die(self, given):
        self.invoke(given, during=lambda: os.kill(os.getpid(), signal.SIGKILL))

    def crash(self, given):
        self.guard = None  # it does not pickle
        process = processes.Process(target=self._die, args=(given,))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL

    @property
    def payments(self):
        return self.books.read_text().split()


def question(result):
    [pause] = result["__interrupt__"]
    return pause.value


@pytest.mark.parametrize("nested", [False, True])
def test_j9_no_call_without_its_own_yes_and_its_own_charge(tmp_path, nested):
    bank = Bank(tmp_path, require_human_approval=True, nested=nested)
    bank.invoke(say())
    for made in (1, 2, 3):
        bank.crash(YES)
        for _ in range(2):
            assert question(bank.invoke(None))["type"] == "goap_action_approval"
        assert len(bank.payments) == made
    assert replies(bank.invoke(YES))[-1].text == "paid"
    assert (len(bank.payments), len(set(bank.payments))) == (4, 1)
    assert nested or bank.spent == 400


def test_j9_the_answer_that_was_sent_before_the_crash_does_not_count_again(tmp_path):
    bank = Bank(tmp_path, require_human_approval=True)
    bank.invoke(say())
    bank.crash(YES)
    assert question(bank.invoke(YES))
    assert "denied" in replies(bank.invoke(Command(resume=REJECT)))[-1].text
    assert (len(bank.payments), bank.spent) == (1, 100)


def test_crashes_do_not_pass_a_cap(tmp_path):
    bank = Bank(tmp_path, cap=200)
    bank.crash(say())
    bank.crash(None)
    assert "stays charged" in replies(bank.invoke(None))[-1].text
    assert (len(bank.payments), bank.spent) == (2, 200)


def test_each_lost_attempt_is_charged_when_new_input_follows(tmp_path):
    bank = Bank(tmp_path)
    bank.crash(say())
    bank.crash(None)
    bank.invoke(say("never mind"), turns=[])
    assert bank.spent == 200


@pytest.mark.parametrize("happened", [False, True])
@pytest.mark.parametrize("then", [None, say("well?")])
def test_a_fire_once_call_that_was_cut_off_is_asked_about(tmp_path, happened, then):
    bank = Bank(tmp_path, qos=FIRE_ONCE)
    bank.crash(say())
    asked = question(bank.invoke(then))
    assert (asked["type"], asked["arguments"]) == ("goap_outcome_unknown", {"order_id": 1})
    result = bank.invoke(Command(resume={"happened": happened}))
    assert replies(result)[-1].status == "success"
    assert (len(bank.payments), bank.spent) == ((1, 100) if happened else (2, 200))
    assert len(set(bank.payments)) == 1


def test_a_lost_call_is_not_forgotten_when_other_middleware_answers_for_it(tmp_path):
    @wrap_tool_call
    def closed(request, handler):
        return ToolMessage("closed", tool_call_id=request.tool_call["id"])

    bank = Bank(tmp_path, qos=FIRE_ONCE)
    bank.crash(say())
    bank.invoke(None, inside=[closed])
    assert question(bank.invoke(say("again")))["type"] == "goap_outcome_unknown"
    assert (len(bank.payments), bank.spent) == (1, 100)


def test_an_unclear_answer_leaves_it_unknown(tmp_path):
    bank = Bank(tmp_path, qos=FIRE_ONCE)
    bank.crash(say())
    for given in (None, Command(resume="maybe"), None):
        assert question(bank.invoke(given))["type"] == "goap_outcome_unknown"
    assert "__interrupt__" not in bank.invoke(Command(resume={"happened": True}))
    assert len(bank.payments) == 1


def test_a_tools_own_question_is_no_crash(tmp_path, run):
    bank = Bank(tmp_path, qos=FIRE_ONCE, require_human_approval=True)
    agent = bank.build(strict_saver(), during=lambda: interrupt("Code?"))
    run(agent, say(), thread())
    assert question(run(agent, YES, thread())) == "Code?"
    assert replies(run(agent, Command(resume="1234"), thread()))[-1].text == "paid"
    assert bank.guard.spent(agent.get_state(thread()).values) == {"usd": 100}


def test_fire_once_is_refused_where_a_crash_would_leave_no_trace(tmp_path):
    bank = Bank(tmp_path, qos=FIRE_ONCE)
    result = bank.build(strict_saver()).invoke(say(), thread(), durability="exit")
    assert ("durability" in replies(result)[0].text, bank.payments) == (True, [])


def answer_with_another(bank, connection, config, ready, lost):
    """The winner's call lasts until the loser has been told."""
    with connection as (saver, call):
        agent = bank.build(saver, during=lambda: lost.wait(20))
        ready.wait(60)
        try:
            return replies(call(agent, "invoke", YES, config))[-1].text
        except GoapError:
            lost.set()
            return "busy"


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("kind", ["memory", *CLASSES])
def test_j7_an_answer_given_twice_at_once_makes_one_call(tmp_path, request, kind, is_async):
    bank, shared = Bank(tmp_path, require_human_approval=True), strict_saver()
    url = kind in CLASSES and address(kind, request)

    def in_memory(graph, method, *args):
        return asyncio.run(graph.ainvoke(*args)) if is_async else graph.invoke(*args)

    def connection():
        return connect(kind, url, is_async) if url else nullcontext((shared, in_memory))

    for trial in range(1, 6):
        config, signals = thread(uuid4().hex), (Barrier(2), Event())
        with connection() as (saver, call):
            call(bank.build(saver), "invoke", say(), config)
        with ThreadPoolExecutor() as pool:
            jobs = [
                pool.submit(answer_with_another, bank, connection(), config, *signals)
                for _ in range(2)
            ]
        assert sorted(it.result() for it in jobs) == ["busy", "paid"]
        assert len(bank.payments) == trial


def answer_in_a_process(folder, kind, url, config, ready, lost, told):
    bank = Bank(folder, require_human_approval=True)
    told.put(answer_with_another(bank, connect(kind, url, False), config, ready, lost))


@pytest.mark.parametrize("kind", CLASSES)
def test_j7_so_does_one_that_two_processes_give(tmp_path, request, kind):
    bank, config = Bank(tmp_path, require_human_approval=True), thread(uuid4().hex)
    url, told = address(kind, request), processes.SimpleQueue()
    with connect(kind, url, False) as (saver, _):
        bank.build(saver).invoke(say(), config)
    job = (tmp_path, kind, url, config, processes.Barrier(2), processes.Event(), told)
    workers = [processes.Process(target=answer_in_a_process, args=job) for _ in range(2)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    assert [it.exitcode for it in workers] == [0, 0]
    assert (sorted([told.get(), told.get()]), len(bank.payments)) == (["busy", "paid"], 1)


class PowerCut(BaseException):
    """Passes through every handler, as the end of the process would."""


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("kind", CLASSES)
def test_a_lost_call_is_known_on_every_saver(tmp_path, request, kind, is_async):
    def fail():
        raise PowerCut

    bank, config = Bank(tmp_path, qos=FIRE_ONCE, require_human_approval=True), thread(uuid4().hex)
    with connect(kind, address(kind, request), is_async) as (saver, call):
        call(bank.build(saver), "invoke", say(), config)
        with pytest.raises(PowerCut):
            call(bank.build(saver, during=fail), "invoke", YES, config)
        agent = bank.build(saver, turns=[[PAY], [PAY]])
        assert question(call(agent, "invoke", None, config))["type"] == "goap_outcome_unknown"
        result = call(agent, "invoke", Command(resume={"happened": True}), config)
        assert [it.status for it in replies(result)] == ["success", "success"]
        assert bank.guard.spent(call(agent, "get_state", config).values) == {"usd": 100}
    assert len(bank.payments) == 1
