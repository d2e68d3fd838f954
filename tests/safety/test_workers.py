"""Two workers share one Postgres, and take threads from it under advisory locks."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg

from langgoap import GoapGraph
from tests.runtime.kit import goal
from tests.safety.crashing import CAP, STAGES, Fuse, actions_for, check_promises, finish
from tests.safety.savers import connect, processes

RUNS = 200
LANES = 4


def lane(url, folder, fuse):
    # A lock lasts as long as its connection, so a dead worker's threads become free.
    with (
        connect("postgres", url, False) as (saver, call),
        psycopg.connect(url, autocommit=True) as db,
    ):
        while open_runs := db.execute("SELECT seed FROM jobs WHERE status IS NULL").fetchall():
            for (seed,) in open_runs:
                if not db.execute("SELECT pg_try_advisory_lock(%s)", [seed]).fetchone()[0]:
                    continue
                take = "UPDATE jobs SET takers = takers + 1 WHERE seed = %s AND status IS NULL"
                if db.execute(take, [seed]).rowcount:
                    log = folder / f"{seed}.log"
                    wanted = goal(" ".join(STAGES), usd=CAP)
                    graph = GoapGraph(actions_for(seed, log, fuse), goal=wanted).compile(saver)
                    ending = finish(graph, call, {"configurable": {"thread_id": str(log)}}, log)
                    done = "UPDATE jobs SET status = %s, spent = %s WHERE seed = %s"
                    db.execute(done, [*ending, seed])
                db.execute("SELECT pg_advisory_unlock(%s)", [seed])


def worker(url, folder, kill_at):
    fuse = Fuse(kill_at)
    with ThreadPoolExecutor(LANES) as pool:
        for job in [pool.submit(lane, url, folder, fuse) for _ in range(LANES)]:
            job.result()


def test_one_worker_is_killed_and_the_other_finishes_its_runs(postgres_url, tmp_path):
    with (
        connect("postgres", postgres_url, False),
        psycopg.connect(postgres_url, autocommit=True) as db,
    ):
        db.execute("CREATE TABLE jobs (seed int, takers int, status text, spent float)")
        db.execute("INSERT INTO jobs SELECT generate_series(1, %s), 0", [RUNS])
        workers = [
            processes.Process(target=worker, args=(postgres_url, tmp_path, kill_at))
            for kill_at in (300, None)
        ]
        for process in workers:
            process.start()
        for process in workers:
            process.join(400)
        assert [process.exitcode for process in workers] == [-signal.SIGKILL, 0]
        jobs = db.execute("SELECT seed, takers, status, spent FROM jobs").fetchall()
    assert len(jobs) == RUNS
    assert any(takers == 2 for _, takers, *_ in jobs)
    for seed, _, *ending in jobs:
        check_promises(seed, tmp_path, ending)
