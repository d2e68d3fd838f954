import random
import re
import signal
import subprocess
import sys
from datetime import timedelta
from itertools import permutations
from random import Random
from threading import Timer, current_thread, main_thread

import pytest
from ortools.sat.python import cp_model

from benchmarks.jobshop import as_planning_task, generate
from langgoap import (
    ActionSpec,
    Catalog,
    ConstraintSpec,
    DefinitionError,
    GoalSpec,
    Minimize,
    explain,
    plan,
)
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


def jobs_on_a_capacity(count, durations):
    rng = Random(count)
    actions = [
        ActionSpec(f"s{i}", {}, {f"d{i}": True}, duration=it, uses={"gpu": rng.randint(1, 3)})
        for i, it in zip(range(count), durations, strict=False)
    ]
    return {f"d{i}": True for i in range(count)}, actions


def fine_minutes(seed):
    rng = Random(seed)
    return iter(lambda: timedelta(minutes=rng.uniform(8, 30)), None)


def shortest_by_trying_every_order(actions):
    """Each step in turn starts at the first end from which it fits, and no sooner than the last."""
    best = timedelta.max
    for order in permutations(actions):
        now, running = timedelta(), []
        for job in order:
            running.sort()
            while sum(amount for _, amount in running) + job.uses["gpu"] > 4:
                now = max(now, running.pop(0)[0])
            running.append((now + job.duration, job.uses["gpu"]))
        best = min(best, max(running)[0])
    return best


@pytest.mark.parametrize("seed", range(4))
def test_g23_durations_to_the_microsecond_get_their_shortest_schedule(seed):
    wanted, actions = jobs_on_a_capacity(7, fine_minutes(seed))
    best = shortest_by_trying_every_order(actions)
    for objectives in ({}, {"makespan": Minimize}):
        goal = GoalSpec(wanted, capacities={"gpu": 4}, objectives=objectives)
        found = plan({}, goal, actions, engine="cpsat").metadata.csp
        assert (found.status, found.makespan) == ("optimal", best)


def test_g23_a_crowd_with_fine_durations_stays_within_its_capacity(monkeypatch):
    monkeypatch.setattr("langgoap.scheduling.intervals._MOST_IN_PAIRS", 3)
    actions = jobs_on_a_capacity(7, fine_minutes(0))[1]
    found, best = schedule(actions, [()] * 7, {"gpu": 4}), shortest_by_trying_every_order(actions)
    assert not found.optimal and best <= found.makespan <= best * 1.01


def test_g23_ctrl_c_stops_the_solver(monkeypatch):
    monkeypatch.setattr("langgoap.scheduling.timing.WORK_LIMIT", 1e9)
    actions = jobs_on_a_capacity(40, fine_minutes(0))[1]
    solve = cp_model.CpSolver.solve

    def interrupted(solver, model):
        Timer(0.1, signal.pthread_kill, [main_thread().ident, signal.SIGINT]).start()
        return solve(solver, model)

    monkeypatch.setattr(cp_model.CpSolver, "solve", interrupted)
    if current_thread() is not main_thread():
        pytest.skip("only the main thread gets signals")
    # A solver with CP-SAT's own settings, as in the benchmarks, leaves SIGINT with no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        schedule(actions, [()] * 40, {"gpu": 4})


@pytest.mark.parametrize("years", [1, 100, 1_000, 20_000, 2_000_000])
def test_ages_are_scheduled_or_refused_by_name(years):
    ages = (timedelta(days=365 * years - 31 * i, microseconds=i) for i in range(6))
    wanted, actions = jobs_on_a_capacity(6, ages)
    late = ConstraintSpec("makespan", max=5, level="soft", weight=1 / 3)
    for options in ({}, {"objectives": {"makespan": Minimize}}, {"constraints": [late]}):
        goal = GoalSpec(wanted, capacities={"gpu": 4}, **options)
        try:
            found = plan({}, goal, actions, engine="cpsat")
        except DefinitionError as error:
            assert years > 1 and "The durations" in str(error)
        else:
            assert found.metadata.csp.makespan == shortest_by_trying_every_order(actions)
