"""Time langgoap 0.1.2 on one task. This runs in that package's environment.

Standard input has the task and the time limit. The answer is the CPU seconds and the plan.
"""

import json
import logging
import signal
import sys
from time import thread_time

import ortools.sat.python.cp_model  # noqa: F401 - imports are not timed

import langgoap


def main() -> None:
    logging.disable()
    task, limit = json.load(sys.stdin)
    caps = tuple(langgoap.ConstraintSpec(key, max=cap) for key, cap in task.get("caps", {}).items())
    solve = langgoap.pipeline_plan if caps else langgoap.plan
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        actions = [langgoap.ActionSpec(**entry) for entry in task["actions"]]
        goal = langgoap.GoalSpec(task["goal"], constraints=caps)
        signal.setitimer(signal.ITIMER_PROF, limit)  # With no handler, it ends the process.
        began = thread_time()  # Under that timer, the process clock moves only in ticks.
        found = solve(task["start"], goal, actions)
        times.append(thread_time() - began)
    json.dump([min(times), found and [action.name for action in found.actions]], sys.stdout)


if __name__ == "__main__":
    main()
