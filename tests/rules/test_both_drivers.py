"""Each rule holds in a planned run, and in the middleware. Order 13 is fraud."""

import pytest
from pydantic import BaseModel, SecretStr

from langgoap import FIRE_ONCE, NotPerformed, RetryLater, condition, current_call
from tests.rules.drivers import Guarded, Planned

CLEAN, REFUNDED = {"is_fraud": False}, {"refunded": True}
ONE, THIRTEEN = {"order_id": 1}, {"order_id": 13}
KEY = "sk-live-4f9a1c"


@pytest.fixture(params=[Planned, Guarded])
def desk(request):
    return request.param()


def check(order_id):
    return {"is_fraud": order_id == 13}


def add_refund(desk, body=lambda order_id: "ok", **options):
    desk.add("refund", body, **{"preconditions": CLEAN, "effects": REFUNDED, **options})


def edit(name, **arguments):
    return {"decisions": [{"type": "edit", "edited_action": {"name": name, "args": arguments}}]}


def raising(error):
    def body(order_id):
        raise error

    return body


@pytest.mark.parametrize(("order", "refunds"), [(ONE, [(1,)]), (THIRTEEN, [])])
def test_a_result_overrides_the_declared_effect(desk, order, refunds):
    desk.add("check", check, effects=CLEAN)
    add_refund(desk)
    assert desk.run(REFUNDED, order, ["check", "refund"]).made("refund") == refunds


@pytest.mark.parametrize("read_only", [False, True])
def test_f1_an_edit_does_not_carry_a_check_to_another_order(desk, read_only):
    desk.add("check", check, effects=CLEAN, read_only=read_only)
    add_refund(desk, require_human_approval=True)
    desk.run(REFUNDED, ONE, ["check", "refund"]).resume(edit("refund", order_id=13))
    assert (desk.made("refund"), desk.question) == ([], None)
    assert "is_fraud" in desk.told


def test_f2_nor_a_price(desk):
    def pay(order_id: int, amount: int):
        return "ok"

    desk.add("price", lambda order_id: 100 * order_id, result_key="amount")
    desk.add("pay", pay, effects={"paid": True}, require_human_approval=True)
    desk.run({"paid": True}, ONE, ["price", ("pay", {"order_id": 1, "amount": 100})])
    assert desk.resume(edit("pay", order_id=2, amount=100)).made("pay") == []


def test_a_result_about_nothing_survives_an_edit(desk):
    desk.add("lock", effects={"locked": True}, about=[])
    add_refund(desk, preconditions={"locked": True}, require_human_approval=True)
    desk.run(REFUNDED, ONE, ["lock", "refund"]).resume(edit("refund", order_id=2))
    assert desk.calls == [("lock", 1), ("refund", 2)]


def test_a_result_is_about_what_its_preconditions_were_about(desk):
    def confirm(note: str):
        return "ok"

    desk.add("select", effects={"selected": True})
    desk.add("confirm", confirm, preconditions={"selected": True}, effects={"confirmed": True})
    add_refund(desk, preconditions={"confirmed": True}, require_human_approval=True)
    desk.run(REFUNDED, ONE | {"note": "fine"}, ["select", "confirm", "refund"])
    assert desk.resume(edit("refund", order_id=2)).made("refund") == []


@pytest.mark.parametrize("read_only", [False, True])
def test_f9_a_misspelt_fact_clears_nothing(desk, read_only):
    desk.add("check", check, effects=CLEAN, facts=lambda it: {"is_frad": True}, read_only=read_only)
    add_refund(desk)
    assert desk.run(REFUNDED, THIRTEEN, ["check", "refund"]).made("refund") == []
    assert "is_frad" in desk.told


def test_f9_an_absent_output_is_not_made_up(desk):
    def refund(order_id: int, token: str):
        return "ok"

    desk.add("clear", lambda order_id: {"verdict": "no"}, outputs=["token"])
    desk.add("refund", refund, effects=REFUNDED)
    desk.run(REFUNDED, ONE, ["clear", ("refund", ONE | {"token": "made up"})])
    assert (desk.made("refund"), "token" in desk.world) == ([], False)


def test_f13_an_edit_sets_no_fact(desk):
    desk.add("tag", effects={"tagged": True}, require_human_approval=True)
    desk.add("check", check, effects=CLEAN, cost=9)
    desk.run({"tagged": True}, ONE, ["tag"]).resume(edit("tag", order_id=1, is_fraud=False))
    assert "is_fraud" not in desk.world


def test_f13_nor_does_the_answer_on_an_unknown_outcome(desk):
    add_refund(desk, raising(TimeoutError()), preconditions={}, qos=FIRE_ONCE)
    desk.add("check", check, effects=CLEAN)
    desk.run(REFUNDED, ONE, ["refund", "refund"])
    desk.resume({"happened": True, "outputs": CLEAN})
    assert ("is_fraud" in desk.world, desk.made("refund")) == (False, [(1,)])


