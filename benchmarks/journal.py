"""The journal's cost for each call, as its rows grow. All are in one window, and of one subject."""

import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median

from sqlalchemy import create_engine

from langgoap import Budget, Journal
from langgoap.journal import tables
from tests.servers import Postgres

SIZES = (0, 10_000, 100_000)
REPEATS = 300
BUDGET, STATE = Budget("cost_usd", max=10**9, per=timedelta(days=1), by="user"), {"user": "ann"}

OPERATIONS = {
    "Read what is left": lambda it, name: it.left(BUDGET, STATE),
    "Reserve": lambda it, name: it.reserve(name, {"cost_usd": 1}, [BUDGET], STATE),
    "Claim": lambda it, name: it.claim(name, "run"),
    "Record": lambda it, name: it.record(name, "run", '{"receipt": "r-1"}'),
    "Reuse a result": lambda it, name: it.claim(name, "another run"),
}


def filled(url: str, size: int) -> Journal:
    """A journal with `size` charges and as many calls, inserted in bulk."""
    journal = Journal(url)
    journal.left(BUDGET, STATE)
    account, start = tables.digest(BUDGET.key, BUDGET.by, "ann"), time.time_ns() // 1000 - size
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        keys = list(enumerate(tables.digest(f"old {n}") for n in range(size)))
        charge = {"account": account, "amount": "1"}
        charges = [
            charge | {"at": start + n, "attempt": key, "running_total": str(n + 1)}
            for n, key in keys
        ]
        call = {"owner": "run", "since": start, "result": "null"}
        if keys:
            connection.execute(tables.charges.insert(), charges)
            connection.execute(
                tables.calls.insert(), [call | {"call": key, "ticket": key} for _, key in keys]
            )
    engine.dispose()
    assert journal.left(BUDGET, STATE) == BUDGET.max - size
    return journal


def measure(label: str, urls: list[str]) -> None:
    journals = [filled(url, size) for url, size in zip(urls, SIZES, strict=True)]
    for name, operation in OPERATIONS.items():
        times: list[list[float]] = [[] for _ in journals]
        for repeat in range(REPEATS):
            for journal, taken in zip(journals, times, strict=True):  # a busy spell meets all
                began = time.perf_counter()
                operation(journal, f"new {repeat}")
                taken.append(1000 * (time.perf_counter() - began))
        ms = [median(it) for it in times]
        cells = [label, name, *(f"{it:.2f}" for it in ms), f"{ms[-1] / ms[-2]:.2f}x"]
        print(f"| {' | '.join(cells)} |", flush=True)


def main(tasks: Path | None) -> None:
    print("| Database | Call | Empty, ms | 10,000 rows | 100,000 rows | Growth |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        measure("SQLite", [f"sqlite:///{folder}/{size}.db" for size in SIZES])
    server = Postgres()
    try:
        server.start()
        engine = create_engine(server.url.replace("postgresql:", "postgresql+psycopg:"))
        with engine.begin() as connection:
            for size in SIZES:
                connection.exec_driver_sql(f"CREATE SCHEMA rows_{size}")
        engine.dispose()
        measure("Postgres", [f"{server.url}?options=-csearch_path%3Drows_{it}" for it in SIZES])
    finally:
        server.remove()
