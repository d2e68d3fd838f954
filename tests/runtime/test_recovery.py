import time

import pytest
from langgraph.types import interrupt

from langgoap import (
    ActionQos,
    ConstraintSpec,
    FunctionalSensor,
    FunctionalStuckHandler,
    GoalPolicy,
    GoapGraph,
    Minimize,
    MulticastStuckHandler,
    MultiGoal,
    SoftGoal,
    StuckHandlerResult,
)
from tests.runtime.kit import Thread, goal, outcomes, question


def handler(**answer):
    return FunctionalStuckHandler("h", lambda state, reason: StuckHandlerResult.replan(**answer))


def test_c14_new_input_on_a_used_thread_starts_afresh(run, calls):
    actions = [
        calls.step("cheap", does=[OSError(), None], usd=1),
        calls.step("dear", cost=2, usd=1),
        calls.step("other", gives="else"),
    ]
    thread = Thread(run, actions, goal=goal())
    thread.start(secret=1)
    second = thread.send({"goal": goal("else")})
    assert (second["world_state"], second["spent"]) == ({"else": True}, {})
    assert (second["blacklisted_actions"], second["replan_count"]) == ([], 0)
    third = thread.send({"world_state": {"note": 2}})
    assert (outcomes(third), third["world_state"]) == ([("cheap", True)], {"note": 2, "done": True})


def test_c15_a_handler_that_changes_nothing_is_not_asked_for_ever(run, calls):
    graph = GoapGraph([calls.step("a", "key")], stuck_handlers=[handler()], max_stuck_iterations=4)
    result = run(graph, goal())
    assert (result["status"], result["replan_count"]) == ("no_plan", 4)


def test_c16_a_review_loop_runs_until_the_draft_passes(run, calls):
    rejected = {"approved": False, "fresh": False}
    actions = [
        calls.step("review", "fresh", "approved", does=[rejected, rejected, None], max_retries=3),
        calls.step("revise", {"approved": False}, "fresh"),
    ]
    result = run(GoapGraph(actions), goal("approved"), {"fresh": True})
    assert calls == ["review", "revise", "review", "revise", "review"]
    assert (result["status"], result["replan_count"]) == ("goal_achieved", 2)


def test_max_replans_bounds_the_replans_that_no_failure_caused(run, calls):
    action = calls.step("try", does=[{"done": False}], max_retries=99)
    result = run(GoapGraph([action]), goal(policy=GoalPolicy(max_replans=2)))
    assert (result["status"], len(calls)) == ("failed", 3)
    assert "2 replans" in result["reason"]
    assert "it gave done = False, not True" in result["reason"]


def test_the_first_replan_of_several_handlers_wins(run, calls):
    async def unlock(state, reason):
        assert "key = True" in reason
        return StuckHandlerResult.replan(state_updates={"key": True})

    handlers = [
        FunctionalStuckHandler("pass", lambda state, reason: StuckHandlerResult.no_resolution()),
        FunctionalStuckHandler("unlock", unlock),
        handler(state_updates={"late": True}),
    ]
    graph = GoapGraph([calls.step("a", "key")], stuck_handlers=[MulticastStuckHandler(handlers)])
    assert run(graph, goal())["world_state"] == {"key": True, "done": True}


def test_a_handler_may_ask_a_person(run, calls):
    def ask(state, reason):
        return StuckHandlerResult.replan(state_updates=interrupt("Stuck"))

    thread = Thread(
        run, [calls.step("a", "key")], stuck_handlers=[FunctionalStuckHandler("h", ask)]
    )
    assert question(thread.start()) == "Stuck"
    assert thread.answer({"key": True})["status"] == "goal_achieved"


def test_a_handler_that_raises_leaves_the_reason_whole(run, calls):
    broken = FunctionalStuckHandler("h", lambda state, reason: 1 / 0)
    result = run(GoapGraph([calls.step("a", "key")], stuck_handlers=[broken]), goal())
    assert result["status"] == "no_plan"
    assert "key = True" in result["reason"] and "division by zero" in result["reason"]


@pytest.mark.parametrize(
    ("restated", "host", "reached"), [(None, 99, False), (9, 99, True), (9, 1, False)]
)
def test_a_new_goal_keeps_the_caps_that_it_does_not_restate(run, calls, restated, host, reached):
    graph = GoapGraph(
        [calls.step("a", "key"), calls.step("b", gives="else", usd=5)],
        stuck_handlers=[handler(new_goal=goal("else", usd=restated))],
        constraints=[ConstraintSpec("cost_usd", max=host)],
    )
    assert (run(graph, goal(usd=1))["status"] == "goal_achieved") == reached
    assert bool(calls) == reached


