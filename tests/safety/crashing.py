"""Seeded runs whose calls are written to a file, and workers that finish them or are killed."""

import itertools
import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

from langgraph.types import Command

from langgoap import FIRE_ONCE, ActionQos, ActionSpec, GoapGraph, NotPerformed
from langgoap.model.values import total
from tests.runtime.kit import goal, under_a_parent
from tests.safety.savers import connect

CAP = 1.5
STAGES = ["a", "b", "c", "d", "e"]


class Fuse:
    """Sends `kill -9` to this process at the nth of its calls and database writes."""

    def __init__(self, nth):
        self.count, self.nth = itertools.count(1), nth

    def burn(self):
        if next(self.count) == self.nth:
            os.kill(os.getpid(), signal.SIGKILL)

    def attach(self, saver, is_async):
        for name in ("put", "put_writes"):
            name = f"a{name}" if is_async else name
            setattr(saver, name, self._around(getattr(saver, name), is_async))

    def _around(self, write, is_async):
        def blocking(*args, **kwargs):
            self.burn()
            return (write(*args, **kwargs), self.burn())[0]

        async def awaited(*args, **kwargs):
            self.burn()
            return (await write(*args, **kwargs), self.burn())[0]

        return awaited if is_async else blocking


def actions_for(seed, log, fuse):
    """Five stages. Each has a $0.20 tool that may fail, and a free one that costs more."""
    rng = random.Random(seed)

    def action(stage, free):
        name = f"{stage}_{'free' if free else 'paid'}"
        qos = rng.choice([FIRE_ONCE, FIRE_ONCE, None, ActionQos(2, backoff_initial_ms=1)])
        errors = [None, None, NotPerformed("no"), OSError("lost")]
        error, pause = None if free else rng.choice(errors), rng.random() / 200

        def execute(state):
            fuse.burn()
            with Path(log).open("a") as file:
                file.write(f"{name}\n")
            time.sleep(pause)
            fuse.burn()
            if error:
                raise error

        return ActionSpec(
            name,
            {"a": True} if stage in "de" else {},
            {stage: True},
            2 if free else 1,
            execute=execute,
            qos=qos,
            require_human_approval=rng.random() < 0.1,
            resources={"cost_usd": 0 if free else 0.2},
        )

    return [action(stage, free) for stage in STAGES for free in (False, True)]


def calls_in(log):
    return Counter(Path(log).read_text().split() if Path(log).exists() else ())


def finish(graph, call, config, log):
    """Take a thread from wherever it stopped to its end, answering as a truthful person would."""
    stored = call(graph, "get_state", config)
    given = None if stored.created_at else {"world_state": {}}
    while "__interrupt__" in (result := call(graph, "invoke", given, config)):
        asked = result["__interrupt__"][0].value
        unknown = asked["type"] == "goap_outcome_unknown"
        given = Command(resume={"happened": asked["action"] in calls_in(log)} if unknown else "yes")
    result = result.get("plan_result", result)
    return result["status"], result["spent"].get("cost_usd", 0)


def work(kind, url, is_async, seeds, folder, kill_at=None):
    """Run or resume one thread for each seed. The seed also decides how its graph is set up."""
    fuse, endings = Fuse(kill_at), []
    with connect(kind, url, is_async) as (saver, call):
        fuse.attach(saver, is_async)
        for seed in seeds:
            log = Path(folder) / f"{seed}.log"
            actions, wanted = actions_for(seed, log, fuse), goal(" ".join(STAGES), usd=CAP)
            if seed % 3 == 2:
                graph = under_a_parent(actions, wanted, saver, parallel=seed % 2 == 1)
            else:
                graph = GoapGraph(actions, goal=wanted, parallel=seed % 2 == 1).compile(saver)
            endings.append(finish(graph, call, {"configurable": {"thread_id": str(log)}}, log))
    return endings


def check_promises(seed, folder, ending):
    actions = {it.name: it for it in actions_for(seed, None, None)}
    calls, (status, charged) = calls_in(Path(folder) / f"{seed}.log"), ending
    assert status == "goal_achieved"
    assert {name[0] for name in calls} == set(STAGES)
    assert all(calls[name] <= 1 for name, action in actions.items() if action.fire_once), calls
    assert total(actions[it].resources["cost_usd"] for it in calls.elements()) <= charged <= CAP
