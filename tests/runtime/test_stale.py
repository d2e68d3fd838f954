"""A result is about the values that it came from, and a plan holds only steps that can run."""

import random
import time
from dataclasses import replace
from datetime import timedelta

import pytest
from langgraph.types import Overwrite

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    GoalPolicy,
    GoalSpec,
    GoapGraph,
    condition,
    goapify_tool,
    plan,
)
from tests.runtime.kit import Thread, goal, question


def edit(**arguments):
    return {"decisions": [{"type": "edit", "edited_action": {"args": arguments}}]}


class Desk(list):
    """Order 13 is fraud."""

    def actions(self, read_only, **refund_options):
        def check(order_id: int):
            self.append(("check", order_id))
            return {"is_fraud": order_id == 13}

        def refund(order_id: int):
            self.append(("refund", order_id))

        return [
            goapify_tool(check, effects={"is_fraud": False}, read_only=read_only),
            goapify_tool(
                refund, preconditions={"is_fraud": False}, effects={"done": True}, **refund_options
            ),
        ]


def by_an_edit(run, desk, read_only, new):
    thread = Thread(run, desk.actions(read_only, require_human_approval=True))
    thread.start(order_id=1)
    return thread.answer(edit(order_id=new))


def by_an_update(run, desk, read_only, new, shape=lambda world, change: change):
    thread = Thread(run, desk.actions(read_only, require_human_approval=True))
    world = shape(thread.start(order_id=1)["world_state"], {"order_id": new})
    thread.graph.update_state(thread.config, {"world_state": world})
    result = thread.answer("yes")  # to the question about order 1
    return thread.answer("yes") if "__interrupt__" in result else result


def by_an_update_of_the_whole_state(*args):
    return by_an_update(*args, shape=lambda world, change: world | change)


def by_an_overwrite(*args):
    return by_an_update(*args, shape=lambda world, change: Overwrite(world | change))


def by_a_sensor(run, desk, read_only, new):
    def sensor(state):
        return {**state, "order_id": new} if desk else None

    return run(GoapGraph(desk.actions(read_only), sensors=[sensor]), goal(), {"order_id": 1})


def by_another_tool(run, desk, read_only, new):
    check, refund = desk.actions(read_only)
    switch = ActionSpec(
        "switch", {"is_fraud": False}, {"sure": True}, execute=lambda s: {"order_id": new}
    )
    refund = refund.but(preconditions={"is_fraud": False, "sure": True})
    return run(GoapGraph([check, switch.but(about=()), refund]), goal(), {"order_id": 1})


CHANGES = [
    *(by_an_edit, by_an_update, by_an_update_of_the_whole_state, by_an_overwrite),
    *(by_a_sensor, by_another_tool),
]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("new", [2, 13])
def test_f1_a_read_only_check_runs_again_for_the_new_order(run, change, new):
    result = change(run, desk := Desk(), True, new)
    assert desk == [("check", 1), ("check", new), *[("refund", 2)] * (new == 2)]
    assert result["status"] == ("goal_achieved" if new == 2 else "no_plan")


@pytest.mark.parametrize("change", CHANGES)
def test_f1_any_other_check_ends_the_run_with_the_remedies(run, change):
    result = change(run, desk := Desk(), False, 13)
    assert (desk, result["status"]) == ([("check", 1)], "no_plan")
    for word in ("'order_id'", "'is_fraud'", "read_only", "about"):
        assert word in result["reason"]


@pytest.mark.parametrize("source", ["asked", "order.id"])
@pytest.mark.parametrize("check_is_bound", [False, True])
def test_f1_an_edit_of_a_bound_id_is_not_taken_as_checked(run, source, check_is_bound):
    desk, bind = Desk(), {"order_id": source}
    check, refund = desk.actions(True, require_human_approval=True, bind=bind)
    whole = {source.partition(".")[0]: object}
    found = {"effects": {"is_fraud": False}, "inputs": whole, "read_only": True}
    other = ActionSpec("check", execute=lambda it: {"is_fraud": it["asked"] == 13}, **found)
    thread = Thread(run, [replace(check, bind=bind) if check_is_bound else other, refund])
    thread.start(asked=1, order={"id": 1})
    assert thread.answer(edit(order_id=13))["status"] == "no_plan"
    assert ("refund", 13) not in desk


@pytest.mark.parametrize(
    ("source", "rule", "allowed"),
    [
        ("asked", lambda asked: asked <= 40, True),
        ("form.asked", lambda amount, form: amount <= 40, True),
        ("form.asked", lambda form: form["asked"] <= 40, True),
        ("not_null(form.asked)", lambda form: form["asked"] <= 40, False),
    ],
)
@pytest.mark.parametrize("amount", [30, 400])
def test_an_edit_of_a_bound_argument_does_not_get_past_a_rule(calls, source, rule, allowed, amount):
    rule.__name__, paid = "small", []
    gated = {"bind": {"amount": source}, "require_human_approval": True}
    pay = calls.step("pay", "small", does=lambda it: paid.append(it["amount"]), **gated)
    thread = Thread(lambda it, *args: it.invoke(*args), [condition(rule), pay])
    thread.start(asked=5, form={"asked": 5})
    thread.answer(edit(amount=amount))
    assert paid == [30] * (allowed and amount == 30)


