"""What a subgoal asks for, what it shares, and what becomes of it."""

from dataclasses import dataclass
from datetime import timedelta

import pytest

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    ConstraintSpec,
    DefinitionError,
    GoalSpec,
    GoapGraph,
    MultiGoal,
    SoftGoal,
    Subgoal,
    plan,
)
from tests.subgoals.desk import Desk, reached, statuses

REFUNDED = {"refunded": True}


def each(orders, **options):
    return Subgoal("refunds", REFUNDED, for_each={"order_id": orders}, **options)


def edit(**arguments):
    return {"decisions": [{"type": "edit", "edited_action": {"args": arguments}}]}


def lookup(desk):
    def details(order_id):
        return {"total": order_id * 100}

    return desk.action("look", details, gives="details", read_only=True)


def test_the_value_is_the_result_one_output_several_or_true(desk):
    actions = [
        desk.action("double", lambda n: 2 * n, gives="twice"),
        desk.action("square", lambda n: n * n, gives="squared"),
        desk.action("note", lambda n: {"n": n}),
        desk.action("mark", lambda n: None, effects={"marked": True}),
    ]
    goal = [
        Subgoal("call", call="note", inputs={"n": 1}),
        Subgoal("one", outputs=["twice"], inputs={"n": 2}),
        Subgoal("both", outputs=["twice", "squared"], inputs={"n": 3}),
        Subgoal("fact", {"marked": True}, inputs={"n": 4}),
    ]
    assert reached(desk.run(actions, goal, {"n": 9})) == {
        "n": 9,
        "call": {"n": 1},
        "one": 4,
        "both": {"twice": 6, "squared": 9},
        "fact": True,
    }


def test_each_call_that_is_asked_for_is_made(desk):
    goal = [
        Subgoal("twice", call="ping", for_each={"host": ["a", "a"]}),
        Subgoal("again", call="ping", inputs={"host": "a"}),
    ]
    reached(desk.run([desk.action("ping", lambda host: None, qos=FIRE_ONCE)], goal))
    assert desk.called("ping") == ["a"] * 3


def test_a_call_is_not_repeated_when_its_list_grows_at_the_front():
    desk = Desk()
    send = desk.action("send", lambda to: None, qos=FIRE_ONCE)

    def sensor(state):
        return {"people": ["new", "a", "b"] if desk.calls else ["a", "b"]}

    reached(
        desk.run(
            [send], [Subgoal("sent", call="send", for_each={"to": "people"})], sensors=[sensor]
        )
    )
    assert sorted(desk.called("send")) == ["a", "b", "new"]


def test_an_input_stands_in_for_an_output(desk):
    actions = [*desk.shop(), desk.action("latest", lambda: 7, gives="order_id")]
    reached(desk.run(actions, [each([1])]))
    assert (desk.called("latest"), desk.called("refund")) == ([], [1])


def test_objects_of_two_classes_with_equal_fields_are_two_inputs():
    @dataclass
    class Cat:
        name: str

    @dataclass
    class Dog:
        name: str

    desk = Desk("specs")
    kind = desk.action("kind", lambda pet: type(pet).__name__, gives="kind")
    pets = Subgoal("kinds", outputs=["kind"], for_each={"pet": [Cat("x"), Dog("x")]})
    assert reached(desk.run([kind], [pets]))["kinds"] == ["Cat", "Dog"]


@pytest.mark.parametrize("needs", [{}, {"checked": False}])
def test_the_hosts_check_of_its_own_order_clears_no_other(desk, needs):
    login, _, refund = desk.shop()
    effects = {"is_fraud": False, "checked": True}
    check = desk.action("check", lambda order_id: {"is_fraud": order_id == 13}, needs, effects)
    world = {"order_id": 1, "is_fraud": False, "checked": False}
    assert desk.run([login, check, refund], [each([13])], world)["status"] == "no_plan"
    assert desk.called("refund") == []


def test_sharing_that_shows_only_at_run_time(desk):
    actions = [
        desk.action("owner", lambda order_id: "ann", gives="user", read_only=True),
        desk.action("profile", lambda user: user.upper(), gives="profile", read_only=True),
    ]
    goal = [Subgoal("all", outputs=["profile"], for_each={"order_id": [1, 2, 3]})]
    assert reached(desk.run(actions, goal))["all"] == ["ANN"] * 3
    assert desk.called("profile") == ["ann"]


