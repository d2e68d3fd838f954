"""Unknown outcomes that need no person: `reconcile`, and calls that end late."""

import asyncio
from datetime import timedelta
from threading import Event

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import Command

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    GoalSpec,
    GoapGraph,
    NotPerformed,
    current_call,
    goapify_tool,
)
from langgoap.runtime.attempt import LATE
from tests.runtime.kit import Thread, goal, question

RECEIPT = GoalSpec({"paid": True}, outputs=["receipt"])
BRIEF = timedelta(milliseconds=50)
FOUND = {"receipt": "r"}


class Bank:
    """`script` says what each call does: its request is lost, its reply is, or neither."""

    def __init__(self, *script):
        self.script, self.charges, self.calls, self.looks = list(script), [], 0, 0

    def charge(self, order_id: int) -> str:
        self.calls += 1
        trouble = self.script.pop(0) if self.script else None
        if trouble != "request":
            self.charges.append((order_id, current_call().idempotency_key))
        if trouble:
            raise TimeoutError(f"the {trouble} was lost")
        return f"r{order_id}"

    def find(self, order_id: int) -> str:
        self.looks += 1
        if (order_id, current_call().idempotency_key) not in self.charges:
            raise NotPerformed("no such charge")
        return f"r{order_id}"

    def action(self, **options):
        options = {"qos": FIRE_ONCE, "reconcile": self.find} | options
        return goapify_tool(self.charge, effects={"paid": True}, result_key="receipt", **options)


def as_tool(find):
    @tool
    def find_charge(order_id: int) -> str:
        """Look a charge up."""
        return find(order_id)

    return find_charge


def as_coroutine(find):
    async def find_charge(order_id: int) -> str:
        return find(order_id)

    return find_charge


@pytest.mark.parametrize("form", [lambda it: it, as_tool, as_coroutine, goapify_tool])
@pytest.mark.parametrize(("lost", "calls"), [("reply", 1), ("request", 2)])
def test_reconcile_settles_an_outcome_with_no_person_and_no_saver(run, form, lost, calls):
    bank = Bank(lost)
    result = run(GoapGraph([bank.action(reconcile=form(bank.find))]), RECEIPT, {"order_id": 7})
    assert (result["status"], result["world_state"]["receipt"]) == ("goal_achieved", "r7")
    assert (len(bank.charges), bank.calls, bank.looks) == (1, calls, 1)


@pytest.mark.parametrize("is_action", [False, True])
def test_reconcile_of_a_plain_action_gives_its_updates(run, calls, is_action):
    reconcile = ActionSpec("find", execute=lambda _: FOUND) if is_action else lambda: FOUND
    options = {"qos": FIRE_ONCE, "outputs": ["receipt"], "reconcile": reconcile}
    pay = calls.step("pay", "", "paid", does=[OSError("lost")], **options)
    assert run(GoapGraph([pay]), RECEIPT)["world_state"] == {"paid": True, "receipt": "r"}


def test_a_second_call_that_did_not_happen_rules_the_step_out(run):
    bank = Bank(*["request"] * 9)
    result = run(GoapGraph([bank.action()]), RECEIPT, {"order_id": 7})
    assert (result["status"], bank.calls, result["left_standing"]) == ("no_plan", 2, [])


@pytest.mark.parametrize(
    "find",
    [
        lambda: 1 / 0,
        lambda: None,
        lambda: "Error: try later",
        goapify_tool(lambda: Event().wait(5), name="find", timeout=BRIEF),
        goapify_tool(lambda: "r7", name="find", require_human_approval=True),
        goapify_tool(lambda: "r7", name="find", resources={"cost_usd": 1}),
    ],
)
def test_a_person_is_asked_if_reconcile_fails_or_may_not_run(run, find):
    bank = Bank("reply")
    thread = Thread(run, [bank.action(reconcile=find, resources={"cost_usd": 1})])
    asked = question(thread.start(goal("paid", usd=1.5), order_id=7))
    assert asked["type"] == "goap_outcome_unknown"
    result = thread.answer({"happened": True, "outputs": {"receipt": "r7"}})
    assert (result["status"], bank.calls, result["spent"]) == ("goal_achieved", 1, {"cost_usd": 1})


def test_reconcile_is_charged_and_a_new_call_needs_a_new_yes(run):
    bank = Bank("request")
    find = goapify_tool(bank.find, resources={"cost_usd": 0.25})
    action = bank.action(reconcile=find, resources={"cost_usd": 1}, require_human_approval=True)
    thread = Thread(run, [action])
    thread.start(RECEIPT, order_id=7)
    assert question(thread.answer("yes"))["type"] == "goap_action_approval"
    assert thread.answer("yes")["spent"] == {"cost_usd": 2.25}


def test_a_step_that_reconcile_found_can_be_undone(run, calls):
    bank, refunded = Bank("reply"), []
    pay = bank.action(undo=lambda receipt: refunded.append(receipt))
    run(GoapGraph([pay, calls.step("ship", "paid", does=[OSError("no")])]), goal(), {"order_id": 7})
    assert refunded == ["r7"]


