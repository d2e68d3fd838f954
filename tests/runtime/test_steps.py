"""Steps have ids and records, and a call knows which it is."""

import logging
import threading
from datetime import UTC, datetime

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from langgoap import (
    FIRE_ONCE,
    ActionQos,
    ActionSpec,
    DefinitionError,
    FunctionalStuckHandler,
    GoalSpec,
    GoapError,
    GoapGraph,
    MaxCostPolicy,
    StuckHandlerResult,
    TerminationPolicy,
    create_goap_tool,
    current_call,
    current_run,
    plan,
)
from tests.runtime.kit import Thread, goal, outcomes

CONFIG = {"configurable": {"thread_id": "1"}}


def test_each_use_of_an_action_is_a_step_with_its_own_id():
    mine = ActionSpec("mine", effects=lambda s: {"gold": s["gold"] + 1}, effect_keys=["gold"])
    buy = ActionSpec("buy", {"gold": 2}, {"done": True}, inputs={"item": str})
    steps = plan({"gold": 0, "item": "axe"}, goal(), [mine, buy]).steps
    assert [it.id for it in steps] == ["mine", "mine#2", "buy"]
    assert (steps[2].action, steps[2].arguments) == (buy, {"item": "axe"})


def test_an_id_survives_a_replan_and_a_resume(run, calls):
    actions = [
        calls.step("cheap", gives="a", does=[OSError()]),
        calls.step("dear", gives="a", cost=2),
        calls.step("last", "a", require_human_approval=True),
    ]
    thread = Thread(run, actions)
    thread.start()
    assert [it.id for it in thread.answer("yes")["plan"].steps] == ["dear", "last"]


def test_the_idempotency_key_is_one_steps_and_one_runs(run, calls):
    seen = []

    def note(state):
        seen.append((current_call().attempt, current_call().idempotency_key))
        if len(seen) % 4 in (1, 2):
            raise OSError

    retried = {"qos": ActionQos(2, backoff_initial_ms=0), "max_retries": 1}
    actions = [calls.step("a", gives="a", does=note, **retried), calls.step("b", "a", does=note)]
    for _ in range(2):
        run(GoapGraph(actions), goal())
    attempts, keys = zip(*seen, strict=True)
    assert attempts == (1, 2, 3, 1) * 2
    assert [keys.index(it) for it in keys] == [0, 0, 0, 3, 4, 4, 4, 7]


def test_the_key_lasts_through_a_crash_but_not_through_other_arguments(calls):
    keys = []

    def pay(state):
        keys.append(current_call().idempotency_key)
        if len(keys) < 3:
            raise KeyboardInterrupt

    thread = Thread(
        lambda it, *args: it.invoke(*args), [calls.step("pay", does=pay, inputs={"n": int})]
    )
    for go in (lambda: thread.start(n=1), lambda: thread.send(None)):
        with pytest.raises(KeyboardInterrupt):
            go()
    thread.update(n=2)
    thread.send(None)
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(("declared", "charged"), [(0.1, 0.37), (0.5, 0.5)])
def test_an_attempt_costs_what_it_declared_or_reported_whichever_is_more(
    run, calls, declared, charged
):
    action = calls.step("a", usd=declared, does=lambda state: current_call().charge(cost_usd=0.37))
    result = run(GoapGraph([action]), goal())
    assert result["spent"] == result["execution_history"][0].spent == {"cost_usd": charged}


def test_what_a_call_spent_before_its_own_interrupt_is_charged(run, calls):
    def ask(state):
        current_call().charge(cost_usd=1)
        return {"answer": interrupt("Which?")}

    thread = Thread(run, [calls.step("a", does=ask)])
    assert thread.start()["spent"] == {"cost_usd": 1}
    result = thread.answer("this")
    assert (result["spent"], result["world_state"]["answer"]) == ({"cost_usd": 2}, "this")