def test_one_call_that_serves_all_beats_one_for_each(desk):
    approved = {"approved": True}
    actions = [
        desk.action("approve", lambda order_id: None, effects=approved, cost=2),
        desk.action("approve_all", effects=approved, cost=5),
        desk.action("refund", lambda order_id: None, approved, REFUNDED),
    ]
    found = plan({}, GoalSpec(subgoals=[each([1, 2, 3])]), actions)
    assert (found.total_cost, found.optimal) == (8, True)
    reached(desk.run(actions, [each([1, 2, 3])]))
    assert desk.names == ["approve_all", "refund", "refund", "refund"]


# Expressions that read what steps fetch.


def test_bind_reads_what_is_fetched_for_the_item(desk):
    refund = desk.action("refund", lambda order_id, amount: None, effects=REFUNDED)
    goal = [each([1, 2], bind={"amount": "details.total"})]
    reached(desk.run([lookup(desk), refund], goal, {"order_id": 9, "details": {"total": 900}}))
    assert desk.called("refund") == [(1, 100), (2, 200)]


def test_when_reads_what_is_fetched_for_the_item(desk):
    result = desk.run([lookup(desk), *desk.shop()], [each([1, 2, 3], when="details.total > `100`")])
    assert reached(result)["refunds"] == [None, True, True]
    assert statuses(result, "refunds") == ["skipped", "reached", "reached"]
    assert result["replan_count"] == 0


def test_an_item_whose_when_cant_be_fetched_is_unmet_alone(desk):
    look = desk.action("look", lambda order_id: {"total": 1 / order_id}, gives="details")
    goal = [each([0, 1], when="details.total", optional=True)]
    result = desk.run([look, *desk.shop()], goal)
    assert reached(result)["refunds"] == [None, True]
    assert "division by zero" in result["subgoals"]["refunds"][0]["reason"]


def test_the_list_is_fetched_with_the_subgoals_inputs(desk):
    orders = desk.action("orders", lambda user: {"ann": [1, 2], "bo": [3]}[user], gives="orders")
    reached(
        desk.run([orders, *desk.shop()], [each("orders", inputs={"user": "ann"})], {"user": "bo"})
    )
    assert desk.called("refund") == [1, 2]


@pytest.mark.parametrize("when", ["wanted", lambda wanted: wanted])
def test_a_skipped_list_is_not_even_fetched(desk, when):
    actions = [desk.action("orders", lambda: [1], gives="orders"), *desk.shop()]
    result = desk.run(actions, [each("orders", when=when)], {"wanted": False})
    assert (reached(result)["refunds"], statuses(result, "refunds")) == (None, "skipped")
    assert desk.calls == []


def test_when_may_read_another_subgoal_or_the_item(desk):
    goal = [
        Subgoal("first", outputs=["details"], inputs={"order_id": 1}),
        each([2, 3, 4], when="first.total == `100` && order_id != `3`"),
    ]
    reached(desk.run([lookup(desk), *desk.shop()], goal))
    assert desk.called("refund") == [2, 4]


def test_a_subgoal_is_not_skipped_halfway_by_its_own_step(desk):
    actions = [
        desk.action("close", lambda ticket: None, effects={"open": False}),
        desk.action("tell", lambda ticket: 1 / 0, {"open": False}, {"told": True}),
        desk.action("mail", lambda ticket: None, {"open": False}, {"told": True}, cost=2),
    ]
    goal = [Subgoal("s", {"told": True}, inputs={"ticket": 1}, when="open")]
    assert statuses(desk.run(actions, goal, {"open": True}), "s") == "reached"
    assert desk.names == ["close", "tell", "mail"]


# Edits.


