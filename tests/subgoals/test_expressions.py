"""Expressions, bound arguments and conditions."""

from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from langgoap import (
    ActionSpec,
    DefinitionError,
    GoalPolicy,
    GoalSpec,
    SoftGoal,
    Subgoal,
    condition,
    plan,
)
from tests.subgoals.desk import Desk, reached

DONE = {"done": True}


@dataclass
class Address:
    zip: str
    floor: int = 1


class User(BaseModel):
    name: str
    addresses: list[Address]

    def secret(self):
        return "hidden"


USER = User(name="ann", addresses=[Address("2", 5), Address("1")])


def bound_to(source, **world):
    desk = Desk("specs")
    use = desk.action("use", lambda value: None, effects=DONE, bind={"value": source})
    result = desk.run([use], GoalSpec(DONE), world)
    return desk.called("use")[0] if desk.calls else result["reason"]


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("user.addresses[0].zip", "2"),
        ("user.addresses[?floor > `1`].zip", ["2"]),
        ("sort_by(user.addresses, &zip)[0]", Address("1")),
        ("{who: user.name, n: length(pair)}", {"who": "ann", "n": 2}),
        ("user.addresses[1].*", ["1", 1]),
        ("keys(user)", ["name", "addresses"]),
        ("pair[-1]", 2),
        ("join('-', user.addresses[].zip)", "2-1"),
        ("`0`", 0),
        (lambda user, pair: user.name * pair[1], "annann"),
        (lambda user, times=3: user.name * times, "annannann"),
        (lambda pair=(): len(pair), 2),
    ],
)
def test_an_expression_looks_into_models_dataclasses_and_lists(source, value):
    assert bound_to(source, user=USER, pair=(1, 2)) == value


@pytest.mark.parametrize(
    "source", ["user.phone", "user.secret", "user.__class__", "user.name.upper"]
)
def test_an_expression_that_gives_nothing_is_a_failure_with_no_call(source):
    assert f"argument 'value', and {source!r} gave nothing" in bound_to(source, user=USER)


def test_an_expression_that_raises_does_not_quote_the_value():
    reason = bound_to("abs(user.name)", user=USER)
    assert "abs() takes number" in reason and "ann" not in reason.replace("cannot", "")


def test_a_function_cant_change_the_state():
    hits = [1, 2]
    assert (bound_to(lambda hits: hits.pop(), hits=hits), hits) == (2, [1, 2])


@pytest.mark.parametrize(
    "source",
    [
        "n" + " | [@, @]" * 60,
        "n" + " | [@, @][]" * 60,
        "n" + " | {a: @, b: @}" * 60,
        "n" + " | to_string([@, @])" * 60,
        "to_string(n)" + " | join(@, [@, @, @, @])" * 60,
        "n | " + "`[1,2,3,4,5,6,7,8,9]`[?" * 20 + "`true`" + "]" * 20,
    ],
    ids=range(6),
)
def test_an_expression_cant_exhaust_time_or_memory(source):
    assert "far more work than the size of what it reads" in bound_to(source, n=1)


def test_an_expression_may_do_much_with_a_large_value():
    hits = [{"url": str(it), "score": it} for it in range(5000)]
    source = "sort_by(hits[?score >= `1` && url != ''], &score)[].{to: url, all: @} | length(@)"
    assert bound_to(source, hits=hits) == 4999


@pytest.mark.parametrize("field", ["bind", "for_each", "when"])
@pytest.mark.parametrize(
    "source",
    [
        "a[",
        "",
        "lenght(a)",
        "length(a, b)",
        "@",
        "(" * 4000 + "a" + ")" * 4000,
        "a" * 10_001,
        7,
        lambda *a: a,
    ],
    ids=range(9),
)
def test_a_bad_expression_is_refused_by_name(field, source):
    with pytest.raises(DefinitionError, match=f"Subgoal 's': {field}"):
        Subgoal("s", call="f", **{field: source if field == "when" else {"x": source}})


def test_the_keys_that_it_reads_are_fetched_first(desk):
    actions = [
        desk.action("who", lambda name: User(name=name, addresses=[Address(name)]), gives="user"),
        desk.action("ship", lambda zip: None, effects=DONE, bind={"zip": "user.addresses[0].zip"}),
    ]
    people = {"people": [{"name": "a"}, {"name": "b"}]}
    each = Subgoal("all", DONE, for_each={"person": "people"}, bind={"name": "person.name"})
    reached(desk.run(actions, [each], people))
    assert desk.called("ship") == ["a", "b"]


