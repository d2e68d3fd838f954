"""The utility strategy ranks by utility less cost, and still reaches the goal."""

from dataclasses import replace

import pytest

from benchmarks import tasks
from langgoap import ActionSpec, ConstraintSpec, GoalSpec, UtilityStrategy
from tests.strategies.tasks import act

DONE = GoalSpec({"done": True})


def names(actions, goal=DONE, start=None):
    return UtilityStrategy().plan(start or {}, goal, actions).action_names


@pytest.mark.parametrize(("utility", "chosen"), [(3, "plain"), (5, "fine"), (-1, "plain")])
def test_it_takes_the_most_utility_less_cost(utility, chosen):
    assert names([act("plain", "", "done"), act("fine", "", "done", 5, utility=utility)]) == [
        chosen
    ]


def test_utility_may_depend_on_the_state_and_orders_the_steps():
    actions = [
        act("a", "", "x", utility=1),
        act("b", "", "y", utility=2),
        act("c", "", "z", utility=lambda state: 9 if state.get("y") else 0),
    ]
    assert names(actions, GoalSpec(dict.fromkeys("xyz", True))) == ["b", "c", "a"]


def test_no_utility_buys_a_step_that_the_goal_does_not_need():
    actions = [
        act("treat", "", "happy", utility=99),
        act("detour", "", "x", utility=50),
        act("long_way", "x", "done", 9),
        act("short_way", "", "done"),
    ]
    assert names(actions) == ["short_way"]


def test_it_passes_over_a_dead_end():
    trap = ActionSpec("trap", {"key": True}, {"key": False, "x": True}, utility=99)
    actions = [trap, act("plain", "", "x"), act("fine", "", "x", 2, utility=9)]
    actions.append(act("open", "x key", "done"))
    assert names(actions, start={"key": True}) == ["fine", "open"]


def test_it_keeps_enough_of_a_cap_to_finish():
    def tiers(stage, needs, gives):
        return [
            act(f"{stage}{usd}", needs, gives, utility=usd, resources={"usd": usd})
            for usd in (1, 3, 5)
        ]

    goal = replace(DONE, constraints=[ConstraintSpec("usd", max=5)])
    assert names(tiers("a", "", "x") + tiers("b", "x", "done"), goal) == ["a3", "b1"]


def test_a_tempting_counter_does_not_run_for_ever():
    count = ActionSpec("count", {}, lambda it: {"n": it["n"] + 1}, effect_keys=["n"], utility=9)
    finish = ActionSpec("finish", {"n": 3}, {"done": True})
    assert names([count, finish], start={"n": 0}) == ["count"] * 3 + ["finish"]


@pytest.mark.parametrize("task", [tasks.chain(300, 300), tasks.mesh(300), tasks.migration(3)])
def test_large_and_tangled_tasks_get_valid_plans(task):
    assert tasks.checked_cost(task, UtilityStrategy().plan(*tasks.arguments(task)).action_names)
