"""The runtime's timings. This file runs unchanged under our `langgoap` and under the peer's.

It reads one case from each line of standard input, and answers with one line of JSON.
"""

import asyncio
import json
import random
import sqlite3
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

from langgraph.checkpoint.sqlite import SqliteSaver

from langgoap import ActionSpec, GoalSpec, GoapGraph


def chain(steps, is_async=False):
    def action(i):
        effects = {f"f{i + 1}": True}

        def execute(state):
            # The peer applies only what an action returns.
            return {**effects, "out": state.get("n")}

        async def aexecute(state):
            return execute(state)

        body = {"aexecute": aexecute} if is_async else {"execute": execute}
        return ActionSpec(name=f"s{i}", preconditions={f"f{i}": True}, effects=effects, **body)

    actions = [action(i) for i in range(steps)]
    given = {"goal": GoalSpec(conditions={f"f{steps}": True}), "world_state": {"f0": True}}
    return GoapGraph(actions=actions), given


def config():
    return {"recursion_limit": 100_000, "configurable": {"thread_id": uuid4().hex}}


def timed(call):
    began = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - began
    for run in result if isinstance(result, list) else [result]:
        assert run["status"] == "goal_achieved", run["status"]
    return seconds


def overhead(steps, method):
    """Seconds for each step of a whole run, planning included."""
    graph, given = chain(steps)
    compiled = graph.compile()
    with asyncio.Runner() as loop:

        def call():
            result = getattr(compiled, method)(given, config())
            return loop.run(result) if method == "ainvoke" else result

        return min(timed(call) for _ in range(max(2, 200 // steps))) / steps


def on_sqlite(steps, value_bytes=0):
    """Seconds for each step, and the size of the file after one run."""
    graph, given = chain(steps)
    if value_bytes:
        given["world_state"]["document"] = random.Random(0).randbytes(value_bytes // 2).hex()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "runs.db"
        database = sqlite3.connect(file, check_same_thread=False)
        saver = SqliteSaver(database)
        saver.setup()
        compiled = graph.compile(checkpointer=saver)
        seconds = timed(lambda: compiled.invoke(given, config()))
        database.close()
        return seconds / steps, file.stat().st_size


def many_at_once(runs, steps, is_async=False):
    """Runs a second. Each run must give back its own number."""
    graph, given = chain(steps, is_async)
    compiled = graph.compile()

    async def gather():
        inputs = [given | {"world_state": {"f0": True, "n": n}} for n in range(runs)]
        results = await asyncio.gather(*(compiled.ainvoke(it, config()) for it in inputs))
        assert [result["world_state"]["out"] for result in results] == list(range(runs))
        return results

    return runs / timed(lambda: asyncio.run(gather()))


if __name__ == "__main__":
    for line in sys.stdin:
        name, *args = json.loads(line)
        print(json.dumps(globals()[name](*args)), flush=True)