@pytest.mark.parametrize("read_only", [True, False])
def test_f2_one_orders_amount_is_never_paid_on_another(run, read_only):
    paid = []

    def price(order_id: int):
        return order_id * 100

    def pay(order_id: int, amount: int):
        paid.append((order_id, amount))

    actions = [
        goapify_tool(price, result_key="amount", read_only=read_only),
        goapify_tool(pay, effects={"done": True}, require_human_approval=True),
    ]
    thread = Thread(run, actions)
    thread.start(order_id=1)
    result = thread.answer(edit(order_id=2, amount=100))
    if read_only:
        assert question(result)["arguments"] == {"order_id": 2, "amount": 200}
        thread.answer("yes")
    assert paid == [(2, 200)] * read_only


@pytest.mark.parametrize("parallel", [False, True])
def test_f3_a_draft_is_rewritten_before_it_is_reviewed(run, calls, parallel):
    draft = {"inputs": {"draft": str}}
    actions = [
        calls.step("review", gives="reviewed", **draft),
        calls.step("rewrite", gives="new", does=[{"draft": "b"}], outputs=["draft"], **draft),
        calls.step("publish", "reviewed new"),
    ]
    assert plan({"draft": "a"}, goal(), actions).optimal
    result = run(GoapGraph(actions, parallel=parallel), goal(), {"draft": "a"})
    assert (calls, result["replan_count"]) == (["rewrite", "review", "publish"], 0)


def test_f4_a_step_keeps_the_deeds_that_it_depends_on(run, calls):
    order = {"inputs": {"order": dict}}
    actions = [
        calls.step("charge", gives="paid", **order),
        calls.step(
            "ship", "paid", "sent", does=[{"order": {"sent": 1}}], outputs=["order"], **order
        ),
    ]
    result = run(GoapGraph(actions), goal("paid sent"), {"order": {}})
    assert (calls, result["status"]) == (["charge", "ship"], "goal_achieved")


def test_an_id_that_is_handed_back_spoils_nothing(run, calls):
    order = {"inputs": {"order_id": int}}
    actions = [
        calls.step("charge", gives="paid", **order),
        calls.step("ship", "paid", "sent", does=[{"order_id": 1}], outputs=["order_id"], **order),
    ]
    assert run(GoapGraph(actions), goal("paid sent"), {"order_id": 1})["status"] == "goal_achieved"


@pytest.mark.parametrize("max_retries", [0, 3])
def test_f5_a_report_is_merged_again_from_the_new_section(run, calls, max_retries):
    actions = [
        calls.step(
            "redo", {"flawed": True}, {"flawed": None}, does=[{"section": "b"}], outputs=["section"]
        ),
        calls.step(
            "merge",
            gives="",
            does=lambda state: {"report": state["section"]},
            inputs={"section": str},
            outputs=["report"],
            read_only=True,
        ),
        calls.step(
            "critique",
            gives={"flawed": False},
            does=lambda state: {"flawed": state["report"] == "a"},
            inputs={"report": str},
            read_only=True,
            max_retries=max_retries,
        ),
    ]
    result = run(GoapGraph(actions), goal({"flawed": False}), {"section": "a"})
    assert calls == ["merge", "critique", "redo", "merge", "critique"]
    assert result["status"] == "goal_achieved"


def test_f6_the_plan_takes_the_tool_whose_input_is_there():
    actions = [
        ActionSpec("by_email", inputs={"email": str}, outputs=["user_id"]),
        ActionSpec("by_name", cost=2, inputs={"name": str}, outputs=["user_id"]),
    ]
    wanted = GoalSpec(outputs=["user_id"])
    assert plan({"name": "x"}, wanted, actions).action_names == ["by_name"]
    assert plan({}, wanted, actions).action_names == ["by_email"]


def test_f7_nothing_is_booked_that_could_not_be_paid(run):
    def book(dest: str):
        raise AssertionError

    def pay(card: str):
        raise AssertionError

    actions = [
        goapify_tool(book, effects={"booked": True}, qos=FIRE_ONCE),
        goapify_tool(pay, preconditions={"booked": True}, effects={"done": True}),
    ]
    result = run(GoapGraph(actions), goal(), {"dest": "Oslo"})
    assert (result["status"], result["execution_history"]) == ("no_plan", [])
    assert "'card'" in result["reason"]


