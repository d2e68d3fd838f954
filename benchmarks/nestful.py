"""Runs NESTFUL's requests as subgoals, and checks that each tool gets the published arguments."""

import gzip
import json
import time
from pathlib import Path
from statistics import median
from typing import Any

from langchain_core.tools import StructuredTool

from langgoap import ActionSpec, GoalSpec, GoapGraph, Subgoal, current_call, goapify_tool

Data = dict[str, Any]


def _action(tool: Data, calls: dict[str, Data], got: list[tuple[str, str, Data]]) -> ActionSpec:
    """A tool with the published schema, which notes its arguments and gives the stated result."""

    def body(**arguments: Any) -> Any:
        name = current_call().subgoal
        got.append((name, tool["name"], arguments))
        return calls[name]["result"]

    described = {"name": tool["name"], "description": tool["description"]}
    return goapify_tool(StructuredTool(**described, args_schema=tool["parameters"], func=body))


def _run(data: Data) -> tuple[list[str], list[float]]:
    """What went wrong in each task that did, and the seconds that each took."""
    calls: dict[str, Data] = {}
    got: list[tuple[str, str, Data]] = []
    graph = GoapGraph([_action(it, calls, got) for it in data["tools"]])
    faults, seconds = [], []
    for task in data["tasks"]:
        got.clear()
        calls.update({it["name"]: it for it in task["calls"]})
        subgoals = [
            Subgoal(it["name"], call=it["tool"], inputs=it["inputs"], bind=it["bind"])
            for it in task["calls"]
        ]
        began = time.process_time()
        result = graph.invoke(GoalSpec(subgoals=subgoals))
        seconds.append(time.process_time() - began)
        wanted = [(it["name"], it["tool"], it["arguments"]) for it in task["calls"]]
        if result["status"] != "goal_achieved":
            faults.append(f"{task['name']}: {result['reason']}")
        elif _as_text(got) != _as_text(wanted):
            faults.append(f"{task['name']}: the calls were {got}")
    return faults, seconds


def _as_text(calls: list[tuple[str, str, Data]]) -> list[str]:
    """Unlike `==`, this tells 1 from 1.0 and from true."""
    return sorted(json.dumps(it, sort_keys=True) for it in calls)


def main(tasks: Path | None) -> None:
    paths = sorted(tasks.rglob("*.json.gz")) if tasks else []
    if not (paths := [it for it in paths if it.parent.name == "nestful"]):
        print("Skipped: give TASKS a folder that is, or holds, nestful/.")
        return
    print("| Set | Tools | Tasks | Calls | Exactly right | Median run, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    wrong = []
    for path in paths:
        data = json.loads(gzip.decompress(path.read_bytes()))
        faults, seconds = _run(data)
        calls = sum(len(it["calls"]) for it in data["tasks"])
        counts = [len(data["tools"]), len(seconds), calls, len(seconds) - len(faults)]
        row = [path.name.split(".")[0], *map(str, counts), f"{median(seconds) * 1000:.1f}"]
        print(f"| {' | '.join(row)} |")
        wrong += faults
    if wrong:
        raise SystemExit("\n".join(wrong))
