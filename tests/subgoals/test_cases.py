"""Several things in one run."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from threading import Barrier

import pytest

from langgoap import ActionSpec, ConstraintSpec, GoalSpec, Subgoal, condition, plan
from tests.subgoals.desk import Desk, reached, statuses

URLS = "abcdefgh"
REFUNDED = {"refunded": True}


def refunds(orders, as_list, **options):
    if as_list:
        return [Subgoal("refunds", REFUNDED, for_each={"order_id": orders}, **options)]
    return [Subgoal(f"r{it}", REFUNDED, inputs={"order_id": it}, **options) for it in orders]


def summaries(**options):
    return Subgoal("summaries", outputs=["summary"], for_each={"url": "hits[].url"}, **options)


def report(cap=None):
    caps = [] if cap is None else [ConstraintSpec("cost_usd", max=cap)]
    return GoalSpec(outputs=["report"], constraints=caps)


def pages(urls):
    return [f"PAGE {it.upper()}" for it in urls]


@pytest.mark.parametrize("as_list", [False, True])
def test_h1_one_login_three_checks_two_refunds(desk, as_list):
    result = desk.run(desk.shop(), refunds([1, 2, 13], as_list, optional=True))
    world, told = reached(result), result["subgoals"]
    assert desk.called("login") == [()]
    assert sorted(desk.called("check")) == [1, 2, 13]
    assert desk.called("refund") == [1, 2]
    values = world["refunds"] if as_list else [world[it] for it in ("r1", "r2", "r13")]
    assert values == [True, True, None]
    fraud = told["refunds"][2] if as_list else told["r13"]
    assert fraud["status"] == "unmet"
    assert "'is_fraud' is true" in fraud["reason"]


def test_h2_two_subgoals_share_one_lookup(desk):
    actions = [
        desk.action("look", lambda order_id: {"total": order_id}, gives="details", read_only=True),
        desk.action("cancel", lambda details: None, effects={"cancelled": True}),
        desk.action("refund", lambda details, note: None, effects=REFUNDED),
    ]
    goal = [
        Subgoal("a", {"cancelled": True}, inputs={"order_id": 1}),
        Subgoal("b", REFUNDED, inputs={"order_id": 1, "note": "late"}),
    ]
    reached(desk.run(actions, goal))
    assert desk.names == ["look", "cancel", "refund"]


def test_h3_each_gets_its_own_zip(desk):
    actions = [
        desk.action("login", lambda zip: None, effects={"logged_in": True}),
        desk.action(
            "move", lambda zip: None, {"logged_in": True}, {"moved": True}, bind={"zip": "new_zip"}
        ),
    ]
    world = reached(desk.run(actions, GoalSpec({"moved": True}), {"zip": "old", "new_zip": "new"}))
    assert desk.calls == [("login", "old"), ("move", "new")]
    assert world["zip"] == "old"


def test_h4_lookups_overlap_and_the_search_gets_both(desk):
    together = Barrier(1 if desk.way == "resumed" else 2, timeout=20)

    def airport(city):
        together.wait()
        return {"skyId": city[:3]}

    actions = [
        desk.action("airport", airport, gives="airport", read_only=True),
        desk.action("flights", lambda origin, to: [origin, to], gives="found", read_only=True),
    ]
    goal = [
        Subgoal("a", outputs=["airport"], inputs={"city": "London"}),
        Subgoal("b", outputs=["airport"], inputs={"city": "Paris"}),
        Subgoal("trip", outputs=["found"], bind={"origin": "a.skyId", "to": "b.skyId"}),
    ]
    result = desk.run(actions, goal)
    assert reached(result)["trip"] == ["Lon", "Par"]
    assert result["replan_count"] == 0


def test_h5_one_of_eight_fetches_fails(desk):
    result = desk.run([*desk.research(URLS, down="c"), summaries()], report())
    assert reached(result)["report"] == pages(URLS)
    assert (sorted(desk.called("fetch")), desk.called("mirror")) == (list(URLS), ["c"])
    assert statuses(result, "summaries") == ["reached"] * 8
    assert result["blacklisted_actions"] == []


def test_h6_no_hits_give_an_empty_list(desk):
    result = desk.run([*desk.research(""), summaries()], report())
    assert reached(result)["report"] == result["subgoals"]["summaries"] == []


def test_h6_a_hit_twice_is_fetched_once(desk):
    assert reached(desk.run([*desk.research("aba"), summaries()], report()))["report"] == pages(
        "aba"
    )
    assert sorted(desk.called("fetch")) == ["a", "b"]


def test_h6_optional_items_take_what_the_cap_covers(desk):
    result = desk.run([*desk.research(URLS, price=0.1), summaries(optional=True)], report(0.5))
    assert reached(result)["report"] == [*pages("abcde"), None, None, None]
    assert statuses(result, "summaries") == ["reached"] * 5 + ["unmet"] * 3
    assert "cost_usd" in result["subgoals"]["summaries"][7]["reason"]


def test_h6_required_items_that_pass_the_cap_do_not_start(desk):
    result = desk.run([*desk.research(URLS, price=0.1), summaries()], report(0.5))
    assert (result["status"], desk.names) == ("no_plan", ["search"])
    assert "cost_usd" in result["reason"]


def test_h6_no_finished_item_is_repeated_after_a_kill(tmp_path):
    def attempt():
        command = [sys.executable, "-m", "tests.subgoals.killed", tmp_path]
        return subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[2])

    assert attempt().returncode == -signal.SIGKILL
    assert json.loads(attempt().stdout) == pages(URLS)
    assert (tmp_path / "fetched").read_text() == "abcddefgh"


@pytest.mark.parametrize("in_a_subgoal", [False, True])
def test_h7_three_reviews_of_three_drafts(desk, in_a_subgoal):
    @condition
    def good(review):
        """It must score 0.8."""
        return review >= 0.8

    scores = {"v": 0.5, "v+": 0.7, "v++": 0.85}
    actions = [
        good,
        desk.action("review", lambda draft: scores[draft], gives="review", read_only=True),
        desk.action("revise", lambda draft, review: draft + "+", gives="draft"),
        desk.action("publish", lambda draft: None, {"good": True}, {"published": True}),
    ]
    if in_a_subgoal:
        reached(desk.run(actions, [Subgoal("s", {"published": True}, inputs={"draft": "v"})]))
    else:
        reached(desk.run(actions, GoalSpec({"published": True}), {"draft": "v"}))
    assert desk.called("review") == ["v", "v+", "v++"]
    assert desk.called("publish") == ["v++"]


def test_h8_ten_mines_then_buy(desk):
    @condition
    def rich(gold):
        return gold >= 10

    mine = ActionSpec("mine", {}, lambda state: {"gold": state["gold"] + 1}, effect_keys=["gold"])
    actions = [rich, mine, desk.action("buy", needs={"rich": True}, effects={"bought": True})]
    found = plan({"gold": 0}, GoalSpec({"bought": True}), actions)
    assert (found.action_names, found.optimal) == (["mine"] * 10 + ["buy"], True)
    result = desk.run(actions, GoalSpec({"bought": True}), {"gold": 0})
    assert (reached(result)["gold"], result["replan_count"]) == (10, 0)


@pytest.mark.parametrize("as_list", [False, True])
def test_h9_a_no_stops_only_its_own_refund(desk, as_list):
    desk_actions = desk.shop(require_human_approval=True)
    goal = refunds([1, 2, 3], as_list, optional=True)
    reached(desk.run(desk_actions, goal, answer=lambda it: it["arguments"]["order_id"] != 2))
    assert [it["arguments"] for it in desk.questions] == [{"order_id": it} for it in (1, 2, 3)]
    assert desk.called("refund") == [1, 3]


@pytest.mark.parametrize("parallel", [True, "read_only"])
def test_h10_never_two_drained_at_once(desk, parallel):
    def step(name, needs, effects):
        return desk.action(name, lambda service: None, needs, effects, about={"lock": []})

    actions = [
        step("drain", {"lock": "free"}, {"lock": "held", "live": False}),
        step("upgrade", {"live": False}, {"upgraded": True}),
        step("restore", {"lock": "held", "live": False}, {"lock": "free", "live": True}),
    ]
    each = Subgoal("all", {"upgraded": True, "live": True}, for_each={"service": list("abc")})
    reached(desk.run(actions, [each], {"lock": "free"}, parallel=parallel))
    assert desk.names == ["drain", "upgrade", "restore"] * 3
    assert desk.called("drain") == desk.called("upgrade") == desk.called("restore") == list("abc")


@pytest.mark.parametrize("parallel", [True, "read_only"])
def test_h11_two_selects_take_two_confirms(desk, parallel):
    actions = [
        desk.action("select", lambda order_id: None, effects={"selected": True}),
        desk.action("confirm", needs={"selected": True}, effects={"confirmed": True}),
    ]
    each = Subgoal("all", {"confirmed": True}, for_each={"order_id": [1, 2]})
    reached(desk.run(actions, [each], parallel=parallel))
    assert desk.names.count("confirm") == 2
    if parallel != True:  # noqa: E712
        assert desk.calls == [("select", 1), ("confirm",), ("select", 2), ("confirm",)]


@pytest.mark.parametrize(("parallel", "most"), [(False, 5), ("read_only", 5 + 32)])
def test_h12_a_provider_that_is_down_is_avoided(parallel, most):
    desk, urls = Desk("specs"), [str(it) for it in range(1000)]
    actions = [*desk.research(urls, down=set(urls)), summaries()]
    assert reached(desk.run(actions, report(), parallel=parallel))["report"] == pages(urls)
    assert 5 <= len(desk.called("fetch")) <= most
