"""Where features meet: lists, rules, approvals, undo and what a conversation remembers."""

import json
from itertools import count

import pytest
from langchain.agents import create_agent
from langgraph.types import Command
from pydantic import BaseModel

from langgoap import (
    FIRE_ONCE,
    DefinitionError,
    GoalSpec,
    GoapGraph,
    Journal,
    Subgoal,
    check,
    condition,
    create_goap_tool,
    goapify_tool,
)
from tests.plugins.shop import APPROVE, REJECT, Parent, answers, say, strict_saver, thread
from tests.runtime.kit import Thread, goal, question


class Bank(list):
    """A hold gets a new id each time, and a wire takes that id."""

    def actions(self, **options):
        ids = count()

        def hold(invoice_id: int) -> str:
            self.append("hold")
            return f"h{next(ids)}"

        def release(hold_id: str):
            self.append(f"release {hold_id}")

        def wire(invoice_id: int, hold_id: str):
            self.append("wire")

        return [
            goapify_tool(hold, result_key="hold_id", undo=release),
            goapify_tool(wire, effects={"done": True}, **options),
        ]


@pytest.mark.parametrize(("answer", "last"), [(APPROVE, "wire"), (REJECT, "release h1")])
def test_a_payment_for_a_second_booking_of_the_same_thing_is_asked_about(run, answer, last):
    bank, world = Bank(), {"invoice_id": 11}
    tool = create_goap_tool(bank.actions(qos=FIRE_ONCE), goal=goal(), world_state=world)
    model = Parent(turns=[[(tool.name, {"request": "Pay"})]] * 2)
    agent, config = create_agent(model, [tool], checkpointer=strict_saver()), thread()
    [pause] = run(agent, say(), config)["__interrupt__"]
    assert "earlier" in pause.value["action_requests"][0]["description"]
    result = run(agent, Command(resume=answer), config)
    assert bank == ["hold", "wire", "hold", last]
    assert ("made earlier" in answers(result)[-1].get("reason", "")) == (answer == REJECT)


@pytest.mark.parametrize("is_dropped", [True, False])
def test_what_a_dropped_run_left_is_told_once(run, is_dropped):
    bank, world = Bank(), {"invoice_id": 11}
    actions = bank.actions(require_human_approval=True)
    tool = create_goap_tool(actions, goal=goal(), world_state=world)
    model = Parent(turns=[[(tool.name, {"request": "Pay"})]])
    agent, config = create_agent(model, [tool], checkpointer=strict_saver()), thread()
    for is_answered in (not is_dropped, True, True):
        result = run(agent, say(), config)
        result = run(agent, Command(resume=APPROVE), config) if is_answered else result
    told = [it.get("left_by_earlier_runs") for it in answers(result)]
    assert told == ([["hold"], None] if is_dropped else [None] * 3)


def test_what_was_done_for_a_call_that_is_then_reused_is_listed(tmp_path):
    bank, journal = Bank(), Journal(f"sqlite:///{tmp_path}/journal.db")
    tool = create_goap_tool(
        bank.actions(once_per=["invoice_id"]),
        goal=goal(),
        world_state={"invoice_id": 11},
        graph_kwargs={"journal": journal},
    )
    answers = [json.loads(tool.invoke({"request": "Pay"})) for _ in range(2)]
    assert [it.get("left_standing") for it in answers] == [None, ["hold"]]
    assert bank == ["hold", "wire", "hold"]


def test_with_no_saver_nothing_is_booked_ahead_of_a_question(run):
    bank = Bank()
    result = run(GoapGraph(bank.actions(require_human_approval=True)), goal(), {"invoice_id": 1})
    assert (result["status"], bank) == ("failed", [])
    assert "checkpointer" in result["reason"]


class Invoice(BaseModel):
    amount: int
    delivered: bool


@condition
def payable(invoice):
    """It must be delivered, and for at most 100."""
    return invoice.delivered and invoice.amount <= 100


