"""The mistakes that `check` finds in a list of actions, and the sound lists that it lets pass."""

import json
import random
from datetime import date
from typing import Any, Literal

import pytest
from pydantic import BaseModel, SecretStr

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    ConstraintSpec,
    GoalSpec,
    GoapGraph,
    Subgoal,
    check,
    condition,
    create_goap_agent,
    goapify_tool,
    plan,
)


def step(name, needs=(), gives=(), **options):
    needs, gives = (it if type(it) is dict else dict.fromkeys(it, True) for it in (needs, gives))
    return ActionSpec(name, needs, gives, **options)


def mistakes(report):
    return sorted((it.kind, it.key, *it.actions) for it in report.mistakes)


def test_a_fact_that_nothing_sets_is_the_hosts_until_a_state_is_given():
    actions = [step("build", ["merged"], ["built"]), step("ship", ["built"], ["shipped"])]
    [note] = check(actions).findings
    assert (note.kind, note.key, note.is_mistake) == ("unset_fact", "merged", False)
    assert check(actions, world_state={"merged": False}).findings == []
    assert mistakes(check(actions, world_state={})) == [
        ("never_runs", "built", "ship"),
        ("never_runs", "merged", "build"),
        ("unset_fact", "merged", "build"),
    ]
    assert check(GoapGraph(actions, sensors=[lambda state: {}]), world_state={})


@pytest.mark.parametrize("typo", ["isApproved", "is_aproved", "is_approvved", "is_apporved"])
def test_a_misspelt_fact_is_a_mistake_with_no_state(typo):
    actions = [step("approve", [], ["is_approved"]), step("pay", [typo], ["paid"])]
    report = check(actions)
    assert not report and "Did you mean 'is_approved'?" in str(report)
    assert check(actions, world_state={typo: True})


@pytest.mark.parametrize(
    ("hosts", "given"),
    [("picked", "packed"), ("stage_0", "stage_1"), ("locked", "unlocked"), ("key_a", "key_b")],
)
def test_another_word_is_no_misspelling(hosts, given):
    assert check([step("one", [hosts], [given])])


def test_a_misspelt_value_and_a_condition_that_is_no_bool():
    @condition
    def large(amount):
        return amount > 9

    ship = step("ship", [], {"status": "shipped"}, execute=print)
    report = check([large, ship, step("bill", {"status": "shiped"}), step("ask", {"large": "yes"})])
    assert {it.actions for it in report.mistakes} == {("bill",), ("ask",)}
    assert "Did you mean 'shipped'?" in str(report)


def test_a_circle_never_runs_but_a_switch_does():
    circle = [step("a", ["x"], ["y"]), step("b", ["y"], ["x"])]
    assert mistakes(check(circle)) == [("never_runs", "x", "a"), ("never_runs", "y", "b")]
    assert check(circle, world_state={"x": True})
    door = [step("open", {"open": False}, ["open"]), step("shut", ["open"], {"open": False})]
    assert check(door).findings == []
    unknown = check(door, GoalSpec({"open": True}))
    assert unknown.ok and "give the one that a run starts from" in str(unknown)


def test_a_check_may_show_the_value_that_it_does_not_declare():
    fraud = step("check", [], {"is_fraud": False}, read_only=True)
    assert check([fraud, step("escalate", ["is_fraud"], ["case"])], world_state={})


def test_no_action_that_a_plan_holds_is_said_never_to_run():
    for seed in range(150):
        rng = random.Random(seed)

        def some(most, rng=rng):
            return {key: rng.random() < 0.7 for key in rng.sample("pqrstu", rng.randint(0, most))}

        actions = [step(f"a{n}", some(2), some(2) | {f"ran{n}": True}) for n in range(6)]
        state = some(3)
        report = check(actions, world_state=state)
        for name in (it.actions[0] for it in report.mistakes if it.kind == "never_runs"):
            assert plan(state, GoalSpec({f"ran{name[1:]}": True}), actions) is None, seed


class Order(BaseModel):
    id: int


class RushOrder(Order):
    pass