def test_an_edit_changes_only_its_own_item(desk):
    actions = [
        desk.action("quote", lambda amount: amount / 10, gives="fee", read_only=True),
        desk.action("open", lambda user: None, effects={"opened": True}),
        desk.action(
            "pay",
            lambda user, amount, fee: None,
            {"opened": True},
            {"paid": True},
            require_human_approval=True,
        ),
    ]

    def answer(question):
        arguments = question["arguments"]
        return edit(amount=50) if (arguments["user"], arguments["amount"]) == ("b", 10) else True

    goal = [Subgoal("all", {"paid": True}, for_each={"user": list("abc")}, inputs={"amount": 10})]
    reached(desk.run(actions, goal, answer=answer))
    assert desk.called("pay") == [("a", 10, 1), ("b", 50, 5), ("c", 10, 1)]
    assert desk.called("open") == list("abc")


def test_an_edit_that_changes_nothing_else_is_not_asked_about_again(desk):
    pay = desk.action("pay", lambda user, amount: None, require_human_approval=True)
    goal = [Subgoal("all", call="pay", for_each={"user": list("ab")}, inputs={"amount": 10})]
    answers = iter([edit(amount=5), True])
    reached(desk.run([pay], goal, answer=lambda question: next(answers)))
    assert desk.called("pay") == [("a", 5), ("b", 10)]


def test_an_edit_repeats_no_deed_that_two_subgoals_shared(desk):
    held = {"held": True}
    actions = [
        desk.action("hold", lambda order_id: None, effects=held),
        desk.action("cancel", lambda order_id: None, held, {"cancelled": True}),
        desk.action("refund", lambda order_id: None, held, REFUNDED, require_human_approval=True),
    ]
    goal = [each([1], optional=True), Subgoal("c", {"cancelled": True}, inputs={"order_id": 1})]
    result = desk.run(actions, goal, answer=lambda question: edit(order_id=2))
    assert desk.calls == [("hold", 1), ("cancel", 1)]
    assert "stale" in result["subgoals"]["refunds"][0]["reason"]


def test_an_item_that_is_edited_to_a_fraud_is_checked_again(desk):
    answers = iter([edit(order_id=13), True])
    actions = desk.shop(require_human_approval=True)
    result = desk.run(actions, [each([1, 2], optional=True)], answer=lambda it: next(answers))
    assert (reached(result)["refunds"], desk.called("refund")) == ([None, True], [2])


def test_items_that_replace_a_common_input_each_have_their_own(desk):
    add = desk.action("add", lambda cart, item: [*cart, item], None, {"added": True}, "cart")
    carts = Subgoal(
        "all", {"added": True}, outputs=["cart"], inputs={"cart": []}, for_each={"item": [1, 2]}
    )
    assert reached(desk.run([add], [carts]))["all"] == [[1], [2]]


# Failures.


def test_a_required_item_that_fails_ends_the_run(desk):
    result = desk.run(desk.shop(), [each([1, 13])])
    assert result["status"] == "no_plan"
    assert "the subgoal 'refunds'" in result["reason"]
    assert "'check' found that 'is_fraud' is true" in result["reason"]
    assert "<" not in result["reason"] and "@" not in result["reason"]
    assert statuses(result, "refunds")[1] == "unmet"


@pytest.mark.parametrize("optional", [False, True])
@pytest.mark.parametrize(
    ("orders", "cause"),
    [("123", "gave a str"), ({"a": 1}, "gave a dict"), ([1, 2, 3], "3 items, and max_items is 2")],
)
def test_a_bad_list_that_arrives_is_refused_by_name(desk, orders, cause, optional):
    actions = [desk.action("orders", lambda: orders, gives="orders"), *desk.shop()]
    result = desk.run(actions, [each("orders", max_items=2, optional=optional)])
    assert (result["status"], desk.names) == ("goal_achieved" if optional else "failed", ["orders"])
    reason = result["subgoals"]["refunds"]["reason"]
    assert "Subgoal 'refunds'" in reason and cause in reason


def test_a_bad_list_that_is_known_is_refused_before_any_call():
    desk, goal = Desk(), GoalSpec({"logged_in": True}, subgoals=[each("orders")])
    with pytest.raises(DefinitionError, match="Subgoal 'refunds': for_each needs a list"):
        plan({"orders": 5}, goal, desk.shop())
    assert "Subgoal 'refunds'" in desk.run(desk.shop(), goal, {"orders": 5})["reason"]
    assert "'orders'" in desk.run(desk.shop(), goal)["reason"]
    assert desk.calls == []


