"""A conversation remembers its `FIRE_ONCE` calls. Only the chat models are scripted."""

import gc
import logging
import operator
import os
import signal
import time
from datetime import timedelta
from threading import Barrier, Event
from typing import Annotated, TypedDict
from uuid import uuid4

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send

from langgoap import (
    FIRE_ONCE,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    NotPerformed,
    create_goap_subagent,
    create_goap_tool,
    goapify_tool,
)
from langgoap.compat import notes
from tests.plugins.shop import APPROVE, REJECT, Parent, answers, say, strict_saver, thread
from tests.runtime.kit import goal, question, under_a_parent
from tests.safety.savers import CLASSES, address, connect
from tests.safety.test_crashes import was_killed

TOLD = GoalSpec({"told": True})
PAID = {"happened": True, "outputs": {"receipt": "r1"}}


class Till:
    """Pays, and then sends an e-mail. Each list has the errors of the first calls."""

    def __init__(self, pay=(), email=(), **options):
        self.payments, self.options = [], options
        self.errors = {"pay": list(pay), "email": list(email)}

    def pay(self, order_id: int) -> str:
        error = self.errors["pay"].pop(0) if self.errors["pay"] else None
        if not isinstance(error, NotPerformed):
            self.payments.append(order_id)
        time.sleep(0.02)
        if error:
            raise error
        return f"r{len(self.payments)}"

    def email(self, receipt: str) -> None:
        if self.errors["email"]:
            raise self.errors["email"].pop(0)

    def actions(self):
        options = {"qos": FIRE_ONCE, "resources": {"cost_usd": 100}, **self.options}
        pay = goapify_tool(self.pay, effects={"paid": True}, result_key="receipt", **options)
        return [pay, goapify_tool(self.email, effects={"told": True})]


def planner(make, till, order_id=7, **options):
    caps = [ConstraintSpec("cost_usd", max=100)]
    world = {"order_id": order_id}
    return make(till.actions(), goal=TOLD, world_state=world, constraints=caps, **options)


def agent(host, till, turns, saver=None):
    """An agent that calls the planner so many times in each turn."""
    if host == "tool":
        call = ("goap_planner", {"request": "Pay."})
        model = Parent(turns=[[call] * count for count in turns])
        return create_agent(model, [planner(create_goap_tool, till)], checkpointer=saver)
    call = ("task", {"subagent_type": "goap_planner", "description": "Pay."})
    model = Parent(turns=[[call] * count for count in turns])
    subagents = [planner(create_goap_subagent, till)]
    return create_deep_agent(model, subagents=subagents, checkpointer=saver)


hosts = pytest.mark.parametrize("host", ["tool", "subagent"])
savers = pytest.mark.parametrize("saver", [strict_saver, lambda: None], ids=["saver", "none"])


def reused(answer):
    return "reused" in answer["steps"][0]


@hosts
@savers
def test_j8_a_parent_that_retries_pays_100_once_under_a_cap_of_100(run, host, saver):
    till = Till(email=[OSError("down")] * 2)
    found = answers(run(agent(host, till, [1, 1, 1], saver()), say(), thread()))
    assert [it["status"] for it in found] == ["no_plan", "no_plan", "goal_achieved"]
    assert (till.payments, [*map(reused, found)]) == ([7], [False, True, True])
    assert [it.get("spent") for it in found] == [{"cost_usd": 100}, None, None]
    assert found[2]["results"] == {"receipt": "r1"}


@hosts
@savers
def test_j8_three_calls_in_one_turn_pay_once(run, host, saver):
    till = Till()
    found = answers(run(agent(host, till, [3], saver()), say(), thread()))
    assert [it["status"] for it in found] == ["goal_achieved"] * 3
    assert (till.payments, sorted(map(reused, found))) == ([7], [False, True, True])


