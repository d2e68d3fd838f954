"""The manual's recipe: workers share one Postgres, are all handed every job, and take no lock."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event, current_thread

import psycopg
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langgoap import FIRE_ONCE, GoapError, GoapGraph
from tests.runtime.kit import goal
from tests.safety.crashing import CAP, STAGES, Fuse, actions_for, calls_in, check_promises
from tests.safety.savers import connect, processes

RUNS = 100
LANES = 2


def job(seed, folder, saver, fuse):
    log = folder / f"{seed}.log"
    graph = GoapGraph(actions_for(seed, log, fuse), goal=goal(" ".join(STAGES), usd=CAP))
    return graph.compile(saver), {"configurable": {"thread_id": str(log)}}, log


def advance(graph, config, log):
    """It also answers each question, by its id, as a truthful person would."""
    given = None
    while "__interrupt__" in (result := graph.invoke(given, config)):
        (pause,) = result["__interrupt__"]
        is_unknown = pause.value["type"] == "goap_outcome_unknown"
        answer = {"happened": pause.value["action"] in calls_in(log)} if is_unknown else "yes"
        given = Command(resume={pause.id: answer})
    return result["status"], result["spent"].get("cost_usd", 0)


def lane(url, folder, fuse):
    with (
        connect("postgres", url, False) as (saver, _),
        psycopg.connect(url, autocommit=True) as db,
    ):
        while open_runs := db.execute("SELECT seed FROM jobs WHERE status IS NULL").fetchall():
            for (seed,) in open_runs:
                take = "UPDATE jobs SET takers = takers + 1 WHERE seed = %s AND status IS NULL"
                if db.execute(take, [seed]).rowcount:
                    with suppress(GoapError):
                        ending = advance(*job(seed, folder, saver, fuse))
                        done = "UPDATE jobs SET status = %s, spent = %s WHERE seed = %s"
                        db.execute(done, [*ending, seed])


def worker(url, folder, kill_at):
    fuse = Fuse(kill_at)
    with ThreadPoolExecutor(LANES) as pool:
        for it in [pool.submit(lane, url, folder, fuse) for _ in range(LANES)]:
            it.result()


def test_one_worker_is_killed_and_the_other_finishes_its_runs(postgres_url, tmp_path):
    with (
        connect("postgres", postgres_url, False) as (saver, _),
        psycopg.connect(postgres_url, autocommit=True) as db,
    ):
        db.execute("CREATE TABLE jobs (seed int, takers int, status text, spent float)")
        for seed in range(RUNS):
            graph, config, _ = job(seed, tmp_path, saver, None)
            graph.invoke({"world_state": {}}, config, interrupt_before=["planner"])
            db.execute("INSERT INTO jobs VALUES (%s, 0)", [seed])
        workers = [
            processes.Process(target=worker, args=(postgres_url, tmp_path, kill_at))
            for kill_at in (150, None)
        ]
        for process in workers:
            process.start()
        for process in workers:
            process.join(400)
        assert [process.exitcode for process in workers] == [-signal.SIGKILL, 0]
        jobs = db.execute("SELECT seed, takers, status, spent FROM jobs").fetchall()
    assert len(jobs) == RUNS
    assert sum(takers > 1 for _, takers, *_ in jobs) > RUNS / 2
    for seed, _, *ending in jobs:
        check_promises(seed, tmp_path, ending)


def test_a_worker_is_noticed_however_far_it_has_come(calls):
    began, may_end = Event(), Event()
    actions = [calls.step(f"s{it}", f"f{it}", f"f{it + 1}") for it in range(100)]
    slow = {"does": lambda _: began.set() or {"ok": may_end.wait(60)}, "qos": FIRE_ONCE}
    graph = GoapGraph([*actions, calls.step("pay", "f100", **slow)], goal=goal())
    graph, config = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    graph.invoke({"world_state": {"f0": True}}, config, interrupt_before=["planner"])
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(graph.invoke, None, config)
        assert began.wait(60)
        try:
            with pytest.raises(GoapError, match="Another caller"):
                graph.invoke(None, config)
        finally:
            may_end.set()
    assert (first.result()["status"], calls.count("pay")) == ("goal_achieved", 1)


def test_a_worker_that_stalls_does_not_join_a_run_that_another_has_resumed_since(calls):
    has_read, may_go_on, stalled = Event(), Event(), []

    class Stalling(InMemorySaver):
        def get_tuple(self, config):
            found = super().get_tuple(config)
            if current_thread().name.startswith("slow"):
                has_read.set()
                assert may_go_on.wait(60)
            return found

    def look(_):
        stalled.append(pool.submit(graph.invoke, None, config))
        assert has_read.wait(60)

    def pay(_):
        may_go_on.set()
        stalled[0].exception(60)

    gated = {"qos": FIRE_ONCE, "require_human_approval": True}
    actions = [
        calls.step("look", "", "seen", does=look),
        calls.step("pay", "seen", does=pay, **gated),
    ]
    graph = GoapGraph(actions, goal=goal()).compile(Stalling())
    config = {"configurable": {"thread_id": "1"}}
    with ThreadPoolExecutor(1, "slow") as pool:
        graph.invoke({"world_state": {}}, config)
        result = graph.invoke(Command(resume="yes"), config)
    with pytest.raises(GoapError, match="Another caller"):
        stalled[0].result()
    assert (result["status"], calls) == ("goal_achieved", ["look", "pay"])
