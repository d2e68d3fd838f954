"""The time of a checkpointed step, beside a step of a DBOS workflow. The two take turns."""

import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from uuid import uuid4

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.peers import dbos_python
from langgoap import FIRE_ONCE, ActionSpec, GoalSpec, GoapGraph
from tests.servers import Postgres

CASES = Path(__file__).with_name("durable_cases.py")
ROUNDS = 9


class _Durable(Postgres):
    def prepare(self):
        return [*super().prepare(), "-c", "fsync=on"]  # as users run it, and the tests don't


def _ours(saver, steps, qos):
    actions = [
        ActionSpec(f"s{i}", {f"f{i}": True}, {f"f{i + 1}": True}, execute=lambda _: None, qos=qos)
        for i in range(steps)
    ]
    graph = GoapGraph(actions, goal=GoalSpec({f"f{steps}": True})).compile(saver)

    def run():
        config, began = {"configurable": {"thread_id": uuid4().hex}}, time.perf_counter()
        assert graph.invoke({"world_state": {"f0": True}}, config)["status"] == "goal_achieved"
        return (time.perf_counter() - began) / steps

    return run


def _bare(saver, steps):
    """The least that a step can cost as a superstep: a LangGraph node that only counts."""
    builder = StateGraph(int).add_node("count", lambda done: done + 1).add_edge(START, "count")
    builder.add_conditional_edges("count", lambda done: END if done == steps else "count")
    graph = builder.compile(saver)

    def run():
        config, began = {"configurable": {"thread_id": uuid4().hex}}, time.perf_counter()
        assert graph.invoke(0, config | {"recursion_limit": 999}, durability="sync") == steps
        return (time.perf_counter() - began) / steps

    return run


def _compare(name, saver, url):
    saver.setup()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([dbos_python(), "-I", CASES, url], text=True, **pipes) as peer:

        def theirs(steps):
            print(steps, file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        for steps in (10, 50, 200):
            plain, once = (_ours(saver, steps, qos) for qos in (None, FIRE_ONCE))
            bare = _bare(saver, steps)
            rounds = [(plain(), once(), bare(), theirs(steps)) for _ in range(ROUNDS)]
            *ours, dbos = map(median, zip(*rounds, strict=True))
            cells = " | ".join(f"{it * 1000:.2f} ({it / dbos:.2f})" for it in ours)
            print(f"| {name} | {steps} | {cells} | {dbos * 1000:.2f} |", flush=True)


def main(tasks: Path | None) -> None:
    print("| Database | Steps | Plain, ms | `FIRE_ONCE`, ms | Bare LangGraph, ms | DBOS, ms |")
    print("|---|---|---|---|---|---|")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        saver = stack.enter_context(SqliteSaver.from_conn_string(f"{folder}/runs.db"))
        _compare("SQLite", saver, f"sqlite:///{folder}/dbos.db")

        server = _Durable()
        stack.callback(server.remove)
        server.start()
        with closing(psycopg.connect(server.url, autocommit=True)) as connection:
            assert connection.execute("SHOW fsync").fetchone() == ("on",)
        _compare(
            "Postgres", stack.enter_context(PostgresSaver.from_conn_string(server.url)), server.url
        )
