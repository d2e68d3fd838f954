"""From a model's answer to the calls that are made. The answers are scripted, in the real form."""

import json
import random
from datetime import date, timedelta

import pytest
from pydantic import BaseModel

from examples import choose_an_order, models
from langgoap import (
    ActionSpec,
    ConstraintSpec,
    GoalInterpreter,
    GoalSpec,
    GoapGraph,
    InterpretationError,
    Maximize,
    Minimize,
    Subgoal,
    choose,
    condition,
    create_goap_subagent,
    create_goap_tool,
    goapify_tool,
)
from langgoap_tools.served import serve
from langgoap_tools.testing import ScriptedGoalModel
from tests.plugins.mocks import call, scripted_openai
from tests.plugins.shop import Shop, refund_goal, refunded, say


@pytest.fixture(scope="module")
def server():
    with scripted_openai() as mock:
        yield mock


@pytest.fixture
def openai(server):
    server.script, server.requests = [], []
    return server


@pytest.fixture
def ask(openai):
    def ask(actions, request, *calls, limits=(), **options):
        openai.script = [{"calls": list(calls), "limits": list(limits)}]
        return json.loads(create_goap_tool(actions, llm=openai.llm, **options).invoke(request))

    return ask


@pytest.fixture
def read(openai):
    def read(actions, request, *calls, limits=(), state=None):
        openai.script = [{"calls": list(calls), "limits": list(limits)}]
        return GoalInterpreter(openai.llm, actions).interpret(request, state)

    return read


def recorded(calls, name, gives=None, **options):
    def execute(state):
        calls.append((name, *(state[key] for key in options.get("inputs", ()))))
        return gives

    return ActionSpec(name, execute=execute, outputs=list(gives or ()), **options)


def cancel_desk(calls):
    return [
        recorded(calls, "latest_order", {"order_id": "B"}, read_only=True),
        recorded(calls, "cancel", effects={"cancelled": True}, inputs={"order_id": str}),
    ]


def test_k1_a_value_that_an_action_then_contradicts_stops_the_run(ask):
    calls = []
    answer = ask(cancel_desk(calls), "Cancel order A", call("cancel", order_id="A"))
    assert (answer["status"], calls) == ("failed", [("latest_order",)])
    assert "order_id" in answer["reason"]


def test_k1_so_it_does_in_a_subgoal_and_a_value_that_agrees_goes_on(ask):
    calls = []
    actions = [*cancel_desk(calls), recorded(calls, "ping")]
    answer = ask(actions, "Cancel A, and ping", call("cancel", order_id="A"), call("ping"))
    assert answer["status"] == "failed"
    assert "cancel" not in {it[0] for it in calls}
    answer = ask(cancel_desk(calls), "Cancel order B", call("cancel", order_id="B"))
    assert (answer["status"], calls[-1]) == ("goal_achieved", ("cancel", "B"))


@pytest.mark.parametrize(
    "host",
    [
        lambda *actions, **it: create_goap_tool(*actions, **it).invoke("Cancel order A"),
        lambda *actions, **it: create_goap_subagent(*actions, **it)["runnable"].invoke(
            say("Cancel order A")
        ),
        lambda *actions, **it: serve(*actions, **it).invoke({"request": "Cancel order A"}),
        lambda actions, llm, **it: GoapGraph(actions).invoke(
            GoalInterpreter(llm, actions, **it).interpret("Cancel order A")
        ),
    ],
    ids=["tool", "sub-agent", "served", "interpreter"],
)
def test_k1_with_open_inputs_the_requests_value_stands(host):
    calls = []
    llm = ScriptedGoalModel(GoalSpec({"cancelled": True}, inputs={"order_id": "A"}))
    host(cancel_desk(calls), llm=llm, open_inputs=["order_id"])
    assert calls == [("cancel", "A")]


