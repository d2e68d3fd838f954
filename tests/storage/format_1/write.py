"""Stores each run with the installed LangGOAP, and dumps its SQLite database into this folder.

The dumps here were written with commit 71d490c installed, from the root, by
`python -m tests.storage.format_1.write`.
A run that is cut off ends by `kill -9`.
"""

import gzip
import multiprocessing
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore
from langgraph.types import Command

from langgoap import GoalSpec
from tests.storage.format_1.runs import (
    APPROVE,
    CONFIG,
    ORDER,
    REJECT,
    Desk,
    die,
    edit,
    say,
    time_out,
)

WANTED = GoalSpec({"notified": True}, inputs={"order_id": 1042})


def send(graph, *inputs):
    for given in inputs:
        graph.invoke(given, CONFIG, durability="sync")


def between_retries(saver):
    def put(*args):
        stored = type(saver).put(saver, *args)
        if ("refund", 1042) in desk.calls:  # the first checkpoint that holds the failure
            die()
        return stored

    desk, saver.put = Desk(saver, refund=time_out), put
    send(desk.retrying(), ORDER)


def updated(saver):
    send(graph := Desk(saver).gated(), ORDER)
    graph.update_state(CONFIG, {"world_state": {"note": ("by", "hand")}})


def history(saver):
    saver.conn.isolation_level = None
    (store := SqliteStore(saver.conn)).setup()
    Desk(None, cheap_check=time_out).remembering(store).invoke(**ORDER)


def die_later():
    time.sleep(1)
    die()


RUNS = {
    "finished": lambda it: send(Desk(it).graph(), ORDER),
    "approval": lambda it: send(Desk(it).gated(), ORDER),
    "approval_after_update": updated,
    "approval_after_edit": lambda it: send(
        Desk(it).gated_twice(),
        {"world_state": {"order_id": 1042, "amount": 90}},
        edit("hold", amount=40),
    ),
    "approval_after_failure": lambda it: send(
        Desk(it, cheap_check=time_out).gated_with_a_cheap_check(), ORDER
    ),
    "form": lambda it: send(Desk(it).with_a_form(), ORDER),
    "form_with_errors": lambda it: send(
        Desk(it).with_a_form(), ORDER, Command(resume={"day": "soon"})
    ),
    "unknown_outcome": lambda it: send(Desk(it, refund=time_out).firing_once(), ORDER),
    "killed_in_fire_once": lambda it: send(Desk(it, refund=die).firing_once(), ORDER),
    "killed_in_plain_call": lambda it: send(Desk(it, refund=die).graph(), ORDER),
    "killed_between_retries": between_retries,
    "killed_in_parallel": lambda it: send(Desk(it, slow=die_later).parallel(), ORDER),
    "tool_interrupt": lambda it: send(Desk(it).asking(), ORDER),
    "subgraph_approval": lambda it: send(Desk(it).under_a_graph(), ORDER),
    "subgraph_killed": lambda it: send(
        Desk(it, refund=die).under_a_graph(), ORDER, Command(resume="yes")
    ),
    "agent_approval": lambda it: send(Desk(it).under_an_agent(WANTED), say("goap_planner 1042")),
    "agent_killed": lambda it: send(
        Desk(it, refund=die).under_an_agent(WANTED),
        say("goap_planner 1042"),
        Command(resume=APPROVE),
    ),
    "middleware": lambda it: send(Desk(it).guarded(), say("check 1, refund 1, gift 1")),
    "middleware_approval": lambda it: send(Desk(it).guarded(), say("check 1, close 1, refund 1")),
    "middleware_denial": lambda it: send(
        Desk(it, check=die).guarded(), say("close 1, check 1, close 1"), Command(resume=REJECT)
    ),
    "middleware_killed": lambda it: send(Desk(it, refund=die).guarded(), say("check 1, refund 1")),
    "history": history,
}


def store(name, path):
    with SqliteSaver.from_conn_string(path) as saver:
        RUNS[name](saver)


if __name__ == "__main__":
    for name in RUNS:
        with TemporaryDirectory() as folder:
            path = f"{folder}/runs.db"
            process = multiprocessing.get_context("fork").Process(target=store, args=(name, path))
            process.start()
            process.join()
            print(name, process.exitcode)
            with closing(sqlite3.connect(path)) as database:
                dump = "\n".join(database.iterdump()).encode()
        Path(__file__).with_name(f"{name}.sql.gz").write_bytes(gzip.compress(dump, mtime=0))
