"""The planner beside langgoap 0.1.2 and Fast Downward. Every plan is validated.

All times are CPU time, so that a busy machine is about as fair to one planner as to another.
"""

import gc
import json
import resource
import signal
import subprocess
import tracemalloc
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from importlib import import_module
from itertools import product
from math import isclose, lcm
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from time import process_time
from timeit import repeat
from typing import Any, NamedTuple

from benchmarks import peers
from benchmarks.entities import SHAPES, entities
from benchmarks.ipc import competition
from benchmarks.tasks import (
    Task,
    arguments,
    chain,
    checked_cost,
    generate,
    load,
    moved,
    tight_web,
    web,
)
from langgoap import Catalog, PlanningLimitError, plan, planning

LIMIT = 10
"""Seconds for each task. A task that is not solved optimally counts as this."""

_UNSOLVABLE = (11, 12)
"""Fast Downward's exit codes for a task that has no plan."""


class Run(NamedTuple):
    seconds: float = LIMIT
    names: list[str] | None = None
    proven: bool = True


def best_of_five(run: Callable[[], Run]) -> Run:
    """The quickest of five runs, or of as many as begin within a second."""
    runs: list[Run] = []
    while len(runs) < 5 and sum(it.seconds for it in runs) < 1:
        runs.append(run())
    return min(runs, key=lambda it: it.seconds)


def run_ours(task: Task) -> Run:
    start, goal, actions = arguments(task)
    began = process_time()
    try:
        found = plan(start, goal, actions)
    except PlanningLimitError:
        return Run()
    seconds = process_time() - began
    return Run(seconds, found.action_names, found.optimal) if found else Run()


def run_peer(task: Task) -> Run:
    command = [peers.peer_python(), "-I", Path(__file__).with_name("planning_peer.py")]
    done = subprocess.run(command, input=json.dumps([task, LIMIT]).encode(), stdout=subprocess.PIPE)
    if done.returncode == -signal.SIGPROF:
        return Run()
    done.check_returncode()
    return Run(*json.loads(done.stdout))


def _relevant(task: Task) -> tuple[list[Any], list[str]]:
    """The actions and keys that the goal may need, as Fast Downward's translator would keep."""
    writers: dict[str, list[Any]] = {}
    for entry in task["actions"]:
        for key in entry["effects"]:
            writers.setdefault(key, []).append(entry)
    keys, seen, kept = list(task["goal"]), set(task["goal"]), {}
    for key in keys:
        for entry in writers.get(key, ()):
            kept[entry["name"]] = entry
            keys += [it for it in entry["preconditions"] if it not in seen]
            seen.update(entry["preconditions"])
    return list(kept.values()), keys


def to_sas(task: Task) -> str:
    """The task in Fast Downward's input format. Value 0 of each variable is its start."""
    actions, keys = _relevant(task)
    variable = {key: i for i, key in enumerate(keys)}
    values = [{task["start"].get(key, ...): 0} for key in keys]

    def pairs(facts: dict[str, Any]) -> dict[int, int]:
        kept = [(variable[key], value) for key, value in facts.items() if key in variable]
        return {var: values[var].setdefault(value, len(values[var])) for var, value in kept}

    scale = lcm(*(Decimal(str(it["cost"])).as_integer_ratio()[1] for it in actions))
    goal, operators = pairs(task["goal"]), []
    for entry in actions:
        needs, gives = pairs(entry["preconditions"]), pairs(entry["effects"])
        changes = {var: value for var, value in gives.items() if needs.get(var) != value}
        prevail = [f"{var} {value}" for var, value in needs.items() if var not in changes]
        operators += ["begin_operator", entry["name"], len(prevail), *prevail, len(changes)]
        operators += [f"0 {var} {needs.get(var, -1)} {value}" for var, value in changes.items()]
        operators += [round(entry["cost"] * scale), "end_operator"]
    lines: list[Any] = ["begin_version", 3, "end_version", "begin_metric", 1, "end_metric"]
    lines.append(len(keys))
    for var, domain in enumerate(values):
        size = max(len(domain), 2)
        atoms = [f"Atom v{var}({value})" for value in range(size)]
        lines += ["begin_variable", f"var{var}", -1, size, *atoms, "end_variable"]
    lines += [0, "begin_state", *[0] * len(keys), "end_state", "begin_goal", len(goal)]
    lines += [*(f"{var} {value}" for var, value in goal.items()), "end_goal"]
    return "\n".join(map(str, [*lines, len(actions), *operators, 0, ""]))