@pytest.mark.parametrize(
    ("options", "marked", "is_slow"),
    [
        ({}, False, True),
        ({"parallel": False}, True, True),
        ({"max_concurrency": 2}, True, True),
        ({}, True, False),
        ({"parallel": True}, False, False),
    ],
)
def test_f8_a_deadline_is_planned_with_the_overlap_that_the_run_has(options, marked, is_slow):
    length = {"duration": timedelta(seconds=0.3)}
    actions = [ActionSpec(it, {}, {it: True}, read_only=marked, **length) for it in "abcde"]
    actions.append(ActionSpec("all", {}, dict.fromkeys("abcde", True), 9, **length))
    wanted = goal("a b c d e", deadline=timedelta(seconds=0.5))
    result = GoapGraph(actions, **options).invoke(wanted)
    assert result["plan"].action_names == (["all"] if is_slow else [*"abcde"])
    assert len(plan({}, wanted, actions).steps) == 5


def test_f13_only_a_step_sets_a_fact_that_only_the_goal_names(run, calls):
    wanted = {"conditions": {"done": True}, "soft_goals": [{"conditions": {"vip": True}}]}
    actions = [calls.step("pay", does=[OSError()], qos=FIRE_ONCE, require_human_approval=True)]
    thread = Thread(run, actions)
    thread.start(wanted)
    thread.answer(edit(vip=True))
    again = thread.answer({"happened": True, "outputs": {"vip": True}})
    assert question(again)["type"] == "goap_outcome_unknown"
    assert thread.answer({"happened": True})["world_state"] == {"done": True}


@pytest.mark.parametrize("needs_paid", [False, True])
def test_f14_a_sensor_does_not_cause_a_second_charge(run, calls, needs_paid):
    cart = {"inputs": {"cart": list}}
    actions = [
        calls.step("charge_card", gives="paid", **cart),
        calls.step("charge_wallet", gives="paid", cost=2, **cart),
        calls.step("ship", "paid" * needs_paid, "shipped"),
    ]
    graph = GoapGraph(actions, sensors=[lambda state: {"cart": [len(calls) > 0]}])
    result = run(graph, goal("paid shipped"))
    assert calls == ["charge_card", *["ship"] * (not needs_paid)]
    assert result["status"] == ("no_plan" if needs_paid else "goal_achieved")


@pytest.mark.parametrize(("about", "logins"), [(None, 2), ([], 1), ({"in": ["user"]}, 1)])
def test_about_narrows_what_makes_a_result_stale(calls, about, logins):
    actions = [
        calls.step(
            "login", gives="in", inputs={"user": str, "page": int}, about=about, read_only=True
        ),
        calls.step("read", "in"),
    ]
    graph = GoapGraph(actions, sensors=[lambda state: {"page": min(len(calls), 1)}])
    graph.invoke(goal(), {"user": "ann"})
    assert calls == ["login"] * logins + ["read"]


@pytest.mark.parametrize("seed", range(150))
def test_no_step_starts_on_a_result_about_other_values(seed):
    """Each result is stamped with the values behind it, which its user compares with the state."""
    rng, keys = random.Random(seed), ["order_id", "user_id"]
    stamps, deeds, faults = {}, [], []

    def make(i):
        taken = rng.sample(keys, rng.randint(0, 2))
        needs = [f"f{j}" for j in range(i) if rng.random() < 0.4]
        data = [f"d{j}" for j in range(i) if rng.random() < 0.3]
        overwrites = rng.choice(keys) if rng.random() < 0.15 else None
        read_only = not overwrites and rng.random() < 0.6

        def execute(state):
            stamp = {key: state[key] for key in taken}
            for result in (*needs, *data):
                faults.extend(key for key, it in stamps[result].items() if state[key] != it)
                stamp |= stamps[result]
            deeds.extend([] if read_only else [i])
            new = {overwrites: rng.randint(1, 3)} if overwrites else {}
            own = {key: it for key, it in stamp.items() if key not in new}
            stamps[f"f{i}"] = stamps[f"d{i}"] = own
            return {f"d{i}": time.monotonic_ns(), **new}

        return ActionSpec(
            f"a{i}",
            dict.fromkeys(needs, True),
            {f"f{i}": True},
            execute=execute,
            inputs=dict.fromkeys([*taken, *data], int),
            outputs=[f"d{i}", *([overwrites] if overwrites and rng.random() < 0.5 else [])],
            read_only=read_only,
            require_human_approval=rng.random() < 0.3,
        )

    def sensor(state):
        return {rng.choice(keys): rng.randint(1, 3)} if rng.random() < 0.1 else None

    actions = [make(i) for i in range(6)]
    actions += [it.but(name=f"{it.name} too", cost=2.0) for it in actions]
    thread = Thread(
        lambda graph, *args: graph.invoke(*args), actions, sensors=[sensor], parallel=False
    )
    result = thread.start(goal("f4 f5", policy=GoalPolicy(30)), order_id=1, user_id=1)
    while "__interrupt__" in result:
        shown = [key for key in question(result)["arguments"] if key in keys]
        if rng.random() < 0.2:
            thread.update(**{rng.choice(keys): rng.randint(1, 3)})
        changes = shown and rng.random() < 0.3
        result = thread.answer(edit(**{rng.choice(shown): rng.randint(1, 3)}) if changes else "yes")
    assert not faults
    assert len(deeds) == len(set(deeds))
    assert result["status"] in ("goal_achieved", "no_plan")