@hosts
@pytest.mark.parametrize(("answer", "payments"), [(PAID, 1), ({"happened": False}, 2)])
def test_j8_the_user_types_during_an_unknown_outcome(run, host, answer, payments):
    till = Till(pay=[TimeoutError("no reply")])
    parent = agent(host, till, [1], strict_saver())
    for text in ("Pay.", "Hello?", "Well?"):
        assert question(run(parent, say(text), thread()))["type"] == "goap_outcome_unknown"
    assert till.payments == [7]
    result = run(parent, Command(resume=answer), thread())
    found = answers({"messages": result["messages"][-2:]})[-1]
    assert (found["status"], len(till.payments)) == ("goal_achieved", payments)
    assert "unknown_outcomes" not in found


@hosts
def test_with_no_saver_an_unknown_outcome_stops_each_later_call(run, host):
    till = Till(pay=[TimeoutError("no reply")])
    found = answers(run(agent(host, till, [1, 1]), say()))
    assert [(it["status"], it["unknown_outcomes"]) for it in found] == [("failed", ["pay"])] * 2
    assert till.payments == [7]


@hosts
@pytest.mark.parametrize(("answer", "payments"), [(APPROVE, 2), (REJECT, 1)])
def test_after_the_next_message_a_person_is_asked(run, host, answer, payments):
    till = Till()
    parent = agent(host, till, [1], strict_saver())
    run(parent, say(), thread())
    asked = question(run(parent, say(), thread()))
    assert "earlier in this conversation" in asked["action_requests"][0]["description"]
    assert "__interrupt__" not in run(parent, Command(resume=answer), thread())
    assert len(till.payments) == payments


@hosts
def test_an_approval_is_no_new_message_and_a_reused_call_needs_none(run, host):
    till = Till(require_human_approval=True)
    actions = till.actions()
    gated = goapify_tool(till.email, effects={"told": True}, require_human_approval=True)
    till.actions = lambda: [actions[0], gated]
    parent = agent(host, till, [1, 1], strict_saver())
    result, asked = run(parent, say(), thread()), []
    while "__interrupt__" in result:
        asked.append(question(result)["action"])
        result = run(parent, Command(resume=APPROVE), thread())
    assert (asked, till.payments) == (["pay", "email", "email"], [7])


@savers
def test_another_thread_or_invocation_remembers_nothing(run, saver):
    till = Till()
    parent = agent("tool", till, [1], saver())
    for name in "abc":
        run(parent, say(), thread(name))
    assert till.payments == [7] * 3


def test_what_an_invocation_noted_goes_with_it():
    parent = agent("tool", Till(), [1])
    for _ in range(10):
        parent.invoke(say())
        gc.collect()
    assert len(notes._invocations) <= 2


@savers
def test_a_planner_that_two_subagents_call_pays_once(run, saver):
    till = Till()
    clerk = {"name": "clerk", "description": "Pays.", "runnable": agent("tool", till, [1])}
    call = ("task", {"subagent_type": "clerk", "description": "Pay."})
    boss = create_deep_agent(Parent(turns=[[call]] * 2), subagents=[clerk], checkpointer=saver())
    assert "__interrupt__" not in run(boss, say(), thread())
    assert till.payments == [7]


def test_other_arguments_make_another_call_and_hear_of_an_unknown_one(run):
    till, saver = Till(pay=[TimeoutError("no reply")]), strict_saver()

    def parent(order_id):
        model = Parent(turns=[[("goap_planner", {"request": "Pay."})]])
        return create_agent(model, [planner(create_goap_tool, till, order_id)], checkpointer=saver)

    run(parent(7), say(), thread())
    found = answers({"messages": run(parent(8), say(), thread())["messages"][-2:]})[-1]
    assert (found["status"], found["unknown_outcomes"]) == ("goal_achieved", ["pay"])
    assert till.payments == [7, 8]


def test_a_declined_or_undone_call_is_free_again(run):
    refunds = []
    till = Till([NotPerformed("declined")], [OSError("down")], undo=lambda: refunds.append(1))
    found = answers(run(agent("tool", till, [1, 1, 1], strict_saver()), say(), thread()))
    assert [it.get("undone") for it in found] == [None, ["pay"], None]
    assert (till.payments, refunds, reused(found[2])) == ([7, 7], [1], False)