@pytest.mark.parametrize(
    "result", ["Error: user not found", {"error": "no"}, '{"ok": false}', ValueError("no")]
)
def test_g1_a_returned_error_is_a_failure(desk, result):
    desk.add("login", lambda order_id: result, effects={"known": True}, resources={"cost_usd": 1})
    add_refund(desk, preconditions={"known": True})
    desk.run(REFUNDED, ONE, ["login", "refund"])
    assert (desk.made("refund"), desk.spent) == ([], {"cost_usd": 1})


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    "result", [True, '{"is_fraud": true}', {"isFraud": True}, {"data": {"is_fraud": True}}]
)
def test_g2_a_check_fails_closed(desk, result, read_only):
    desk.add("check", lambda order_id: result, effects=CLEAN, read_only=read_only)
    desk.add("second", lambda order_id: CLEAN, effects=CLEAN, cost=2)
    add_refund(desk)
    assert desk.run(REFUNDED, THIRTEEN, ["check", "second", "refund"]).made("refund") == []


def test_g2_a_look_must_show_what_it_found(desk):
    desk.add("check", lambda order_id: None, effects=CLEAN, read_only=True)
    add_refund(desk)
    assert desk.run(REFUNDED, THIRTEEN, ["check", "refund"]).made("refund") == []


def test_a_deed_whose_result_is_unreadable_has_no_retry_and_no_fallback(desk):
    add_refund(desk, preconditions={}, parse=int, max_retries=2)
    desk.add("wire", effects=REFUNDED, cost=2)
    assert desk.run(REFUNDED, ONE, ["refund", "refund", "wire"]).calls == [("refund", 1)]
    assert "parse" in desk.told


def test_g4_a_warning_stands(desk):
    answers = iter([True, False])
    desk.add("check", lambda order_id: {"is_fraud": next(answers)}, effects=CLEAN, max_retries=2)
    desk.add("second", lambda order_id: CLEAN, effects=CLEAN, cost=2)
    add_refund(desk)
    desk.run(REFUNDED, THIRTEEN, ["check", "check", "second", "refund"])
    assert (desk.calls, desk.world["is_fraud"]) == ([("check", 13)], True)
    assert "second opinion" in desk.told


def test_an_action_that_requires_a_warning_clears_it(desk):
    desk.add("check", check, effects=CLEAN)
    desk.add("investigate", preconditions={"is_fraud": True}, effects=CLEAN)
    add_refund(desk)
    desk.run(REFUNDED, THIRTEEN, ["check", "investigate", "refund"])
    assert desk.made("refund") == [(13,)]


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_g5_a_denial_stands(desk, answer):
    add_refund(desk, preconditions={}, require_human_approval=True)
    desk.add("wire", effects=REFUNDED, cost=2)
    desk.run(REFUNDED, ONE, ["refund", "wire"]).resume("no")
    assert (desk.question["action"], desk.calls) == ("wire", [])
    assert desk.resume(answer).calls == [("wire", 1)] * (answer == "yes")


@pytest.mark.parametrize("raises", [False, True])
def test_g17_a_secret_is_masked_in_an_error(desk, raises):
    text = f"Error: 401 for https://bank.example/?key={KEY}"
    add_refund(desk, raising(OSError(text)) if raises else lambda order_id: text, preconditions={})
    desk.run(REFUNDED, ONE | {"bank": SecretStr(KEY)}, ["refund"])
    assert "401" in desk.told and KEY not in desk.told


def test_g17_and_so_is_a_token_that_a_step_gave(desk):
    desk.add("login", lambda order_id: KEY, result_key="token", effects={"known": True})
    add_refund(desk, raising(OSError(f"{KEY} has expired")), preconditions={"known": True})
    desk.run(REFUNDED, ONE, ["login", "refund"])
    assert "has expired" in desk.told and KEY not in desk.told


def test_g17_and_in_a_question(desk):
    def refund(order_id: int, api_key: str):
        return "ok"

    add_refund(desk, refund, preconditions={}, require_human_approval=True)
    question = desk.run(REFUNDED, ONE | {"api_key": KEY}, ["refund"]).question
    assert KEY not in str(question)
    desk.resume(edit("refund", **question["arguments"]))
    assert desk.made("refund") == [(1, KEY)]


def test_g18_a_long_error_is_cut(desk):
    add_refund(desk, raising(OSError("x" * 2_000_000)), preconditions={})
    assert 4_000 < len(desk.run(REFUNDED, ONE, ["refund"]).told) < 13_000


@pytest.mark.parametrize(("charged", "spent"), [(0.05, 0.1), (0.37, 0.37)])
def test_an_attempt_costs_what_it_declared_or_reported(desk, charged, spent):
    def refund(order_id):
        current_call().charge(cost_usd=charged)

    add_refund(desk, refund, preconditions={}, resources={"cost_usd": 0.1})
    assert desk.run(REFUNDED, ONE, ["refund"]).spent == {"cost_usd": spent}


