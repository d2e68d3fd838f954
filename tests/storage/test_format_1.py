"""What commit 71d490c stored opens, and goes on to the right ending. The models are scripted."""

import gzip
import json
import sqlite3
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path

import pytest
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore
from langgraph.types import Command

from langgoap import ActionResult, GoapError
from tests.storage.format_1.runs import (
    APPROVE,
    CONFIG,
    ORDER,
    REJECT,
    Desk,
    Order,
    edit,
    say,
    time_out,
)

REFUND, NOTIFY = ("refund", 1042), ("notify", 1042)
HAPPENED = Command(resume={"happened": True, "outputs": {"receipt": "r-1042"}})
ENDING = {
    "order_id": 1042,
    "order": Order(id=1042, placed=date(2027, 1, 4)),
    "receipt": "r-1042",
    **dict.fromkeys(["checked", "refunded", "notified"], True),
}


@pytest.fixture
def stored():
    def load(name, **trouble):
        connection = sqlite3.connect(":memory:", check_same_thread=False)
        database = stack.enter_context(closing(connection))
        dump = Path(__file__).parent / "format_1" / f"{name}.sql.gz"
        database.executescript(gzip.decompress(dump.read_bytes()).decode())
        return Desk(SqliteSaver(database), **trouble)

    with ExitStack() as stack:
        yield load


def question(result):
    [pause] = result["__interrupt__"]
    return pause.value


def outcomes(result):
    return [(it.action_name, it.success) for it in result["execution_history"]]


def check_ending(result, usd=0.35, **more):
    assert (result["status"], result["spent"]) == ("goal_achieved", {"cost_usd": usd})
    assert result["world_state"] == ENDING | more


def replies(result):
    return [it.text for it in result["messages"] if isinstance(it, ToolMessage)]


def test_a_finished_run_is_read_and_its_thread_is_used_again(stored):
    desk = stored("finished")
    graph = desk.graph()
    values = graph.get_state(CONFIG).values
    check_ending(values)
    assert list(values["plan"].action_names) == ["check", "refund", "notify"]
    assert outcomes(values) == [("check", True), ("refund", True), ("notify", True)]
    seen = [len(it.values.get("execution_history", ())) for it in graph.get_state_history(CONFIG)]
    assert (seen, set(seen)) == (sorted(seen, reverse=True), {0, 1, 2, 3})
    check_ending(graph.invoke(None, CONFIG))
    assert desk.calls == []
    check_ending(graph.invoke(ORDER, CONFIG))
    assert desk.calls == [("check", 1042), REFUND, NOTIFY]


@pytest.mark.parametrize("asks_again", [False, True])
def test_an_approval_is_given(stored, asks_again):
    desk = stored("approval")
    if asks_again:
        assert question(desk.gated().invoke(None, CONFIG))["arguments"] == {"order_id": 1042}
    result = desk.gated().invoke(Command(resume="yes"), CONFIG)
    check_ending(result)
    assert outcomes(result) == [("check", True), ("refund", True), ("notify", True)]
    assert desk.calls == [REFUND, NOTIFY]
    check_ending(desk.gated().get_state(CONFIG).values)


def test_an_approval_is_denied(stored):
    desk = stored("approval")
    result = desk.gated().invoke(Command(resume="no"), CONFIG)
    assert (result["status"], result["spent"], desk.calls) == ("no_plan", {"cost_usd": 0.1}, [])


def test_a_paused_run_is_updated(stored):
    desk = stored("approval")
    desk.gated().update_state(CONFIG, {"world_state": {"note": (1, 2)}})
    assert question(desk.gated().invoke(None, CONFIG))["action"] == "refund"
    check_ending(desk.gated().invoke(Command(resume="yes"), CONFIG), note=(1, 2))
    assert desk.calls == [REFUND, NOTIFY]


def test_an_approval_after_an_update(stored):
    desk = stored("approval_after_update")
    assert question(desk.gated().invoke(None, CONFIG))["action"] == "refund"
    check_ending(desk.gated().invoke(Command(resume="yes"), CONFIG), note=("by", "hand"))
    assert desk.calls == [REFUND, NOTIFY]


def test_an_approval_after_an_edit(stored):
    desk = stored("approval_after_edit")
    [pause] = desk.gated_twice().get_state(CONFIG).interrupts
    assert pause.value["arguments"] == {"order_id": 1042, "amount": 40}
    result = desk.gated_twice().invoke(Command(resume="yes"), CONFIG)
    assert (result["status"], result["world_state"]["amount"]) == ("goal_achieved", 40)
    assert [it.edited for it in result["execution_history"]] == [("amount",), ()]
    assert (desk.calls, result["spent"]) == ([REFUND], {"cost_usd": 0.3})


