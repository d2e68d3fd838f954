"""Every solver and pruning rule, judged by trying everything on small random problems."""

import os
from collections import Counter
from operator import le

import pytest

import langgoap
from langgoap import BendableScore, Catalog, HardSoftScore
from langgoap.planning import find_flaw, pareto_plans, plan
from tests.planning.brute import good_plans, random_problem

SEEDS = range(int(os.environ.get("LANGGOAP_TEST_SEEDS", "50")))
FEATURES = [
    "",
    "once data",
    "caps",
    "caps once wishes",
    "min caps",
    "soft",
    "minimize",
    "minimize caps soft",
    "maximize",
    "maximize minimize wishes data",
    "wishes",
    "series once data",
    "series caps wishes",
    "callables",
    "callables caps minimize once",
    "callables wishes series",
    "awkward caps minimize",
    "awkward soft maximize",
]
PATHS = [{}, {"engine": "search"}, {"engine": "cpsat"}, {"time_budget_ms": 60_000}]


def rank_of(found):
    score = found.score
    if isinstance(score, BendableScore):
        return tuple(-level for level in score.soft_levels)
    return (-(score.soft if isinstance(score, HardSoftScore) else score.scalar),)


# These once went wrong: a sum was rounded into its cap, and CP-SAT's presolve lost a solution.
REGRESSIONS = {"awkward caps minimize": [119], "awkward soft maximize": [147]}


@pytest.mark.parametrize("undo", ["", "undo"])
@pytest.mark.parametrize("features", FEATURES)
def test_the_plan_is_the_best_there_is(features, undo):
    for seed in [*SEEDS, *REGRESSIONS.get(features, ())]:
        start, goal, actions = random_problem(seed, {undo, *features.split()})
        expected = good_plans(start, goal, actions)
        for options in PATHS:
            found, where = plan(start, goal, actions, **options), (seed, options)
            if not expected:
                assert found is None, where
                continue
            assert found is not None and found.optimal, where
            assert find_flaw(start, goal, Catalog(actions), found.actions) is None, where
            assert rank_of(found) == pytest.approx(expected[0].rank, rel=1e-14, abs=1e-11), where
            assert Counter(found.action_names) in [Counter(it.names) for it in expected], where
        assert plan(start, goal, actions[::-1]) == plan(start, goal, actions), seed
        told = langgoap.explain(start, goal, actions, actions[0].name)
        assert told.plan == langgoap.plan(start, goal, actions), seed
        assert len(told.reasons) > 1 and "in question" not in str(told), seed


@pytest.mark.parametrize("undo", ["", "undo"])
@pytest.mark.parametrize("features", ["minimize", "minimize maximize caps", "minimize wishes"])
@pytest.mark.parametrize("small", [0, 60], ids=["cpsat", "search"])
def test_the_front_is_the_whole_front(features, undo, small, monkeypatch):
    monkeypatch.setattr("langgoap.planning.solve._SMALL", small)
    for seed in SEEDS:
        start, goal, actions = random_problem(seed, {undo, *features.split()})
        front = []
        for outcome in good_plans(start, goal, actions):
            if not any(all(map(le, rank[:-1], outcome.rank)) for rank in front):
                front.append(outcome.rank)
        found = pareto_plans(start, goal, actions)
        assert [rank_of(it) for it in found] == [tuple(map(float, it)) for it in front], seed
        assert all(it.optimal for it in found)
