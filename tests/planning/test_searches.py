"""Each search on its own, on tasks that are too large for brute force but not for Dijkstra."""

import math
from heapq import heappop, heappush
from itertools import count
from random import Random

import pytest

from langgoap import ActionSpec, Catalog, ConstraintSpec, GoalSpec, plan
from langgoap.planning.compile.problem import Problem
from langgoap.planning.compile.state_space import StateSpace
from langgoap.planning.effort import Effort
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.pattern_databases import PatternDatabases, distance
from langgoap.planning.route import Route
from langgoap.planning.search.astar import Race, by_landmarks, by_patterns
from langgoap.planning.search.labels import Labels
from tests.planning.test_against_brute_force import SEEDS


def puzzle(seed):
    """Dials that are turned at a price, and flags that stay set. Steps need one or two of each."""
    rng = Random(seed)
    dials, flags = [f"dial{i}" for i in range(4)], [f"flag{i}" for i in range(4)]

    def facts(least, most):
        keys = rng.sample(dials + flags, rng.randint(least, most))
        return {key: rng.randrange(3) if key in dials else True for key in keys}

    actions = [
        ActionSpec(f"t{i}", facts(1, 2), facts(1, 2), rng.randrange(9), resources={"usd": i % 4})
        for i in range(30)
    ]
    return dict.fromkeys(dials, 0), facts(3, 5), actions


def dijkstra(start, wanted, actions, cap=None):
    queue, seen, turn = [(0, 0, 0, start)], set(), count()
    while queue:
        cost, spent, _, state = heappop(queue)
        if wanted.items() <= state.items():
            return cost
        if (node := (frozenset(state.items()), cap and spent)) not in seen:
            seen.add(node)
            for it in actions:
                after = spent + it.resources["usd"]
                if it.preconditions.items() <= state.items() and after <= (cap or math.inf):
                    heappush(queue, (cost + it.cost, after, next(turn), state | it.effects))
    return None


def space_of(start, goal, actions):
    return StateSpace(Problem(start, Route([goal]), Catalog(actions)).compile(), Effort())


@pytest.mark.parametrize("seed", SEEDS)
def test_each_search_finds_the_least_cost(seed):
    start, wanted, actions = puzzle(seed)
    least, space = dijkstra(start, wanted, actions), space_of(start, GoalSpec(wanted), actions)
    found = plan(start, GoalSpec(wanted), actions, time_budget_ms=60_000)
    assert (found and found.total_cost) == least
    for search in (by_patterns, by_landmarks):
        race = Race(space, print)
        if root := race.relaxation.estimate(space.task.start):
            bounds = list(search(race, root) if search is by_landmarks else search(race))
            assert all(bound <= race.upper for bound in bounds)
        assert (None if race.plan is None else space.task.costs.least_cost(race.upper)) == least


@pytest.mark.parametrize("seed", SEEDS)
def test_pattern_tables_never_overestimate_and_serve_under_a_cap(seed):
    start, wanted, actions = puzzle(seed)
    space = space_of(start, GoalSpec(wanted, constraints=[ConstraintSpec("usd", max=6)]), actions)
    patterns, findings = PatternDatabases(space), Findings(space.effort)
    patterns.grow(20_000)
    if (least := dijkstra(start, wanted, actions)) is not None:
        tables = patterns.tables(space.task.price, [space.start])
        assert space.task.costs.least_cost(distance(tables, space.start)) <= least
    Labels(space, findings, patterns).run()
    capped = dijkstra(start, wanted, actions, cap=6)
    assert [it.cost for it in findings.plans] == ([] if capped is None else [capped])
