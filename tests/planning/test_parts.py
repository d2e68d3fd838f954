"""Tasks that are split into parts and solved by counting, judged by searches that share no code."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from benchmarks.entities import SHAPES, entities
from langgoap import ActionSpec, ConstraintSpec, GoalSpec, explain
from langgoap.planning import plan
from tests.planning.brute import good_plans, random_problem
from tests.planning.test_against_brute_force import SEEDS, rank_of
from tests.planning.test_searches import dijkstra


def part_sizes(monkeypatch, one_job, largest):
    monkeypatch.setattr("langgoap.planning.compile.parts._ONE_JOB", one_job)
    monkeypatch.setattr("langgoap.planning.compile.parts._LARGEST", largest)


@pytest.mark.parametrize("undo", ["", "undo"])
@pytest.mark.parametrize("features", ["caps once data", "minimize caps wishes", "series caps"])
def test_any_split_of_any_task_keeps_the_best_plan(features, undo, monkeypatch):
    for seed in SEEDS:
        part_sizes(monkeypatch, 2, 2 + seed % 4)
        start, goal, actions = random_problem(seed, {undo, *features.split()})
        expected = good_plans(start, goal, actions)
        found = plan(start, goal, actions, engine="cpsat")
        assert bool(found) == bool(expected), seed
        if found:
            assert found.optimal and rank_of(found) == pytest.approx(expected[0].rank), seed
            assert Counter(found.action_names) in [Counter(it.names) for it in expected], seed


def jobs(seed):
    """Three copies of a random job that share a lock and a token. Odd seeds vary the costs."""
    rng = Random(seed)

    def shared():
        values = {"lock": rng.choice(["free", "held"]), "token": rng.random() < 0.7}
        return {key: value for key, value in values.items() if rng.random() < 0.3}

    def own(least):
        values = {"mode": rng.randrange(2), "half": True, "done": True}
        return {key: values[key] for key in rng.sample(sorted(values), rng.randint(least, 2))}

    steps = [(shared(), own(0), shared(), own(1)) for _ in range(4)]
    steps.append((shared(), {"half": True, "mode": rng.randrange(2)}, shared(), {"done": True}))
    steps.append((shared(), {}, shared(), {"half": True}))
    start, wanted = {"lock": "free"}, shared()
    actions = [
        ActionSpec("login", {}, {"token": True}, rng.randrange(3), resources={"usd": 1}),
        ActionSpec("unlock", shared(), {"lock": "free"}, rng.randrange(9), resources={"usd": 0}),
    ]
    ending = {"done": True} | own(0)
    for job in range(3):
        prices = Random(seed + job * (seed % 2))

        def named(facts, job=job):
            return {f"{key}{job}": value for key, value in facts.items()}

        start, wanted = start | named({"mode": 0}), wanted | named(ending)
        for i, (needs, own_needs, gives, own_gives) in enumerate(steps):
            facts = needs | named(own_needs), gives | named(own_gives)
            spend = {"usd": prices.randrange(3)}
            actions.append(ActionSpec(f"t{i}_{job}", *facts, prices.randrange(6), resources=spend))
    return start, wanted, actions, rng.choice([None, 4, 8, 12])


def test_like_jobs_that_share_a_lock_and_a_token(monkeypatch):
    part_sizes(monkeypatch, 6, 6)
    for seed in SEEDS:
        start, wanted, actions, cap = jobs(seed)
        goal = GoalSpec(wanted, constraints=[ConstraintSpec("usd", max=cap)] if cap else [])
        found = plan(start, goal, actions, engine="cpsat")
        least = dijkstra(start, wanted, actions, cap)
        assert (found and (found.total_cost, found.optimal)) == (
            None if least is None else (least, True)
        ), seed


# Worked out for 200 entities. A fetch costs 2 and 3 cents, a mirror 5 and 1 cent, a summary 2 and
# 1 cent, the login 1, and a drain with its restore 4. A cap of $6.02 needs 99 mirrors, and one of
# $2.66 covers 133 entities, all by mirror.
COSTS = {
    "plain": 800,
    "loose cap": 800,
    "binding cap": 800 + 3 * 99,
    "binding cap, a tenth down": 800 + 3 * 99,
    "login, cap": 801 + 3 * 99,
    "lock": 1600,
    "login, lock, cap": 1601 + 3 * 99,
    "optional, cap": 7 * 133,
    "optional, one unreachable": 4 * 199,
    "optional, login, lock, cap": 11 * 133,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_200_entities_are_proven_with_a_twentieth_of_the_work_limit(shape, monkeypatch):
    monkeypatch.setattr("langgoap.planning.effort.WORK_LIMIT", 500_000)
    case = entities(200, **SHAPES[shape])
    if shape in COSTS:
        found = plan(*case)
        assert (found.total_cost, found.optimal) == (COSTS[shape], True)
    else:
        assert plan(*case) is None
        assert str(explain(*case[:3])).endswith("(at most 2.66): the least that would do is 4.")


def test_the_last_entity_frees_the_lock_too():
    actions = [ActionSpec("release", {"lock": "held"}, {"lock": "free"}, 2)]
    for i in range(40):
        actions += [
            ActionSpec(f"work{i}", {"lock": "free"}, {"lock": "held", f"worked{i}": True}),
            ActionSpec(f"end{i}", {"lock": "free", f"worked{i}": True}, {f"done{i}": True}, 0),
        ]
    found = plan({"lock": "free"}, GoalSpec({f"done{i}": True for i in range(40)}), actions)
    assert (found.total_cost, found.optimal) == (120, True)


@pytest.mark.parametrize("seconds", [3, 4, 60])
def test_a_deadline_beside_a_cap(seconds):
    """A fetch takes 1 s, a mirror 3 s and a summary 1 s. The cap needs 10 mirrors."""
    start, goal, actions, _ = entities(20, cap=0.03)
    lengths = {"fetch": 1, "mirror": 3, "summarize": 1}
    actions = [
        replace(it, duration=timedelta(seconds=lengths.get(it.name.split("[")[0], 0)))
        for it in actions
    ]
    found = plan(start, replace(goal, deadline=timedelta(seconds=seconds)), actions)
    assert (found and (found.total_cost, found.optimal)) == (None if seconds < 4 else (110, True))


def test_without_cp_sat_jobs_under_a_lock_and_a_cap_still_get_a_plan(monkeypatch):
    monkeypatch.setattr("langgoap.planning.effort.WORK_LIMIT", 150_000)
    found = plan(*entities(200, **SHAPES["login, lock, cap"]), engine="search")
    assert found.metadata.csp.resource_usage["cost_usd"] <= 6.02
    assert 1600 <= found.lower_bound <= COSTS["login, lock, cap"] <= found.total_cost