def _children_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_fast_downward(task: Task) -> Run:
    search = "astar(lmcut(), pruning=atom_centric_stubborn_sets())"
    command, sas = [peers.fast_downward(), "--search", search], to_sas(task).encode()
    with TemporaryDirectory() as folder:
        began = _children_time()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, **pipes) as process:
            # The kernel only samples the time for this limit, so it gets some slack.
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (LIMIT + 5, LIMIT + 5))
            process.communicate(sas)
        seconds = _children_time() - began
        if process.returncode:
            if seconds < LIMIT * 0.9 and process.returncode not in _UNSOLVABLE:
                raise SystemExit(
                    f"Fast Downward ended with {process.returncode} after {seconds} s."
                )
            return Run()
        lines = Path(folder, "sas_plan").read_text().splitlines()
    return Run(seconds, [line[1:-1] for line in lines if line.startswith("(")])


def judge(task: Task, runs: dict[str, Run]) -> dict[str, float | str]:
    """For each planner, its seconds if its plan is optimal, and otherwise what went wrong."""
    costs = {who: checked_cost(task, it.names) for who, it in runs.items() if it.names is not None}
    valid = [cost for cost in costs.values() if cost is not None]
    best = task.get("optimal_cost", min(valid, default=0))

    def verdict(who: str, run: Run) -> float | str:
        if run.names is None:
            return "no plan"
        if (cost := costs[who]) is None:
            return "invalid"
        if not isclose(cost, best):
            return "dearer"
        return "unproven" if not run.proven else "late" if run.seconds > LIMIT else run.seconds

    return {who: verdict(who, run) for who, run in runs.items()}


def summarise(name: str, rows: list[dict[str, float | str]]) -> None:
    def seconds(result: float | str) -> float:
        return LIMIT if isinstance(result, str) else result

    print(f"\n{name}:")
    for who in dict.fromkeys(who for row in rows for who in row):
        ran = [row for row in rows if who in row]
        solved = sum(not isinstance(row[who], str) for row in ran)
        ratio = geometric_mean(seconds(row[who]) / seconds(row["ours"]) for row in ran)
        versus = "" if who == "ours" else f"; ours is {ratio:,.1f}x as fast"
        print(f"  {who}: {solved} of {len(ran)} optimal{versus}")


def scaling() -> None:
    """One ten-step plan among more and more tools that it does not need."""
    print(f"\n{'bystanders':>10}{'first plan, ms':>16}{'replan, ms':>12}{'peak, MB':>10}")
    for bystanders in (990, 9_900, 99_000):
        start, goal, actions = arguments(chain(10, bystanders))
        first, again = (
            min(
                repeat(
                    partial(plan, start, goal, given), "gc.enable()", timer=process_time, number=1
                )
            )
            for given in (actions, Catalog(actions))
        )
        tracemalloc.start()
        plan(start, goal, actions)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{bystanders:>10,}{first * 1000:>16.2f}{again * 1000:>12.2f}{peak / 1e6:>10.2f}")


def _explain(start: Any, goal: Any, actions: Any, blacklisted: Any) -> None:
    planning.explain(start, goal, Catalog(actions), blacklisted_actions=blacklisted)