@pytest.mark.parametrize(("amounts", "status"), [((None, 20), "failed"), ((5, 20), "refused")])
def test_k1_subgoals_that_share_a_step_each_hold_it_to_their_value(amounts, status):
    calls, takes = [], {"order_id": int, "amount": int}
    actions = [recorded(calls, "price", {"amount": 5}, inputs={"order_id": int})]
    actions += [recorded(calls, name, inputs=takes) for name in ("note", "pay")]
    subgoals = [
        {
            "name": f"my_{name}",
            "call": name,
            "inputs": {"order_id": 1} | ({"amount": it} if it else {}),
        }
        for name, it in zip(("note", "pay"), amounts, strict=True)
    ]
    assert serve(actions).invoke({"goal": {"subgoals": subgoals}})["answer"]["status"] == status
    assert calls in ([], [("price", 1)])


def test_k4_a_request_names_several_things(ask):
    shop = Shop()
    both = [call("refund", order_id=it) for it in (1, 2)]
    answer = ask(shop.actions, "Refund orders 1 and 2", *both)
    assert answer["status"] == "goal_achieved"
    assert sorted(shop.calls) == sorted([*refunded(1), *refunded(2)])


def test_k7_a_made_up_id_counts_as_missing(ask):
    shop = Shop()
    answer = ask(shop.actions, "Refund my order", call("refund", order_id=12345))
    assert (shop.calls, answer["missing_inputs"]) == ([], ["order_id"])


@pytest.mark.parametrize("other", [None, 12345])
def test_k7_a_missing_id_does_not_take_that_of_another_call(ask, other):
    shop = Shop()
    calls = call("check_fraud", order_id=4), call("refund", order_id=other)
    answer = ask(shop.actions, "Check order 4, and refund my other order", *calls)
    assert (shop.calls, answer["missing_inputs"]) == ([], ["order_id"])


@pytest.mark.parametrize(
    ("key", "value", "request_", "is_kept"),
    [
        ("order_id", 1042, "Refund #1042.", True),
        ("order_id", 2, "Refund 1,2", True),
        ("order_id", 1042, "退款订单1042谢谢", True),
        ("order_id", 10, "Refund 1042", False),
        ("order_id", 10, "Refund 10.5", False),
        ("order_id", 2, "Refund it for $2", False),
        ("order_id", "OPS", "Close OPS-12", False),
        ("order_id", "OPS-12", "close ops-12", True),
        ("order_id", "A", "Cancel a parcel", False),
        ("order_id", "my order", "Refund my order", False),
        ("order_id", "", "Refund it", False),
        ("orderId", 5, "Refund it", False),
        ("flight_number", "LH 4", "Book a flight", False),
        ("page_number", 2, "The second page", True),
        ("paid", 5, "Pay five", True),
        ("order_ids", [1, 3], "Refund 1 and 2", False),
        ("order_ids", "[1, 2]", "Refund 1 and 2", True),
        ("order", {"lines": [{"id": 9}]}, "Refund it", False),
        ("to", "b@x.org", "Mail a.b@x.org", False),
        ("to", "b@x.org", "Mail <B@x.org>.", True),
        ("email", "me", "Add Kim", False),
        ("email", "Dear Kim, hello.", "Greet Kim", True),
    ],
)
def test_k7_an_id_or_an_address_must_be_a_whole_word_of_the_request(key, value, request_, is_kept):
    actions = [ActionSpec("act", effects={"done": True}, inputs={key: {}})]
    parts = [Subgoal("one", {"done": True}, inputs={key: value})]
    parts.append(Subgoal("each", {"done": True}, for_each={key: [value]}))
    llm = ScriptedGoalModel(GoalSpec({"done": True}, inputs={key: value}, subgoals=parts))
    goal = GoalInterpreter(llm, actions).interpret(request_)
    found = goal.inputs, goal.subgoals[0].inputs, goal.subgoals[1].for_each
    assert [key in it for it in found] == [is_kept] * 3


def test_k7_no_part_of_an_id_passes_for_it():
    rng, actions = random.Random(7), Shop().actions
    for _ in range(50):
        real = str(rng.randrange(100, 10**6))
        start, end = sorted(rng.sample(range(len(real) + 1), 2))
        llm = ScriptedGoalModel(refund_goal(real[start:end]))
        goal = GoalInterpreter(llm, actions).interpret(f"Refund order {real}.")
        assert bool(goal.inputs) == (real[start:end] == real)


