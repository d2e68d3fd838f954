"""`once_per` and budgets, through the graph, on SQLite and on Postgres."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from threading import Event, Lock

import pytest
from pydantic import BaseModel, SecretStr

from langgoap import (
    ActionSpec,
    Budget,
    DefinitionError,
    GoapGraph,
    Journal,
    NotPerformed,
    current_call,
    goapify_tool,
)
from tests.effects.test_unknown import RECEIPT, Bank
from tests.runtime.kit import Thread, goal, question
from tests.safety.crashing import calls_in
from tests.safety.savers import processes

ONCE = {"once_per": ["order_id"], "inputs": {"order_id": int}}
LIMIT = [Budget("cost_usd", max=50)]


def serve_orders(url, log, orders):
    def note(line):
        with Path(log).open("a") as file:
            print(line, file=file)

    def look(order_id: int) -> None:
        note("look")

    def refund(order_id: int) -> str:
        note(f"refund{order_id}")
        time.sleep(0.02)
        return f"r{order_id}"

    actions = [
        goapify_tool(look, effects={"seen": True}, resources={"cost_usd": 1}, read_only=True),
        goapify_tool(
            refund,
            preconditions={"seen": True},
            effects={"paid": True},
            result_key="receipt",
            once_per=["order_id"],
        ),
    ]
    graph = GoapGraph(actions, journal=Journal(url), budgets=LIMIT)
    results = [graph.invoke(RECEIPT, {"order_id": it}) for it in orders]
    return [(it["status"], it["world_state"].get("receipt")) for it in results]


def test_j12_200_runs_in_4_processes_keep_a_budget_and_refund_each_order_once(url, tmp_path):
    orders, log = [it % 10 for it in range(50)], tmp_path / "log"
    with processes.Pool(4) as pool:
        endings = pool.starmap_async(serve_orders, [(url, log, orders)] * 4, 1).get(300)
    assert calls_in(log) == {"look": 50, **{f"refund{it}": 1 for it in range(10)}}
    statuses = Counter(status for ending in endings for status, _ in ending)
    assert statuses == {"goal_achieved": 50, "no_plan": 150}
    for ending in endings:
        assert all(it[1] in (None, f"r{order}") for it, order in zip(ending, orders, strict=True))


class Receipt(BaseModel):
    amount: Decimal
    at: datetime
    code: SecretStr


def test_a_later_run_gets_the_very_result_and_pays_nothing(run, calls, journal):
    receipt = Receipt(amount=Decimal("0.10"), at=datetime.now(UTC), code=SecretStr("hunter22"))
    given = {"receipt": receipt, "parts": (1, {2}), "key": SecretStr("sk-123456")}
    refund = calls.step("refund", does=[given], usd=1, outputs=list(given), **ONCE)
    graph = GoapGraph([refund], journal=journal, budgets=LIMIT)
    first, second = (run(graph, goal(), {"order_id": it}) for it in (7, "7"))
    assert {key: second["world_state"][key] for key in given} == given
    assert [it["execution_history"][0].reused for it in (first, second)] == [False, True]
    assert (calls, second["spent"], journal.left(LIMIT[0], {})) == (["refund"], {}, 49)


def test_a_result_that_cannot_be_stored_still_stops_a_second_call(run, calls, journal):
    graph = GoapGraph([calls.step("refund", does=[{"lock": Lock()}], **ONCE)], journal=journal)
    assert {run(graph, goal(), {"order_id": 7})["status"] for _ in "ab"} == {"goal_achieved"}
    assert calls == ["refund"]


def test_a_run_waits_for_the_one_that_is_making_the_call(calls, journal):
    began, may_end = Event(), Event()
    refund = calls.step("refund", does=lambda _: began.set() or {"ok": may_end.wait(60)}, **ONCE)
    graph = GoapGraph([refund], journal=journal)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(graph.invoke, goal(), {"order_id": 7})
        began.wait(60)
        second = pool.submit(graph.invoke, goal(), {"order_id": 7})
        time.sleep(0.2)
        may_end.set()
    assert (first.result()["status"], second.result()["status"]) == ("goal_achieved",) * 2
    assert calls == ["refund"]


def two_threads(run, action, journal):
    threads = [Thread(run, [action], journal=journal) for _ in "ab"]
    for thread in threads:
        assert question(thread.start(goal("paid"), order_id=7))["type"] == "goap_outcome_unknown"
    return threads


def test_two_people_who_say_that_it_did_not_happen_allow_one_call(run, journal):
    bank = Bank("request")
    for thread in two_threads(run, bank.action(once_per=["order_id"], reconcile=None), journal):
        assert thread.answer({"happened": False})["world_state"]["receipt"] == "r7"
    assert len(bank.charges) == 1


def test_an_answer_does_not_count_for_a_newer_call(run, journal):
    bank = Bank("request", "reply")
    first, second = two_threads(run, bank.action(once_per=["order_id"], reconcile=None), journal)
    for thread in (second, first):
        assert question(thread.answer({"happened": False}))["type"] == "goap_outcome_unknown"
    assert len(bank.charges) == 1


def test_one_run_settles_an_outcome_for_the_other(run, journal):
    bank = Bank("reply")
    first, second = two_threads(run, bank.action(once_per=["order_id"], reconcile=None), journal)
    result = second.answer({"happened": True, "outputs": {"receipt": "r"}})
    assert result["execution_history"][-1].reused
    result = first.send(None)
    assert (result["world_state"]["receipt"], bank.calls) == ("r", 1)
    assert not result["execution_history"][-1].reused


def test_reconcile_looks_for_the_call_of_the_run_that_made_it(run, journal):
    bank, once = Bank("reply"), {"once_per": ["order_id"]}
    for action in (bank.action(reconcile=None, **once), bank.action(**once)):
        result = run(GoapGraph([action], journal=journal), RECEIPT, {"order_id": 7})
    assert (result["status"], bank.calls) == ("goal_achieved", 1)


def test_reconcile_is_not_asked_about_a_call_with_other_arguments(run, calls, journal):
    def find(amount: int):
        raise NotPerformed("no refund of that amount")

    options = {**ONCE, "inputs": {"order_id": int, "amount": int}, "does": [OSError("lost")]}
    for amount, reconcile in ((5, None), (6, find)):
        graph = GoapGraph([calls.step("refund", reconcile=reconcile, **options)], journal=journal)
        assert run(graph, goal(), {"order_id": 7, "amount": amount})["status"] == "failed"
    assert calls == ["refund"]


def test_an_undo_frees_the_call_and_only_its_maker_undoes_it(run, calls, journal):
    actions = [
        calls.step("pay", "", "paid", undo=calls.step("refund"), **ONCE),
        calls.step("ship", "paid", does=[OSError("no"), None, OSError("no")]),
    ]
    for _ in range(3):
        result = run(GoapGraph(actions, journal=journal), goal(), {"order_id": 7})
    assert calls == ["pay", "ship", "refund", "pay", "ship", "ship"]
    assert (result["undone"], result["left_standing"]) == ([], [])


def test_a_question_holds_no_claim_and_a_stored_result_needs_no_yes(run, calls, journal):
    refund = calls.step("refund", require_human_approval=True, **ONCE)
    threads = [Thread(run, [refund], journal=journal) for _ in "abc"]
    for thread in threads[:2]:
        assert question(thread.start(order_id=7))["type"] == "goap_action_approval"
    results = [threads[1].answer("yes"), threads[0].answer("yes"), threads[2].start(order_id=7)]
    assert ([it["status"] for it in results], calls) == (["goal_achieved"] * 3, ["refund"])


def test_a_plan_fits_what_is_left_of_each_users_budget(run, calls, journal):
    daily = Budget("cost_usd", max=5, per=timedelta(days=1), by="user_id")
    actions = [calls.step("best", usd=3), calls.step("cheap", cost=2, usd=1)]
    graph = GoapGraph(actions, journal=journal, budgets=[daily])
    results = [run(graph, goal(), {"user_id": it}) for it in "aaaab"]
    assert calls == ["best", "cheap", "cheap", "best"]
    assert "budget" in results[3]["reason"]


def test_a_price_that_is_reported_counts_against_the_budget(run, calls, journal):
    step = calls.step("a", usd=1, does=lambda _: current_call().charge(cost_usd=4))
    run(GoapGraph([step], journal=journal, budgets=LIMIT), goal())
    assert journal.left(LIMIT[0], {}) == 46


def test_a_run_that_is_replayed_is_charged_again(calls, journal):
    thread = Thread(
        lambda graph, *args: graph.invoke(*args),
        [calls.step("a", usd=1)],
        journal=journal,
        budgets=LIMIT,
    )
    thread.start()
    planned = [
        it for it in thread.graph.get_state_history(thread.config) if it.next == ("planner",)
    ]
    thread.graph.invoke(None, planned[-1].config)
    assert (calls, journal.left(LIMIT[0], {})) == (["a", "a"], 48)


@pytest.mark.parametrize("budgets", [[], LIMIT])
def test_nothing_that_needs_the_journal_starts_while_it_is_down(run, calls, tmp_path, budgets):
    (tmp_path / "journal.db").write_text("This is no database. " * 100)
    down = Journal(f"sqlite:///{tmp_path}/journal.db")
    actions = [calls.step("refund", usd=1, **ONCE), calls.step("other", cost=2, usd=1)]
    result = run(GoapGraph(actions, journal=down, budgets=budgets), goal(), {"order_id": 7})
    assert (result["status"], calls) == ("failed", [])
    assert "journal" in result["reason"]


def test_both_need_a_journal():
    with pytest.raises(DefinitionError, match="needs a journal"):
        GoapGraph([ActionSpec("refund", {}, {"done": True}, **ONCE)])
    with pytest.raises(DefinitionError, match="needs a journal"):
        GoapGraph([ActionSpec("a", {}, {"done": True}, resources={"cost_usd": 1})], budgets=LIMIT)
