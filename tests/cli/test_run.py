"""`langgoap run`, in a pipe and on a real pseudo-terminal."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.cli.conftest import LANGGOAP

SHOP = """
import threading, time
from datetime import date
from pathlib import Path
from langgraph.types import interrupt
from pydantic import BaseModel, SecretStr
from langgoap import FIRE_ONCE, ActionSpec

class Delivery(BaseModel):
    day: date
    zip: str
    boxes: int = 1

def action(name, execute=lambda state: None, needs={}, gives=None, **options):
    def logged(state):
        with open("calls", "a") as log:
            print(name, file=log)
        return execute(state)
    return ActionSpec(name, needs, {gives or name: True}, execute=logged, **options)

def time_out(state):
    raise TimeoutError("the bank did not answer")

def wait(state):
    while not Path("go").exists():
        time.sleep(0.01)

ACTIONS = [
    action("cheap", time_out, gives="stocked"),
    action("dear", lambda state: {**state, "count": 3}, gives="stocked", cost=2),
    action("wait", wait),
    action("refund", needs={"wait": True}, inputs={"key": SecretStr}, require_human_approval=True),
    action("charge", time_out, qos=FIRE_ONCE, outputs=["receipt"]),
    action("ask", lambda state: {"colour": interrupt("Which colour?")}, needs={"charge": True}),
    action(
        "ship",
        lambda state: {"label": state["delivery"]},
        needs={"ask": True},
        require_human_approval=Delivery,
        human_input_key="delivery",
    ),
]
STATE = {"key": SecretStr("hunter2"), "token": "t0ps3cret", "client": threading.Lock()}
"""


@pytest.fixture(autouse=True)
def shop(write):
    write("shop.py", SHOP)
    write("calls", "")


def calls():
    return Path("calls").read_text().split()


def towards(fact, state="shop:STATE"):
    return ["run", "shop:ACTIONS", json.dumps({"conditions": {fact: True}}), "-w", state]


def test_a_run_shows_its_replan_and_only_what_the_steps_wrote(cli):
    result = cli("", *towards("stocked"))
    assert (result.exit_code, result.stdout) == (0, "goal_achieved\ncount = 3\n")
    assert result.stderr.splitlines() == [
        "Plan (cost 1): cheap",
        "  failed  cheap: the bank did not answer",
        "Plan (cost 2): dear",
        "  ok      dear",
    ]
    data = json.loads(cli("", *towards("stocked"), "-f", "json").stdout)
    assert (data["results"], data["blacklisted_actions"]) == ({"count": 3}, ["cheap"])


@pytest.mark.parametrize(
    ("fact", "state", "made", "cause"),
    [
        ("refund", '{"wait": true, "key": "k"}', [], "human_approval_denied"),
        ("ship", '{"ask": true}', [], "human_approval_denied"),
        ("charge", "{}", ["charge"], "outcome is unknown"),
        ("ask", '{"charge": true}', ["ask"], "Which colour?"),
    ],
)
def test_with_no_terminal_it_fails_closed(cli, fact, state, made, cause):
    result = cli("", *towards(fact, state), input="yes\n" * 9)
    assert (result.exit_code, calls()) == (1, made)
    assert cause in result.stdout


def test_an_approval_is_asked_for_at_the_terminal(terminal, write):
    write("go", "")
    process = terminal(towards("refund"))
    process.expect_exact('key = "**********"')
    status, _ = process.converse(("[y/N]", "yse"), ("[y/N]", "y"))
    assert (status, calls()) == (0, ["wait", "refund"])


def test_a_yes_typed_before_the_question_approves_nothing(terminal, write):
    process = terminal(towards("refund"))
    process.expect_exact("Plan (cost")
    process.sendline("yes")
    process.expect_exact("yes")
    write("go", "")
    status, _ = process.converse(("[y/N]", ""))
    assert (status, calls()) == (1, ["wait"])


def test_an_unknown_outcome_a_question_and_a_form_are_answered_at_the_terminal(terminal):
    def form(day):
        return ("[y/N]", "y"), ("day (date)", day), ("zip", "01234"), ("boxes", "")

    status, rest = terminal(towards("ship")).converse(
        *(("[yes/no]", ""), ("[yes/no]", "yes"), ("receipt", "r-1"), ("JSON):", "teal")),
        *form("next week"),
        *form("2030-01-02"),
    )
    assert (status, calls().count("charge"), calls().count("ship")) == (0, 1, 1)
    assert 'receipt = "r-1"' in rest
    assert 'colour = "teal"' in rest
    assert 'label = {"day": "2030-01-02", "zip": "01234", "boxes": 1}' in rest


def test_ctrl_c_names_the_call_that_was_under_way(terminal):
    process = terminal(towards("wait"))
    process.expect("Plan .*\n(?s:.*)wait")
    process.sendintr()
    status, rest = process.converse()
    assert status == 130
    assert "may have happened: wait" in rest
    assert "Traceback" not in rest


def test_g30_a_result_that_an_ascii_locale_lacks_is_spelled_out(write):
    action = 'ActionSpec("grëet", outputs=["name"], execute=lambda state: {"name": "Zoë"})'
    write("hello.py", f"from langgoap import ActionSpec\nACTIONS = [{action}]")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [LANGGOAP, "run", "hello:ACTIONS", '{"outputs": ["name"]}']
    done = subprocess.run(command, env=os.environ | ascii_only, capture_output=True, check=True)
    assert done.stdout == b'goal_achieved\nname = "Zo\\xeb"\n'