BILL = ActionSpec(
    "bill",
    effects={"billed": True},
    inputs={"user_id": int, "amount": float, "day": date, "note": str},
    resources={"cost_usd": 1, "points": 2},
    duration=timedelta(seconds=1),
)
BLANK = dict.fromkeys(BILL.inputs)


@pytest.mark.parametrize(
    ("request_", "given", "kept"),
    [
        ("Bill user 7", {"amount": 100, "day": "2023-01-01", "note": "null"}, []),
        ("Bill user 7 twenty dollars", {"amount": 20, "day": "2023-01-01"}, ["amount"]),
        ("Bill user 7 on 3 May 2027, kindly", {"day": "2027-05-03", "note": "Hi"}, ["day", "note"]),
    ],
)
def test_a_number_or_a_date_from_nowhere_counts_as_missing(read, request_, given, kept):
    goal = read([BILL], request_, call("bill", **BLANK | given | {"user_id": 7}))
    assert list(goal.inputs) == ["user_id", *kept]


def test_text_in_the_shape_of_an_id_must_be_in_the_request(read):
    for request, inputs in (("Bill ab-12", {"note": "AB-12"}), ("Bill them", {})):
        assert read([BILL], request, call("bill", **BLANK | {"note": "AB-12"})).inputs == inputs


def test_one_id_in_the_request_is_not_also_the_hosts(read):
    actions = [ActionSpec("pay", effects={"paid": True}, inputs={"order_id": int, "user_id": int})]
    asked, host = call("pay", order_id=5, user_id=5), {"user_id": 77}
    assert read(actions, "Pay order 5", asked, state=host).inputs == {"order_id": 5}
    with pytest.raises(InterpretationError, match="'user_id' differs"):
        read(actions, "Pay order 5 of user 5", asked, state=host)


@pytest.mark.parametrize("second", [None, 20])
def test_an_optional_number_from_nowhere_is_asked_about_once(openai, second):
    actions = [ActionSpec("refund", effects={"done": True}, optional_inputs={"amount": int})]
    openai.script = [{"calls": [call("refund", amount=it)]} for it in (20, second)]
    goal = GoalInterpreter(openai.llm, actions).interpret("Rembourse vingt euros")
    assert (goal.inputs.get("amount"), openai.script) == (second, [])


def test_a_guess_at_the_hosts_value_is_dropped_and_the_requests_own_is_refused(read):
    asked, host = call("bill", **BLANK | {"note": "Thanks"}), {"note": "Due"}
    assert read([BILL], "Bill them", asked, state=host).inputs == {}
    with pytest.raises(InterpretationError, match="'note' differs from the host's"):
        read([BILL], "Bill them, and say thanks", asked, state=host)


@pytest.mark.parametrize(
    ("limit", "terms"),
    [
        ({"at_most": 7, "unit": "cents"}, {"constraints": [ConstraintSpec("cost_usd", max=0.07)]}),
        ({"at_most": 2, "unit": "hours"}, {"constraints": [ConstraintSpec("makespan", max=7200)]}),
        ({"at_least": 2, "unit": "points"}, {"constraints": [ConstraintSpec("points", min=2)]}),
        (
            {"ideally_at_most": 2, "unit": "dollars"},
            {"constraints": [ConstraintSpec("cost_usd", max=2, level="soft")]},
        ),
        ({"minimize": "time"}, {"objectives": {"makespan": Minimize}}),
        ({"maximize": "points"}, {"objectives": {"points": Maximize}}),
    ],
)
def test_a_limit_counts_if_the_request_has_its_words(read, limit, terms):
    asked, limits = call("bill", **BLANK), [{"words": "like  SO", **limit}]
    assert read([BILL], "Bill like so", asked, limits=limits) == GoalSpec({"billed": True}, **terms)
    assert read([BILL], "Bill them", asked, limits=limits) == GoalSpec({"billed": True})