def test_new_input_does_not_make_a_paused_run_forget_what_it_may_have_to_undo(run, calls):
    book = calls.step("book", gives="booked", undo=calls.step("cancel"))
    thread = Thread(run, [book, calls.step("pay", "booked", require_human_approval=True)])
    thread.start()
    with pytest.raises(GoapError, match="'book' may have to be undone"):
        thread.start()
    assert (thread.answer("no")["undone"], calls) == (["book"], ["book", "cancel"])


def test_a_result_says_what_was_called_and_when(run, calls):
    began = datetime.now(UTC)
    inputs = {"n": int, "text": str, "rows": list, "api_key": str}
    world = {"n": 1, "text": "x" * 10_000, "rows": [[0] * 1000] * 1000, "api_key": "sk-12345"}
    [result] = run(GoapGraph([calls.step("a", inputs=inputs)]), goal(), world)["execution_history"]
    assert (result.arguments["n"], result.arguments["api_key"]) == (1, "**********")
    assert max(len(result.arguments[key]) for key in ("text", "rows")) < 600
    assert began <= result.started_at <= result.started_at + result.duration <= datetime.now(UTC)


def test_a_tracer_can_tell_the_thread_and_a_policy_can_read_the_state(run, calls):
    seen = []

    class Tracer:
        def on_action_complete(self, result):
            seen.append(current_run())

    class UntilTired(TerminationPolicy):
        def stop_reason(self, usage):
            return "it is tired" if usage.world_state.get("tired") else None

    actions = [calls.step("a", gives="tired"), calls.step("b", "tired")]
    thread = Thread(run, actions, tracer=Tracer(), termination_policies=[UntilTired()])
    assert (thread.start()["status"], calls) == ("terminated", ["a"])
    assert [it[1:] for it in seen] == [(thread.config["configurable"]["thread_id"], "a")]


def test_g13_a_result_that_cannot_be_stored_ends_the_run_once(run, calls):
    actions = [
        calls.step("a", usd=1, does=[{"lock": threading.Lock()}], max_retries=2),
        calls.step("b", cost=2),
    ]
    thread = Thread(run, actions)
    result = thread.start()
    assert (result["status"], result["spent"]) == ("failed", {"cost_usd": 1})
    assert "'a'" in result["reason"] and "'lock'" in result["reason"]
    assert (thread.send(None)["status"], calls) == ("failed", ["a"])


@pytest.mark.parametrize(("start", "end"), [({}, 2), ({"total_cost_usd": 5}, 7)])
def test_g19_what_an_action_adds_to_a_total_is_spent(run, calls, start, end):
    def add(state):
        return {"total_cost_usd": state.get("total_cost_usd", 0) + 1}

    actions = [calls.step(f"s{i}", f"f{i}", f"f{i + 1}", does=add) for i in range(5)]
    graph = GoapGraph(actions, termination_policies=[MaxCostPolicy(1.5)])
    result = run(graph, goal("f5"), {"f0": True, **start})
    assert (result["status"], len(calls)) == ("terminated", 2)
    assert (result["spent"], result["world_state"]["total_cost_usd"]) == ({"cost_usd": 2}, end)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"preconditions": {"n": lambda n: n > 1}}, "@condition"),
        ({"outputs": {"url": "link"}}, "result_key"),
    ],
)
def test_g24_a_mistake_is_refused_with_the_way_to_say_it(options, remedy):
    with pytest.raises(DefinitionError, match=remedy):
        ActionSpec("a", **options)


def test_g25_a_forms_answer_is_stored_under_the_actions_name(run, calls):
    class Slot(BaseModel):
        day: int

    thread = Thread(run, [calls.step("book", require_human_approval=Slot)])
    thread.start()
    assert thread.answer({"day": 3})["world_state"] == {"book": {"day": 3}, "done": True}


