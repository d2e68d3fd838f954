"""Each primer does what its text says. The model is scripted."""

import json

import pytest

from tests.examples.kit import steps


def test_quickstart(notebook):
    nb = notebook("quickstart")
    assert steps(nb.result) == ["research", "write_fast", "publish"]
    assert nb.result["plan"].optimal
    assert steps(nb.recovered) == ["research", "write_fast!", "write_premium", "publish"]
    assert nb.recovered["world_state"]["post"].endswith("well told")


def test_cli(notebook):
    printed = " ".join(notebook("cli").printed.split())
    assert "5 steps, cost 5, takes 18m" in printed
    assert "'test_sharded' is not in the plan" in printed
    assert "exit status 1" in printed and "test: falls back on test_sharded, cost 9" in printed
    assert "ok test_sharded" in printed and printed.endswith("goal_achieved")


def test_plan_visualization(notebook):
    nb = notebook("plan_visualization")
    assert "test" in nb.release.action_names and "test_sharded" in nb.hotfix.action_names
    assert "takes 11m" in nb.printed and "flowchart" in nb.printed


def test_natural_language_goals(notebook):
    nb = notebook("natural_language_goals")
    assert (nb.goal.conditions, nb.goal.inputs) == ({"refunded": True}, {"order_id": 1042})
    assert nb.result["status"] == "no_plan" and "check_fraud" in steps(nb.result)
    assert nb.shop.payouts == []
    assert "No action books flights." in nb.printed


def test_tracing(notebook):
    nb = notebook("tracing")
    assert steps(nb.result) == ["plan_queries", "search_web!", "search_archive", "write_report"]
    assert [nb.printed.count(it) for it in ("Replanned:", "PAGE:", "goap_replan")] == [1, 1, 1]


def test_termination_policies(notebook):
    nb = notebook("termination_policies")
    assert {it["status"] for it in (nb.by_cost, nb.by_calls, nb.by_clock)} == {"terminated"}
    assert nb.by_cost["spent"]["cost_usd"] == 0.04
    assert steps(nb.by_calls) == ["plan_queries"]
    assert nb.just_enough["status"] == "goal_achieved"


def test_stuck_handlers(notebook):
    nb = notebook("stuck_handlers")
    assert nb.stuck["status"] == "no_plan"
    assert steps(nb.escalated)[-1] == "open_fraud_case"
    assert nb.cleared["status"] == "goal_achieved"
    assert nb.shop.payouts == [(1313, 999)]


def test_typed_form_hitl(notebook):
    nb = notebook("typed_form_hitl")
    errors = nb.again["__interrupt__"][0].value["errors"]
    assert "percent" in errors and "pay_on" in errors
    assert nb.result["status"] == "goal_achieved"
    assert nb.shop.payouts == [(1043, 120)]


def test_action_qos(notebook):
    nb = notebook("action_qos")
    assert nb.attempts["check_fraud"] == 3
    assert nb.paused["__interrupt__"][0].value["type"] == "goap_outcome_unknown"
    assert nb.settled["status"] == "goal_achieved"
    assert steps(nb.rerouted)[-2:] == ["refund_to_card!", "refund_by_transfer"]
    assert nb.shop.payouts == [(1042, 59), (1043, 480)]


def test_mcts_vs_astar(notebook):
    assert notebook("mcts_vs_astar").average == {"A*": pytest.approx(10.2, abs=0.8), "MCTS": 7}


def test_goap_subgraph(notebook):
    nb = notebook("goap_subgraph")
    assert "Done: $59.00 refunded" in nb.printed
    assert nb.ticket["outcome"]["status"] == "no_plan"
    assert nb.shop.payouts == [(1042, 59)]


def test_react_tool_and_middleware(notebook):
    nb = notebook("react_tool_and_middleware")
    assert json.loads(nb.delegated["messages"][2].text)["status"] == "goal_achieved"
    assert nb.guarded["messages"][2].status == "error"
    assert nb.shop.payouts == [(1042, 59), (1043, 480)]


def test_deep_agents_subagent(notebook):
    nb = notebook("deep_agents_subagent")
    assert nb.answer["status"] == "goal_achieved"
    assert nb.shop.payouts == [(1042, 50)]
