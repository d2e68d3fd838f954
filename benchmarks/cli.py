"""The `langgoap` command from start to exit, beside that of langgoap 0.1.2."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.peers import peer_python

REPEATS = 9

# Both read this one file: a chain of stages, each with a cheap tool and a dear one.
CATALOG = """
from langgoap import ActionSpec, GoalSpec

ACTIONS = [
    ActionSpec(
        name=f"{{tool}}_{{stage}}",
        preconditions={{f"stage_{{stage - 1}}": True}} if stage else {{}},
        effects={{f"stage_{{stage}}": True}},
        cost=cost,
    )
    for stage in range({stages})
    for tool, cost in (("cheap", 1.0), ("dear", 5.0))
]
GOAL = GoalSpec(conditions={{"stage_{last}": True}})
"""


def timed(command: list, folder: str) -> tuple[float, float, bytes]:
    """The CPU seconds, the seconds on the clock, and the output."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    # Both get bytecode caches, however each was installed.
    env = os.environ | {"PYTHONPYCACHEPREFIX": f"{folder}/cache", "PYTHONDONTWRITEBYTECODE": ""}
    before, began = cpu(), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True)
    return cpu() - before, time.perf_counter() - began, done.stdout


def compare(label: str, arguments: list[str], folder: str, cost: float | None = None) -> None:
    programs = [Path(python).with_name("langgoap") for python in (sys.executable, peer_python())]
    # They take turns, so that a busy spell meets both. The first round only fills the caches.
    rounds = [[timed([it, *arguments], folder) for it in programs] for _ in range(REPEATS + 1)]
    if cost is not None:
        assert all(json.loads(output)["total_cost"] == cost for *_, output in rounds[0])
    cells = [label]
    for measure in (0, 1):
        ours, theirs = (median(it[who][measure] for it in rounds[1:]) for who in (0, 1))
        cells += [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(tasks: Path | None) -> None:
    print("| Command | CPU s | 0.1.2 | Ratio | Clock s | 0.1.2 | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        compare("`--help`", ["--help"], folder)
        for stages in (3, 100):
            module = f"catalog_{stages}"
            Path(folder, f"{module}.py").write_text(CATALOG.format(stages=stages, last=stages - 1))
            arguments = ["plan", f"{module}:ACTIONS", f"{module}:GOAL", "-f", "json"]
            compare(f"`plan`, {2 * stages} actions", arguments, folder, cost=stages)
