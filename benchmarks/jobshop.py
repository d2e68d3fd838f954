"""Job shops through `plan()`, beside a CP-SAT model written by hand for them."""

import gzip
import json
import random
import time
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

from ortools.sat.python import cp_model

from langgoap import ActionSpec, GoalSpec, Minimize, plan

BUDGET_SECONDS = 60


def generate(jobs: int, machines: int, choices: int, seed: int = 0) -> dict:
    """Each job visits every machine once; an operation may have other machines to choose from."""
    rng = random.Random(seed)

    def operation(machine: int) -> list[dict]:
        able = {machine, *rng.sample(range(machines), rng.randrange(choices))}
        return [{"machine": it, "duration": rng.randint(1, 20)} for it in sorted(able)]

    routes = [rng.sample(range(machines), machines) for _ in range(jobs)]
    return {
        "name": f"{jobs}x{machines}{'-flexible' * (choices > 1)}",
        "jobs": [[operation(machine) for machine in route] for route in routes],
    }


def load(tasks: Path | None) -> list[dict]:
    files = sorted((tasks / "jobshop").glob("*.json.gz")) if tasks else []
    if files:
        return [json.loads(gzip.decompress(file.read_bytes())) for file in files]
    print("No job shops were given, so these are generated.\n")
    sizes = [(6, 6, 1), (10, 5, 1), (10, 10, 1), (12, 8, 1), (6, 6, 3), (8, 8, 2), (10, 6, 2)]
    return [generate(*size) for size in sizes]


def as_planning_task(jobs: list) -> tuple[GoalSpec, list[ActionSpec]]:
    """One action for each operation and machine."""
    actions = [
        ActionSpec(
            f"job{j}_op{o}_on_{way['machine']}",
            {f"job{j}_op{o - 1}": True} if o else {},
            {f"job{j}_op{o}": True},
            duration=timedelta(seconds=way["duration"]),
            uses={f"machine{way['machine']}": 1},
        )
        for j, job in enumerate(jobs)
        for o, operation in enumerate(job)
        for way in operation
    ]
    done = {f"job{j}_op{len(job) - 1}": True for j, job in enumerate(jobs)}
    return GoalSpec(done, objectives={"makespan": Minimize}), actions


def by_hand(jobs: list) -> tuple[float, bool]:
    """The textbook model, on one worker: its makespan, and whether that is proven."""
    model = cp_model.CpModel()
    horizon = sum(max(way["duration"] for way in it) for job in jobs for it in job)
    makespan = model.new_int_var(0, horizon, "")
    machines = defaultdict(list)
    for job in jobs:
        end = 0
        for operation in job:
            start = model.new_int_var(0, horizon, "")
            model.add(start >= end)
            lengths = [way["duration"] for way in operation]
            if len(operation) == 1:
                end = start + lengths[0]
                interval = model.new_fixed_size_interval_var(start, lengths[0], "")
                machines[operation[0]["machine"]].append(interval)
                continue
            length = model.new_int_var(min(lengths), max(lengths), "")
            end = model.new_int_var(0, horizon, "")
            model.new_interval_var(start, length, end, "")
            picks = [model.new_bool_var("") for _ in operation]
            model.add_exactly_one(picks)
            for way, pick in zip(operation, picks, strict=True):
                model.add(length == way["duration"]).only_enforce_if(pick)
                machines[way["machine"]].append(
                    model.new_optional_fixed_size_interval_var(start, way["duration"], pick, "")
                )
        model.add(makespan >= end)
    for intervals in machines.values():
        model.add_no_overlap(intervals)
    model.minimize(makespan)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_time_in_seconds = BUDGET_SECONDS
    status = solver.solve(model)
    return solver.objective_value, status == cp_model.OPTIMAL


def main(tasks: Path | None) -> None:
    shops = load(tasks)
    print("| Task | Actions | Makespan | Optimal | `plan()` | By hand |")
    print("|---|---|---|---|---|---|")
    ours = theirs = solved = 0
    for shop in shops:
        goal, actions = as_planning_task(shop["jobs"])
        began = time.perf_counter()
        found = plan({}, goal, actions, time_budget_ms=BUDGET_SECONDS * 1000)
        between = time.perf_counter()
        best, proven = by_hand(shop["jobs"])
        mine, peer = between - began, time.perf_counter() - between
        makespan = found.metadata.csp.makespan.total_seconds()
        optimum = shop.get("optimal_makespan", best if proven else None)
        if found.optimal and optimum not in (None, makespan):
            raise SystemExit(f"{shop['name']}: {makespan} was called optimal, but {optimum} is.")
        ours, theirs, solved = ours + mine, theirs + peer, solved + found.optimal
        print(
            f"| {shop['name']} | {len(actions)} | {makespan:g} | {'yes' if found.optimal else 'no'}"
            f" | {mine:.2f} s | {peer:.2f} s{'' if proven else ', not proven'} |",
            flush=True,
        )
    print(f"| All | | | {solved} of {len(shops)} | {ours:.2f} s | {theirs:.2f} s |")
    print(f"\n`plan()` took {ours / theirs:.2f} times as long as the hand-written model.")
