import json
from dataclasses import replace
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, Overwrite
from pydantic import BaseModel, SecretStr

from langgoap import ActionQos, FunctionalSensor, GoapGraph
from tests.runtime.kit import Thread, goal, outcomes, question, under_a_parent

GATED = {"require_human_approval": True}


def decision(kind, **more):
    return {"decisions": [{"type": kind, **more}]}


def edit(name="pay", **args):
    return decision("edit", edited_action={"name": name, "args": args})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(calls, paid):
    def does(state):
        paid.append(state["amount"])

    return calls.step("pay", "checked", does=does, inputs={"amount": int}, max_retries=3, **GATED)


@pytest.mark.parametrize(
    "answer", [True, {"approved": True}, "yes", "Y", "Approve", " APPROVED\n", decision("approve")]
)
def test_a_yes_runs_the_call_once(run, pay, paid, answer):
    thread = Thread(run, [pay])
    asked = question(thread.start(checked=True, amount=5))
    assert (asked["type"], asked["action"], paid) == ("goap_action_approval", "pay", [])
    assert asked["action_requests"][0]["args"] == {"amount": 5}
    assert thread.answer(answer)["status"] == "goal_achieved"
    assert paid == [5]


@pytest.mark.parametrize(
    "answer",
    [
        *("no", False, {"approve": False}, {"approved": "false"}, "maybe", decision("reject")),
        *(1, "", "yes, but", ["yes"], {"approved": 1}, {"approved": "true"}, {"decisions": []}),
        decision("respond", message="yes"),
        {"decisions": [{"type": "approve"}, {"type": "reject"}]},
        {"approved": True} | decision("reject"),
        edit("refund", amount=1),
        edit(amont=1),
        edit(amount="junk"),
    ],
)
def test_c1_anything_else_denies_and_is_not_asked_again(run, pay, paid, answer):
    thread = Thread(run, [pay])
    thread.start(checked=True, amount=5)
    result = thread.answer(answer)
    assert (result["status"], paid) == ("no_plan", [])
    assert "__interrupt__" not in result
    assert result["blacklisted_actions"] == ["pay"]
    assert result["execution_history"][0].error.startswith("human_approval_denied")
    assert "human_approval_denied" in result["reason"]


def test_a_denial_costs_nothing_and_the_run_takes_another_way(run, calls):
    thread = Thread(run, [calls.step("wire", usd=5, **GATED), calls.step("post", cost=2, usd=1)])
    thread.start()
    assert question(thread.answer("no"))["action"] == "post"  # the denial stands
    result = thread.answer("yes")
    assert (calls, result["spent"]) == (["post"], {"cost_usd": 1})


def test_with_no_checkpointer_a_gated_call_is_not_made(run, pay, paid):
    assert question(run(GoapGraph([pay]), goal(), {"checked": True, "amount": 5}))
    assert paid == []


def test_an_edit_changes_the_arguments_and_sets_no_fact(run, pay, paid):
    thread = Thread(run, [pay])
    thread.start(checked=True, amount=500)
    result = thread.answer(edit(amount=50, checked="forged"))
    assert (paid, result["execution_history"][0].edited) == ([50], ("amount",))
    assert result["world_state"] == {"checked": True, "amount": 50, "done": True}


def test_c3_the_question_holds_no_secret_and_no_other_state(run, calls):
    seen = []
    inputs = {"token": SecretStr, "headers": dict, "amount": int}
    action = calls.step(
        "pay", does=lambda state: seen.append(state["token"]), inputs=inputs, **GATED
    )
    thread = Thread(run, [action])
    secret = SecretStr("sk-own")
    asked = question(
        thread.start(api_key="sk-other", token=secret, headers={"a": [secret]}, amount=1)
    )
    assert "sk-" not in json.dumps(asked)
    thread.answer(edit(**asked["arguments"] | {"amount": 2}))
    assert seen == [secret]


class Booking(BaseModel):
    day: date
    guest: str


def booking(calls, **options):
    return calls.step(
        "book",
        does=lambda state: {"saw": state["form"]},
        require_human_approval=Booking,
        human_input_key="form",
        **options,
    )


