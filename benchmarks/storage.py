"""What storing costs: its time as values grow, and how often an unchanged value is stored."""

import gc
import time
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import BaseModel

from langgoap import ActionSpec, GoalSpec, GoapGraph

CONFIG = {"configurable": {"thread_id": "1"}}
ROUNDS = 3


class Order(BaseModel):
    id: int
    placed: date


def _rows(count):
    return [{"id": i, "name": f"row {i}", "text": f"{i:080}"} for i in range(count)]


def _replies(depth):
    """200 threads of replies, each with a 64-bit id at its end."""

    def thread():
        reply = {"id": 2**63}
        for _ in range(depth):
            reply = {"text": "ok", "reply": reply}
        return reply

    return [thread() for _ in range(200)]


VALUES = {
    "Rows": (_rows, 10_000),
    "Models": (lambda count: [Order(id=i, placed=date.min) for i in range(count)], 2_000),
    "Levels of replies": (_replies, 15),
}


@contextmanager
def _saver(kind):
    """Gives a saver, and a function that says how many bytes it holds."""
    if kind == "memory":
        saver = InMemorySaver()
        yield saver, lambda: _bytes_in([saver.storage, saver.writes, saver.blobs])
        return
    with TemporaryDirectory() as folder, SqliteSaver.from_conn_string(f"{folder}/db") as saver:

        def size():
            saver.conn.execute("PRAGMA wal_checkpoint")
            return Path(folder, "db").stat().st_size

        yield saver, size


def _bytes_in(data):
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list | tuple):
        return sum(map(_bytes_in, data))
    return len(data) if isinstance(data, bytes) else 0


def _run(kind, steps, given=None, returned=None):
    """CPU seconds to run a chain and to restore its end, and the bytes that it stored."""
    actions = [
        ActionSpec(
            f"step{i}",
            {f"at{i}": True} if i else {},
            {f"at{i + 1}": True},
            execute=lambda _, i=i: {f"out{i}": returned if i == 0 else i},
        )
        for i in range(steps)
    ]
    with _saver(kind) as (saver, size):
        graph = GoapGraph(actions, goal=GoalSpec({f"at{steps}": True})).compile(saver)
        start = time.process_time()
        graph.invoke({"world_state": {"given": given}}, CONFIG)
        ran = time.process_time()
        world = graph.get_state(CONFIG).values["world_state"]
        restored = time.process_time()
        assert (world["given"], world["out0"]) == (given, returned)
        return ran - start, restored - ran, size()


def _best(*case, **values):
    gc.disable()  # as `timeit` does: a full collection's time depends on all that is imported
    try:
        rounds = [_run(*case, **values) for _ in range(ROUNDS)]
    finally:
        gc.enable()
    return [min(figures) for figures in zip(*rounds, strict=True)]


def _growth(name, small, large):
    both = zip(small, large, strict=True)
    pairs = [f"{a * 1000:.1f} | {b * 1000:.1f} | {b / a:.1f}" for a, b in both]
    print(f"| {name} | {' | '.join(pairs)} |", flush=True)


def main(tasks=None):
    print("| On SQLite, ms | Run, 1x | 10x | Ratio | Restore, 1x | 10x | Ratio |")
    print("|---" * 7 + "|")
    for name, (make, size) in VALUES.items():
        times = [_best("SQLite", 1, returned=make(size * scale))[:2] for scale in (1, 10)]
        _growth(f"{name}, {size:,}", *times)
    _growth("Steps, 100", *(_best("SQLite", steps)[:2] for steps in (100, 1000)))

    print("\n| Unchanged value | Saver | Steps | Copies if given | If returned |")
    print("|---" * 5 + "|")
    for name, value, kind, steps in [
        ("1 MB of text", "x" * 1_000_000, "SQLite", 30),
        ("1 MB of text", "x" * 1_000_000, "SQLite", 300),
        ("1 MB of text", "x" * 1_000_000, "memory", 300),
        ("50 MB of rows", _rows(440_000), "memory", 20),
    ]:
        one, without = len(InMemorySaver().serde.dumps_typed(value)[1]), _run(kind, steps)[2]
        sizes = [_run(kind, steps, **{role: value})[2] for role in ("given", "returned")]
        copies = " | ".join(f"{(size - without) / one:.2f}" for size in sizes)
        print(f"| {name} | {kind} | {steps} | {copies} |", flush=True)