class Invoice(BaseModel):
    id: int


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        (int, str, True),
        (int, bool, True),
        (list[int], list[str], True),
        (list[str], str, True),
        (Order, Invoice, True),
        (Literal["a"], int | None, True),
        ({"type": "string"}, int, True),
        (int, float, False),
        (int | None, int | str, False),
        (list, list[str], False),
        (Order, RushOrder, False),
        (Order, dict, False),
        (date, str, False),
        (SecretStr, str, False),
        (Any, int, False),
    ],
)
def test_one_argument_name_with_two_types(one, other, clash):
    first, second = step("a", inputs={"x": one}), step("b", optional_inputs={"x": other})
    assert mistakes(check([first, second])) == [("mixed_types", "x", "a", "b")] * clash
    assert check([first, step("b", inputs={"x": other}, bind={"x": "y"})])


def test_types_may_differ_where_subgoals_give_the_values():
    actions = [step("a", inputs={"id": int}), step("b", inputs={"id": str})]
    calls = [Subgoal("x", call="a", inputs={"id": 1}), Subgoal("y", call="b", inputs={"id": "1"})]
    assert check(actions, GoalSpec(subgoals=calls))


def test_a_check_before_an_approval_must_be_read_only():
    def actions(gated, **options):
        order = {"inputs": {"order_id": int}}
        return [
            step("check", [], {"is_fraud": False}, **order, **options),
            step("refund", {"is_fraud": False}, ["paid"], **order, require_human_approval=gated),
        ]

    assert mistakes(check(actions(True))) == [("not_read_only", "is_fraud", "check")]
    assert [it.is_mistake for it in check(actions(False)).findings] == [False]
    for remedy in ({"read_only": True}, {"about": []}, {"qos": FIRE_ONCE}):
        assert check(actions(True, **remedy)).findings == []


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("reads", [{}, {"score": int}])
def test_a_review_loop_is_a_mistake_just_when_it_cannot_go_round(read_only, reads):
    def review(draft: str) -> int:
        return len(draft)

    def revise(state):
        return {"draft": state["draft"] + "!"}

    @condition
    def good(score):
        return score >= 3

    actions = [
        good,
        goapify_tool(review, result_key="score", read_only=read_only),
        step("revise", inputs={"draft": str, **reads}, outputs=["draft"], execute=revise),
    ]
    goal, state = GoalSpec({"good": True}), {"draft": "a"}
    reached = GoapGraph(actions).invoke(goal, state)["status"] == "goal_achieved"
    report = check(actions, goal, state)
    assert report.ok == reached == bool(read_only or reads)
    assert bool(report.findings) != read_only


def test_a_goal_with_no_plan_or_with_an_input_that_nothing_gives():
    actions = [step("pay", ["merged"], ["paid"], inputs={"card": str}, resources={"usd": 5})]
    paid = GoalSpec({"paid": True})
    report = check(actions, paid)
    assert report.ok and report.remarks == ["It assumes merged = True."]
    assert mistakes(check(actions, paid, {"merged": True})) == [("missing_input", "card", "pay")]
    assert mistakes(check(actions, {"conditions": {"payd": True}})) == [("no_plan", None)]
    capped = GoapGraph(actions, goal=paid, constraints=[ConstraintSpec("usd", max=4)])
    assert mistakes(check(capped.compile())) == [("no_plan", None)]


def test_nothing_is_called_and_a_cost_that_reads_the_state_asks_for_one():
    def buy(item: str) -> str:
        raise AssertionError

    costs, keys = {"buy": lambda state: state["price"]}, {"buy": "receipt"}
    agent = create_goap_agent([buy], GoalSpec(outputs=["receipt"]), costs=costs, result_keys=keys)
    assert check(agent).ok and "reads 'price'" in str(check(agent))
    assert check(agent, world_state={"item": "x", "price": 7}).plan.total_cost == 7


def test_inputs_that_look_misspelt_are_notes():
    def cancel(booking: str): ...

    book = step("book", outputs=["booking_id"], undo=cancel)
    report = check([book, step("mail", inputs={"bookingId": str})])
    assert report.ok and [it.key for it in report.findings] == ["bookingId", "booking"]
    assert str(report).count("Did you mean 'booking_id'?") == 2


def test_a_thousand_findings_are_short_as_text_and_whole_as_json():
    chain = [step(f"s{n}", [f"f{n}"], [f"f{n + 1}"]) for n in range(1000)]
    report = check(chain, world_state={})
    assert len(str(report).splitlines()) < 15 and "990 more" in str(report)
    assert len(json.loads(json.dumps(report.to_dict()))["findings"]) == 1001
