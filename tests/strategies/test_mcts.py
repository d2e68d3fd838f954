"""MCTS, judged by value iteration, and transition models in planning and in the runtime."""

from dataclasses import replace
from random import Random

import pytest

from benchmarks import worlds
from benchmarks.worlds import Dice, expected_cost, mean_cost, move
from langgoap import (
    ActionSpec,
    AStarStrategy,
    ConstraintSpec,
    DefinitionError,
    GoalSpec,
    GoapGraph,
    MCTSStrategy,
    Minimize,
    MultiGoal,
    SoftGoal,
)
from tests.strategies.tasks import act, ran

MCTS = MCTSStrategy(transition_model=Dice())
HOME, THERE, DONE = {"at": 0}, GoalSpec({"at": 1}), GoalSpec({"done": True})


def names(actions, goal=THERE, strategy=MCTS):
    return strategy.plan(HOME, goal, actions).action_names


def test_over_200_runs_it_beats_astar_and_is_near_the_optimum():
    world = worlds.setbacks(places=4)
    # Only the graph has the model here.
    ours = mean_cost(world, MCTSStrategy())
    assert ours < mean_cost(world, AStarStrategy())
    assert ours == pytest.approx(expected_cost(world), rel=0.1)


@pytest.mark.parametrize("make", [worlds.flaky, worlds.setbacks, worlds.cliff])
@pytest.mark.parametrize("seed", range(2))
def test_its_policy_is_near_the_optimum(make, seed):
    world = make(seed)

    def first_step(place):
        return MCTS.plan({"at": place}, world.goal, world.actions).actions[0]

    assert expected_cost(world, first_step) == pytest.approx(expected_cost(world), rel=0.02)


def test_one_seed_gives_one_plan():
    class SecondToss(Dice):
        def sample(self, state, action, rng):
            rng.random()
            return super().sample(state, action, rng)

    twins = [move(name, 0, 1, 1, 0.5) for name in ("left", "right")]

    def plans():
        models = (MCTSStrategy(transition_model=SecondToss(), seed=seed) for seed in range(12))
        return [names(twins, strategy=strategy)[0] for strategy in models]

    assert plans() == plans()
    assert set(plans()) == {"left", "right"}


def test_it_avoids_a_dead_end_unless_failure_is_cheap():
    actions = [move("gamble", 0, 1, 1, 0.05, lands="lost"), move("sure", 0, 1, 100)]
    assert names(actions) == ["sure"]
    assert names(actions, strategy=replace(MCTS, failure_cost=200)) == ["gamble"]


@pytest.mark.parametrize(("retries", "first"), [(0, "sure"), (2, "sure"), (100, "commit")])
def test_it_counts_on_no_more_retries_than_the_run_allows(retries, first):
    risky = [move("commit", 0, 2, 1), move("try", 2, 1, 1, 0.5, max_retries=retries)]
    assert names([*risky, move("sure", 0, 1, 6)])[0] == first


@pytest.mark.parametrize(("cap", "first"), [(3, "sure"), (30, "try")])
def test_it_keeps_room_under_a_cap_for_what_may_go_wrong(cap, first):
    actions = [
        move("try", 0, 1, 1, 0.5, resources={"usd": 2}),
        move("sure", 0, 1, 5, resources={"usd": 2}),
    ]
    goal = replace(THERE, constraints=[ConstraintSpec("usd", max=cap)])
    assert names(actions, goal) == [first]


@pytest.mark.parametrize(("odds", "steps"), [(0, ["migrate"]), (0.3, ["back_up", "migrate"])])
def test_a_precaution_is_taken_only_if_it_lowers_the_expected_cost(odds, steps):
    risk = {"odds": odds, "miss": {"intact": False}}
    actions = [
        act("back_up", "intact", "saved"),
        act("restore", "saved", "intact"),
        act("migrate", "intact", "done", max_retries=99, metadata=risk),
    ]
    assert MCTS.plan({"intact": True}, DONE, actions).action_names == steps


@pytest.mark.parametrize(("price", "steps"), [(1, ["warm_up", "call"]), (20, ["call"])])
def test_a_step_that_improves_the_odds_is_taken_if_it_pays(price, steps):
    class Cold(Dice):
        def sample(self, state, action, rng):
            misses = action.name == "call" and not state.get("warm") and rng.random() < 0.9
            return {} if misses else action.effects

    actions = [act("warm_up", "", "warm", price), act("call", "", "done", max_retries=1000)]
    assert names(actions, DONE, MCTSStrategy(transition_model=Cold())) == steps


