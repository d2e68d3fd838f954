"""`kill -9` at seeded points. Set LANGGOAP_KILLS for more than 8 kills on each saver."""

import os
import random
import signal

import pytest
from langgraph.types import Command

from langgoap import FIRE_ONCE, ActionSpec, GoapGraph
from tests.runtime.kit import goal, question
from tests.safety.crashing import calls_in, check_promises, work
from tests.safety.savers import CLASSES, address, connect, in_a_new_process, processes

KILLS = int(os.environ.get("LANGGOAP_KILLS", 8))


def was_killed(function, *args):
    process = processes.Process(target=function, args=args)
    process.start()
    process.join(120)
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_no_kill_repeats_a_call_passes_a_cap_or_loses_a_run(request, tmp_path, kind, is_async):
    url, rng, kills = address(kind, request), random.Random(f"{kind}{is_async}"), 0
    while kills < KILLS:
        seed = rng.randrange(10**6)
        job = (kind, url, is_async, [seed], tmp_path)
        kills += sum(was_killed(work, *job, rng.randint(1, 40)) for _ in range(2))
        check_promises(seed, tmp_path, *in_a_new_process(work, *job))


def charging(log, dies):
    def charge(state):
        with log.open("a") as file:
            file.write("charge\n")
        if dies:
            os.kill(os.getpid(), signal.SIGKILL)

    return GoapGraph([ActionSpec("charge", {}, {"done": True}, execute=charge, qos=FIRE_ONCE)])


def charge_and_die(url, log, config):
    with connect("sqlite", url, False) as (saver, _):
        charging(log, dies=True).compile(saver).invoke({"goal": goal()}, config)


@pytest.mark.parametrize(("happened", "charges"), [(True, 1), (False, 2)])
def test_c5_a_kill_in_mid_call_leaves_a_question(request, tmp_path, happened, charges):
    url, log = address("sqlite", request), tmp_path / "log"
    config = {"configurable": {"thread_id": "1"}}
    assert was_killed(charge_and_die, url, log, config)
    with connect("sqlite", url, False) as (saver, _):
        graph = charging(log, dies=False).compile(saver)
        assert question(graph.invoke(None, config))["type"] == "goap_outcome_unknown"
        assert calls_in(log) == {"charge": 1}
        result = graph.invoke(Command(resume={"happened": happened}), config)
    assert (result["status"], calls_in(log)) == ("goal_achieved", {"charge": charges})