def test_c2_an_invalid_form_is_a_failure(run, calls):
    thread = Thread(run, [booking(calls)])
    asked = question(thread.start())
    assert (asked["type"], asked["model_name"]) == ("goap_action_form", "Booking")
    assert asked["form_schema"] == Booking.model_json_schema()
    result = thread.answer({"day": "next week"})
    error = result["execution_history"][0].error
    assert error.startswith("human_form_invalid")
    assert "day" in error and "guest" in error and "next week" not in error
    assert (calls, result["blacklisted_actions"]) == ([], ["book"])


def test_a_form_is_asked_again_with_its_errors(run, calls):
    thread = Thread(run, [booking(calls, max_retries=1)])
    thread.start()
    assert "guest" in question(thread.answer({"day": "2027-02-01"}))["errors"]
    result = thread.answer({"day": "2027-02-01", "guest": "A"})
    assert result["world_state"]["saw"] == {"day": "2027-02-01", "guest": "A"}


@pytest.mark.parametrize("answer", ["no", False, {"approved": False}, decision("reject")])
def test_a_refusal_does_not_pass_a_form_whose_fields_have_defaults(run, calls, answer):
    class Options(BaseModel):
        note: str = ""

    thread = Thread(run, [calls.step("send", require_human_approval=Options)])
    thread.start()
    assert (thread.answer(answer)["status"], calls) == ("no_plan", [])


@pytest.mark.parametrize("change", [{"checked": False}, Overwrite({"amount": 5})])
def test_c11_a_precondition_that_update_state_broke_stops_the_call(run, pay, paid, change):
    thread = Thread(run, [pay])
    thread.start(checked=True, amount=5)
    thread.graph.update_state(thread.config, {"world_state": change})
    result = thread.answer("yes")
    assert (result["status"], result["replan_count"], paid) == ("no_plan", 1, [])


def test_c11_a_changed_argument_is_asked_again(run, pay, paid):
    thread = Thread(run, [pay])
    thread.start(checked=True, amount=5)
    thread.update(amount=5000)
    assert question(thread.answer("yes"))["arguments"] == {"amount": 5000}
    again = thread.send(Command(resume="yes", update={"world_state": {"amount": 7}}))
    assert (question(again)["arguments"], paid) == ({"amount": 7}, [])
    thread.answer("yes")
    assert paid == [7]


@pytest.mark.parametrize("change", [{"checked": False}, {"amount": 5000}])
def test_c11_a_sensor_is_read_after_the_pause(run, pay, paid, change):
    reading = {}
    thread = Thread(run, [pay], sensors=[FunctionalSensor("bank", lambda state: reading)])
    thread.start(checked=True, amount=5)
    reading.update(change)
    result = thread.answer("yes")
    assert paid == []
    assert result["status"] == ("executing" if "amount" in change else "no_plan")


def test_an_unrelated_update_keeps_the_question(run, pay, paid):
    thread = Thread(run, [pay])
    thread.start(checked=True, amount=5)
    values = thread.graph.get_state(thread.config).values
    thread.graph.update_state(thread.config, values | {"world_state": {"note": (1, 2)}})
    result = thread.answer("yes")
    assert (paid, result["world_state"]["note"]) == ([5], (1, 2))


@pytest.mark.parametrize("amount", [np.arange(3), float("nan"), {1, 2}, b"\xff"])
def test_an_argument_with_an_odd_equality_is_approved_once(run, pay, paid, amount):
    thread = Thread(run, [pay])
    thread.start(checked=True, amount=amount)
    assert thread.answer("yes")["status"] == "goal_achieved"


def test_an_approval_covers_retries_in_place_and_no_later_call(run, calls):
    qos = ActionQos(max_attempts=2, backoff_initial_ms=0)
    does = [OSError("1"), OSError("2"), None]
    thread = Thread(run, [calls.step("pay", does=does, qos=qos, max_retries=1, **GATED)])
    thread.start()
    assert question(thread.answer("yes"))
    assert calls == ["pay", "pay"]
    assert outcomes(thread.answer("yes")) == [("pay", False), ("pay", True)]


def test_c12_a_renamed_action_is_asked_for_under_its_new_name(run, calls):
    thread = Thread(run, [calls.step("pay", **GATED)])
    thread.start()
    thread.redeploy([calls.step("pay_v2", **GATED)])
    assert question(thread.answer("yes"))["action"] == "pay_v2"
    assert calls == []


