"""What a caller who is not the host may put in a goal."""

import random

import pytest
from pydantic import SecretStr

from langgoap import ActionSpec, DefinitionError, InterpretationError, Subgoal, condition
from langgoap.model.catalog import Catalog
from langgoap_tools.requests.policy import RequestPolicy
from langgoap_tools.service import GoapService


@condition
def small(amount, ceiling) -> bool:
    """The amount is too large."""
    return amount <= ceiling


def desk(calls):
    def action(name, **options):
        return ActionSpec(name, execute=lambda _: calls.append(name), **options)

    return [
        small,
        action("login", outputs=["session_token"]),
        action("pin", outputs=["code"]),
        action("list_orders", outputs=["orders"], inputs={"customer": str}),
        action("price", outputs=["amount"], inputs={"order_id": int}),
        action("check", effects={"cleared": True}, inputs={"order_id": int}),
        action(
            "refund",
            preconditions={"cleared": True},
            effects={"refunded": True},
            inputs={"order_id": int, "amount": float, "api_key": SecretStr, "code": SecretStr},
        ),
        action("mail", inputs={"text": str, "zip": str}, bind={"zip": "new_zip"}),
        Subgoal("prices", outputs=["amount"], for_each={"order_id": "order_ids"}),
    ]


HOST = {"api_key": SecretStr("sk-1"), "customer": "ada", "ledger": [1], "orders": [5]}
PRICE = {"name": "first", "call": "price", "inputs": {"order_id": 1}}


def mail(**fields):
    return {"name": "sent", "call": "mail", **fields}


def admit(goal, state=HOST, **options):
    catalog = Catalog(desk([]))
    return RequestPolicy(catalog, **options).admit(catalog.check_goal(goal), {}, state)


@pytest.mark.parametrize(
    ("subgoals", "cause"),
    [
        ([mail(bind={"text": "api_key"})], "reads 'api_key'"),
        ([mail(bind={"text": "to_string(ledger)"})], "reads 'ledger'"),
        ([PRICE, mail(bind={"text": "first || customer"})], "reads 'customer'"),
        ([mail(bind={"text": "amount"})], "reads 'amount'"),
        ([mail(bind={"text": "to_string(@)"})], "whole state"),
        ([mail(for_each={"text": "ledger"})], "reads 'ledger'"),
        ([mail(when="starts_with(customer, 'a')")], "reads 'customer'"),
        ([mail(bind={"text": "`7`"})], "reads no result"),
        ([{"name": "s", "call": "login"}, mail(bind={"text": "s"})], "secret"),
        ([{"name": "s", "outputs": ["code"]}, mail(bind={"text": "s"})], "secret"),
        ([PRICE, mail(bind={"text": "first.password"})], "secret"),
        ([{"name": "s", "outputs": ["orders"]}], "is the host's"),
        ([{"name": "s", "outputs": ["ledger"]}], "No action produces"),
        ([{"name": "s", "conditions": {"customer": "ada"}}], "No action sets"),
        ([PRICE, mail(bind={"customer": "first"})], "is the host's"),
        ([PRICE, mail(bind={"amount": "first"})], "an action's output"),
        ([PRICE, mail(bind={"cleared": "first"})], "is a fact"),
        ([PRICE, mail(bind={"ceiling": "first"})], "No action takes"),
        ([mail(for_each={"amount": [1]})], "an action's output"),
        ([mail(for_each={"customer": ["eve"]})], "is the host's"),
        ([mail(for_each={"order_id": ["one"]})], "'order_id' is not valid"),
        ([mail(inputs={"customer": "eve"})], "differs from the host's"),
        ([mail(inputs={"api_key": "sk-1"})], "only the host sets"),
        ([mail(max_items=10**6)], "max_items"),
        ([PRICE, mail(bind={"text": "first" + " | [@, @]" * 20})], "at most"),
        *(
            ([mail(name=name)], "already a key")
            for name in ("ledger", "amount", "cleared", "text", "new_zip", "ceiling", "small")
        ),
        ([mail(name="total_cost_usd")], "already a key"),
    ],
)
def test_k6_a_subgoal_reads_and_hides_nothing_of_the_hosts(subgoals, cause):
    calls = []
    service = GoapService(desk(calls), world_state=HOST)
    answer = service.graph.invoke({"goal": {"subgoals": subgoals}})["answer"]
    assert (answer["status"], calls) == ("refused", [])
    assert cause in answer["reason"]
    assert "sk-1" not in answer["reason"]


