"""References, JSON files, and what is said when they are wrong."""

import json
from pathlib import Path

import pytest

from tests.cli.conftest import CATALOG
from tests.cli.test_planning import planned

FILES = {
    "raises.py": "x = 1\n\ndef f():\n    return x / 0\nf()",
    "syntax.py": "ACTIONS = [\n    1 +,\n]",
    "needs.py": "import not_installed",
    "exits.py": "import sys\nsys.exit(0)",
    "negative.py": "from langgoap import ActionSpec\nACTIONS = [ActionSpec('a', cost=-1)]",
    "priced.py": "from langgoap import ActionSpec\n"
    "ACTIONS = [ActionSpec('a', {}, {'draft': True}, lambda state: state['price'])]",
    "broken.json": '{\n  "brief": True\n}',
    "twice.json": '{"brief": true, "brief": false}',
    "list.json": "[1]",
    "empty.json": "",
    "latin.json": '{"name": "Zoë"}'.encode("latin-1"),
}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("plan blgo:ACTIONS blog:GOAL", "no module 'blgo' in this folder"),
        ("plan absent/blog.py:ACTIONS blog:GOAL", "no file absent/blog.py"),
        ("plan blog blog:GOAL", "must be module:variable"),
        ("plan blog:actions blog:GOAL", "no variable 'actions'. Did you mean 'ACTIONS'?"),
        ("plan blog:NUMBER blog:GOAL", "blog:NUMBER must be a list of ActionSpecs"),
        ("plan blog:GOAL blog:ACTIONS", "not a GoalSpec"),
        ("plan blog:ACTIONS blog:NUMBER", "blog:NUMBER must be a GoalSpec"),
        ("plan blog:ACTIONS blog:BRIEFED", "The goal is not valid"),
        ("plan blog:ACTIONS", "Give a GOAL"),
        ("actions raises:ACTIONS", "ZeroDivisionError: division by zero (raises.py, line 4)"),
        ("actions syntax:ACTIONS", "(syntax.py, line 2)"),
        ("actions needs:ACTIONS", "No module named 'not_installed' (needs.py, line 1)"),
        ("actions exits:ACTIONS", "SystemExit"),
        ("actions negative:ACTIONS", "not -1. (negative.py, line 2)"),
        ("plan priced:ACTIONS blog:GOAL", "KeyError"),
        ("run blog:ACTIONS blog:GOAL -w broken.json", "not valid JSON: Expecting value: line 2"),
        ("plan blog:ACTIONS blog:GOAL -w twice.json", "'brief' is given twice"),
        ("plan blog:ACTIONS blog:GOAL -w empty.json", "empty.json is empty"),
        ("plan blog:ACTIONS blog:GOAL -w list.json", "list.json must be a dict"),
        ("plan blog:ACTIONS blog:GOAL -w latin.json", "Save it as UTF-8"),
        ("plan blog:ACTIONS blog:GOAL -w absent.json", "Can't read absent.json"),
        ("plan blog:ACTIONS blog:GOAL -w blog:NUMBER", "blog:NUMBER must be a dict"),
        ("plan blog:ACTIONS blog:GOAL -s atsar", "Did you mean 'astar'?"),
        ("plan blog:ACTIONS blog:GOAL -o plan.png", "dot -Tpng"),
        ("plan blog:ACTIONS blog:GOAL -o absent/plan.txt", "absent/plan.txt"),
        ("explain blog:ACTIONS blog:GOAL --action reserch", "Did you mean 'research'?"),
        ("deploy-init out --graph-factory blog:absent", "no variable 'absent'"),
        ("deploy-init out --graph-factory blog:NUMBER", "not a int"),
    ],
)
def test_a_failed_load_exits_2_with_one_line_that_names_the_cause(cli, write, line, cause):
    for name, content in FILES.items():
        write(name, content)
    result = cli(line)
    [message] = [it for it in result.stderr.splitlines() if not it.startswith("a print")]
    assert cause in message
    assert (result.exit_code, result.stdout) == (2, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_state_saved_on_windows_reads_like_any_other(cli, write, encoding):
    write("state.json", '{\r\n  "brief": true,\r\n  "by": "Zoë"\r\n}\r\n'.encode(encoding))
    assert planned(cli("plan blog:ACTIONS blog:GOAL -f json -w state.json")) == ["write_fast"]


def test_a_goal_and_a_state_may_be_variables_files_or_text(cli, write):
    write("goal.json", goal := '{"conditions": {"draft": true}}')
    for given in ("blog.py:GOAL", "goal.json", goal):
        for state in ("blog:BRIEFED", '{"brief": true}'):
            assert planned(cli("plan blog:ACTIONS -f json", given, "-w", state)) == ["write_fast"]


@pytest.mark.parametrize("path", ["a b/my-blog.py", "json.py", "x/blog.v2.py", "src/app/blog.py"])
def test_a_file_is_loaded_once_whatever_its_name(cli, write, path):
    write("src/app/__init__.py", "")
    write("src/app/near.py", "")
    write(path, CATALOG + ("from . import near" if "app" in path else ""))
    result = cli("plan -f json", f"{path}:ACTIONS", f"{path}:GOAL")
    assert planned(result) == ["research", "write_fast"]
    assert result.stderr.count("a print") == 1


def test_deploy_init_finds_a_file_and_overwrites_only_by_force(cli, write):
    write("src/shop.py", "def make(): raise KeyError('OPENAI_API_KEY')")
    line = "deploy-init out --graph-factory src/shop.py:make --name shop"
    assert "langgraph dev" in cli(line).stdout
    config = json.loads(Path("out/langgraph.json").read_text())
    assert (config["dependencies"], list(config["graphs"])) == ([".", "../src"], ["shop"])
    assert cli(line).exit_code == 2
    assert cli(line, "--force").exit_code == 0


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("9" * 5000, "an integer of over 4,300 digits"),
        ("[" * 10_000 + "]" * 10_000, "nested more than 200 levels deep"),
        ("[" * 300 + "]" * 300, "nested more than 200 levels deep"),
        ('"\\ud800"', "a lone surrogate"),
        ('{"\\ud800": 1}', "a lone surrogate"),
    ],
    ids=["digits", "very deep", "deep", "surrogate", "surrogate key"],
)
@pytest.mark.parametrize("command", ["plan", "check", "run"])
def test_g31_a_value_past_a_limit_is_named(cli, write, command, value, cause):
    write("state.json", f'{{"x": {value}}}')
    write("goal.json", f'{{"outputs": ["y"], "inputs": {{"x": {value}}}}}')
    for arguments in ("blog:GOAL -w state.json", "goal.json"):
        result = cli(f"{command} blog:ACTIONS {arguments}")
        assert result.exit_code == 2 and ".json" in result.stderr and cause in result.stderr