def test_an_edit_that_changes_nothing_approves(stored):
    desk = stored("approval")
    check_ending(desk.gated().invoke(edit("refund", order_id=1042), CONFIG))


def test_failures_and_spend_stay_behind_an_approval(stored):
    desk = stored("approval_after_failure")
    result = desk.gated_with_a_cheap_check().invoke(Command(resume="yes"), CONFIG)
    check_ending(result, usd=0.65)
    assert (result["blacklisted_actions"], result["replan_count"]) == (["cheap_check"], 1)
    assert outcomes(result)[:2] == [("cheap_check", False), ("check", True)]
    assert result["execution_history"][0].error == "read timed out"
    assert desk.calls == [REFUND, NOTIFY]


def test_earlier_spend_still_counts_against_the_cap(stored):
    # $0.40 is spent, and the other way to refund takes $0.65 of a $1 cap.
    desk = stored("approval_after_failure")
    result = desk.gated_with_a_cheap_check().invoke(Command(resume="no"), CONFIG)
    assert (result["status"], result["spent"], desk.calls) == ("no_plan", {"cost_usd": 0.4}, [])


@pytest.mark.parametrize("name", ["form", "form_with_errors"])
def test_a_form_is_filled_in(stored, name):
    desk = stored(name)
    result = desk.with_a_form().invoke(Command(resume={"day": "2027-02-01"}), CONFIG)
    check_ending(result, slot={"day": "2027-02-01"})
    assert desk.calls == [REFUND, NOTIFY]


def test_an_invalid_form_still_counts_as_a_failure(stored):
    desk = stored("form_with_errors")
    assert "day" in question(desk.with_a_form().invoke(None, CONFIG))["errors"]
    result = desk.with_a_form().invoke(Command(resume={"day": "later"}), CONFIG)
    assert (result["status"], desk.calls) == ("no_plan", [])


@pytest.mark.parametrize("name", ["unknown_outcome", "killed_in_fire_once"])
@pytest.mark.parametrize("happened", [True, False])
def test_an_unknown_outcome_is_asked_about(stored, name, happened):
    desk = stored(name)
    graph = desk.firing_once()
    with pytest.raises(GoapError, match="unknown"):
        graph.invoke(ORDER, CONFIG)
    if name == "killed_in_fire_once":
        asked = question(graph.invoke(None, CONFIG))
        assert (asked["type"], asked["action"]) == ("goap_outcome_unknown", "refund")
    result = graph.invoke(HAPPENED if happened else Command(resume={"happened": False}), CONFIG)
    check_ending(result, usd=0.35 if happened else 0.55)
    assert desk.calls == ([NOTIFY] if happened else [REFUND, NOTIFY])


def test_a_plain_call_that_was_cut_off_is_charged_and_made_again(stored):
    desk = stored("killed_in_plain_call")
    check_ending(desk.graph().invoke(None, CONFIG), usd=0.55)
    assert desk.calls == [REFUND, NOTIFY]


def test_a_run_goes_on_between_two_retries(stored):
    desk = stored("killed_between_retries")
    result = desk.retrying().invoke(None, CONFIG)
    check_ending(result, usd=0.55)
    assert (desk.calls, result["execution_history"][1].attempts) == ([REFUND, NOTIFY], 2)


def test_earlier_attempts_count_against_the_retries(stored):
    desk = stored("killed_between_retries", refund=time_out)
    result = desk.retrying().invoke(None, CONFIG)
    assert (result["status"], desk.calls) == ("no_plan", [REFUND, REFUND])
    assert result["spent"] == {"cost_usd": 0.7}


def test_a_parallel_run_keeps_the_call_that_had_ended(stored):
    desk = stored("killed_in_parallel")
    assert question(desk.parallel().invoke(None, CONFIG))["action"] == "slow"
    result = desk.parallel().invoke(Command(resume={"happened": True}), CONFIG)
    assert (result["status"], result["spent"]) == ("goal_achieved", {"cost_usd": 0.35})
    assert desk.calls == [("join", 1042)]


def test_a_tools_own_question_is_answered_on_the_same_charge(stored):
    desk = stored("tool_interrupt")
    check_ending(desk.asking().invoke(Command(resume="r-7"), CONFIG), receipt="r-7")
    assert desk.calls == [REFUND, NOTIFY]