def test_g26_the_next_stuck_handler_is_asked_and_sees_the_run(run, calls, caplog):
    seen = []

    def recover(state, reason, goal, history):
        seen.append((goal.conditions, [it.action_name for it in history]))
        return StuckHandlerResult.replan({"open": True})

    handlers = [
        FunctionalStuckHandler("broken", lambda state, reason: 1 / 0),
        FunctionalStuckHandler("recover", recover),
    ]
    actions = [calls.step("a", does=[OSError()]), calls.step("b", "open")]
    assert run(GoapGraph(actions, stuck_handlers=handlers), goal())["status"] == "goal_achieved"
    assert seen == [({"done": True}, ["a"])]
    assert "ZeroDivisionError" in caplog.text


def test_g27_the_answer_says_that_the_goal_was_changed(run, calls):
    less = FunctionalStuckHandler(
        "less", lambda *_: StuckHandlerResult.replan(new_goal=goal("half"))
    )
    tool = create_goap_tool(
        GoapGraph([calls.step("a", gives="half")], goal=goal(), stuck_handlers=[less])
    )
    assert '"changed_goal": [{"conditions": {"half": true}}]' in run(tool, {"request": "Go"})


def test_g28_a_failure_is_logged_traced_and_named(run, calls, caplog):
    retries = []

    class Tracer:
        def on_action_retry(self, action, attempt, exception, backoff_ms):
            retries.append((attempt, type(exception)))

    action = calls.step("a", does=[KeyError("choices")], max_retries=2)
    last = run(GoapGraph([action], tracer=Tracer()), goal())["execution_history"][-1]
    assert (last.error, last.error_type) == ("KeyError: 'choices'", "KeyError")
    assert retries == [(1, KeyError), (2, KeyError)]
    assert [(it.levelno, it.exc_info[0]) for it in caplog.records] == [
        (logging.WARNING, KeyError)
    ] * 3


def test_g30_a_result_is_returned_from_a_checkpointed_task(calls):
    graph = GoapGraph([calls.step("pay", qos=FIRE_ONCE)])

    @entrypoint(checkpointer=InMemorySaver())
    def flow(_):
        result = task(lambda: graph.invoke(goal()), name="plan")().result()
        interrupt("Go on?")
        return result["status"], outcomes(result), result["plan"].action_names

    flow.invoke(1, CONFIG)
    assert flow.invoke(Command(resume="yes"), CONFIG) == ("goal_achieved", [("pay", True)], ["pay"])
    assert calls == ["pay"]


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("value", "limit"), [(nested(10_000), "200 levels"), (10**5000, "4,300")], ids=["deep", "huge"]
)
def test_g31_a_value_past_a_limit_is_refused_at_every_entry(calls, value, limit):
    thread = Thread(
        lambda it, *args: it.invoke(*args),
        [calls.step("a", inputs={"x": object}, require_human_approval=True)],
    )
    for start in (
        lambda: thread.start(x=value),
        lambda: thread.start(GoalSpec({"done": True}, inputs={"x": value})),
        lambda: thread.start({"subgoals": [{"name": "s", "call": "a", "inputs": {"x": value}}]}),
        lambda: (thread.start(x=1), thread.update(x=value)),
    ):
        with pytest.raises(GoapError, match=limit):
            start()
    for graph in (
        GoapGraph([calls.step("a", does=[{"x": value}])]),
        GoapGraph([calls.step("a")], sensors=[lambda state: {"x": value}]),
    ):
        assert limit in graph.invoke(goal())["reason"]


def test_g31_a_lone_surrogate_is_carried_through_a_run(run, calls, caplog):
    actions = [
        calls.step("a", does=[OSError("\ud800")], inputs={"x": str}),
        calls.step("b", cost=2, inputs={"x": str}, require_human_approval=True),
    ]
    thread = Thread(run, actions)
    thread.start(x="\udc00")
    assert thread.answer("yes")["world_state"] == {"x": "\udc00", "done": True}
    assert b"\\ud800" in caplog.text.encode()