def test_a_list_past_the_limit_on_actions_is_refused_at_once():
    goal = GoalSpec(subgoals=[each("orders", max_items=10**9)])
    with pytest.raises(DefinitionError, match=r"Subgoal 'refunds'.*limit"):
        plan({"orders": range(10**8)}, goal, Desk().shop())


def test_an_output_that_nothing_gives_has_no_plan():
    desk, goal = Desk(), GoalSpec(subgoals=[Subgoal("s", outputs=["detials"])])
    assert plan({}, goal, [lookup(desk)]) is None
    reason = desk.run([lookup(desk)], goal)["reason"]
    assert "needs 'detials'" in reason and "<" not in reason


def test_an_expected_value_is_checked_in_a_shared_step(desk):
    actions = [*desk.shop(), desk.action("latest", lambda: 7, gives="order_id")]
    result = desk.run(actions, [Subgoal("s", REFUNDED, expected={"order_id": 8})])
    assert (result["status"], desk.called("refund")) == ("failed", [])
    both = [Subgoal(f"s{it}", REFUNDED, expected={"order_id": it}) for it in (8, 7)]
    with pytest.raises(DefinitionError, match="Two values are expected for 'order_id'"):
        desk.run(actions, both)
    assert desk.called("refund") == []


@pytest.mark.parametrize(
    ("subgoals", "message"),
    [
        ([Subgoal("a", REFUNDED, inputs={"orderid": 1})], "'a'.*reads 'orderid'.*'order_id'"),
        ([Subgoal("refunded", call="login")], "'refunded'.*already a key"),
        ([Subgoal("taken", call="login")], "'taken'.*already a key"),
        ([Subgoal("a", call="logn")], "'a'.*no action.*'login'"),
        ([Subgoal("a", call="login")] * 2, "named 'a'"),
        ([Subgoal("order_id", call="check")], "cycle: 'order_id' reads 'order_id'"),
        ([Subgoal(x, call="check", bind={"order_id": y}) for x, y in ("ab", "ba")], "cycle"),
    ],
)
def test_a_bad_subgoal_is_refused_before_any_call(subgoals, message):
    desk = Desk()
    with pytest.raises(DefinitionError, match=message):
        GoapGraph(desk.shop()).invoke(GoalSpec(subgoals=subgoals), {"taken": 1})
    assert desk.calls == []


def test_the_goals_of_a_series_cant_use_one_name_twice():
    goal = MultiGoal([GoalSpec(subgoals=[each([it])]) for it in (1, 2)])
    with pytest.raises(DefinitionError, match="named 'refunds'"):
        plan({}, goal, Desk().shop())


# With the rest of a goal.


def test_an_offered_subgoal_is_used_only_when_needed(desk):
    actions = [*desk.shop(), each([1]), desk.action("tell", lambda refunds: refunds, gives="told")]
    assert "refunds" not in reached(desk.run(actions, GoalSpec({"logged_in": True})))
    assert reached(desk.run(actions, GoalSpec(outputs=["told"])))["told"] == [True]


def test_a_series_reaches_its_subgoals_in_order(desk):
    goals = [
        GoalSpec(subgoals=[Subgoal(f"r{it}", REFUNDED, inputs={"order_id": it})]) for it in (2, 1)
    ]
    reached(desk.run(desk.shop(), MultiGoal(goals), parallel=True))
    assert desk.called("refund") == [2, 1]


def test_a_choice_of_goals_falls_back_on_another_subgoal(desk):
    fraud = Subgoal("one", REFUNDED, inputs={"order_id": 13})
    goal = MultiGoal([GoalSpec(subgoals=[fraud]), GoalSpec(subgoals=[each([1, 2])])], "any")
    assert reached(desk.run(desk.shop(), goal))["refunds"] == [True, True]


def test_a_where_sees_the_users_own_actions(desk):
    cap = ConstraintSpec("cost", max=2, where=lambda action: action.name == "refund")
    goal = GoalSpec(subgoals=[each([1, 2, 3], optional=True)], constraints=[cap])
    assert reached(desk.run(desk.shop(), goal))["refunds"] == [True, True, None]


