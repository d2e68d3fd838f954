import random
import re
import subprocess
import sys
from datetime import timedelta

import pytest

from benchmarks.jobshop import as_planning_task, generate
from langgoap import ActionSpec, Catalog, GoalSpec, explain, plan
from langgoap.scheduling import dependencies, schedule
from tests.scheduling.judge import check_schedule, least_makespan, step


@pytest.mark.parametrize(("capacities", "seconds"), [({}, 5), ({"gpu": 2}, 3)])
def test_e3_steps_overlap_only_within_capacity(capacities, seconds):
    actions = [step("a", "", "x", 2, uses={"gpu": 1}), step("b", "", "y", 3, uses={"gpu": 1})]
    found = plan({}, GoalSpec({"x": True, "y": True}, capacities=capacities), actions)
    check_schedule(found.actions, found.schedule, capacities)
    assert found.metadata.csp.makespan == timedelta(seconds=seconds)
    assert found.metadata.csp.status == "optimal"


@pytest.mark.parametrize("deadline", [None, timedelta(hours=1)])
def test_an_action_that_can_never_fit_is_not_planned(deadline):
    big, small = step("big", "", "x", uses={"gpu": 2}), step("small", "", "x", cost=5)
    goal = GoalSpec({"x": True}, deadline=deadline)
    assert plan({}, goal, [big, small]).action_names == ["small"]
    assert plan({}, goal, [big]) is None
    assert re.search("'big'.* uses 2 of 'gpu'", str(explain({}, goal, [big])))


def test_times_are_exact_from_microseconds_to_years():
    spans = [timedelta(microseconds=1), timedelta(seconds=0.1), timedelta(days=3650)]
    steps = [ActionSpec(f"s{i}", duration=it, uses={"gpu": 1}) for i, it in enumerate(spans)]
    assert schedule(steps, [(), (), ()], {}).makespan == sum(spans, timedelta())


def test_out_of_time_the_schedule_is_valid_and_not_called_optimal():
    _, steps = as_planning_task(generate(10, 10, 1)["jobs"])
    found = schedule(steps, dependencies(steps, Catalog(steps)), {}, seconds=0)
    check_schedule(steps, found.entries, {})
    assert not found.optimal


def test_a_small_timed_plan_loads_no_solver():
    program = """
import sys, datetime as dt, langgoap as lg
actions = [
    lg.ActionSpec(it, {}, {it: True}, duration=dt.timedelta(1), uses={"gpu": 1}) for it in "ab"
]
found = lg.plan({}, lg.GoalSpec({"a": True, "b": True}, deadline=dt.timedelta(2)), actions)
print(found.metadata.csp.makespan.days, "ortools" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"2", b"False"]


def test_every_schedule_is_valid_and_as_short_as_brute_force():
    for seed in range(250):
        rng = random.Random(seed)
        capacities = {"gpu": rng.randint(2, 4)}
        steps = [
            step(
                f"s{i}",
                " ".join(f"f{j}" for j in range(i) if rng.random() < 0.3),
                f"f{i}",
                rng.choice([None, 1, 2, 3, 4, 5]),
                uses={"gpu": rng.randint(0, 2), "disk": int(rng.random() < 0.3)},
            )
            for i in range(6)
        ]
        found = schedule(steps, dependencies(steps, Catalog(steps)), capacities)
        check_schedule(steps, found.entries, capacities)
        assert found.optimal
        assert found.makespan.total_seconds() == least_makespan(steps, capacities), seed