def test_c12_a_removed_action_is_no_false_success(run, calls):
    thread = Thread(run, [calls.step("pay", **GATED)])
    thread.start()
    thread.redeploy([calls.step("other", gives="else")])
    result = thread.answer("yes")
    assert (result["status"], calls) == ("no_plan", [])
    assert "done = True" in result["reason"]


def test_e4_two_gated_steps_each_get_their_own_answer(run, calls):
    actions = [calls.step("a", gives="x", **GATED), calls.step("b", gives="y", **GATED)]
    thread = Thread(run, actions, parallel=True)
    assert question(thread.start(goal("x y")))["action"] == "a"
    assert question(thread.answer("yes"))["action"] == "b"
    assert (thread.answer("no")["status"], calls) == ("no_plan", ["a"])


def test_a_parent_does_not_hand_its_last_yes_to_the_next_question(run, calls):
    actions = [calls.step("a", gives="x", **GATED), calls.step("b", "x", **GATED)]
    parent = under_a_parent(actions, goal(), InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    run(parent, {"world_state": {}}, config)
    run(parent, Command(resume="yes"), config)
    assert question(run(parent, None, config))["action"] == "b"
    assert calls == ["a"]
    assert run(parent, Command(resume="yes"), config)["plan_result"]["status"] == "goal_achieved"


def test_under_a_parent_a_yes_for_a_removed_action_approves_no_other(run, calls):
    saver, config = InMemorySaver(), {"configurable": {"thread_id": "1"}}
    run(under_a_parent([calls.step("a", **GATED)], goal(), saver), {"world_state": {}}, config)
    changed = under_a_parent([calls.step("b", **GATED)], goal(), saver)
    assert question(run(changed, Command(resume="yes"), config))["action"] == "b"
    assert calls == []


def test_a_no_stands_even_if_the_gate_was_removed_during_the_pause(run, calls):
    thread = Thread(run, [calls.step("wire", **GATED)])
    thread.start()
    thread.redeploy([calls.step("wire")])
    assert (thread.answer("no")["status"], calls) == ("no_plan", [])


def test_a_secret_in_a_form_reaches_the_action(run, calls):
    class Login(BaseModel):
        day: date
        password: SecretStr

    thread = Thread(run, [calls.step("a", require_human_approval=Login, human_input_key="login")])
    thread.start()
    stored = thread.answer({"day": "2027-02-01", "password": "pw"})["world_state"]["login"]
    assert stored == {"day": "2027-02-01", "password": SecretStr("pw")}


def test_an_edit_inside_an_argument_keeps_the_values_beside_it(run, pay, paid):
    thread = Thread(run, [replace(pay, inputs={"amount": dict})])
    order = {"keys": [SecretStr("sk")], "price": Decimal("0.10"), "count": 1}
    as_shown = question(thread.start(checked=True, amount=order))["arguments"]["amount"]
    thread.answer(edit(amount=as_shown | {"count": 2}))
    assert paid == [order | {"count": 2}]


@pytest.mark.parametrize("with_the_answer", [False, True])
def test_a_later_step_that_an_update_has_done_is_not_called(run, calls, with_the_answer):
    actions = [calls.step("order", gives="x", **GATED), calls.step("pay", "x", "paid")]
    thread = Thread(run, actions)
    thread.start(goal("x paid"))
    if with_the_answer:
        thread.send(Command(resume="yes", update={"world_state": {"paid": True}}))
    else:
        thread.update(paid=True)
        thread.answer("yes")
    assert (thread.answer("yes")["status"], calls) == ("goal_achieved", ["order"])


def test_declared_types_mask_a_secret_and_convert_an_edit(run, calls):
    inputs = {"key": SecretStr | None, "day": date}
    thread = Thread(run, [calls.step("pay", inputs=inputs, **GATED)])
    as_shown = question(thread.start(key="sk-1", day=date(2027, 1, 1)))["arguments"]
    assert "sk-1" not in str(as_shown)
    world = thread.answer(edit(**as_shown | {"day": "2027-02-01"}))["world_state"]
    assert world == {"key": "sk-1", "day": date(2027, 2, 1), "done": True}
