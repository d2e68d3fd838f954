"""Several goals, through the planner and the runtime."""

from dataclasses import replace

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from langgoap import (
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    MultiGoal,
    RepairStrategy,
    UtilityStrategy,
    plan,
)
from tests.strategies.tasks import act, fails, ran

OPEN, SHUT = GoalSpec({"open": True}), GoalSpec({"open": False})
X, Y = GoalSpec({"x": True}), GoalSpec({"y": True})


def door(name, is_open, cost=1, usd=0, **options):
    return ActionSpec(name, {}, {"open": is_open}, cost, resources={"usd": usd}, **options)


def capped(goal, usd):
    return replace(goal, constraints=[ConstraintSpec("usd", max=usd)])


def test_no_subgoal_is_skipped_though_a_later_one_undoes_it(run):
    actions, goal = [door("open", True), door("shut", False)], MultiGoal([OPEN, SHUT, OPEN, SHUT])
    steps = ["open", "shut", "open", "shut"]
    assert plan({"open": False}, goal, actions).action_names == steps
    result = run(GoapGraph(actions, parallel=True), goal, {"open": False})
    assert (result["status"], ran(result), result["replan_count"]) == ("goal_achieved", steps, 0)


def test_the_series_is_planned_as_a_whole():
    actions = [act("x", "", "x", 2), act("y", "", "y", 2), act("both", "", "x y", 3)]
    assert plan({}, MultiGoal([X, Y]), actions).action_names == ["both"]


@pytest.mark.parametrize("holder", [0, 1])
def test_a_cap_of_any_subgoal_spans_them_all(holder):
    actions = [door("open", True, 1, 3), door("ease", True, 2, 1), door("shut", False, 1, 3)]

    def under(usd):
        goals = [OPEN, SHUT]
        goals[holder] = capped(goals[holder], usd)
        found = plan({}, MultiGoal(goals), actions)
        return found and found.action_names

    assert (under(6), under(5), under(3)) == (["open", "shut"], ["ease", "shut"], None)


@pytest.mark.parametrize("strategy", [None, RepairStrategy(), UtilityStrategy()])
def test_a_resume_between_subgoals_keeps_the_stage_and_the_ledger(strategy, tmp_path):
    actions = [
        door("open", True, usd=3),
        door("slam", False, 1, 1, execute=fails, require_human_approval=True),
        door("over", False, 2, 2),
        door("within", False, 3, 1),
    ]
    config = {"configurable": {"thread_id": "1"}}

    def invoke(given):
        with SqliteSaver.from_conn_string(str(tmp_path / "runs.db")) as saver:
            return GoapGraph(actions, strategy=strategy).compile(saver).invoke(given, config)

    paused = invoke({"goal": MultiGoal([capped(OPEN, 5), SHUT]), "world_state": {"open": False}})
    assert (paused["status"], ran(paused)) == ("executing", ["open"])
    result = invoke(Command(resume=True))
    assert (result["status"], ran(result)) == ("goal_achieved", ["open", "slam", "within"])
    assert result["spent"] == {"usd": 5}


def test_a_replan_does_not_go_back_for_a_subgoal_that_was_reached_and_undone():
    actions = [door("open", True), door("shut", False), act("x", "", "x", execute=fails)]
    goal = MultiGoal([OPEN, SHUT, X])
    result = GoapGraph([*actions, act("x2", "", "x", 2)]).invoke(goal)
    assert (result["status"], ran(result).count("open")) == ("goal_achieved", 1)


def test_a_subgoal_that_cannot_be_reached_stops_the_run_before_it_starts():
    result = GoapGraph([act("x", "", "x")]).invoke(MultiGoal([X, Y]))
    assert (result["status"], ran(result)) == ("no_plan", [])
    assert "y" in result["reason"].replace("'", " ").split()


def test_any_takes_the_cheapest_goal_within_its_own_caps():
    actions = [act("x", "", "x", 5), act("y", "", "y", 1, resources={"usd": 2})]
    assert plan({}, MultiGoal([OPEN, X, Y], "any"), actions).action_names == ["y"]
    assert plan({}, MultiGoal([X, capped(Y, 1)], "any"), actions).action_names == ["x"]


def test_any_turns_to_another_goal_when_one_fails(run):
    actions = [act("x", "", "x", 5), act("y", "", "y", execute=fails)]
    result = run(GoapGraph(actions), MultiGoal([X, Y], "any"))
    assert (result["status"], ran(result)) == ("goal_achieved", ["y", "x"])
