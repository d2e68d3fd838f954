"""Real processes on one database."""

import multiprocessing
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from langgoap import Budget, Journal

processes = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def at_once(count, work):
    """What `work(number)` gives in each of `count` processes that start together."""
    start, results = processes.Barrier(count), processes.Queue()

    def main(number):
        start.wait()
        try:
            results.put(work(number))
        except Exception as error:  # noqa: BLE001
            results.put(error)

    workers = [processes.Process(target=main, args=(n,)) for n in range(count)]
    for worker in workers:
        worker.start()
    found = [results.get(timeout=120) for _ in workers]
    for worker in workers:
        worker.join()
    assert not [it for it in found if isinstance(it, Exception)]
    return found


def test_many_processes_create_the_tables_at_once(url):
    found = at_once(8, lambda n: Journal(url).claim("first", str(n)).status)
    assert sorted(found) == ["running"] * 7 + ["yours"]


def test_j12_a_budget_holds_and_each_order_is_refunded_once(journal):
    budgets = [Budget("usd", max=5, per=timedelta(days=1)), Budget("mails", max=999)]
    journal.left(budgets[0], {})  # the children inherit an open connection

    def run(number):
        order, owner = f"order {number % 10}", f"run {number}"
        either_order = budgets[:: 1 if number % 2 else -1]
        spent = not journal.reserve(owner, {"usd": 0.1, "mails": 1}, either_order, {})
        while (claim := journal.claim(order, owner)).status == "running":
            time.sleep(0.02)
        if claim.status == "yours":
            with journal.holding(order, owner):
                time.sleep(0.05)
            journal.record(order, owner, f'"{order}"')
        else:
            assert claim.result == f'"{order}"'
        return spent, claim.status

    def work(process):
        with ThreadPoolExecutor(25) as threads:
            return list(threads.map(run, range(50 * process, 50 * process + 50)))

    runs = [it for found in at_once(4, work) for it in found]
    assert sum(spent for spent, _ in runs) == 50
    assert sorted(status for _, status in runs) == ["done"] * 190 + ["yours"] * 10
    assert journal.left(budgets[1], {}) == 949


def test_a_slow_call_is_running_until_its_process_is_killed(url):
    journal, claimed = Journal(url, lease=timedelta(seconds=1)), processes.Event()

    def call():
        journal.claim("refund", "a")
        with journal.holding("refund", "a"):
            claimed.set()
            time.sleep(600)

    with journal.holding("the parent's", "p"):  # its heartbeat does not cross the fork
        worker = processes.Process(target=call, daemon=True)
        worker.start()
    assert claimed.wait(60)
    time.sleep(1.5)
    assert journal.claim("refund", "b").status == "running"
    worker.kill()
    worker.join()
    time.sleep(1.1)
    assert journal.claim("refund", "b").status == "unknown"


def test_a_kill_while_reserving_loses_nothing_and_counts_nothing_twice(journal):
    budgets, rng = [Budget("usd", max=10**6), Budget("mails", max=10**6)], random.Random(0)
    finished = processes.RawValue("i", 0)

    def reserve():
        assert not journal.reserve(str(finished.value), {"usd": 1, "mails": 1}, budgets, {})
        finished.value += 1

    def keep_reserving():
        while os.getppid() != 1:
            reserve()

    for _ in range(10):
        before, worker = finished.value, processes.Process(target=keep_reserving, daemon=True)
        worker.start()
        while finished.value == before and worker.is_alive():
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.01))
        worker.kill()
        worker.join()
        reserve()
        assert [journal.left(it, {}) for it in budgets] == [10**6 - finished.value] * 2