@pytest.mark.parametrize(
    ("request_", "given", "caps"),
    [
        ("Bill user 2 for under $2.", {"user_id": 2}, {"cost_usd": 2}),
        (
            "Bill them within two minutes, budget: $1,200.50",
            {},
            {"makespan": 120, "cost_usd": 1200.5},
        ),
        ("Get them billed in the next 30 minutes", {}, {"makespan": 1800}),
        ("Bill them within the next two hours", {}, {"makespan": 7200}),
        ("Bill them, and don't spend more than $4", {}, {"cost_usd": 4}),
        ("Bill them. It must not take longer than a minute", {}, {"makespan": 60}),
        ("Bill them more than $20", {}, {}),
        ("Bill them at most $20", {"amount": 20}, {}),
        ("Bill them no less than $20", {}, {}),
        ("Bill them: pay within 3 days", {"note": "Pay within 3 days"}, {}),
    ],
)
def test_a_plain_cap_that_the_model_overlooks_still_binds(read, request_, given, caps):
    goal = read([BILL], request_, call("bill", **BLANK | given))
    assert {it.key: it.max for it in goal.constraints} == caps


def test_a_plain_cap_binds_although_the_model_gave_its_amount_another_unit(read):
    limit = {"words": "Bill them", "at_most": 1, "unit": "minutes"}
    goal = read([BILL], "Bill them, below $1", call("bill", **BLANK), limits=[limit])
    assert ConstraintSpec("cost_usd", max=1) in goal.constraints


@pytest.mark.parametrize(("note", "aims"), [("Due", {"makespan": Minimize}), ("Pay ASAP", {})])
def test_a_plain_wish_for_speed_counts_unless_it_is_part_of_an_argument(read, note, aims):
    goal = read([BILL], "Bill them to pay asap", call("bill", **BLANK | {"note": note}))
    assert goal.objectives == aims


def test_a_misquoted_limit_counts_if_the_request_has_its_amount(read):
    limit = {"words": "at most 1500 dollars", "at_most": 1500, "unit": "dollars"}
    goal = read([BILL], "Bill them, max $1,500", call("bill", **BLANK), limits=[limit])
    assert goal.constraints == (ConstraintSpec("cost_usd", max=1500),)


@pytest.mark.parametrize("unit", ["minutes", "other"])
def test_a_limit_that_nothing_measures_is_refused(ask, unit):
    shop, limit = Shop(), {"words": "within 5", "at_most": 5, "unit": unit}
    answer = ask(shop.actions, "Refund 1 within 5", call("refund", order_id=1), limits=[limit])
    assert (answer["status"], shop.calls) == ("refused", [])


def test_nothing_runs_if_a_part_of_the_request_has_no_action(ask, openai):
    shop, flowers = Shop(), {"intent": "send flowers", "name": "unavailable"}
    answer = ask(shop.actions, "Refund 4 and send flowers", call("refund", order_id=4), flowers)
    assert (answer["status"], shop.calls, len(openai.requests)) == ("refused", [], 1)
    assert "send flowers" in answer["reason"]


DESK = [
    ActionSpec(name, effects={f"{name}_done": True}, inputs={"card_id": int}, description=about)
    for name, about in (("freeze_card", "Block a card."), ("get_balance", "Find what is left."))
]
FREEZE, BALANCE = (call(it.name, card_id=4) for it in DESK)


def declined(intent):
    return {"intent": intent, "name": "unavailable"}


@pytest.mark.parametrize(
    ("request_", "first", "doubt"),
    [
        ("Freeze card 4", [declined("freeze_card")], '"freeze_card"'),
        ("Card 4 needs blocking", [declined("block a card")], '"freeze_card"'),
        ("Freeze 4, and then find its balance", [FREEZE], '"get_balance"'),
        ("Look at the balance of 4. Also freeze it.", [BALANCE], '"freeze_card"'),
    ],
)
def test_an_answer_that_the_requests_words_put_in_doubt_gets_a_second_look(
    openai, request_, first, doubt
):
    openai.script = [{"calls": first}, {"calls": [FREEZE, BALANCE]}]
    assert len(GoalInterpreter(openai.llm, DESK).interpret(request_).conditions) == 2
    assert doubt in openai.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("request_", "calls"),
    [
        ("Freeze 4, and don't get its balance", [FREEZE]),
        ("I lost card 4 and want it frozen", [FREEZE]),
        ("Freeze 4 and get its balance", [FREEZE, BALANCE]),
    ],
)
def test_an_answer_that_covers_the_request_takes_one_call(read, openai, request_, calls):
    assert len(read(DESK, request_, *calls).conditions) == len(calls)
    assert len(openai.requests) == 1


