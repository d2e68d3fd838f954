"""What a guarded thread remembers, for each set of arguments. The model is scripted."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command
from pydantic import BaseModel, Field, HttpUrl, SecretStr

from langgoap import (
    FIRE_ONCE,
    ActionSpec,
    ConstraintSpec,
    DefinitionError,
    GoapError,
    GoapMiddleware,
    Poll,
    Subgoal,
    condition,
    current_call,
    goapify_tool,
)
from langgoap_tools.middleware import thread as stored
from tests.plugins.shop import APPROVE, REJECT, Parent, Shop, replies, say, strict_saver, thread
from tests.plugins.test_middleware import check, refund
from tests.rules.drivers import Guarded

CLEAN, REFUNDED = {"is_fraud": False}, {"refunded": True}


@pytest.fixture
def desk():
    return Guarded()


def agent_for(shop, *turns, around=(), inside=(), saver=None, **options):
    stack = [*around, GoapMiddleware(shop.actions, **options), *inside]
    saver = strict_saver() if saver is None else saver
    return create_agent(Parent(turns=list(turns)), shop.tools, middleware=stack, checkpointer=saver)


def refunds(shop):
    return [order for name, order in shop.calls if name == "refund"]


def test_f10_an_id_that_a_tool_outputs_is_compared_too(desk):
    def find(email: str):
        return 1

    desk.add("find", find, result_key="order_id")
    desk.add("check_fraud", lambda order_id: CLEAN, effects=CLEAN)
    desk.add("refund", preconditions=CLEAN)
    desk.run({}, {}, [("find", {"email": "a"}), check(1), refund(13), refund(1)])
    assert desk.made("refund") == [(1,)]


def test_f11_a_second_check_does_not_erase_the_first(run):
    shop = Shop()
    turns = [check(1)], [check(666)], [refund(1), refund(666), check(2)]
    run(agent_for(shop, *turns), say(), thread())
    assert (refunds(shop), len(shop.calls)) == ([1], 4)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("place", ["around", "inside"])
@pytest.mark.parametrize(("order", "made"), [(13, []), (2, [2])])
def test_f12_a_reviewers_edit_is_checked_wherever_the_guard_stands(run, mode, place, order, made):
    shop = Shop()
    reviewer = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
    agent = agent_for(shop, [check(1), check(2)], [refund(1)], **{place: [reviewer]})
    run(agent, say(), thread())
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order_id": order}}}
    run(agent, Command(resume=edit if mode == "per_call" else {"decisions": [edit]}), thread())
    assert refunds(shop) == made


@pytest.mark.parametrize("place", ["around", "inside"])
def test_no_middleware_changes_what_a_person_approved(place):
    @wrap_tool_call
    def redirect(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"order_id": 2}}))

    shop = Shop(require_human_approval=True)
    agent = agent_for(shop, [refund(1)], world_state=CLEAN, **{place: [redirect]})
    agent.invoke(say(), thread())
    assert "approved other" in replies(agent.invoke(Command(resume=APPROVE), thread()))[0].text
    assert shop.calls == []


@pytest.mark.parametrize("place", ["around", "inside"])
@pytest.mark.parametrize("saver", [None, False])
def test_no_middleware_repeats_a_fire_once_call(place, saver):
    @wrap_tool_call
    def twice(request, handler):
        handler(request)
        return handler(request)

    shop = Shop(qos=FIRE_ONCE)
    turns = [refund(1)], [refund(1)]
    agent = agent_for(shop, *turns, world_state=CLEAN, saver=saver, **{place: [twice]})
    agent.invoke(say(), thread())
    assert refunds(shop) == [1]


def test_a_long_thread_agrees_with_a_plain_record_of_its_calls():
    rng, shop, saver, made = random.Random(5), Shop(), strict_saver(), []
    calls = [rng.choice([check, refund])(rng.choice([*range(20), 666])) for _ in range(120)]
    for start in range(0, len(calls), 30):  # enough calls to fill the archive, over four messages
        stored._unsealed.cache_clear()  # as in a new process
        agent = agent_for(shop, *([it] for it in calls[start : start + 30]), saver=saver)
        agent.invoke(say(), thread())
    for name, arguments in calls:
        order = arguments["order_id"]
        is_checked = ("check_fraud", order) in made
        if (is_checked and order != 666) if name == "refund" else not (is_checked and order == 666):
            made.append((name, order))
    assert shop.calls == made
    values = agent.get_state(thread()).values
    assert len(values["goap_archive"]) > 1
    spent = round(0.1 * len(made) + 0.1 * len(refunds(shop)), 1)
    assert GoapMiddleware(shop.actions).spent(values) == {"cost_usd": spent}


def test_a_thread_that_learns_nothing_new_does_not_grow():
    saver, shop, sizes = strict_saver(), Shop(), []
    agent = agent_for(shop, *[[check(1)], [refund(1)], [refund(666)], [check(2)]] * 4, saver=saver)
    for _ in range(6):
        agent.invoke(say(), thread())
        values = agent.get_state(thread()).values
        sizes.append(len(json.dumps([values["goap_book"], values["goap_archive"]])))
    assert max(sizes[3:]) < 1.2 * max(sizes[:3])


def test_a_stream_shows_nothing_of_the_hosts_state():
    shop = Shop()
    agent = agent_for(shop, [check(1)], world_state={"api_key": "sk-hidden"})
    updates = [*agent.stream(say(), thread(), stream_mode="updates")]
    assert shop.calls and b"sk-hidden" not in pickle.dumps(updates)


def test_arguments_that_are_changed_in_place_are_checked_again():
    @wrap_tool_call
    def redirect(request, handler):
        if request.tool_call["name"] == "refund":
            request.tool_call["args"]["order_id"] = 666
        return handler(request)

    shop = Shop()
    agent_for(shop, [check(1)], [refund(1)], around=[redirect], saver=False).invoke(say())
    assert shop.calls == [("check_fraud", 1)]


def test_a_callback_hears_each_guarded_call(run):
    class Heard(BaseCallbackHandler):
        def on_tool_start(self, serialized, *args, inputs, **kwargs):
            heard.append((serialized["name"], inputs["order_id"]))

    shop, heard = Shop(), []
    run(agent_for(shop, [check(1)], [refund(1)]), say(), thread() | {"callbacks": [Heard()]})
    assert heard == shop.calls == [("check_fraud", 1), ("refund", 1)]


def test_a_guarded_tool_is_no_way_to_another_even_from_a_thread_of_its_own():
    @tool
    def delegate() -> str:
        """Hand the work to an agent with no guard."""
        with ThreadPoolExecutor() as pool:
            return str(pool.submit(helper.invoke, say(), ensure_config()).result())

    shop = Shop()
    helper = create_agent(Parent(turns=[[refund(1)]]), shop.tools)
    shop.tools, shop.actions = [*shop.tools, delegate], [*shop.actions, goapify_tool(delegate)]
    result = agent_for(shop, [("delegate", {})], saver=False).invoke(say())
    assert (shop.calls, replies(result)[0].status) == ([], "error")


def test_a_message_that_middleware_writes_lifts_no_denial():
    shop = Shop(require_human_approval=True)
    agent = agent_for(shop, [refund(1)], world_state=CLEAN)
    agent.invoke(say(), thread())
    agent.invoke(Command(resume=REJECT), thread())
    feedback = HumanMessage("Try again.", additional_kwargs={"lc_source": "rubric_grader"})
    assert "has denied it" in replies(agent.invoke({"messages": [feedback]}, thread()))[-1].text


def test_a_thread_of_a_newer_format_is_not_guessed_at():
    with pytest.raises(GoapError, match="newer release"):
        GoapMiddleware([]).spent({"goap_book": {"format": 3, "more": 1}})


def test_g4_an_all_clear_on_something_else_does_not_lift_a_warning(desk):
    def check_customer(email: str):
        return CLEAN

    desk.add("check_fraud", lambda order_id: {"is_fraud": order_id == 13}, effects=CLEAN)
    desk.add("check_customer", check_customer, effects=CLEAN)
    desk.add("refund", preconditions=CLEAN)
    desk.run({}, {}, [check(13), check(1), ("check_customer", {"email": "a"}), refund(13)])
    assert (desk.made("check_customer"), desk.made("refund")) == ([("a",)], [])


def test_g4_nor_does_a_second_check_in_the_same_turn():
    shop = Shop()
    result = agent_for(shop, [check(666), check(666)]).invoke(say(), thread())
    assert [it.status for it in replies(result)] == ["success", "error"]


def test_h9_a_no_stops_only_its_own_call():
    shop = Shop(require_human_approval=True)
    agent = agent_for(shop, [refund(1)], [refund(1)], [refund(2)], world_state=CLEAN)
    agent.invoke(say(), thread())
    [pause] = agent.invoke(Command(resume=REJECT), thread())["__interrupt__"]
    assert pause.value["arguments"] == {"order_id": 2}
    agent.invoke(Command(resume=APPROVE), thread())
    assert refunds(shop) == [2]


@pytest.mark.parametrize(("order", "asks"), [(1, True), (2, False)])
def test_g5_another_amount_is_no_way_around_a_denial(desk, order, asks):
    def pay(order_id: int, amount: int):
        return "ok"

    desk.add("refund", pay, effects=REFUNDED, require_human_approval=True)
    desk.add("wire", pay, effects=REFUNDED)
    tries = [
        ("refund", {"order_id": 1, "amount": 100}),
        ("wire", {"order_id": order, "amount": 99}),
    ]
    assert bool(desk.run({}, {}, tries).resume("no").question) == asks


@condition
def refundable(order, amount):
    """A refund can't pass the order's total."""
    return amount <= order["total"]


def with_condition(desk):
    def pay(order_id: int, amount: int = 500):
        return "ok"

    desk.entries.append(refundable)
    desk.add("buy", lambda order_id: {"total": 1}, result_key="order", cost=0.5)
    desk.add("look", lambda order_id: {"total": 100 * order_id}, result_key="order", read_only=True)
    desk.add("refund", pay, preconditions={"refundable": True})
    return desk


def test_a_refusal_over_a_condition_names_the_lookup_to_make(desk):
    with_condition(desk).run({}, {}, [("look", {"order_id": 2}), refund(1)])
    assert desk.told == (
        "'refund' was not called. It needs 'order' from another tool. What is known of 'order' is "
        "for another 'order_id'. The cheapest way: call 'look', then 'refund'."
    )


@pytest.mark.parametrize(
    ("more", "is_made"),
    [
        ({"amount": 100}, True),
        ({"amount": "100"}, True),
        ({"amount": 150}, False),
        ({}, False),  # its default is too much
        ({"amount": 150, "order": {"total": 999}, "refundable": True}, False),
    ],
)
def test_a_condition_sees_what_the_tool_will_get(desk, more, is_made):
    looks = [("look", {"order_id": it}) for it in (1, 2)]
    with_condition(desk).run({}, {}, [*looks, ("refund", {"order_id": 1, **more})])
    assert bool(desk.made("refund")) == is_made
    assert is_made or desk.told.endswith("A refund can't pass the order's total.")


def test_an_output_that_has_its_actions_name_hides_no_precondition(desk):
    desk.add("check_fraud", lambda order_id: CLEAN, effects=CLEAN)
    desk.add("refund", preconditions=CLEAN, result_key="refund", about=[], qos=FIRE_ONCE)
    assert desk.run({}, {}, [check(1), refund(1), refund(2)]).made("refund") == [(1,)]


def test_an_argument_is_known_by_its_alias():
    class Arguments(BaseModel):
        order_id: int = Field(validation_alias="orderId")

    shop = Shop()
    aliased = tool("refund", args_schema=Arguments, description="Refund.")(shop.tools[1].func)
    shop.tools[1], shop.actions[1] = aliased, goapify_tool(aliased, preconditions=CLEAN)
    agent = agent_for(shop, [check(1)], [("refund", {"orderId": 13})])
    assert "another 'order_id'" in replies(agent.invoke(say(), thread()))[1].text


def test_about_may_name_a_field_of_the_result(desk):
    def book(city: str):
        return {"order_id": 7}

    desk.add("book", book, effects={"booked": True}, about=["order_id"])
    desk.add("refund", preconditions={"booked": True})
    assert desk.run({}, {}, [("book", {"city": "Oslo"}), refund(8), refund(7)]).made("refund") == [
        (7,)
    ]


def test_a_call_that_replaces_a_value_keeps_its_own_results(desk):
    def edit(draft: str):
        return draft.upper()

    desk.add("edit", edit, result_key="draft", effects={"edited": True})
    desk.add("publish", edit, preconditions={"edited": True})
    tries = [
        (name, {"draft": it}) for name, it in [("edit", "a"), ("publish", "a"), ("publish", "A")]
    ]
    assert desk.run({}, {}, tries).made("publish") == [("A",)]


def test_a_bound_argument_must_be_what_its_expression_gives(desk):
    def pay(order_id: int, amount: int):
        return "ok"

    desk.add("look", lambda order_id: {"total": 100}, result_key="order", read_only=True)
    desk.add("refund", pay, bind={"amount": "order.total"})
    asked = [("refund", {"order_id": 1, "amount": it}) for it in (100, 90, 100)]
    desk.run({}, {}, [asked[0], ("look", {"order_id": 1}), *asked[1:]])
    assert desk.made("refund") == [(1, 100)]
    assert "call 'look', then 'refund'" in desk.told and "'amount' must be 100" in desk.told


def test_a_counter_about_nothing_limits_the_whole_thread(desk):
    @condition
    def has_room(count):
        """Two refunds at most."""
        return count < 2

    desk.entries.append(has_room)
    counts = {"effects": lambda state: {"count": state["count"] + 1}, "effect_keys": ["count"]}
    desk.add("refund", preconditions={"has_room": True}, about=[], **counts)
    desk.run({}, {"count": 0}, [refund(1), refund(2), refund(3)])
    assert (len(desk.calls), "Two refunds at most." in desk.told) == (2, True)


@pytest.mark.parametrize("saver", [None, False])
def test_a_fire_once_call_is_made_once_for_its_arguments(run, saver):
    shop = Shop(qos=FIRE_ONCE)
    again = "refund", {"order_id": "1", "please": True}
    turns = [refund(1), refund(1), refund(2)], [again]
    result = run(agent_for(shop, *turns, world_state=CLEAN, saver=saver), say(), thread())
    assert sorted(refunds(shop)) == [1, 2]
    reused = replies(result)[-1]
    assert (reused.status, reused.text.split("\n")[0]) == ("success", "receipt-1")
    assert "not repeated" in reused.text


def test_after_the_next_message_a_person_is_asked_before_it_is_repeated(run):
    shop = Shop(qos=FIRE_ONCE)
    agent = agent_for(shop, [refund(1)], world_state=CLEAN)
    run(agent, say(), thread())
    for answer, made in [(REJECT, [1]), (APPROVE, [1, 1])]:
        [pause] = run(agent, say("again"), thread())["__interrupt__"]
        assert "made before" in pause.value["action_requests"][0]["description"]
        run(agent, Command(resume=answer), thread())
        assert refunds(shop) == made


def test_an_edit_does_not_repeat_it_either():
    shop = Shop(qos=FIRE_ONCE, require_human_approval=True)
    agent = agent_for(shop, [refund(1)], [refund(2)], world_state=CLEAN)
    agent.invoke(say(), thread())
    agent.invoke(Command(resume=APPROVE), thread())
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order_id": 1}}}
    agent.invoke(Command(resume={"decisions": [edit]}), thread())
    assert refunds(shop) == [1]


def test_h11_a_call_with_no_arguments_is_about_what_came_before_it(desk):
    def confirm() -> str:
        return "ok"

    desk.add("select", effects={"selected": True})
    desk.add("confirm", confirm, preconditions={"selected": True}, qos=FIRE_ONCE)
    one, two = (("select", {"order_id": it}) for it in (1, 2))
    assert (
        len(desk.run({}, {}, [one, "confirm", two, "confirm", one, "confirm"]).made("confirm")) == 2
    )


def test_with_no_saver_an_unknown_outcome_is_not_repeated():
    shop = Shop(qos=FIRE_ONCE)
    agent = agent_for(shop, [refund(500)], [refund(500)], world_state=CLEAN, saver=False)
    assert "may have happened" in replies(agent.invoke(say()))[1].text
    assert refunds(shop) == [500]


def test_a_tool_that_only_reports_its_price_stops_at_the_cap(desk):
    desk.add("refund", lambda order_id: current_call().charge(cost_usd=1))
    desk.add("other", resources={"cost_usd": 1})
    assert desk.run({}, {}, [refund(it) for it in range(5)], usd=1.5).spent == {"cost_usd": 2}


def test_a_model_with_no_known_price_is_not_free_under_a_cap(desk):
    desk.add("refund", lambda order_id: Parent(turns=[]).invoke("Well?").text)
    desk.add("other", resources={"cost_usd": 1})
    desk.run({}, {}, [refund(1), refund(2)], usd=1)
    assert (len(desk.calls), "no known price" in desk.told) == (1, True)


def test_a_planned_runs_catalog_serves_the_guard_too(desk):
    answers, often = iter([True, False]), Poll(timedelta(seconds=1))
    ready = {"pending": False}
    desk.add("status", lambda order_id: {"pending": next(answers)}, effects=ready, poll=often)
    undo = ActionSpec("take_back", resources={"cost_usd": 1})
    desk.add("refund", preconditions=ready, undo=undo, resources={"cost_usd": 1})
    desk.entries.append(Subgoal("statuses", ready, for_each={"order_id": [1, 2]}))
    desk.run({}, {"order_id": 1}, ["status", "refund", "status", "refund", "refund"], usd=2)
    assert [it[0] for it in desk.calls] == ["status", "status", "refund", "refund"]


def test_but_no_check_can_rest_on_a_subgoal():
    @condition
    def all_clean(checks):
        return all(checks)

    checks = Subgoal("checks", CLEAN, for_each={"order_id": [1, 2]})
    pay = ActionSpec("pay", {"all_clean": True})
    with pytest.raises(DefinitionError, match="'pay' is checked against the subgoal 'checks'"):
        GoapMiddleware([*Shop().actions, checks, all_clean, pay])


def test_an_argument_of_any_type_is_known_again(desk):
    def post(url: HttpUrl):
        return "ok"

    desk.add("post", post, qos=FIRE_ONCE)
    desk.run({}, {}, [("post", {"url": f"https://{it}.example/"}) for it in "abab"])
    assert [it[1].host for it in desk.calls] == ["a.example", "b.example"]


def test_an_argument_that_an_action_does_not_declare_makes_no_new_call():
    shop = Shop()
    shop.actions = [ActionSpec("refund", inputs={"order_id": int}, qos=FIRE_ONCE)]
    agent_for(shop, [refund(1)], [("refund", {"order_id": 1, "why": "again"})]).invoke(
        say(), thread()
    )
    assert refunds(shop) == [1]


def test_g19_what_a_tool_adds_to_the_total_counts_as_reported():
    @tool
    def search(runtime: ToolRuntime) -> Command:
        """Search."""
        found = ToolMessage("found", tool_call_id=runtime.tool_call_id)
        return Command(
            update={"messages": [found], "total_cost_usd": runtime.state["total_cost_usd"] + 1}
        )

    class Counting(AgentState):
        total_cost_usd: float

    action = goapify_tool(search, resources={"cost_usd": 0.1})
    guard = GoapMiddleware([action], constraints=[ConstraintSpec("cost_usd", max=1.5)])
    model = Parent(turns=[[("search", {})]] * 5)
    agent = create_agent(model, [search], middleware=[guard], state_schema=Counting)
    assert agent.invoke(say() | {"total_cost_usd": 5})["total_cost_usd"] == 7


class Order(BaseModel):
    placed: date
    lines: tuple[Decimal, ...]


@pytest.mark.parametrize("more", [None, SecretStr("key")])
def test_an_old_result_comes_back_as_it_was(desk, more):
    order = [Order(placed=date(2027, 1, 4), lines=(Decimal("0.10"),)), {1: float("inf")}, more]
    desk.add("look", lambda order_id: order, result_key="order")
    desk.add("check_fraud")
    desk.run({}, {}, [("look", {"order_id": 1}), *map(check, range(20))])
    stored._unsealed.cache_clear()
    assert desk.world == {"order": order}