def test_a_reused_result_is_never_undone(run):
    refunds = []
    till = Till(email=[], undo=lambda: refunds.append(1))
    email = till.email
    sent = []

    def email_once(receipt: str) -> None:
        sent.append(email(receipt))
        if len(sent) > 1:
            raise OSError("down")

    till.email = email_once
    found = answers(run(agent("tool", till, [1, 1]), say()))
    assert (found[1]["status"], refunds) == ("no_plan", [])


def test_a_call_that_timed_out_and_still_runs_is_not_reconciled_away(run):
    may_end = Event()

    def find():
        raise NotPerformed("nothing yet")

    class Slow(Till):
        def pay(self, order_id: int) -> str:
            self.payments.append(order_id)
            return may_end.wait(60) and "r"

    till = Slow(timeout=timedelta(seconds=0.3), reconcile=find)
    found = answers(run(agent("tool", till, [1, 1]), say()))
    may_end.set()
    assert ([it["status"] for it in found], till.payments) == (["failed"] * 2, [7])


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_it_is_kept_by_every_saver_out_of_sight_and_goes_with_the_thread(request, kind, is_async):
    till, url, name = Till(), address(kind, request), uuid4().hex
    with connect(kind, url, is_async) as (saver, call):
        call(agent("tool", till, [2, 1], saver), "invoke", say(), thread(name))
    with connect(kind, url, is_async) as (saver, call):
        parent = agent("tool", till, [1], saver)
        if not is_async:
            assert all("messages" in it.values for it in parent.get_state_history(thread(name)))
        assert question(call(parent, "invoke", say(), thread(name)))["action"] == "pay"
        assert till.payments == [7]
        call(saver, "delete_thread", name)
        call(parent, "invoke", say(), thread(name))
    assert till.payments == [7, 7]


def test_new_input_to_a_parent_graph_does_not_forget_an_unknown_outcome(run, caplog):
    till = Till(pay=[TimeoutError("no reply")])
    parent, given = under_a_parent(till.actions(), TOLD, InMemorySaver()), {"order_id": 7}
    for _ in range(2):
        asked = question(run(parent, {"world_state": given}, thread()))
        assert (asked["type"], till.payments) == ("goap_outcome_unknown", [7])
    warnings = [it.getMessage() for it in caplog.records if it.levelno == logging.WARNING]
    assert sum("the outcome of 'pay' is still unknown" in it for it in warnings) == 1
    assert run(parent, Command(resume=PAID), thread())["plan_result"]["status"] == "goal_achieved"
    run(parent, {"world_state": given}, thread())  # a plain parent decides what is run again
    assert till.payments == [7, 7]


def test_equal_calls_of_a_plain_parents_children_run_side_by_side(calls):
    class Jobs(TypedDict):
        ends: Annotated[list, operator.add]

    both = Barrier(2)
    child = GoapGraph([calls.step("pay", does=lambda _: {"place": both.wait(60)}, qos=FIRE_ONCE)])
    builder = StateGraph(Jobs).add_node("job", lambda _: {"ends": [child.invoke(goal())["status"]]})
    builder.add_conditional_edges(START, lambda _: [Send("job", {})] * 2)
    assert builder.compile(InMemorySaver()).invoke({}, thread())["ends"] == ["goal_achieved"] * 2


def pay_and_die(url):
    class Dying(Till):
        def pay(self, order_id: int) -> str:
            os.kill(os.getpid(), signal.SIGKILL)

    with connect("sqlite", url, False) as (saver, _):
        agent("tool", Dying(), [1], saver).invoke(say(), thread())


def test_a_call_that_a_kill_cut_off_is_asked_about_after_new_input(request):
    till, url = Till(), address("sqlite", request)
    assert was_killed(pay_and_die, url)
    with connect("sqlite", url, False) as (saver, _):
        asked = question(agent("tool", till, [1], saver).invoke(say(), thread()))
    assert (asked["type"], till.payments) == ("goap_outcome_unknown", [])


@pytest.mark.parametrize("durability", ["exit", "async"])
def test_it_does_not_rest_on_the_parents_durability(run, durability):
    till = Till()
    parent = agent("tool", till, [1, 1], strict_saver())
    run(parent, say(), thread(), durability=durability)
    assert question(run(parent, say(), thread(), durability=durability))["action"] == "pay"
    assert till.payments == [7]