def test_a_subgoal_has_typed_inputs_and_reads_the_results_of_others():
    inputs = {"new_zip": 150, "cleared": True, "amount": "20", "customer": "ada"}
    each = {"name": "all", "call": "check", "for_each": {"order_id": ["1", 2]}}
    goal, ignored = admit({"subgoals": [PRICE, mail(inputs=inputs, bind={"text": "first"}), each]})
    _, sent, checks = goal.subgoals
    assert (sent.inputs, sent.expected) == ({"new_zip": "150"}, {"amount": 20})
    assert (checks.for_each, ignored) == ({"order_id": (1, 2)}, ["cleared", "amount"])


@pytest.mark.parametrize("field", ["inputs", "expected"])
def test_a_value_that_differs_from_the_hosts_stops_the_request(field):
    with pytest.raises(InterpretationError, match="'customer' differs from the host's"):
        admit({"outputs": ["amount"], field: {"customer": "eve"}})


@pytest.mark.parametrize(("key", "value"), [("ledger", [1]), ("api_key", "sk-1")])
def test_the_refusal_does_not_confirm_a_guess_at_the_hosts_data(key, value):
    reasons = set()
    for guess in (value, "wrong"):
        with pytest.raises(InterpretationError) as error:
            admit({"outputs": ["amount"], "inputs": {key: guess}})
        reasons.add(str(error.value))
    assert len(reasons) == 1


def test_an_open_input_stands_in_for_an_output_and_nothing_replaces_it():
    asked = {"conditions": {"refunded": True}, "inputs": {"amount": 20}}
    closed, opened = admit(asked).goal, admit(asked, open_inputs=["amount"]).goal
    assert (closed.inputs, closed.expected) == ({}, {"amount": 20})
    assert (opened.inputs, opened.expected) == ({"amount": 20}, {"amount": 20})


@pytest.mark.parametrize("key", ["amout", "cleared"])
def test_open_inputs_names_only_data_that_an_action_takes(key):
    with pytest.raises(DefinitionError, match=f"open_inputs names '{key}'"):
        admit({"outputs": ["amount"]}, open_inputs=[key])


def test_a_request_may_ask_for_a_condition_and_an_offered_subgoal():
    asked = {"conditions": {"small": True}, "outputs": ["prices"], "inputs": {"order_ids": [1]}}
    assert admit(asked).goal.inputs == {"order_ids": [1]}


def test_no_mix_of_keys_lets_a_subgoal_hide_a_fact_an_output_or_the_hosts_data():
    rng = random.Random(6)
    keys = [f"k{i}" for i in range(8)]
    for _ in range(100):
        facts, outputs, held = (rng.sample(keys, 2) for _ in range(3))
        takes = dict.fromkeys(keys, int)
        act = ActionSpec("act", dict.fromkeys(facts, 1), inputs=takes)
        catalog = Catalog([act, ActionSpec("fetch", outputs=outputs)])
        given, bound = rng.sample(keys, 2)
        second = {"name": "b", "call": "act", "inputs": {given: 0}, "bind": {bound: "a"}}
        goal = catalog.check_goal({"subgoals": [{"name": "a", "call": "fetch"}, second]})
        closed = {*facts, *outputs, *held}
        try:
            admitted, _ = RequestPolicy(catalog).admit(goal, {}, dict.fromkeys(held, 0))
        except InterpretationError:
            assert bound in closed or given in held
        else:
            assert set(admitted.subgoals[1].own_keys) == {given, bound} - closed