def test_an_approval_under_a_parent_graph(stored):
    desk = stored("subgraph_approval")
    check_ending(desk.under_a_graph().invoke(Command(resume="yes"), CONFIG)["plan_result"])
    assert desk.calls == [REFUND, NOTIFY]


def test_a_call_that_was_cut_off_under_a_parent_graph(stored):
    desk = stored("subgraph_killed")
    assert question(desk.under_a_graph().invoke(None, CONFIG))["type"] == "goap_outcome_unknown"
    check_ending(desk.under_a_graph().invoke(HAPPENED, CONFIG)["plan_result"])
    assert desk.calls == [NOTIFY]


def test_an_approval_under_an_agent_needs_no_second_reading_of_the_request(stored):
    desk = stored("agent_approval")
    [answer] = replies(desk.under_an_agent().invoke(Command(resume=APPROVE), CONFIG))
    assert (json.loads(answer)["status"], desk.calls) == ("goal_achieved", [REFUND, NOTIFY])


def test_a_call_that_was_cut_off_under_an_agent(stored):
    desk = stored("agent_killed")
    assert question(desk.under_an_agent().invoke(None, CONFIG))["type"] == "goap_outcome_unknown"
    [answer] = replies(desk.under_an_agent().invoke(HAPPENED, CONFIG))
    assert (json.loads(answer)["status"], desk.calls) == ("goal_achieved", [NOTIFY])


def test_a_guarded_thread_keeps_its_facts_and_spend(stored):
    desk = stored("middleware")
    values = desk.guarded().get_state(CONFIG).values
    facts = {"is_fraud": False, "refunded": True, "receipt": "r-1", "gifted": True}
    assert desk.guard.world_state(values) == facts
    assert desk.guard.spent(values) == {"cost_usd": 0.45}


@pytest.mark.parametrize(
    ("asked", "made"),
    [
        ("refund 1", [("refund", 1)]),  # its check still holds
        ("refund 2", []),  # but not for another order
        ("check 2, refund 2", [("check", 2)]),  # and the cap has no room for both
        ("gift 1", []),  # used up
    ],
)
def test_a_guarded_thread_keeps_its_rules(stored, asked, made):
    desk = stored("middleware")
    desk.guarded().invoke(say(asked), CONFIG)
    assert desk.calls == made


@pytest.mark.parametrize(("answer", "usd"), [(APPROVE, 0.41), (REJECT, 0.4)])
def test_a_guarded_thread_is_paused_at_an_approval(stored, answer, usd):
    desk = stored("middleware_approval")
    agent = desk.guarded()
    assert "__interrupt__" not in agent.invoke(Command(resume=answer), CONFIG)
    assert desk.calls == [("close", 1)] * (answer is APPROVE) + [("refund", 1)]
    assert desk.guard.spent(agent.get_state(CONFIG).values) == {"cost_usd": usd}


def test_a_denial_lasts_until_the_next_message(stored):
    desk = stored("middleware_denial")
    assert "__interrupt__" not in desk.guarded().invoke(None, CONFIG)
    assert ("close", 1) not in desk.calls
    assert question(desk.guarded().invoke(say("close 1"), CONFIG))["action"] == "close"


def test_a_guarded_call_that_was_cut_off_stays_charged(stored):
    desk = stored("middleware_killed")
    agent = desk.guarded()
    agent.invoke(say("gift 1"), CONFIG)
    values = agent.get_state(CONFIG).values
    assert (desk.calls, desk.guard.spent(values)) == ([("gift", 1)], {"cost_usd": 0.45})
    assert desk.guard.world_state(values) == {"is_fraud": False, "gifted": True}


def test_a_guarded_call_that_was_cut_off_is_made_again_on_a_charge_of_its_own(stored):
    desk = stored("middleware_killed")
    agent = desk.guarded()
    assert replies(agent.invoke(None, CONFIG))[-1] == "r-1"
    assert desk.calls == [("refund", 1)]
    assert desk.guard.spent(agent.get_state(CONFIG).values) == {"cost_usd": 0.7}


def test_a_history_is_read_and_added_to(stored):
    desk = stored("history")
    desk.saver.conn.isolation_level = None
    graph = Desk(None).remembering(SqliteStore(desk.saver.conn))
    assert graph.history.failing() == {"cheap_check"}
    assert [it["error"] for it in graph.history.records("cheap_check")] == ["read timed out"]
    assert outcomes(graph.invoke(**ORDER)) == [("check", True)]
    assert [it["success"] for it in graph.history.records("check")] == [True, True]
    graph.history.record(ActionResult("cheap_check", True))
    assert graph.history.failing() == set()