def test_g19_reported_spend_counts_against_a_cap(desk):
    desk.add("check", lambda order_id: current_call().charge(cost_usd=1), effects=CLEAN)
    add_refund(desk, resources={"cost_usd": 1})
    desk.run(REFUNDED, ONE, ["check", "refund"], usd=1.5)
    assert (desk.made("refund"), desk.spent) == ([], {"cost_usd": 1})


def test_the_idempotency_key_is_one_steps_own(desk):
    keys = []

    def flaky(order_id):
        keys.append(current_call().idempotency_key)
        if len(keys) == 2:
            raise OSError("down")

    desk.add("check", flaky, effects=CLEAN)
    add_refund(desk, flaky, max_retries=1)
    desk.run(REFUNDED, ONE, ["check", "refund", "refund"])
    desk.run(CLEAN, ONE, ["check"])
    assert keys[1] == keys[2] and len(set(keys)) == 3


class Order(BaseModel):
    total: int


@pytest.mark.parametrize(("amount", "refunds"), [(50, [(1, 50)]), (51, [])])
def test_a_condition_reads_arguments_and_results(desk, amount, refunds):
    @condition
    def refundable(order, amount):
        """A refund can't pass the order's total."""
        return amount <= order.total

    def refund(order_id: int, amount: int):
        return "ok"

    desk.entries.append(refundable)
    desk.add("look", lambda order_id: Order(total=50), result_key="order", read_only=True)
    add_refund(desk, refund, preconditions={"refundable": True})
    desk.run(REFUNDED, ONE | {"amount": amount}, ["look", "refund"])
    assert desk.made("refund") == refunds
    assert ("can't pass the order's total" in desk.told) == (not refunds)


def test_a_condition_that_raises_does_not_hold(desk):
    @condition
    def small(order):
        return order["total"] < 100

    desk.entries.append(small)
    desk.add("look", lambda order_id: {}, result_key="order", read_only=True)
    add_refund(desk, preconditions={"small": True})
    assert desk.run(REFUNDED, ONE, ["look", "refund"]).made("refund") == []


def test_h3_a_bound_argument_is_its_own(desk):
    def takes_zip(zip: str):
        return "ok"

    moved, known = {"moved": True}, {"known": True}
    desk.add("login", takes_zip, effects=known)
    desk.add("move", takes_zip, preconditions=known, effects=moved, bind={"zip": "new_zip"})
    tries = ["login", ("move", {"zip": "A"}), ("move", {"zip": "B"})]
    assert desk.run(moved, {"zip": "A", "new_zip": "B"}, tries).calls == [
        ("login", "A"),
        ("move", "B"),
    ]


@pytest.mark.parametrize("happened", [False, True])
def test_an_unknown_outcome_is_asked_about_before_any_other_way(desk, happened):
    errors = [TimeoutError()]

    def refund(order_id):
        if errors:
            raise errors.pop()

    add_refund(desk, refund, preconditions={}, qos=FIRE_ONCE)
    desk.run(REFUNDED, ONE, ["refund", "refund"])
    assert (desk.question["type"], desk.question["arguments"]) == ("goap_outcome_unknown", ONE)
    desk.resume({"happened": happened})
    assert (len(desk.calls), desk.world["refunded"]) == (1 if happened else 2, True)


def test_reconcile_settles_it_with_no_person(desk):
    keys = []

    def refund(order_id):
        keys.append(current_call().idempotency_key)
        raise TimeoutError

    def find(order_id: int):
        keys.append(current_call().idempotency_key)
        return f"receipt-{order_id}"

    add_refund(desk, refund, preconditions={}, qos=FIRE_ONCE, reconcile=find, result_key="receipt")
    desk.run(REFUNDED, ONE, ["refund", "refund"])
    assert (desk.question, desk.world["receipt"], len(desk.calls)) == (None, "receipt-1", 1)
    assert keys[0] == keys[1]


def test_a_call_that_was_not_performed_leaves_no_doubt(desk):
    add_refund(desk, raising(NotPerformed("declined")), preconditions={}, qos=FIRE_ONCE)
    desk.add("wire", effects=REFUNDED, cost=2)
    assert desk.run(REFUNDED, ONE, ["refund", "wire"]).calls == [("refund", 1), ("wire", 1)]


def test_j5_nor_does_one_that_asks_to_be_tried_later(desk):
    errors = [RetryLater()]

    def refund(order_id):
        if errors:
            raise errors.pop()

    add_refund(desk, refund, preconditions={}, qos=FIRE_ONCE)
    desk.run(REFUNDED, ONE, ["refund", "refund", "refund"])
    assert (len(desk.calls), desk.question, desk.world["refunded"]) == (2, None, True)