def test_an_item_that_was_given_up_takes_the_room_that_another_left(desk):
    goal = GoalSpec(
        subgoals=[each([13, 1, 2], optional=True)], constraints=[ConstraintSpec("usd", max=2)]
    )
    assert reached(desk.run(desk.shop(resources={"usd": 1}), goal))["refunds"] == [None, True, True]


def test_a_deadline_counts_the_overlap_that_the_run_uses():
    def way(name, seconds, cost):
        options = {"inputs": {"order_id": int}, "duration": timedelta(seconds=seconds)}
        return ActionSpec(name, {}, REFUNDED, cost, **options)

    actions = [way("slow", 10, 1), way("quick", 1, 5)]
    goal = GoalSpec(subgoals=[each([1, 2, 3])], deadline=timedelta(seconds=12))
    assert plan({}, goal, actions).action_names == ["slow"] * 3
    assert sorted(GoapGraph(actions).invoke(goal)["plan"].action_names) == [
        "quick",
        "quick",
        "slow",
    ]


def test_a_soft_goal_stands_beside_subgoals(desk):
    actions = [*desk.shop(), desk.action("thank", effects={"thanked": True})]
    goal = GoalSpec(subgoals=[each([1])], soft_goals=[SoftGoal({"thanked": True}, weight=2)])
    assert reached(desk.run(actions, goal))["thanked"]


def test_a_large_catalog_gives_the_same_plan():
    others = [
        ActionSpec(f"t{it}", inputs={"order_id": int}, outputs=[f"o{it}"], resources={"gpu": 1})
        for it in range(300)
    ]
    goal = GoalSpec(
        outputs=["o7"], subgoals=[each([1])], constraints=[ConstraintSpec("gpu", max=1)]
    )
    found = plan({"order_id": 5}, goal, [*others, *Desk().shop()])
    assert sorted(found.action_names) == ["check", "login", "refund", "t7"]
    goal = GoalSpec(subgoals=[each([1])], constraints=[ConstraintSpec("gpu", max=1)])
    assert len(plan({}, goal, [*others, *Desk().shop()]).steps) == 3


def test_an_offered_subgoal_never_reads_the_runs_key_in_place_of_anothers_own():
    desk = Desk()
    inner = Subgoal("inner", outputs=["details"], bind={"order_id": "n"})
    actions = [lookup(desk), inner, desk.action("use", lambda inner, n: None)]
    with pytest.raises(DefinitionError, match=r"'outer' has its own 'n'.*subgoal 'inner'"):
        desk.run(actions, [Subgoal("outer", call="use", for_each={"n": [1, 2]})], {"n": 9})


@pytest.mark.parametrize(
    "own", [{"for_each": {"password": ["hunter22"]}}, {"bind": {"password": "typed"}}]
)
def test_an_item_or_a_bound_value_may_be_a_secret(desk, own):
    login = desk.action("login", lambda password: int(password))
    result = desk.run([login], [Subgoal("s", call="login", **own)], {"typed": "hunter22"})
    assert "invalid literal" in result["reason"]
    assert "hunter22" not in f"{result['reason']} {result['subgoals']}"


def test_each_item_orders_its_steps_so_that_nothing_goes_stale(desk):
    actions = [
        desk.action("check", lambda draft: None, effects={"ok": True}, read_only=True),
        desk.action("rewrite", lambda draft: draft + "+", None, {"new": True}, "draft"),
        desk.action("publish", lambda draft: None, {"ok": True, "new": True}, {"out": True}),
    ]
    reached(desk.run(actions, [Subgoal("s", {"out": True}, for_each={"draft": ["a", "b"]})]))
    assert desk.called("check") == desk.called("publish") == ["a+", "b+"]


def test_the_steps_of_an_item_that_is_given_up_are_undone(desk):
    booked = {"booked": True}
    actions = [
        desk.action("book", lambda n: None, None, booked, undo=desk.action("free", lambda n: None)),
        desk.action("pay", lambda n: 1 / n, booked, gives="receipt"),
    ]
    reached(
        desk.run(
            actions, [Subgoal("s", outputs=["receipt"], for_each={"n": [1, 0]}, optional=True)]
        )
    )
    assert desk.called("free") == [0]