@pytest.mark.parametrize(
    ("request_", "intent"),
    [
        ("Unfreeze card 4", "freeze_card"),
        ("Don't freeze card 4", "freeze_card"),
        ("Freeze my salary", "freeze a salary"),
    ],
)
def test_a_refusal_stands_unless_the_intent_and_the_request_both_name_the_action(
    read, request_, intent
):
    with pytest.raises(InterpretationError, match=f"can't serve this request: {intent}"):
        read(DESK, request_, declined(intent))


def test_a_model_that_keeps_to_its_answer_is_believed(openai):
    openai.script = [{"calls": [FREEZE]}] * 2
    goal = GoalInterpreter(openai.llm, DESK).interpret("I saw the balance of 4, and so freeze it")
    assert (goal.conditions, openai.script) == ({"freeze_card_done": True}, [])


@pytest.mark.parametrize("first", [[BALANCE, declined("freeze a card")], [BALANCE]])
def test_a_second_look_may_not_lose_a_part_of_the_request(openai, first):
    openai.script = [{"calls": first}, {"calls": [FREEZE]}]
    with pytest.raises(InterpretationError, match="left out a call"):
        GoalInterpreter(openai.llm, DESK).interpret("Get the balance of 4, and freeze it")


def test_the_planner_picks_among_actions_that_do_the_same(ask):
    calls = []
    ways = [recorded(calls, it, effects={"sent": True}, cost=len(it)) for it in ("courier", "post")]
    ask(ways, "Send it", call("courier"))
    assert calls == [("post",)]


def web(calls):
    hits = [{"url": "a", "score": 1}, {"url": "b", "score": 9}]
    return [
        recorded(calls, "search", {"hits": hits}, inputs={"query": str}),
        recorded(calls, "save", inputs={"url": str}),
        recorded(calls, "summarize", effects={"summarized": True}, inputs={"hits": list}),
    ]


@pytest.mark.parametrize(
    ("url", "limits", "saved"),
    [
        ("{{call1.hits[1].url}}", [], ["b"]),
        ("{{call1[1].url}}", [], ["b"]),
        ("{{each call1.hits[].url}}", [], ["a", "b"]),
        ("{{name}}", [], ["{{name}}"]),
        ("x", [{"words": "if", "only_if": "call1.hits[0].score > `0`", "for_call": 2}], ["x"]),
        ("x", [{"words": "if", "only_if": "call1.hits[0].score > `5`", "for_call": 2}], []),
        (None, [{"words": "if you can", "optional_call": 2}], []),
    ],
)
def test_a_result_is_passed_on_covered_as_a_list_or_tested(ask, url, limits, saved):
    calls, asked = [], [call("search", query="owls"), call("save", url=url)]
    answer = ask(web(calls), "Find owls, and save them if you can", *asked, limits=limits)
    assert answer["status"] == "goal_achieved"
    assert calls == [("search", "owls"), *(("save", it) for it in saved)]


def test_k6_a_link_reads_no_data_of_the_hosts(openai):
    calls, asked = [], [call("search", query="owls"), call("save", url="{{call1 && api_key}}")]
    openai.script = [{"calls": asked}] * 2
    tool = create_goap_tool(web(calls), llm=openai.llm, world_state={"api_key": "sk-1"})
    assert (json.loads(tool.invoke("Find owls"))["status"], calls) == ("refused", [])


def test_a_value_is_given_once_for_a_step_that_two_calls_need(ask):
    calls = []
    ask(
        web(calls), "Find owls; sum up", call("search", query="owls"), call("summarize", query=None)
    )
    assert [it[0] for it in calls] == ["search", "summarize"]


class Line(BaseModel):
    sku: str
    count: int


