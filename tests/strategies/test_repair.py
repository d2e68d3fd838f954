"""Repair keeps what still works."""

from dataclasses import replace

import pytest

from langgoap import (
    AStarStrategy,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    MultiGoal,
    Plan,
    RepairStrategy,
    SoftGoal,
)
from tests.strategies.tasks import act, fails, ran

DONE = GoalSpec({"done": True})


class Counting:
    """The exact planner, with a list of the plans that it made."""

    def __init__(self):
        self.made = []

    def plan(self, *problem, **context):
        found = AStarStrategy().plan(*problem, **context)
        self.made.append(found and found.action_names)
        return found


def stages(name, count, cost=1, first=0):
    return [act(f"{name}{i}", f"s{i}", f"s{i + 1}", cost) for i in range(first, count)]


def mended(prior, others, barred, goal=DONE, start=None, inner=None):
    strategy, context = RepairStrategy(inner or AStarStrategy()), {"prior_plan": Plan(prior)}
    found = strategy.plan(start or {}, goal, prior + others, blacklisted_actions=barred, **context)
    return found and found.action_names


@pytest.mark.parametrize("broken", [0, 100, 199])
def test_one_failure_in_200_steps_changes_one_step(broken):
    main, inner = stages("main", 200), Counting()
    main[broken] = replace(main[broken], execute=fails)
    graph = GoapGraph(main + stages("spare", 200, 2), strategy=RepairStrategy(inner))
    result = graph.invoke(GoalSpec({"s200": True}), {"s0": True})
    rest = [it.name for it in main[broken + 1 :]]
    assert result["status"] == "goal_achieved"
    assert result["plan"].action_names == [f"spare{broken}", *rest]
    assert inner.made[1:] == [[f"spare{broken}"]]
    assert not result["plan"].optimal


def test_valid_steps_are_kept_though_a_fresh_plan_would_be_cheaper():
    prior = [act("a", "", "x"), act("b", "x", "y", 9), act("c", "y", "done", 9)]
    assert mended(prior, [act("a2", "", "x"), act("all", "", "done")], ["a"]) == ["a2", "b", "c"]


def test_a_dead_branch_is_dropped_in_a_few_searches_with_the_steps_that_fed_it():
    prior, inner = [act("key", "", "s0"), *stages("main", 200)], Counting()
    found = mended(
        prior, [act("bypass", "", "s100")], ["main3"], GoalSpec({"s200": True}), inner=inner
    )
    assert found == ["bypass", *(f"main{i}" for i in range(100, 200))]
    assert len(inner.made) <= 8


def test_steps_that_are_done_or_gone_are_left_out():
    prior = [act("a", "", "x"), act("b", "", "y"), act("join", "x y", "done")]
    actions = [act("a2", "", "x"), *prior[1:]]
    found = RepairStrategy().plan({"y": True}, DONE, actions, prior_plan=Plan(prior))
    assert found.action_names == ["a2", "join"]


def test_a_patch_leaves_room_under_the_cap_for_the_kept_steps():
    prior = [act("a", "", "x"), act("b", "x", "done", 9, resources={"usd": 6})]
    others = [
        act("greedy", "", "x", 1, resources={"usd": 5}),
        act("frugal", "", "x", 2, resources={"usd": 4}),
        act("afresh", "", "done", 3, resources={"usd": 7}),
    ]

    def under(cap):
        goal = replace(DONE, constraints=[ConstraintSpec("usd", max=cap)])
        return mended(prior, others, ["a"], goal)

    assert (under(10), under(9), under(6)) == (["frugal", "b"], ["afresh"], None)


def test_it_plans_afresh_if_the_kept_steps_lead_nowhere():
    burn = replace(act("burn", "fuel"), effects={"fuel": False, "warm": True})
    prior = [burn, act("a", "warm", "done")]
    assert mended(prior, [act("b", "fuel", "done")], ["a"], start={"fuel": True}) == ["b"]


def test_a_subgoal_is_mended_in_its_place():
    prior = [act("a", "", "x"), act("b", "", "y", 9)]
    goal = MultiGoal([GoalSpec({"x": True}), GoalSpec({"y": True})])
    assert mended(prior, [act("a2", "", "x"), act("b2", "", "y")], ["a"], goal) == ["a2", "b"]


def test_a_soft_goal_is_mended_if_that_is_worth_it():
    prior, spare = [act("a", "", "done"), act("polish", "", "shiny")], [act("buff", "", "shiny", 3)]
    for worth, steps in ((2, ["a"]), (4, ["a", "buff"])):
        goal = replace(DONE, soft_goals=[SoftGoal({"shiny": True}, worth)])
        assert mended(prior, spare, ["polish"], goal) == steps


def test_a_parallel_run_repeats_no_finished_step():
    actions = [
        act("a", "", "x", execute=fails),
        act("a2", "", "x", 2),
        act("b", "", "y"),
        act("join", "x y", "done"),
    ]
    result = GoapGraph(actions, strategy=RepairStrategy(), parallel=True).invoke(DONE)
    assert sorted(ran(result)) == ["a", "a2", "b", "join"]
