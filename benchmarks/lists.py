"""Two tools for each item of a list, beside hand-written `Send` graphs. They take turns."""

import asyncio
import gc
import operator
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median_low
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send

from langgoap import ConstraintSpec, GoalSpec, GoapGraph, Subgoal, goapify_tool

ROUNDS = 9


@tool
def fetch(url: str) -> str:
    """Fetch a page."""
    if url.endswith("down"):
        raise OSError("down")
    return f"page of {url}"


@tool
def mirror(url: str) -> str:
    """Fetch a page from a mirror."""
    return f"page of {url}"


@tool
def summarize(page: str) -> str:
    """Summarize a page."""
    return f"summary of {page}"


def planned(cap=None):
    priced = {"read_only": True, "resources": {"cost_usd": 0.01}}
    thrifty = {"read_only": True, "resources": {"cost_usd": 0.005}}
    actions = [
        goapify_tool(fetch, result_key="page", **priced),
        goapify_tool(mirror, result_key="page", cost=2, **thrifty),
        goapify_tool(summarize, result_key="summary", **priced),
    ]
    goal = GoalSpec(
        subgoals=[Subgoal("summaries", outputs=["summary"], for_each={"url": "urls"})],
        constraints=[ConstraintSpec("cost_usd", max=cap)] if cap else [],
    )
    return GoapGraph(actions, goal=goal)


class Pages(TypedDict):
    world_state: dict
    found: Annotated[list, operator.add]


def _sending(**nodes):
    def spread(state):
        return [Send("first", (i, url)) for i, url in enumerate(state["world_state"]["urls"])]

    builder = StateGraph(Pages)
    for name, node in nodes.items():
        builder.add_node(name, node)
    return builder.add_conditional_edges(START, spread)


def send_for_each_call():
    """Each call's result is stored by itself, as in a planned run."""
    return _sending(
        first=lambda it: Command(goto=Send("second", (it[0], fetch.invoke({"url": it[1]})))),
        second=lambda it: {"found": [(it[0], summarize.invoke({"page": it[1]}))]},
    )


def send_for_each_item():
    """Half as many tasks, but an item that is cut off repeats both of its calls."""

    def both(item):
        return {"found": [(item[0], summarize.invoke({"page": fetch.invoke({"url": item[1]})}))]}

    return _sending(first=both)


def measure(builder, items, saver="none", method="invoke", failing=False):
    """The seconds that one run takes, planning included, and the bytes of its SQLite file."""
    urls = [f"site/{i}/{'down' * (failing and i % 10 == 9)}" for i in range(items)]
    config = {"configurable": {"thread_id": "1"}, "max_concurrency": 32}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "runs.db"
        with closing(sqlite3.connect(file, check_same_thread=False)) as database:
            (on_disk := SqliteSaver(database)).setup()
            savers = {"none": None, "memory": InMemorySaver(), "SQLite": on_disk}
            graph = builder.compile(savers[saver])
            gc.collect()  # so that no side pays for another's garbage
            began = time.perf_counter()
            result = getattr(graph, method)({"world_state": {"urls": urls}}, config)
            result = asyncio.run(result) if method == "ainvoke" else result
            seconds = time.perf_counter() - began
        found = result["world_state"].get("summaries") or [it for _, it in sorted(result["found"])]
        assert found == [f"summary of page of {url}" for url in urls]
        return seconds, file.stat().st_size


def _medians(*cases):
    rounds = [[measure(*case) for case in cases] for _ in range(ROUNDS)]
    return [median_low(side) for side in zip(*rounds, strict=True)]


def _beside_send():
    sides = planned(), send_for_each_call(), send_for_each_item()
    print("| 1,000 items | LangGOAP | A `Send` for each call | A `Send` for each item |")
    print("|---|---|---|---|")
    for saver, method in (
        ("none", "invoke"),
        ("none", "ainvoke"),
        ("memory", "invoke"),
        ("memory", "ainvoke"),
        ("SQLite", "invoke"),
    ):
        found = _medians(*((it, 1000, saver, method) for it in sides))
        (ours, _), *peers = found
        cells = " | ".join(f"{it:.2f} s ({it / ours:.1f}x)" for it, _ in peers)
        print(f"| `{method}`, saver: {saver} | {ours:.2f} s | {cells} |")
    print(f"| SQLite file | {' | '.join(f'{size / 1e6:.2f} MB' for _, size in found)} |")


def _growth():
    print("\n| Run | Saver | 100 items | 1,000 items | Growth |\n|---|---|---|---|---|")
    for name, cap, failing in (
        ("Plain", None, False),
        ("A cap", 25, False),
        ("A cap that sends half to the mirror", 17.5, False),
        ("A cap, and one in ten fails", 25, True),
    ):
        for saver in ("none", "SQLite"):
            cases = (
                (planned(cap and cap * n / 1000), n, saver, "invoke", failing) for n in (100, 1000)
            )
            (small, _), (large, _) = _medians(*cases)
            print(f"| {name} | {saver} | {small:.3f} s | {large:.2f} s | {large / small:.1f}x |")


def main(tasks: Path | None) -> None:
    _beside_send()
    _growth()
