"""The cost of running a plan, beside langgoap 0.1.2. The two take turns, so noise hits both."""

import asyncio
import json
import random
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from benchmarks.peers import peer_python
from langgoap import ActionSpec, GoalSpec, GoapGraph

CASES = Path(__file__).with_name("runtime_cases.py")
CHAINS = (10, 50, 200)
ROUNDS = 5


def _serve(python, stack):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = stack.enter_context(subprocess.Popen([python, "-I", CASES], text=True, **pipes))

    def ask(*case):
        print(json.dumps(case), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return ask


def _row(work, ours, theirs=None, scale=1000):
    beside = f"{theirs * scale:.3f} | {ours / theirs:.2f}" if theirs else " | "
    print(f"| {work} | {ours * scale:.3f} | {beside} |", flush=True)


def _beside_the_peer(ours, theirs):
    def best(*case, pick=min):
        rounds = [(ours(*case), theirs(*case)) for _ in range(ROUNDS)]
        return [pick(side) for side in zip(*rounds, strict=True)]

    print("| Work | LangGOAP | langgoap 0.1.2 | Ratio |\n|---|---|---|---|")
    means = {"in memory": [], "on SQLite": []}
    for method in ("invoke", "ainvoke"):
        for steps in CHAINS:
            mine, peer = best("overhead", steps, method)
            means["in memory"].append(mine / peer)
            _row(f"`{method}`, {steps} steps, ms a step", mine, peer)
        longest = min(ours("overhead", 2000, method) for _ in range(ROUNDS))
        _row(f"`{method}`, 2,000 steps, ms a step", longest)
    for steps in CHAINS:
        mine, peer = best("on_sqlite", steps)
        means["on SQLite"].append(mine[0] / peer[0])
        _row(f"SQLite, {steps} steps, ms a step", mine[0], peer[0])
    _row(f"SQLite file after {steps} steps, MB", mine[1], peer[1], 1e-6)
    sizes = [side("on_sqlite", 50, 100_000)[1] for side in (ours, theirs)]
    _row("SQLite file after 50 steps with a 100 kB value, MB", *sizes, 1e-6)
    for kind in ("sync", "async"):
        rates = best("many_at_once", 200, 10, kind == "async", pick=max)
        _row(f"200 runs at once, of 10 {kind} steps, runs a second", *rates, 1)
    for where, ratios in means.items():
        print(
            f"\nOverhead {where}, as a geometric mean: {geometric_mean(ratios):.2f} of the peer's"
        )


def _over_the_critical_path(seed, method):
    rng, actions, ends = random.Random(seed), [], []
    for i in range(20):
        needs, seconds = [j for j in range(i) if rng.random() < 0.15], rng.uniform(0.02, 0.2)
        ends.append(seconds + max((ends[j] for j in needs), default=0))
        actions.append(
            ActionSpec(
                f"t{i}",
                {f"f{j}": True for j in needs},
                {f"f{i}": True},
                execute=lambda state, seconds=seconds: time.sleep(seconds),
            )
        )
    goal = GoalSpec({f"f{i}": True for i in range(20)})
    compiled = GoapGraph(actions, goal=goal, parallel=True).compile()
    began = time.perf_counter()
    result = getattr(compiled, method)({})
    result = asyncio.run(result) if method == "ainvoke" else result
    assert result["status"] == "goal_achieved"
    return (time.perf_counter() - began) / max(ends) - 1


def main(tasks: Path | None) -> None:
    with ExitStack() as stack:
        _beside_the_peer(_serve(sys.executable, stack), _serve(peer_python(), stack))
    for method in ("invoke", "ainvoke"):
        worst = max(_over_the_critical_path(seed, method) for seed in range(8))
        print(f"\n20 sleeping tools, `{method}`, worst of 8: {worst:.1%} over the critical path")