def many_jobs() -> None:
    """The tasks that subgoals become. No peer has both caps and data."""
    print(f"\n{'entities (times in ms)':38}{'100':>8}{'1,000':>8}{'growth':>8}  answer")
    for (name, options), seed in product(SHAPES.items(), (None, 0)):
        times = []
        for count in (100, 1_000):
            case = entities(count, seed=seed, **options)
            found = planning.plan(*case)
            work = partial(planning.plan if found else _explain, *case)
            times.append(1000 * min(repeat(work, "gc.enable()", process_time, 3, number=1)))
        answer = "no plan, explained" if not found else "proven" if found.optimal else "unproven"
        label = name + (", alike" if seed is None else ", varied")
        print(f"{label:38}{times[0]:>8.1f}{times[1]:>8.1f}{times[1] / times[0]:>7.1f}x  {answer}")


def fresh_meshes() -> None:
    """Many dense meshes, so that the rare hard one shows."""
    runs = [run_ours(web(600, seed)) for seed in range(1_000, 1_100)]
    times = sorted(it.seconds if it.proven else LIMIT for it in runs)
    print(
        f"\nOf {len(times)} meshes of 600 tools, {sum(it <= 2 for it in times)} are proven within "
        f"2 s. The median is {median(times):.2f} s, and the slowest takes {times[-1]:.2f} s."
    )


def past_proof() -> None:
    """Meshes that may be too large to prove. A plan must still come back, with its bound."""
    print(f"\n{'task':24}{'seconds':>8}{'cost':>8}{'bound':>8}")
    for task in (web(5_000, 11), web(5_000, 12), tight_web(5_000, 11), tight_web(5_000, 12)):
        given, began = arguments(task), process_time()
        found, seconds = plan(*given), process_time() - began
        if checked_cost(task, found.action_names) is None:
            raise SystemExit("One of our plans is not valid.")
        print(f"{task['name']:24}{seconds:>8.1f}{found.total_cost:>8g}{found.lower_bound:>8g}")


def main(tasks: Path | None) -> None:
    import_module("langgoap.planning.cpsat.selection")  # Imports are not timed.
    planners = ("ours", "langgoap 0.1.2", "Fast Downward")
    results: dict[str, list[dict[str, float | str]]] = {}
    print(f"{'task (times in ms)':40}{'actions':>8}" + "".join(f"{who:>16}" for who in planners))
    sets = load(tasks) if tasks else generate()
    only_fast_downward = {"ipc, moved": list(map(moved, sets.get("ipc", ())))}
    if not tasks:
        only_fast_downward = {
            "ipc, untuned": list(competition(1, 2)),
            "dense meshes": [web(600, seed) for seed in range(11, 21)],
        }
    gc.freeze()  # The loaded tasks are no part of any planner's heap.
    for name, members in (sets | only_fast_downward).items():
        for task in members:
            runs = {"ours": best_of_five(partial(run_ours, task))}
            if name in sets:
                runs["langgoap 0.1.2"] = run_peer(task)
            if not task.get("caps"):
                runs["Fast Downward"] = best_of_five(partial(run_fast_downward, task))
            if name == "ipc, moved" and all(it.names is None for it in runs.values()):
                continue  # The walk led to a dead end.
            results.setdefault(name, []).append(row := judge(task, runs))
            cells = [row.get(who, "") for who in planners]
            line = "".join(
                f"{it:>16}" if isinstance(it, str) else f"{it * 1000:>16,.2f}" for it in cells
            )
            print(f"{task['name']:40}{len(task['actions']):>8}{line}", flush=True)
    for name, rows in results.items():
        summarise(name, rows)
    if {"tools", "wsc08"} <= results.keys():
        summarise("tools and wsc08", results["tools"] + results["wsc08"])
    if not tasks:
        many_jobs()
        fresh_meshes()
        past_proof()
        scaling()
    if any(row["ours"] == "invalid" for rows in results.values() for row in rows):
        raise SystemExit("One of our plans is not valid.")