class Slow:
    """A call that outlasts its timeout, until it is let go."""

    def __init__(self, error=None):
        self.began, self.may_end, self.calls, self.error = Event(), Event(), 0, error

    def charge(self) -> str:
        self.calls += 1
        self.began.set()
        self.may_end.wait(60)
        if self.error and self.calls == 1:
            raise self.error
        return "r7"

    def action(self, **options):
        options = {"qos": FIRE_ONCE, "timeout": timedelta(seconds=0.3)} | options
        return goapify_tool(self.charge, effects={"paid": True}, result_key="receipt", **options)

    def end(self):
        self.may_end.set()
        while any(not it.has_ended for it in LATE.values() if it.step.name == "charge"):
            Event().wait(0.005)


def test_j10_a_call_that_still_runs_is_not_made_again_and_its_success_settles_it(run):
    slow = Slow()
    thread = Thread(run, [slow.action()])
    assert "still running" in question(thread.start(RECEIPT))["message"]
    assert question(thread.answer({"happened": False}))["type"] == "goap_outcome_unknown"
    slow.end()
    result = thread.answer({"happened": False})
    assert (result["status"], result["world_state"]["receipt"]) == ("goal_achieved", "r7")
    assert slow.calls == 1


@pytest.mark.parametrize("error", [None, OSError("reset")])
def test_what_a_call_spends_after_its_timeout_is_charged(run, error):
    class Priced(Slow):
        def charge(self) -> str:
            current_call().charge(cost_usd=2)
            self.may_end.wait(60)
            current_call().charge(cost_usd=3)
            return super().charge()

    slow = Priced(error)
    thread = Thread(run, [slow.action(resources={"cost_usd": 1})])
    thread.start(goal("paid"))
    slow.end()
    if "__interrupt__" in (result := thread.send(None)):
        result = thread.answer({"happened": True, "outputs": {"receipt": "r7"}})
    assert result["spent"] == {"cost_usd": 5}


def test_a_late_error_leaves_the_question_open_to_both_answers(run):
    slow = Slow(OSError("reset"))
    thread = Thread(run, [slow.action()])
    thread.start(RECEIPT)
    slow.end()
    assert "still running" not in question(thread.send(None))["message"]
    assert (thread.answer({"happened": False})["status"], slow.calls) == ("goal_achieved", 2)


def test_a_late_not_performed_turns_to_another_way(run, calls):
    slow = Slow(NotPerformed("declined"))
    thread = Thread(run, [slow.action(), calls.step("cash", "", "paid", 2)])
    thread.start(goal("paid"))
    slow.end()
    assert (thread.send(None)["status"], slow.calls, calls) == ("goal_achieved", 1, ["cash"])


def test_reconcile_cannot_say_that_a_running_call_did_not_happen(run):
    def find():
        raise NotPerformed("nothing yet")

    slow = Slow(OSError("reset"))
    thread = Thread(run, [slow.action(reconcile=find)])
    assert "still running" in question(thread.start(RECEIPT))["message"]
    assert slow.calls == 1
    slow.end()
    assert (thread.send(None)["status"], slow.calls) == ("goal_achieved", 2)


def test_a_coroutine_that_timed_out_has_ended_so_reconcile_decides(run):
    bank = Bank()

    async def charge(order_id: int) -> str:
        if not bank.looks:
            await asyncio.sleep(60)
        return bank.charge(order_id)

    options = {"qos": FIRE_ONCE, "timeout": timedelta(seconds=0.3), "reconcile": bank.find}
    pay = goapify_tool(charge, effects={"paid": True}, result_key="receipt", **options)
    assert run(GoapGraph([pay]), RECEIPT, {"order_id": 7})["status"] == "goal_achieved"
    assert len(bank.charges) == 1


def test_a_call_that_timed_out_keeps_its_uses(run, calls):
    ended = Event()

    def print_slowly(state):
        Event().wait(0.4)
        ended.set()

    actions = [
        calls.step("a", does=print_slowly, timeout=timedelta(seconds=0.2), uses={"printer": 1}),
        calls.step("b", cost=2, does=lambda _: {"alone": ended.is_set()}, uses={"printer": 1}),
    ]
    result = run(GoapGraph(actions), goal())
    assert (result["world_state"]["alone"], result["left_standing"]) == (True, ["a"])


def test_fire_once_inside_a_task_asks_also_after_new_input():
    bank, config = Bank("reply"), {"configurable": {"thread_id": "1"}}
    graph = GoapGraph([bank.action(reconcile=None)])

    @task
    def pay(order_id):
        return graph.invoke(goal("paid"), {"order_id": order_id})

    @entrypoint(InMemorySaver())
    def flow(order_id):
        return pay(order_id).result()["status"]

    for given in (7, None, 7):
        assert question(flow.invoke(given, config))["type"] == "goap_outcome_unknown"
    assert (
        flow.invoke(Command(resume={"happened": True, "outputs": {"receipt": "r"}}), config)
        == "goal_achieved"
    )
    assert bank.calls == 1