@pytest.mark.parametrize("amount", [90, 900])
def test_a_rule_on_an_invoice_sees_the_edit_of_its_amount(run, calls, amount):
    paid, gated = [], {"bind": {"amount": "invoice.amount"}, "require_human_approval": True}
    pay = calls.step("pay", "payable", does=lambda it: paid.append(it["amount"]), **gated)
    one = Thread(run, [payable, pay])
    assert question(one.start(invoice=Invoice(amount=100, delivered=True)))["action"] == "pay"
    result = one.answer(
        {"decisions": [{"type": "edit", "edited_action": {"args": {"amount": amount}}}]}
    )
    assert paid == [90] * (amount == 90)
    assert ("at most 100" in (result["reason"] or "")) == (amount == 900)
    assert result["world_state"]["invoice"].amount == 100


def test_a_condition_that_raises_says_so(calls):
    result = GoapGraph([payable, calls.step("pay", "payable")]).invoke(goal(), {"invoice": {}})
    assert "AttributeError" in result["reason"]


def test_a_misspelt_output_of_a_subgoal_is_named():
    wanted = GoalSpec(subgoals=[Subgoal("all", outputs=["hold_di"], inputs={"invoice_id": 1})])
    with pytest.raises(
        DefinitionError, match=r"no action gives 'hold_di'\. Did you mean 'hold_id'"
    ):
        GoapGraph(Bank().actions(), goal=wanted)


@pytest.mark.parametrize(("world", "missing"), [({}, "ids"), ({"ids": [1]}, "api_key")])
def test_an_optional_list_names_the_input_that_it_lacks(world, missing):
    def pay(invoice_id: int, api_key: str):
        raise AssertionError

    each = Subgoal("all", call="pay", for_each={"invoice_id": "ids"}, optional=True)
    result = GoapGraph([goapify_tool(pay)]).invoke(GoalSpec(subgoals=[each]), world)
    assert (result["status"], result["missing_inputs"]) == ("goal_achieved", [missing])
    report = check([goapify_tool(pay)], GoalSpec(subgoals=[each]), world)
    assert not report.ok
    assert missing in str(report)


def test_an_offered_subgoal_says_why_it_has_no_value():
    def digest(held: list):
        raise AssertionError

    each = Subgoal("held", outputs=["hold_id"], for_each={"invoice_id": "due.idz"})
    actions = [*Bank().actions(), each, goapify_tool(digest, result_key="text")]
    result = GoapGraph(actions).invoke(GoalSpec(outputs=["text"]), {"due": {"ids": [1]}})
    assert "for_each needs a list" in result["reason"]
    assert result["missing_inputs"] == []


def test_a_shared_call_is_not_made_again_once_its_result_is_replaced(calls):
    def step(name, *args, takes, **options):
        return calls.step(name, *args, inputs={takes: str}, **options)

    actions = [
        step("find", "", "", takes="name", outputs=["bill_id"], does=[{"bill_id": "b"}]),
        step("pay", "", "paid", takes="bill_id", does=[{"note": "1"}], qos=FIRE_ONCE),
        step("tell", "paid", takes="name", does=[{"note": "2"}]),
    ]
    each = Subgoal("all", {"done": True}, for_each={"name": ["Acme", "Acme Inc."]})
    GoapGraph(actions, parallel=False).invoke(GoalSpec(subgoals=[each]))
    assert calls.count("pay") == 1


def test_a_transition_model_leaves_the_conditions_in_place(calls):
    class AsDeclared:
        def expected(self, state, action):
            return action.effects

        def sample(self, state, action, rng):
            return action.effects

    graph = GoapGraph([payable, calls.step("pay", "payable")], transition_model=AsDeclared())
    world = {"invoice": Invoice(amount=5, delivered=True)}
    assert check(graph, goal(), world).plan.action_names == ["pay"]
    assert graph.invoke(goal(), world)["status"] == "goal_achieved"
