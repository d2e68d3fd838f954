"""An explanation names the cause, and quotes no value from the state."""

from dataclasses import replace
from datetime import timedelta

import pytest

from langgoap import ActionSpec, ConstraintSpec, DefinitionError, GoalSpec, MultiGoal, explain
from tests.planning.shorthand import act, goal

SHOP = [
    act("fast: -> draft", 1, usd=5, tokens=1),
    act("fine: -> draft", 4, usd=2, tokens=8),
    act("post: draft -> url"),
    act("stuck: never -> url"),
]
SLOW = replace(act("slow: -> x"), duration=timedelta(seconds=90))
FLOOR = GoalSpec({"url": True}, constraints=[ConstraintSpec("usd", min=7)])
NO_PLAN = [
    (goal("url", usd=1), SHOP, (), "usd (at most 1): the least that would do is 2."),
    (
        goal("url", usd=3, tokens=2),
        SHOP,
        (),
        "within the other bounds: the least that would do is 5",
    ),
    (goal("url", usd=1, tokens=0), SHOP, (), "tokens (at most 0): the least that would do is 1."),
    (FLOOR, SHOP, (), "the most that a plan reaches is 5."),
    (
        GoalSpec({"x": True}, deadline=timedelta(minutes=1)),
        [SLOW],
        (),
        "the deadline of 1 minute: the least that would do is 90 seconds",
    ),
    (
        goal("url"),
        SHOP,
        ["fast", "fine"],
        "'fast' and 'fine', which would give it, are blacklisted",
    ),
    (goal("url", usd=3), SHOP, ["fine"], "a plan with the blacklisted 'fine'"),
    (goal("!url"), SHOP, (), "not in the state, and the actions set it only to True"),
    (goal("x"), [act("a: y -> x"), act("b: x -> y")], (), "on its own result"),
    (goal("x y"), [act("a: -> x !y"), act("b: -> y !x")], (), "effects on 'x' and 'y'"),
    (goal("x"), [replace(SLOW, uses={"gpu": 2})], (), "'slow', which would give it, uses 2"),
    (GoalSpec(outputs=["gists"]), [ActionSpec("a", outputs=["gist"])], (), "Did you mean 'gist'?"),
    (MultiGoal([goal("p"), goal("q")], "any"), SHOP, (), "For goal 2: The goal needs q = True"),
]


@pytest.mark.parametrize(("wanted", "actions", "barred", "words"), NO_PLAN)
def test_why_there_is_no_plan(wanted, actions, barred, words):
    found = explain({}, wanted, actions, blacklisted_actions=barred)
    assert found.plan is None and words in str(found)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (None, "The best plan is 'fast', then 'post', at a cost of 2."),
        (
            "fast",
            "because 'post' needs 'draft'. Without it, the best plan is 'fine', then 'post', at a "
            "cost of 5.",
        ),
        ("post", "because the goal needs 'url'. There is no plan without it."),
        ("fine", "The best plan through it is 'fine', then 'post', at a cost of 5."),
        ("stuck", "No plan can hold it. It takes 'stuck', which needs never = True, but"),
    ],
)
def test_one_action(name, words):
    assert words in str(explain({}, goal("url"), SHOP, name))


def test_an_unknown_action():
    with pytest.raises(DefinitionError, match="Did you mean 'post'"):
        explain({}, goal("url"), SHOP, "psot")


def test_a_missing_input():
    refund = ActionSpec("refund", effects={"done": True}, inputs={"order_id": int})
    text = str(explain({"orderid": 1}, goal("done"), [refund]))
    assert "'refund' needs the input 'order_id'" in text and "Did you mean 'orderid'?" in text


def test_no_value_of_the_state_is_quoted():
    text = str(explain({"never": "hunter2"}, goal("url"), SHOP, blacklisted_actions=["post"]))
    assert "the state has another value" in text and "hunter2" not in text


def test_a_long_chain_is_cut_short():
    actions = [act(f"step_{i}: s{i} -> s{i + 1}") for i in range(3_000)]
    text = str(explain({}, goal("s3000"), actions))
    assert "2,996 more" in text and "s0 = True" in text and len(text) < 500
