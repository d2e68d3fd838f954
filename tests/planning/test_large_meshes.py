import random

import pytest

from benchmarks import tasks
from langgoap import ActionSpec, Catalog, GoalSpec, plan
from langgoap.planning.compile.problem import Problem
from langgoap.planning.effort import Effort
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.cutting_planes import CuttingPlanes
from langgoap.planning.heuristics.relaxation import Relaxation
from langgoap.planning.route import Route
from tests.planning.test_against_brute_force import SEEDS
from tests.planning.test_searches import dijkstra


def test_both_engines_prove_the_same_cost_on_600_tools_that_feed_each_other():
    rng, keys = random.Random(1), 150

    def tool(i):
        made = 1 + i % (keys - 1)
        cost = rng.randint(1, 20) / 4
        needs = [f"k{rng.randrange(max(0, made - 40), made)}" for _ in range(rng.randint(1, 3))]
        outputs = [f"k{made}"] + [f"k{rng.randrange(1, keys)}"] * (rng.random() < 0.1)
        return ActionSpec(f"t{i}", cost=cost, inputs=dict.fromkeys(needs, str), outputs=outputs)

    task = {"k0": ""}, GoalSpec(outputs=["k149", "k148"]), [tool(i) for i in range(600)]
    plans = [plan(*task, engine=engine) for engine in (None, "search")]
    assert [(it.total_cost, it.optimal) for it in plans] == [(14, True)] * 2


@pytest.mark.parametrize("cap", [None, 4, 8])
def test_cutting_planes_keep_the_best_plan(cap, monkeypatch):
    for seed in range(8):
        task = tasks.arguments(tasks.web(60, seed, extra=0.2, cap=cap))
        expected = plan(*task, engine="search")
        with monkeypatch.context() as patch:
            patch.setattr("langgoap.planning.cpsat.selection._FIRST_TRY", 0)
            found = plan(*task, engine="cpsat")
        assert (found and (found.total_cost, found.optimal)) == (
            expected and (expected.total_cost, True)
        )


def test_a_dense_mesh_is_proven_with_a_tenth_of_the_work_limit(monkeypatch):
    monkeypatch.setattr("langgoap.planning.effort.WORK_LIMIT", 1_000_000)
    found = plan(*tasks.arguments(tasks.web(600, 2)))
    assert (found.total_cost, found.optimal) == (20, True)


@pytest.mark.parametrize("seed", range(3))
def test_a_cap_that_a_greedy_plan_just_meets_gets_a_plan_and_a_bound(seed, monkeypatch):
    monkeypatch.setattr("langgoap.planning.effort.WORK_LIMIT", 200_000)
    task = tasks.tight_web(2_000, seed)
    found = plan(*tasks.arguments(task))
    assert 0 < found.lower_bound <= found.total_cost == tasks.checked_cost(task, found.action_names)


def test_the_bound_under_a_cap_is_true_and_above_the_cheapest_plan():
    tighter = 0
    for seed in range(10):
        start, goal, actions = tasks.arguments(tasks.tight_web(80, seed))
        task = Problem(start, Route([goal]), Catalog(actions)).compile()
        root, costs = Relaxation(task, Effort()).estimate(task.start), task.costs
        planes = CuttingPlanes(
            task, Findings(Effort()), costs.columns[0], root, task.goal, costs.caps
        )
        planes.tighten(100_000)
        bound = planes.bound() / costs.unit
        assert bound <= plan(start, goal, actions).total_cost
        tighter += bound > plan(start, GoalSpec(goal.conditions), actions).total_cost
    assert tighter >= 5


def random_tools(seed):
    """Tools with several outputs, some of them free. Half of the seeds have cycles."""
    rng = random.Random(seed)

    def tool(i):
        made = 1 + i % 8
        below = range(9 if seed % 2 else made)
        needs = {f"k{rng.choice(below)}": True for _ in range(rng.randint(1, 3))}
        gives = {f"k{it}": True for it in (made, *rng.sample(range(made, 9), rng.randrange(2)))}
        return ActionSpec(f"t{i}", needs, gives, rng.randrange(9), resources={"usd": i % 3})

    return {"k0": True}, {"k8": True, f"k{rng.randint(1, 7)}": True}, [tool(i) for i in range(30)]


@pytest.mark.parametrize("cuts", [False, True])
def test_the_search_from_the_goal_finds_the_least_cost(cuts, monkeypatch):
    if cuts:
        monkeypatch.setattr("langgoap.planning.search.backward._FIRST_TURN", 1)
        monkeypatch.setattr("langgoap.planning.search.backward._SHALLOW", 0)
        monkeypatch.setattr("langgoap.planning.search.sweep._TURN", 1)
    for seed in range(4 * len(SEEDS)):
        start, wanted, actions = random_tools(seed)
        found = plan(start, GoalSpec(wanted), actions)
        assert (found and found.total_cost) == dijkstra(start, wanted, actions), seed
        assert found is None or found.optimal


@pytest.mark.parametrize("cap", [None, 1_000])
def test_a_mesh_with_a_weak_linear_bound_is_proven_with_no_cap_or_a_loose_one(cap, monkeypatch):
    monkeypatch.setattr("langgoap.planning.effort.WORK_LIMIT", 2_000_000)
    task = tasks.web(600, 112)
    task["actions"] = [it | {"resources": {"usd": 1}} for it in task["actions"]]
    found = plan(*tasks.arguments(task | ({"caps": {"usd": cap}} if cap else {})))
    assert found.optimal and tasks.checked_cost(task, found.action_names) == 36.75
