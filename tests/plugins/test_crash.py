"""A Deep Agent's process is killed while its sub-agent is in a call that can't be undone."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from deepagents import create_deep_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from langgoap import FIRE_ONCE, ActionSpec, create_goap_subagent
from langgoap_tools.testing import ScriptedGoalModel
from tests.plugins.shop import Parent, answers, refund_goal, say, thread


def build(saver, llm, execute):
    refund = ActionSpec(
        "refund", {}, {"refunded": True}, inputs={"order_id": int}, execute=execute, qos=FIRE_ONCE
    )
    task = "task", {"description": "Refund order 1042", "subagent_type": "goap_planner"}
    subagent = create_goap_subagent([refund], llm=llm)
    return create_deep_agent(Parent(turns=[[task]]), subagents=[subagent], checkpointer=saver)


def test_after_kill_9_nothing_is_interpreted_or_called_again(tmp_path):
    database, calls = str(tmp_path / "runs.db"), []
    root = Path(__file__).parents[2]
    killed = subprocess.run([sys.executable, "-m", "tests.plugins.test_crash", database], cwd=root)
    assert killed.returncode == -signal.SIGKILL

    with SqliteSaver.from_conn_string(database) as saver:
        agent = build(saver, ScriptedGoalModel(), calls.append)
        [pause] = agent.invoke(None, thread())["__interrupt__"]
        assert pause.value["type"] == "goap_outcome_unknown"
        [answer] = answers(agent.invoke(Command(resume={"happened": True}), thread()))
    assert (answer["status"], calls) == ("goal_achieved", [])


if __name__ == "__main__":
    with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
        llm = ScriptedGoalModel(refund_goal())
        build(saver, llm, lambda _: os.kill(os.getpid(), signal.SIGKILL)).invoke(say(), thread())