def test_a_structured_input_is_spelled_out_and_written_as_json_text(read, openai):
    def order(lines: list[Line]) -> None:
        """Order goods."""

    actions = [goapify_tool(order, effects={"ordered": True})]
    goal = read(actions, "Two of K9", call("order", lines='[{"sku": "K9", "count": 2}]'))
    assert goal.inputs == {"lines": [Line(sku="K9", count=2)]}
    assert "[{sku: string, count: integer}]" in openai.requests[0]["messages"][1]["content"]


def test_a_request_may_name_a_counters_value_or_a_condition(read):
    @condition
    def rich(gold) -> bool:
        """There is too little gold."""
        return gold > 9

    mine = ActionSpec("mine", effects=lambda it: {"gold": it["gold"] + 1}, effect_keys=["gold"])
    assert read([mine, rich], "Get 3 gold", call("mine", gold=3)) == GoalSpec({"gold": 3})
    assert read([mine, rich], "Get rich", call("rich")) == GoalSpec({"rich": True})


def test_a_large_catalog_shows_what_matches_and_the_planner_has_it_all(ask, openai):
    shop = Shop()
    others = [ActionSpec(f"water_{i}", description="Water a plant. " * 9) for i in range(998)]
    answer = ask([*others, *shop.actions], "Refunding 5, please", call("refund", order_id=5))
    assert (answer["status"], shop.calls) == ("goal_achieved", refunded(5))
    assert "water_997" not in json.dumps(openai.requests)


ORDERS = [{"id": 1, "item": "kettle", "token": "sk-1234"}, {"id": 2, "item": "lamp"}]


def chosen(openai, run, number, orders=ORDERS, is_listed=True):
    openai.script = [{"about": "a lamp", "is_listed": is_listed, "number": number}]
    pick = choose(openai.llm, name="pick", among="user.orders", by="message", result_key="order")
    assert pick.read_only
    state = {"user": {"orders": orders}, "message": "My lamp broke", "ledger": "private"}
    return run(
        GoapGraph([pick]).compile(), {"goal": GoalSpec(outputs=["order"]), "world_state": state}
    )


def test_choose_gives_the_item_itself_and_shows_the_model_nothing_else(openai, run):
    assert chosen(openai, run, 2)["world_state"]["order"] == ORDERS[1]
    sent = json.dumps(openai.requests)
    assert "kettle" in sent and "My lamp broke" in sent
    assert "sk-1234" not in sent and "private" not in sent


@pytest.mark.parametrize(
    ("number", "orders", "cause"),
    [
        *((it, ORDERS, "no item that fits") for it in (None, 0, -1, 3)),
        (1, [], "nothing to choose"),
        (1, "lamp", "must give a list"),
        (1, ["x" * 200] * 1000, "the limit is 100,000"),
    ],
)
def test_choose_fails_rather_than_give_anything_else(openai, run, number, orders, cause):
    result = chosen(openai, run, number, orders)
    assert "order" not in result["world_state"]
    assert cause in result["execution_history"][0].error


def test_choose_fails_if_the_model_gives_a_number_for_what_it_did_not_find(openai, run):
    assert "order" not in chosen(openai, run, 1, is_listed=False)["world_state"]


def test_the_example_refunds_the_product_that_the_customer_names(monkeypatch):
    monkeypatch.setattr(models, "LIVE", False)
    refunded, unknown = choose_an_order.main()
    assert "order 1043" in refunded and "Which" in unknown


@pytest.mark.parametrize(("words", "paid"), [("Pay 11 and 12", [11, 12]), ("Pay 11", [])])
def test_a_request_gives_the_list_of_a_fixed_goal(ask, words, paid):
    calls = []

    def pay(invoice_id: int):
        calls.append(invoice_id)

    each = Subgoal("paid", call="pay", for_each={"invoice_id": "invoice_ids"})
    answered = call("run", invoice_ids="[11, 12]")
    answer = ask([goapify_tool(pay)], words, answered, goal=GoalSpec(subgoals=[each]))
    assert sorted(calls) == paid
    assert answer.get("missing_inputs") == (None if paid else ["invoice_ids"])
