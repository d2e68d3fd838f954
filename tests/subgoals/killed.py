"""A run over eight items that is killed at the fourth. Run it again, and it goes on."""

import json
import os
import signal
import sys
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from langgoap import GoalSpec, GoapGraph, Subgoal
from tests.subgoals.desk import THREAD, Desk

folder = Path(sys.argv[1])
is_first = not (folder / "fetched").exists()


def note(url):
    with (folder / "fetched").open("a") as log:
        log.write(url)
    if is_first and url == "d":
        os.kill(os.getpid(), signal.SIGKILL)


summaries = Subgoal("summaries", outputs=["summary"], for_each={"url": "hits[].url"})
actions = [*Desk().research("abcdefgh", on_fetch=note), summaries]
with SqliteSaver.from_conn_string(str(folder / "saved.db")) as saver:
    app = GoapGraph(actions, parallel=False).compile(saver)
    given = {"goal": GoalSpec(outputs=["report"])} if is_first else None
    print(json.dumps(app.invoke(given, THREAD, durability="sync")["world_state"]["report"]))