@condition
def refundable(order, amount=0):
    """A refund can't pass the order's total."""
    return amount <= order["total"]


def refunding(desk, **options):
    return [
        refundable,
        desk.action("look", lambda order_id: {"total": order_id}, gives="order", read_only=True),
        desk.action("refund", lambda order_id, amount: None, {"refundable": True}, DONE, **options),
    ]


def test_a_condition_that_fails_gives_its_docstring(desk):
    result = desk.run(refunding(desk), GoalSpec(DONE), {"order_id": 5, "amount": 6})
    assert (result["status"], desk.names) == ("no_plan", ["look"])
    assert "A refund can't pass the order's total." in result["reason"]


def test_a_condition_is_asked_for_each_item(desk):
    each = Subgoal("all", DONE, inputs={"amount": 6}, for_each={"order_id": [5, 7]}, optional=True)
    result = desk.run(refunding(desk), [each])
    assert (reached(result)["all"], desk.called("refund")) == ([None, True], [(7, 6)])
    assert "can't pass" in result["subgoals"]["all"][0]["reason"]


def test_a_condition_sees_a_bound_argument(desk):
    actions = refunding(desk, bind={"amount": "asked"})
    assert (
        desk.run(actions, GoalSpec(DONE), {"order_id": 5, "amount": 1, "asked": 6})["status"]
        == "no_plan"
    )


@pytest.mark.parametrize("world", [{"order": None}, {"order": {"total": 1}, "refundable": True}])
def test_a_condition_that_raises_does_not_hold_and_the_state_cant_set_it(world):
    assert plan({"amount": 5, **world}, GoalSpec({"refundable": True}), [refundable]) is None


def test_no_action_can_set_a_condition():
    with pytest.raises(DefinitionError, match="which is a condition"):
        plan({}, GoalSpec(DONE), [refundable, ActionSpec("cheat", {}, {"refundable": True})])


@pytest.mark.parametrize("is_soft", [False, True])
def test_a_goal_may_ask_for_a_condition(desk, is_soft):
    wish = {"refundable": True}
    goal = GoalSpec(soft_goals=[SoftGoal(wish, 5)]) if is_soft else GoalSpec(wish)
    reached(desk.run(refunding(desk), goal, {"order_id": 5, "amount": 1}))
    assert desk.names == ["look"]


def test_a_condition_on_facts_is_planned_for_each_item(desk):
    @condition
    def trusted(tier):
        return tier in ("gold", "silver")

    actions = [
        trusted,
        desk.action("bronze", lambda user: None, effects={"tier": "bronze"}),
        desk.action("silver", lambda user: None, effects={"tier": "silver"}, cost=2),
        desk.action("lend", lambda user: None, {"trusted": True}, DONE),
    ]
    reached(desk.run(actions, [Subgoal("all", DONE, for_each={"user": [1, 2]})]))
    assert desk.names == ["silver", "lend"] * 2


def test_each_item_has_its_own_counter():
    @condition
    def full(level, size):
        return level >= size

    def pour(state):
        return {"level": state["level"] + 1}

    actions = [full, ActionSpec("pour", {}, pour, effect_keys=["level"], inputs={"size": int})]
    goal = [Subgoal("all", {"full": True}, for_each={"size": [2, 3]})]
    result = Desk().run(actions, goal, {"level": 0})
    assert (reached(result)["all"], len(result["execution_history"])) == ([True, True], 5)


def test_a_condition_is_not_assumed_again_for_a_step_with_equal_arguments(desk):
    look = refunding(desk)[1]
    other = desk.action(
        "archive", lambda order_id: {"total": 9}, gives="order", cost=3, read_only=True
    )
    reached(desk.run([*refunding(desk), other], GoalSpec(DONE), {"order_id": 5, "amount": 6}))
    assert desk.names == [look.name, "archive", "refund"]


@pytest.mark.parametrize("asked", [{"good": True}, DONE])
def test_each_item_has_its_own_tries_at_a_condition(desk, asked):
    @condition
    def good(review):
        return review >= 10

    actions = [
        good,
        desk.action("review", lambda draft: draft, gives="review", read_only=True),
        desk.action("revise", lambda draft, review: draft + 1, gives="draft"),
        desk.action("publish", needs={"good": True}, effects=DONE),
    ]
    each = Subgoal("all", asked, for_each={"draft": [8, -10, -20, -30, 9]}, optional=True)
    result = desk.run(actions, GoalSpec(subgoals=[each], policy=GoalPolicy(max_replans=2)))
    assert reached(result)["all"] == [True, None, None, None, True]
    assert len(desk.called("revise")) == 2 * 4 + 1