def test_a_sensor_that_breaks_a_later_step_causes_a_replan_before_the_next_one(run, calls):
    actions = [
        calls.step("pack", gives="packed"),
        calls.step("fuel", "packed", "fuelled"),
        calls.step("fly", "fuelled clear"),
        calls.step("drive", "packed", cost=5),
    ]
    weather = FunctionalSensor("weather", lambda state: {"clear": "packed" not in state})
    result = run(GoapGraph(actions, sensors=[weather]), goal())
    assert (calls, result["replan_count"]) == (["pack", "drive"], 1)


def test_a_step_that_the_world_has_done_already_is_not_called(run, calls):
    actions = [
        calls.step("order", gives="ordered"),
        calls.step("pay", "ordered", "paid"),
        calls.step("ship", "paid"),
    ]
    bank = FunctionalSensor("bank", lambda state: {"paid": "ordered" in state})
    assert run(GoapGraph(actions, sensors=[bank]), goal())["status"] == "goal_achieved"
    assert calls == ["order", "ship"]


def test_a_change_that_breaks_nothing_causes_no_replan(run, calls):
    actions = [calls.step("a", gives="x"), calls.step("b", "x"), calls.step("c", "n", "else")]
    counter = FunctionalSensor("count", lambda state: {"n": len(calls) + 5})
    assert run(GoapGraph(actions, sensors=[counter]), goal())["replan_count"] == 0


def test_a_sensor_that_raises_fails_the_run(run, calls):
    async def sense(state):
        if calls:
            raise OSError("offline")

    actions = [calls.step("a", gives="x"), calls.step("b", "x")]
    result = run(GoapGraph(actions, sensors=[FunctionalSensor("scale", sense)]), goal())
    assert (result["status"], calls) == ("failed", ["a"])
    assert result["reason"] == "Sensor 'scale' failed: offline"


def test_a_replan_does_not_go_back_to_a_subgoal_that_was_reached(run, calls):
    actions = [
        calls.step("open", gives={"door": "open"}),
        calls.step("close", {"door": "open"}, {"door": "shut"}),
        calls.step("lock", {"door": "shut"}, does=[OSError()]),
        calls.step("bolt", {"door": "shut"}, cost=2),
    ]
    result = run(GoapGraph(actions), MultiGoal([goal({"door": "open"}), goal()]), {"door": "shut"})
    assert (result["status"], calls) == ("goal_achieved", ["open", "close", "lock", "bolt"])


def test_any_turns_to_another_goal_under_that_goals_own_cap(run, calls):
    actions = [calls.step("a", does=[OSError()], usd=1), calls.step("b", "", "else", 2, usd=3)]
    result = run(GoapGraph(actions), MultiGoal([goal(usd=1), goal("else", usd=4)], "any"))
    assert (result["status"], calls) == ("goal_achieved", ["a", "b"])


def test_a_replan_keeps_the_objectives_of_a_subgoal_that_was_reached(run, calls):
    actions = [
        calls.step("first", gives="x"),
        calls.step("best", "x", does=[OSError()], usd=0),
        calls.step("cheap", "x", usd=9),
        calls.step("thrifty", "x", cost=5, usd=1),
    ]
    run(GoapGraph(actions), MultiGoal([goal("x", objectives={"cost_usd": Minimize}), goal()]))
    assert calls == ["first", "best", "thrifty"]


def test_max_replans_also_bounds_the_chase_of_a_soft_goal(run, calls):
    actions = [
        calls.step("a", gives="x", does=[{"y": False}]),
        calls.step("b", gives="y", does=[{"x": False}]),
        calls.step("send", "x y", "sent"),
    ]
    wanted = goal(soft_goals=[SoftGoal({"sent": True}, 9)], policy=GoalPolicy(3))
    result = run(GoapGraph(actions), wanted, {"done": True})
    assert (result["status"], result["replan_count"]) == ("goal_achieved", 3)


def test_the_world_is_sensed_after_a_backoff_and_not_before_it(run, calls):
    failed_at = []

    def fail(state):
        failed_at.append(time.monotonic())
        raise OSError

    def sense(state):
        return {"open": not failed_at or time.monotonic() < failed_at[0] + 0.05}

    action = calls.step("a", "open", does=fail, qos=ActionQos(2, backoff_initial_ms=60))
    result = run(GoapGraph([action], sensors=[FunctionalSensor("door", sense)]), goal())
    assert (result["status"], calls) == ("no_plan", ["a"])
