"""The router's choice is a function of the problem, and is reported."""

from dataclasses import replace
from datetime import timedelta

import pytest

from benchmarks.worlds import Dice, move
from langgoap import ConstraintSpec, GoalSpec, GoapGraph, StrategyRouter
from tests.strategies.tasks import act, ran

ACTIONS = [move("flaky", 0, 1, 1, 0.9), move("sure", 0, 1, 2)]
HOME, THERE = {"at": 0}, GoalSpec({"at": 1})
CAP = ConstraintSpec("cost", max=9)


@pytest.mark.parametrize(
    ("options", "more", "model", "chosen"),
    [
        ({}, [], None, "AStarStrategy"),
        ({"constraints": [replace(CAP, level="soft")]}, [], None, "AStarStrategy"),
        ({"constraints": [CAP]}, [], None, "CSPRefinementStrategy"),
        ({"deadline": timedelta(1)}, [], None, "CSPRefinementStrategy"),
        ({}, [move(f"rival{i}", 0, 1, 3) for i in range(60)], None, "CSPRefinementStrategy"),
        ({}, [act(f"bystander{i}", "", f"x{i}") for i in range(60)], None, "AStarStrategy"),
        ({"constraints": [CAP]}, [], Dice(), "MCTSStrategy"),
    ],
)
def test_the_same_problem_gets_the_same_strategy(options, more, model, chosen):
    router, goal = StrategyRouter(transition_model=model), replace(THERE, **options)
    choice = router.choose(HOME, goal, ACTIONS + more)
    assert type(choice).__name__ == chosen
    router.plan(HOME, THERE, ACTIONS)
    assert router.choose(HOME, goal, (ACTIONS + more)[::-1]) == choice


class Choices(list):
    on_strategy_chosen = list.append


@pytest.mark.parametrize(
    ("own", "graphs", "chosen", "step"),
    [
        (None, None, "AStarStrategy", "flaky"),
        (Dice(), None, "MCTSStrategy", "sure"),
        (None, Dice(), "MCTSStrategy", "sure"),
    ],
)
def test_the_choice_is_reported_and_used(own, graphs, chosen, step, run):
    router, seen = StrategyRouter(transition_model=own), Choices()
    graph = GoapGraph(ACTIONS, strategy=router, transition_model=graphs, tracer=seen)
    assert (ran(run(graph, THERE, HOME)), seen) == ([step], [chosen])
