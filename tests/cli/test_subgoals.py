"""The commands on conditions, subgoals, waits, undos and a journal."""

import json
from pathlib import Path

import pytest

DESK = '''
from pathlib import Path
from langgoap import *

def log(line):
    with open("calls", "a") as calls:
        print(line, file=calls)

def login(api_key: str) -> dict:
    return {"token": "session-s3cret"}

def look_up(order_id: int, token: str) -> int:
    if order_id == 404:
        raise ConnectionError(f"GET /orders/404?token={token} failed")
    return order_id * 10

def refund(order_id: int, amount: int) -> str:
    if order_id == 99:
        raise ConnectionError("the bank is down")
    log(f"refund {order_id}")
    return f"r-{order_id}"

def recall(order_id: int) -> None:
    log(f"recall {order_id}")

@condition
def small(amount):
    """Only small amounts are refunded."""
    return amount < 1000

def actions(**options):
    return [
        small,
        goapify_tool(login, outputs=["token"], about=[], read_only=True),
        goapify_tool(look_up, result_key="amount", read_only=True),
        goapify_tool(refund, preconditions={"small": True}, result_key="receipt", **options),
        Subgoal("receipts", outputs=["receipt"], for_each={"order_id": "order_ids"}),
    ]

ACTIONS, GATED = actions(undo=recall), actions(require_human_approval=True)
WAITING = [
    ActionSpec("invoice", {}, {"invoiced": True}),
    wait_for("transfer", {"paid": True}, preconditions={"invoiced": True}),
    ActionSpec("ship", {"paid": True}, {"shipped": True}, execute=lambda state: log("ship")),
]
TYPO = [*WAITING, ActionSpec("thank", {"shiped": True}, {"thanked": True})]

def leaky_cost(state):
    raise DefinitionError(f"no price for {state['api_key']}")

LEAKY = [ActionSpec("buy", {}, {"shipped": True}, leaky_cost)]
'''
KEY = '{"api_key": "sk-hunter2"}'
SHIPPED = '{"conditions": {"shipped": true}}'


@pytest.fixture(autouse=True)
def desk(write):
    write("desk.py", DESK)
    write("calls", "")


def refunds(orders, **fields):
    subgoal = {"name": "all", "outputs": ["receipt"], "for_each": {"order_id": list(orders)}}
    return [json.dumps({"subgoals": [subgoal | fields]}), "-w", KEY]


def calls():
    return Path("calls").read_text().splitlines()


def test_actions_lists_conditions_and_offered_subgoals(cli):
    rows = [it.split("\t") for it in cli("actions desk:ACTIONS").stdout.splitlines()]
    assert [it[-1] for it in rows[1:]] == [
        "condition: Only small amounts are refunded.",
        *("read only", "read only", "has undo"),
        "subgoal: receipt, for each order_id",
    ]
    data = json.loads(cli("actions desk:ACTIONS -f json").stdout)
    assert [it["kind"] for it in data] == ["condition", *["action"] * 3, "subgoal"]


@pytest.mark.parametrize("command", ["plan", "visualize", "explain", "check", "run"])
def test_each_command_says_which_subgoal_a_step_is_for(cli, command):
    result = cli(f"{command} desk:ACTIONS", *refunds([1, 2]))
    assert result.exit_code == 0 and "refund (all[1])" in result.output


def test_a_long_list_takes_few_lines(cli):
    result = cli("run desk:ACTIONS", *refunds([*range(60), 404, 500, 600], optional=True))
    assert result.exit_code == 0 and len(result.output.splitlines()) < 45
    assert "  ok      refund (all[10.." in result.stderr
    assert "Unmet: all[61], all[62]: The condition 'small' does not hold" in result.stdout


def test_a_run_that_falls_short_lists_what_it_undid(cli):
    result = cli("run desk:ACTIONS", *refunds([1, 2, 99]))
    assert (result.exit_code, calls()) == (1, ["refund 1", "refund 2", "recall 2", "recall 1"])
    assert "Undone: refund (2 times)" in result.stdout


@pytest.mark.parametrize("format", ["text", "json"])
def test_no_secret_is_printed(cli, format):
    output = cli(f"run desk:ACTIONS -f {format}", *refunds([404])).output
    assert "token=**********" in output and "s3cret" not in output and "hunter2" not in output


@pytest.mark.parametrize("command", ["plan", "explain", "check", "run"])
def test_nor_in_an_error(cli, command):
    assert "no price for **********" in cli(f"{command} desk:LEAKY", SHIPPED, "-w", KEY).stderr


def test_a_wait_with_no_terminal_ends_the_run_and_says_what_stands(cli):
    result = cli("run desk:WAITING", SHIPPED)
    assert (result.exit_code, calls()) == (1, [])
    assert "'transfer' waits for {\"paid\": true}" in result.stdout
    assert "Left standing: invoice" in result.stdout


def test_a_wait_is_put_to_the_person_at_the_terminal(terminal):
    process = terminal(["run", "desk:WAITING", SHIPPED])
    status, _ = process.converse(("so now? [y/N]", ""), ("so now? [y/N]", "y"))
    assert (status, calls()) == (0, ["ship"])


def test_each_item_is_approved_on_its_own(terminal):
    process = terminal(["run", "desk:GATED", *refunds([1, 2], optional=True)])
    process.expect_exact("refund (all[0])\r\n  order_id = 1")
    status, rest = process.converse(("[y/N]", "n"), ("[y/N]", "y"))
    assert (status, calls()) == (0, ["refund 2"]) and "Unmet: all[0]" in rest


def test_a_graphs_journal_holds_from_one_run_to_the_next(cli, write):
    graph = 'GoapGraph(actions(once_per=["order_id"]), journal=Journal("sqlite:///runs.db"))'
    write("once.py", f"from desk import *\nGRAPH = {graph}")
    for orders in ([1], [1, 2]):
        result = cli("run once:GRAPH -f json", *refunds(orders))
    assert json.loads(result.stdout)["results"]["all"] == ["r-1", "r-2"]
    assert calls() == ["refund 1", "refund 2"]


def test_check_needs_no_goal_and_exits_1_on_a_mistake(cli):
    clean = cli("check desk:WAITING")
    assert (clean.exit_code, clean.stdout) == (0, "No mistakes\n")
    result = cli("check desk:TYPO -f json", SHIPPED)
    data = json.loads(result.stdout)
    assert (result.exit_code, data["ok"], data["findings"][0]["key"]) == (1, False, "shiped")
    assert data["failures"][-1]["left_standing"] == ["invoice"]
