"""What MCTS, the anytime strategy and repair each gain over plain exact search."""

import gc
from collections.abc import Callable
from math import inf, isclose
from pathlib import Path
from time import perf_counter

from benchmarks import worlds
from benchmarks.tasks import Task, arguments, chain, checked_cost, generate, load, report
from langgoap import (
    AnytimePlanningStrategy,
    AStarStrategy,
    Catalog,
    MCTSStrategy,
    Plan,
    PlanningLimitError,
    RepairStrategy,
)

BUDGETS_MS = (100, 300, 1_000)


def timed(make: Callable[[], Plan | None]) -> tuple[float, Plan | None]:
    """The milliseconds that a plan takes, and the plan."""
    began = perf_counter()
    try:
        found = make()
    except PlanningLimitError:
        found = None
    return (perf_counter() - began) * 1000, found


def mcts() -> None:
    print("Mean cost of 200 runs, and the least expected cost by value iteration")
    print(f"{'world':12}{'A*':>10}{'MCTS':>10}{'optimum':>10}{'ms for an MCTS plan':>22}")
    for make in (worlds.flaky, worlds.setbacks, worlds.cliff):
        world, strategy = make(), MCTSStrategy(transition_model=worlds.Dice())
        costs = [worlds.mean_cost(world, it) for it in (AStarStrategy(), strategy)]
        cells = "".join(f"{cost:>10.2f}" for cost in (*costs, worlds.expected_cost(world)))
        ms, _ = timed(lambda world=world, strategy=strategy: strategy.plan(*world))
        print(f"{make.__name__:12}{cells}{ms:>22.0f}", flush=True)


def anytime(tasks: list[Task]) -> None:
    print(f"\nAnytime, on {len(tasks)} tasks")
    print(f"{'budget (ms)':12}{'valid':>8}{'proven':>8}{'worse':>8}{'worst overrun (ms)':>20}")
    costs = [inf] * len(tasks)
    for budget in BUDGETS_MS:
        strategy, before, costs, proven, overrun = (
            AnytimePlanningStrategy(budget),
            costs,
            [],
            0,
            0.0,
        )
        for task in tasks:
            problem = arguments(task)
            ms, found = timed(lambda it=strategy, problem=problem: it.plan(*problem))
            cost = checked_cost(task, found.action_names) if found else inf
            if cost is None:
                raise SystemExit(f"The plan for {task['name']} is not valid.")
            costs.append(cost)
            proven += bool(found and found.optimal)
            overrun = max(overrun, ms - budget)
        valid = sum(cost < inf for cost in costs)
        worse = sum(a > b and not isclose(a, b) for a, b in zip(costs, before, strict=True))
        print(f"{budget:<12}{valid:>8}{proven:>8}{worse:>8}{overrun:>20.0f}", flush=True)


def line(steps: int) -> Task:
    """One tool for each step and a spare for one of them: the easiest task to plan afresh."""
    tools = [(f"main{i}", i, 1) for i in range(steps)] + [("spare", steps // 2, 2)]
    actions = [
        {"name": name, "preconditions": {f"s{i}": 1}, "effects": {f"s{i + 1}": 1}, "cost": cost}
        for name, i, cost in tools
    ]
    ends = {"start": {"s0": 1}, "goal": {f"s{steps}": 1}}
    return {"name": f"line-{steps}", "actions": actions, **ends}


def mend(task: Task) -> None:
    """Rule out the first step from the middle on that can be done without, and plan again."""
    start, goal, actions = arguments(task)
    catalog, exact = Catalog(actions), AStarStrategy()
    prior = exact.plan(start, goal, catalog)
    for broken in prior.action_names[len(prior.actions) // 2 :]:
        context = {"blacklisted_actions": [broken], "prior_plan": prior}
        if exact.plan(start, goal, catalog, **context):
            break
    runs = [
        [timed(lambda it=it: it.plan(start, goal, catalog, **context)) for it in strategies]
        for strategies in [(exact, RepairStrategy(exact))] * 15
    ]
    fresh_ms, mended_ms = (min(ms for ms, _ in column) for column in zip(*runs, strict=True))
    fresh, mended = (found for _, found in runs[0])
    if checked_cost(task, mended.action_names) is None:
        raise SystemExit(f"The mended plan for {task['name']} is not valid.")
    kept = len(set(mended.action_names) & set(prior.action_names))
    print(
        f"{task['name']:16}{len(prior.actions):>6}{kept:>6}{fresh_ms:>12.2f}{mended_ms:>12.2f}"
        f"{fresh_ms / mended_ms:>8.1f}x{mended.total_cost / fresh.total_cost - 1:>12.1%}"
    )


def main(tasks: Path | None) -> None:
    mcts()
    sets = load(tasks) if tasks else generate()
    gc.freeze()  # Otherwise a collection that walks all these tasks lands in someone's timing.
    anytime(sets.get("ipc") or [task for members in sets.values() for task in members])
    print("\nRepair, after one step is ruled out")
    print(
        f"{'task':16}{'steps':>6}{'kept':>6}{'afresh (ms)':>12}{'mend (ms)':>12}{'':9}  extra cost"
    )
    for task in (line(200), chain(310, 0), report(130), chain(3_000, 0)):
        mend(task)
    gc.unfreeze()
