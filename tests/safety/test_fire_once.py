import threading
from datetime import timedelta

import pytest
from langgraph.types import interrupt

from langgoap import FIRE_ONCE, GoapError, GoapGraph, NotPerformed
from langgoap.runtime.storage.steps import StoredSteps
from tests.runtime.kit import Thread, goal, question


class Crash(BaseException):
    """Ends an invocation without a trace, as the death of its process would."""


def providers(calls, does, **options):
    return [
        calls.step("stripe", does=does, qos=FIRE_ONCE, max_retries=3, usd=1, **options),
        calls.step("adyen", cost=2, qos=FIRE_ONCE, usd=1),
    ]


def test_c4_a_read_timeout_pauses_and_no_other_provider_is_called(run, calls):
    thread = Thread(run, providers(calls, [TimeoutError("read timed out")]))
    asked = question(thread.start(account="mine"))
    assert (asked["type"], asked["action"]) == ("goap_outcome_unknown", "stripe")
    assert asked["error"] == "read timed out"
    overreaching = [{"happened": True, "outputs": {key: 1}} for key in ("done", "account")]
    for unclear in ("yes", True, {"happened": 1}, *overreaching):
        assert question(thread.answer(unclear)) == asked
    assert question(thread.send(None)) == asked
    assert calls == ["stripe"]


def test_c4_not_performed_turns_to_the_second_provider(run, calls):
    result = Thread(run, providers(calls, [NotPerformed("declined")])).start()
    assert (result["status"], calls) == ("goal_achieved", ["stripe", "adyen"])
    assert result["blacklisted_actions"] == ["stripe"]


def test_with_no_checkpointer_an_unknown_outcome_fails_the_run(run, calls):
    result = run(GoapGraph(providers(calls, [OSError("reset")])), goal())
    assert (result["status"], calls) == ("failed", ["stripe"])
    assert "unknown" in result["reason"] and "reset" in result["reason"]


def test_it_happened_applies_the_effects_and_the_outputs(run, calls):
    thread = Thread(run, providers(calls, [OSError()], outputs=["receipt"]))
    thread.start()
    result = thread.answer({"happened": True, "outputs": {"receipt": "r1"}})
    assert (result["status"], calls) == ("goal_achieved", ["stripe"])
    assert result["world_state"] == {"done": True, "receipt": "r1"}


def test_it_did_not_happen_allows_one_more_call_within_the_cap(run, calls):
    thread = Thread(run, providers(calls, [OSError()]))
    thread.start(goal(usd=2))
    assert question(thread.answer({"happened": False}))
    result = thread.answer({"happened": False})
    assert (result["status"], calls) == ("no_plan", ["stripe", "stripe"])


@pytest.mark.parametrize(
    "options",
    [
        {"does": lambda state: interrupt("3-D Secure?")},
        {"does": lambda state: "not a dict"},
        {"does": None, "effect_validator": lambda before, after: False},
        {"does": lambda state: threading.Event().wait(5), "timeout": timedelta(milliseconds=200)},
    ],
)
def test_any_call_that_did_not_succeed_may_have_happened(run, calls, options):
    thread = Thread(run, providers(calls, **options))
    assert question(thread.start())["type"] == "goap_outcome_unknown"
    assert calls == ["stripe"]


def test_it_is_not_planned_again_after_it_succeeded(run, calls):
    undo = calls.step("ship", "paid", does=[{"paid": False}])
    actions = [calls.step("pay", gives="paid", qos=FIRE_ONCE), undo]
    result = run(GoapGraph(actions), goal("paid done"))
    assert (result["status"], calls) == ("no_plan", ["pay", "ship"])


@pytest.mark.parametrize("trouble", [OSError(), Crash()])
def test_new_input_is_refused_until_the_outcome_is_known(calls, trouble):
    thread = Thread(lambda graph, *args: graph.invoke(*args), providers(calls, [trouble, None]))
    with pytest.raises((GoapError, Crash)):
        thread.start()
        thread.start()
    with pytest.raises(GoapError, match="'stripe' is unknown"):
        thread.start()
    assert question(thread.send(None))["type"] == "goap_outcome_unknown"
    assert thread.answer({"happened": True})["status"] == "goal_achieved"
    assert thread.start()["status"] == "goal_achieved"


@pytest.mark.parametrize("durability", [None, "async", "exit"])
def test_the_mark_is_stored_before_the_call_whatever_the_durability(run, calls, durability):
    marks = []

    def look(state):
        steps = thread.graph.get_state(thread.config).values["steps"]
        marks.append([it.id for it in StoredSteps(steps).load() if it.phase == "started"])

    thread = Thread(run, providers(calls, look))
    run(thread.graph, {"goal": goal()}, thread.config, durability=durability)
    assert marks == [["stripe"]]


def test_a_lost_call_of_an_action_that_was_then_removed_still_stops_the_run(calls):
    actions = providers(calls, [Crash()])
    thread = Thread(lambda graph, *args: graph.invoke(*args), actions)
    with pytest.raises(Crash):
        thread.start()
    thread.redeploy(actions[1:])
    assert question(thread.send(None))["action"] == "stripe"
    assert (thread.answer({"happened": True})["status"], calls) == ("failed", ["stripe"])


def test_a_lost_attempt_stays_charged_and_needs_a_new_approval(calls):
    action = calls.step("buy", does=[Crash(), None], usd=1, require_human_approval=True)
    thread = Thread(lambda graph, *args: graph.invoke(*args), [action])
    thread.start(goal(usd=2))
    with pytest.raises(Crash):
        thread.answer("yes")
    assert question(thread.send(None))["type"] == "goap_action_approval"
    assert thread.answer("yes")["spent"] == {"cost_usd": 2}


@pytest.mark.parametrize("can_look_up", [False, True])
def test_a_charge_that_left_no_receipt_is_not_made_again_elsewhere(run, calls, can_look_up):
    gives_one = {"does": [{"receipt": "r"}], "outputs": ["receipt"]}
    actions = [
        calls.step("stripe", does=[OSError()], outputs=["receipt"], qos=FIRE_ONCE),
        calls.step("adyen", cost=2, qos=FIRE_ONCE, **gives_one),
        calls.step("invoice", cost=3, **gives_one),
        *[calls.step("look_up", "done", "", 9, **gives_one)] * can_look_up,
    ]
    thread = Thread(run, actions)
    thread.start(goal(outputs=["receipt"]))
    result = thread.answer({"happened": True})
    assert calls == ["stripe", *["look_up"] * can_look_up]
    assert result["status"] == ("goal_achieved" if can_look_up else "no_plan")


def test_an_action_that_became_fire_once_during_a_pause_runs_once(run, calls):
    def actions(**options):
        return [
            calls.step("open", gives="open", require_human_approval=True),
            calls.step("mine", "open", "gold", **options),
            calls.step("buy", "gold", {"gold": False, "done": True}),
        ]

    thread = Thread(run, actions())
    thread.start(goal("gold done"))
    thread.redeploy(actions(qos=FIRE_ONCE))
    assert (thread.answer("yes")["status"], calls.count("mine")) == ("no_plan", 1)
