"""What holds under every strategy, a user's own included."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from benchmarks.worlds import Dice
from langgoap import (
    ActionSpec,
    AnytimePlanningStrategy,
    AStarStrategy,
    ConstraintSpec,
    CSPRefinementStrategy,
    DefinitionError,
    GoalSpec,
    GoapGraph,
    MCTSStrategy,
    Plan,
    PlanningStrategy,
    RepairStrategy,
    StrategyRouter,
    UtilityStrategy,
    plan,
)
from tests.strategies.tasks import act, fails, is_padded, ran, random_task, routes_of, serves


class Certain(Dice):
    def sample(self, state, action, rng):
        return self.expected(state, action)


STRATEGIES = {
    "astar": AStarStrategy(),
    "csp": CSPRefinementStrategy(),
    "anytime": AnytimePlanningStrategy(60_000),
    "router": StrategyRouter(max_branching=2),
    "mcts": MCTSStrategy(transition_model=Dice(), iterations=15),
    "mcts-certain": MCTSStrategy(transition_model=Certain(), iterations=15),
    "utility": UtilityStrategy(),
    "repair": RepairStrategy(AStarStrategy()),
    "repair-utility": RepairStrategy(UtilityStrategy()),
}
EXACT = ("astar", "csp", "anytime", "router")
SEEDS = range(int(os.environ.get("LANGGOAP_TEST_SEEDS", "120")))
DONE = GoalSpec({"done": True})


@pytest.fixture(params=STRATEGIES)
def strategy(request):
    return STRATEGIES[request.param]


def solve(strategy, seed, *, shuffled=False):
    start, goal, actions, barred = random_task(seed)
    # Any list of steps will do as a plan that broke.
    prior = Plan(Random(seed).sample(actions, 5))
    actions = actions[::-1] if shuffled else actions
    return strategy.plan(start, goal, actions, blacklisted_actions=barred, prior_plan=prior)


@pytest.mark.parametrize("name", STRATEGIES)
def test_plans_are_valid_and_keep_caps_and_blacklists(name):
    solved = 0
    for seed in SEEDS:
        start, goal, actions, barred = random_task(seed)
        best, found = plan(start, goal, actions, barred), solve(STRATEGIES[name], seed)
        assert (found is None) == (best is None), seed
        if found is None:
            continue
        solved += 1
        steps, names = found.actions, found.action_names
        served = [
            parts
            for parts in routes_of(goal)
            if serves(start, parts, steps)
            and all(found.metadata.csp.makespan <= it.deadline for it in parts if it.deadline)
        ]
        assert served, seed
        assert not set(names) & set(barred), seed
        assert all(it.can_rerun or names.count(it.name) == 1 for it in steps), seed
        # A step that lowers a later cost or risk is needed, though the goal is reached without it.
        if name != "mcts" and not any(callable(it.cost) for it in steps):
            assert not all(is_padded(start, parts, steps) for parts in served), seed
        assert found.optimal or name not in EXACT, seed
        assert not found.optimal or found.score == best.score, seed
    assert solved > len(SEEDS) / 4


def test_the_order_of_the_actions_does_not_matter(strategy):
    for seed in range(25):
        one, other = solve(strategy, seed), solve(strategy, seed, shuffled=True)
        assert (one and one.action_names) == (other and other.action_names), seed


def test_the_hash_seed_does_not_matter():
    script = (
        "from tests.strategies.test_conformance import STRATEGIES as S, solve\n"
        "print([solve(S[it], seed) for it in ('mcts', 'utility', 'repair') for seed in range(20)])"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_a_goal_that_holds_gives_an_empty_plan(strategy):
    assert isinstance(strategy, PlanningStrategy)
    assert strategy.plan({"done": True}, DONE, [act("a", "", "done", utility=9)]).actions == ()


def test_a_run_replans_within_what_is_left_of_the_cap(strategy):
    actions = [
        act("prepare", "", "ready", resources={"usd": 0.1}),
        act("cheap", "ready", "done", 1, resources={"usd": 0.5}, execute=fails),
        act("over", "ready", "done", 2, resources={"usd": 0.5}),
        act("within", "ready", "done", 3, resources={"usd": 0.4}),
    ]
    goal = replace(DONE, constraints=[ConstraintSpec("usd", max=1)])
    result = GoapGraph(actions, strategy=strategy).invoke(goal)
    assert (result["status"], result["spent"]) == ("goal_achieved", {"usd": 1.0})
    assert ran(result) == ["prepare", "cheap", "within"]


def test_a_callable_never_sees_data_that_is_only_planned(strategy):
    def by_length(state):
        return 1 + len(state.get("text", ""))

    actions = [
        ActionSpec("fetch", outputs=["text"]),
        act("check", "", "checked", by_length, inputs={"text": str}),
        act("recheck", "", "checked", 9, inputs={"text": str}),
        act("send", "checked", "done"),
    ]
    prior = Plan([actions[0], actions[2], actions[3]])
    found = strategy.plan({}, DONE, actions, blacklisted_actions=["recheck"], prior_plan=prior)
    assert found.action_names == ["fetch", "check", "send"]


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (lambda: AnytimePlanningStrategy(-1), "time_budget_ms"),
        (lambda: MCTSStrategy(iterations=0), "iterations"),
        (lambda: MCTSStrategy(seed=None), "seed"),
        (lambda: MCTSStrategy(transition_model=Dice), "transition_model"),
        (lambda: StrategyRouter(transition_model="dice"), "transition_model"),
        (lambda: RepairStrategy(AStarStrategy), "RepairStrategy"),
        (lambda: UtilityStrategy().plan({}, DONE, [], blacklisted_actions="ab"), "blacklisted"),
        (lambda: UtilityStrategy().plan({}, DONE, [act("a", "", "done", utility="9")]), "utility"),
    ],
)
def test_a_bad_option_is_named(make, field):
    with pytest.raises(DefinitionError, match=field):
        make()


class Fixed:
    """A user's strategy that always gives the same steps."""

    def __init__(self, steps):
        self.steps = steps

    def plan(self, start, goal, actions, **context):
        return Plan(self.steps)


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        ("prepare", "do not reach the goal"),
        ("finish prepare", "'finish' needs ready"),
        ("prepare splurge", "usd"),
        ("prepare prepare finish", "only once"),
        ("prepare stranger", "not one of the actions"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda it: it, RepairStrategy])
def test_an_invalid_plan_from_a_users_strategy_is_refused_before_any_step(names, reason, wrap):
    calls = []
    actions = [
        act("prepare", "", "ready", execute=calls.append, can_rerun=False),
        act("finish", "ready", "done", execute=calls.append),
        act("splurge", "ready", "done", execute=calls.append, resources={"usd": 2}),
    ]
    # The strategy's own copies claim to be free, and to need nothing.
    steps = [act(name, "", "done", execute=calls.append) for name in names.split()]
    goal = replace(DONE, constraints=[ConstraintSpec("usd", max=1)])
    result = GoapGraph(actions, strategy=wrap(Fixed(steps))).invoke(goal)
    assert (result["status"], calls) == ("failed", [])
    assert reason in result["reason"]


def test_a_users_strategy_cannot_bring_back_a_blacklisted_action():
    actions = [act("flaky", "", "done", execute=fails), act("sure", "", "done", 2)]
    result = GoapGraph(actions, strategy=Fixed(actions[:1])).invoke(DONE)
    assert (result["status"], ran(result)) == ("failed", ["flaky"])
    assert "'flaky' is blacklisted" in result["reason"]
