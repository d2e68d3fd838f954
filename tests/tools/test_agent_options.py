"""What create_goap_agent takes for each tool, beside costs and effects."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from langgoap import (
    FIRE_ONCE,
    DefinitionError,
    GoalSpec,
    GoapGraph,
    Subgoal,
    condition,
    create_goap_agent,
)
from tests.runtime.kit import question

DONE = GoalSpec({"refunded": True})


def look(order_id: int): ...
def refund(order_id: int, amount: int): ...
def recharge(order_id: int): ...


@condition
def small(amount) -> bool:
    return amount < 100


def test_each_field_reaches_its_tool_and_other_entries_pass_through(monkeypatch):
    monkeypatch.setattr(GoapGraph, "compile", lambda graph: graph.catalog)
    details = Subgoal("details", call="look")
    catalog = create_goap_agent(
        [look, small, refund, details],
        DONE,
        read_only=["look"],
        require_human_approval={"refund": True},
        qos={"refund": FIRE_ONCE},
        bind={"refund": {"amount": "order.total"}},
        about={"refund": ["order_id"]},
        undo={"refund": recharge},
    )
    looking, refunding = catalog
    assert (looking.read_only, looking.require_human_approval) == (True, False)
    assert (refunding.read_only, refunding.require_human_approval) == (False, True)
    assert (refunding.qos, refunding.undo, refunding.about) == (FIRE_ONCE, recharge, ("order_id",))
    assert refunding.keys_for("amount") == ("order",)
    assert (catalog.conditions, catalog.offered) == ({"small": small}, {"details": details})


def test_a_listed_tool_asks_first(run):
    agent = create_goap_agent(
        [refund],
        DONE,
        effects={"refund": {"refunded": True}},
        require_human_approval=["refund"],
        checkpointer=InMemorySaver(),
    )
    given = {"world_state": {"order_id": 1, "amount": 5}}
    assert "refund" in str(question(run(agent, given, {"configurable": {"thread_id": "1"}})))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"require_human_approval": ["refnud"]}, "Did you mean 'refund'"),
        ({"require_human_approval": "refund"}, "must be a list"),
        ({"require_human_approval": True}, "must be a list"),
        ({"read_only": ["small"]}, "not a tool"),
        ({"qos": ["refund"]}, "must be a dict"),
        ({"bind": {"refund": {"amont": "total"}}}, "Did you mean 'amount'"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(DefinitionError, match=cause):
        create_goap_agent([refund, small], DONE, **options)
