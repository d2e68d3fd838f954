"""`plan`, `visualize`, `explain` and `actions`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

CAPPED = """
from langgoap import ConstraintSpec, GoapGraph
from blog import ACTIONS, GOAL
GRAPH = GoapGraph(ACTIONS, goal=GOAL, constraints=[ConstraintSpec("cost_usd", max=0.3)])
COMPILED = GRAPH.compile()
"""


def planned(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["action_names"]


def test_json_is_all_that_reaches_standard_output(cli):
    result = cli("plan blog:ACTIONS blog:GOAL -f json")
    data = json.loads(result.stdout)
    assert (data["action_names"], data["total_cost"]) == (["research", "write_fast"], 2)
    assert data["optimal"] is True
    assert "a print" in result.stderr


@pytest.mark.parametrize("command", ["plan", "visualize", "explain", "run"])
def test_e8_a_goal_over_its_cap_exits_1_with_the_reason(cli, command):
    result = cli(f"{command} blog:ACTIONS blog:TIGHT")
    assert result.exit_code == 1
    assert "cost_usd" in result.output
    assert "0.3" in result.output


def test_no_plan_is_json_too(cli):
    result = cli("plan blog:ACTIONS blog:TIGHT -f json")
    data = json.loads(result.stdout)
    assert (result.exit_code, data["action_names"]) == (1, None)
    assert "cost_usd" in data["reason"]


@pytest.mark.parametrize("name", ["GRAPH", "COMPILED"])
def test_a_graph_brings_its_goal_and_its_caps(cli, write, name):
    write("capped.py", CAPPED)
    for goal in ("", "blog:GOAL"):
        assert planned(cli(f"plan capped:{name} {goal} -f json")) == ["research", "write_slow"]
    steps = json.loads(cli(f"run capped:{name} -f json").stdout)["steps"]
    assert [it["action"] for it in steps] == ["research", "write_slow"]


@pytest.mark.parametrize("strategy", ["astar", "csp", "mcts", "utility", "router"])
def test_each_strategy_plans(cli, strategy):
    names = planned(cli(f"plan blog:ACTIONS blog:GOAL -f json -s {strategy}"))
    assert names == ["research", "write_fast"]


def test_a_users_strategy_cannot_break_a_cap(cli, write):
    write(
        "mine.py",
        "from langgoap import Plan\n"
        "class Mine:\n"
        "    def plan(self, start, goal, actions, **_): return Plan(actions[:2])\n"
        "MINE = Mine()",
    )
    result = cli("plan blog:ACTIONS blog:TIGHT -s mine:MINE")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "refused" in result.stderr


@pytest.mark.parametrize(
    ("name", "start"),
    [("p.dot", "digraph"), ("p.json", "{"), ("p.svg", "<svg"), ("p.txt", "2 steps")],
)
def test_the_suffix_of_the_file_picks_the_format(cli, name, start):
    assert cli(f"visualize blog:ACTIONS blog:GOAL -o {name}").stdout == ""
    assert Path(name).read_text().startswith(start)


def test_visualize_draws_a_schedule_as_bars(cli):
    assert "####" in cli("visualize blog:TIMED blog:GOAL").stdout
    assert "####" not in cli("plan blog:TIMED blog:GOAL").stdout


def test_explain_prices_an_action_that_was_left_out(cli):
    result = cli("explain blog:ACTIONS blog:GOAL --action write_slow")
    assert result.exit_code == 0
    assert "write_slow" in result.stdout
    assert "6" in result.stdout


def test_actions_are_rows_or_json_in_a_pipe(cli):
    rows = [line.split("\t") for line in cli("actions blog:ACTIONS").stdout.splitlines()]
    assert rows[0] == ["Action", "Needs", "Gives", "Cost", "Spends"]
    assert rows[3] == ["write_slow", "brief=True", "draft=True", "5", "cost_usd=0.2"]
    [action] = json.loads(cli("actions blog:TIMED -f json").stdout)
    assert (action["name"], action["effects"], action["duration"]) == ("write", {"draft": True}, 90)


@pytest.mark.parametrize("terminal", ["0", "1"])
@pytest.mark.parametrize("command", ["actions", "plan", "run"])
def test_e7_names_are_shown_as_they_are(cli, write, monkeypatch, command, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("COLUMNS", "200")
    names = ["[red]", "[/b]", ":smile:", 'a"b', "日本語", "a\nb", "\x1b[2J"]
    write(
        "odd.py",
        f"from langgoap import ActionSpec\nNAMES = {names!r}\n"
        "ACTIONS = [ActionSpec(name, effects={name: True}) for name in NAMES]\n"
        "GOAL = {'conditions': dict.fromkeys(NAMES, True)}",
    )
    result = cli(f"{command} odd:ACTIONS {'' if command == 'actions' else 'odd:GOAL'}")
    assert result.exit_code == 0
    for shown in [*names[:5], r"a\nb", r"\x1b[2J"]:
        assert shown in result.output
    assert "\x1b[2J" not in result.output
    assert ("\x1b[" in result.output) == (terminal == "1")


@pytest.mark.parametrize("line", ["--help", "plan blog:ACTIONS blog:GOAL", "actions blog:ACTIONS"])
def test_planning_loads_neither_langgraph_nor_or_tools(line):
    command = [sys.executable, "-X", "importtime", "-m", "langgoap", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"langgraph", "langchain_core", "ortools"}