def test_objectives_soft_goals_and_alternatives_count():
    actions = [
        move("flaky", 0, 1, 1, 0.9, resources={"usd": 1}),
        move("sure", 0, 1, 5, resources={"usd": 2}),
        move("elsewhere", 0, 2, 3),
        act("polish", "", "shiny", 1, max_retries=99, metadata={"odds": 0.8, "miss": {}}),
    ]
    assert names(actions) == ["sure"]
    assert names(actions, replace(THERE, objectives={"usd": Minimize})) == ["flaky"]
    assert names(actions, MultiGoal([THERE, GoalSpec({"at": 2})], "any")) == ["elsewhere"]
    for worth, wanted in ((3, False), (8, True)):
        goal = replace(THERE, soft_goals=[SoftGoal({"shiny": True}, worth)])
        assert ("polish" in names(actions, goal)) == wanted


def test_odds_may_depend_on_the_state_and_effects_may_be_callable():
    def walk(name, dx, dy):
        def effects(state):
            return {"x": min(state["x"] + dx, 4), "y": min(max(state["y"] + dy, 0), 1)}

        return ActionSpec(name, {}, effects, effect_keys=["x", "y"], max_retries=1000)

    class Ledge(Dice):
        def sample(self, state, action, rng):
            slips = action.name == "east" and state["y"] == 0 and rng.random() < 0.5
            return {"x": 0} if slips else action.effects_in(state)

    actions = [walk("east", 1, 0), walk("north", 0, 1), walk("south", 0, -1)]
    strategy = MCTSStrategy(transition_model=Ledge())
    found = strategy.plan({"x": 0, "y": 0}, GoalSpec({"x": 4, "y": 0}), actions)
    assert found.action_names == ["north", "east", "east", "east", "east", "south"]
    assert (found.total_cost, found.optimal, found.actions[0]) == (6, False, actions[1])


def test_its_own_model_guides_the_plan_and_does_not_touch_the_run():
    actions = [move("flaky", 0, 1, 1, 0.9), move("middling", 0, 1, 2, 0.5), move("sure", 0, 1, 5)]
    result = GoapGraph(actions, strategy=MCTS).invoke(THERE, HOME)
    assert (result["status"], ran(result)) == ("goal_achieved", ["middling"])


class Wear:
    """Expects a side effect that no action declares."""

    def __init__(self, effect):
        self.effect = effect

    def expected(self, state, action):
        return {**action.effects, **(self.effect(state) if action.name == "drill" else {})}

    def sample(self, state, action, rng):
        return self.expected(state, action)


@pytest.mark.parametrize(
    "effect", [lambda state: {"sharp": False}, lambda state: {"sharp": state.get("oiled", False)}]
)
def test_the_planner_allows_for_a_side_effect_that_the_model_expects(effect, run):
    actions = [
        act("drill", "", "hole"),
        act("sharpen", "", "sharp"),
        act("cut", "hole sharp", "done"),
    ]
    result = run(GoapGraph(actions, transition_model=Wear(effect)), DONE, {"sharp": True})
    assert (ran(result), result["replan_count"]) == (["drill", "sharpen", "cut"], 0)


def test_a_side_effect_of_some_states_must_be_declared():
    model = Wear(lambda state: {"sharp": False} if state.get("hard") else {})
    with pytest.raises(DefinitionError, match="'sharp', which is not in effect_keys"):
        GoapGraph([act("drill", "", "done")], transition_model=model).invoke(DONE, {"hard": True})
    declared = [act("drill", "", "done", effect_keys=["sharp"])]
    result = GoapGraph(declared, transition_model=model).invoke(DONE, {"hard": True})
    assert result["world_state"]["sharp"] is False


def test_a_model_leaves_independent_steps_independent():
    graph = GoapGraph([act("a", "", "a"), act("b", "", "b")], transition_model=Dice())
    assert graph.invoke(GoalSpec({"a": True, "b": True}))["plan"].dependencies == ((), ())


def test_a_miss_counts_against_max_retries_and_a_real_result_overrides_the_draw():
    never = move("never", 0, 1, 1, odds=1, max_retries=2)
    result = GoapGraph([never, move("sure", 0, 1, 5)], transition_model=Dice()).invoke(THERE, HOME)
    assert ran(result) == ["never", "never", "never", "sure"]
    real = replace(never, execute=lambda state: {"at": 1})
    assert ran(GoapGraph([real], transition_model=Dice()).invoke(THERE, HOME)) == ["never"]


def test_the_graphs_rng_decides_the_draws():
    def attempts(seed):
        graph = GoapGraph([move("try", 0, 1, 1, 0.5)], transition_model=Dice(), rng=Random(seed))
        return len(ran(graph.invoke(THERE, HOME)))

    assert [*map(attempts, range(8))] == [*map(attempts, range(8))] != [attempts(0)] * 8
