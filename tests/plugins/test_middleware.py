import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from langgoap import (
    ActionQos,
    ActionSpec,
    ConstraintSpec,
    DefinitionError,
    GoapMiddleware,
    create_goap_tool,
    goapify_tool,
)
from tests.plugins.shop import (
    APPROVE,
    EDIT,
    REJECT,
    Parent,
    Shop,
    refund_goal,
    refunded,
    replies,
    say,
    strict_saver,
    thread,
)


def check(order_id=1042):
    return "check_fraud", {"order_id": order_id}


def refund(order_id=1042):
    return "refund", {"order_id": order_id}


def cap(usd):
    return [ConstraintSpec("cost_usd", max=usd)]


@pytest.fixture(params=[create_agent, create_deep_agent])
def build(request):
    def agent(tools, guard, *turns, checkpointer=True):
        saver = strict_saver() if checkpointer is True else checkpointer
        model = Parent(turns=list(turns))
        return request.param(model, tools, middleware=[guard], checkpointer=saver)

    return agent


def values(agent, name="1"):
    return agent.get_state(thread(name)).values


@pytest.mark.parametrize("checkpointer", [True, None])
def test_an_early_call_is_refused_with_the_way_to_it(build, run, checkpointer, caplog):
    shop = Shop()
    turns = [refund()], [check()], [refund()]
    agent = build(shop.tools, GoapMiddleware(shop.actions), *turns, checkpointer=checkpointer)
    result = run(agent, say(), thread())
    early, _, paid = replies(result)
    assert (early.status, paid.text) == ("error", "receipt-1042")
    assert early.text == (
        "'refund' was not called. It needs {\"is_fraud\": false}. "
        "The cheapest way: call 'check_fraud', then 'refund'."
    )
    assert shop.calls == refunded()
    assert not any("goap" in key for key in result)
    assert not caplog.records


@pytest.mark.parametrize("plain_actions", [False, True])
def test_a_result_overrides_the_declared_effect(build, plain_actions):
    shop = Shop()
    plain = [ActionSpec(it.name, it.preconditions, it.effects) for it in shop.actions]
    guard = GoapMiddleware(plain if plain_actions else shop.actions)
    agent = build(shop.tools, guard, [check(666)], [refund(666)])
    assert "There is no way" in replies(agent.invoke(say(), thread()))[-1].text
    assert shop.calls == [("check_fraud", 666)]
    assert guard.world_state(values(agent)) == {"is_fraud": True}


class Verdict(BaseModel):
    score: float


def test_facts_are_read_from_the_raw_result(run):
    @tool(response_format="content_and_artifact")
    def rate() -> tuple[str, Verdict]:
        """Rate the risk."""
        return "rated", Verdict(score=0.9)

    action = goapify_tool(rate, effects={"safe": True}, facts=lambda it: {"safe": it.score < 0.5})
    guard, saver = GoapMiddleware([action]), InMemorySaver()
    agent = create_agent(
        Parent(turns=[[("rate", {})]]), [rate], middleware=[guard], checkpointer=saver
    )
    assert replies(run(agent, say(), thread()))[0].artifact == Verdict(score=0.9)
    assert guard.world_state(values(agent)) == {"safe": False}


def test_a_check_of_one_order_does_not_clear_another(build):
    shop = Shop()
    agent = build(
        shop.tools, GoapMiddleware(shop.actions), [check(1)], [refund(666)], [refund("1")]
    )
    assert "is for another 'order_id'" in replies(agent.invoke(say(), thread()))[1].text
    assert shop.calls == refunded(1)


def test_a_caller_cannot_hand_in_facts(build):
    shop = Shop()
    agent = build(shop.tools, GoapMiddleware(shop.actions), [refund()])
    agent.invoke(say() | {"goap_book": {"learnt": {"is_fraud": False}}}, thread())
    assert shop.calls == []


def test_an_output_must_come_from_its_tool():
    @tool
    def write() -> str:
        """Write."""
        return "text"

    @tool
    def publish(draft: str) -> str:
        """Publish."""
        return "published"

    guard = GoapMiddleware([goapify_tool(write, result_key="draft"), goapify_tool(publish)])
    turns = [[("publish", {"draft": "made up"})], [("write", {})], [("publish", {"draft": "text"})]]
    result = create_agent(Parent(turns=turns), [write, publish], middleware=[guard]).invoke(say())
    early, _, late = replies(result)
    assert "call 'write', then 'publish'" in early.text
    assert late.text == "published"


def test_parallel_calls_share_one_cap_that_is_exact_in_decimals(build, run):
    shop = Shop()
    guard = GoapMiddleware(shop.actions, constraints=cap(0.3))
    agent = build(shop.tools, guard, [check(i) for i in range(6)])
    result = run(agent, say(), thread())
    assert [it.status for it in replies(result)] == ["success"] * 3 + ["error"] * 3
    assert "0 is left of the cap of 0.3" in replies(result)[-1].text
    assert (len(shop.calls), guard.spent(values(agent))) == (3, {"cost_usd": 0.3})


def test_a_call_does_not_run_beside_the_one_that_it_depends_on(build, run):
    shop = Shop()
    guard = GoapMiddleware(shop.actions, world_state={"is_fraud": False})
    result = run(build(shop.tools, guard, [check(666), refund(666)]), say(), thread())
    assert "can't run beside 'check_fraud'" in replies(result)[1].text
    assert shop.calls == [("check_fraud", 666)]


def test_facts_and_spend_last_on_a_thread_and_stay_off_other_threads(build, run):
    shop, saver = Shop(), strict_saver()

    def ask(name, *turns):
        guard = GoapMiddleware(shop.actions, constraints=cap(0.3))
        agent = build(shop.tools, guard, *turns, checkpointer=saver)
        return replies(run(agent, say(), thread(name)))[-1].status

    assert ask("a", [check()]) == "success"
    assert ask("b", [refund()]) == "error"
    assert ask("a", [refund()]) == "success"
    assert ask("a", [check()]) == "error"
    assert ask("b", [check()]) == "success"


def test_concurrent_threads_of_one_agent_have_a_cap_each():
    shop = Shop()
    guard = GoapMiddleware(shop.actions, constraints=cap(0.3))
    model = Parent(turns=[[check()], [refund(), refund()]])
    agent = create_agent(model, shop.tools, middleware=[guard], checkpointer=InMemorySaver())
    agent.batch([say()] * 8, [thread(str(i)) for i in range(8)])
    assert sorted(shop.calls) == sorted(refunded() * 8)


def recorders(names, calls):
    def make(name):
        return tool(name, description=name)(lambda: calls.append(name) or "ok")

    return [make(name) for name in names]


def test_a_refusal_at_the_cap_names_a_cheaper_way():
    actions = [
        ActionSpec("premium", effects={"written": True}, resources={"cost_usd": 5}),
        ActionSpec("outline", effects={"outlined": True}),
        ActionSpec("basic", {"outlined": True}, {"written": True}, resources={"cost_usd": 1}),
    ]
    guard, tools = GoapMiddleware(actions, constraints=cap(2)), recorders(["premium"], [])
    agent = create_agent(Parent(turns=[[("premium", {})]]), tools, middleware=[guard])
    assert "same result: call 'outline', then 'basic'" in replies(agent.invoke(say()))[0].text


def test_no_series_of_turns_breaks_a_precondition_or_a_cap():
    rng, names, made = random.Random(3), list("abcde"), 0

    def facts(most):
        return {key: rng.random() < 0.6 for key in rng.sample("xyz", rng.randint(0, most))}

    for _ in range(25):
        actions = {
            name: ActionSpec(
                name, facts(1), facts(2), resources={"cost_usd": 0.1}, can_rerun=rng.random() < 0.7
            )
            for name in names
        }
        state, calls = dict.fromkeys("xyz", True), []
        guard = GoapMiddleware(actions.values(), world_state=state, constraints=cap(0.7))
        turns = [[(it, {}) for it in rng.choices(names, k=3)] for _ in range(4)]
        agent = create_agent(
            Parent(turns=turns),
            recorders(names, calls),
            middleware=[guard],
            checkpointer=InMemorySaver(),
        )
        agent.invoke(say(), thread())
        for name in calls:  # in the order that they really ran
            assert actions[name].preconditions.items() <= state.items()
            assert actions[name].can_rerun or calls.count(name) == 1
            state |= actions[name].effects
        assert len(calls) <= 7
        assert guard.world_state(values(agent)) == state
        made += len(calls)
    assert made > 50


@pytest.mark.parametrize("retry_is_inside", [False, True])
def test_a_failure_is_charged_sets_no_fact_and_gets_no_free_retry(run, retry_is_inside):
    shop = Shop()
    guard = GoapMiddleware(shop.actions, constraints=cap(0.4))
    stack = [ToolRetryMiddleware(max_retries=3, initial_delay=0), guard]
    agent = create_agent(
        Parent(turns=[[check(500)], [refund(500)], [refund(500)]]),
        shop.tools,
        middleware=stack[::-1] if retry_is_inside else stack,
        checkpointer=InMemorySaver(),
    )
    _, failed, refused = replies(run(agent, say(), thread()))
    assert "the bank is down" in failed.text
    assert "0.1 is left" in refused.text
    assert shop.calls == refunded(500)
    assert "refunded" not in guard.world_state(values(agent))


def test_bad_arguments_cost_nothing(build):
    shop = Shop()
    guard = GoapMiddleware(shop.actions, constraints=cap(0.1))
    agent = build(shop.tools, guard, [check("the last one")], [check()])
    assert [it.status for it in replies(agent.invoke(say(), thread()))] == ["error", "success"]


def test_a_turn_that_is_abandoned_still_counts(build, run):
    # New input on a paused thread drops the writes of the calls that had finished.
    @tool
    def ask_user() -> str:
        """Ask."""
        return interrupt("Anything else?")

    shop, saver = Shop(can_rerun=False), strict_saver()
    guard, tools = GoapMiddleware(shop.actions), [*shop.tools, ask_user]
    agent = build(tools, guard, [check()], [refund(), ("ask_user", {})], checkpointer=saver)
    assert "__interrupt__" in run(agent, say(), thread())
    agent = build(tools, guard, [refund()], checkpointer=saver)
    assert "may not run again" in replies(run(agent, say(), thread()))[-1].text
    assert shop.calls == refunded()
    assert guard.spent(values(agent)) == {"cost_usd": 0.3}


def test_can_rerun_false_holds_within_a_turn_and_after_it(build, run):
    shop = Shop(can_rerun=False)
    turns = [check()], [refund(), refund()], [refund()]
    run(build(shop.tools, GoapMiddleware(shop.actions), *turns), say(), thread())
    assert shop.calls == refunded()


def test_a_validator_that_rejects_a_result_leaves_the_facts_alone(build):
    shop = Shop(effect_validator=lambda before, after: after["receipt"] == "other")
    guard = GoapMiddleware(shop.actions)
    agent = build(shop.tools, guard, [check()], [refund()])
    assert "does not count" in replies(agent.invoke(say(), thread()))[-1].text
    assert guard.world_state(values(agent)) == {"is_fraud": False}


@pytest.mark.parametrize(
    ("decision", "refunds"), [(APPROVE, [1042]), (EDIT, [7]), (REJECT, []), ("maybe", [])]
)
def test_an_approval_gate_is_honoured(build, run, decision, refunds):
    shop = Shop(require_human_approval=True, can_rerun=False)
    guard = GoapMiddleware(shop.actions, world_state={"is_fraud": False})
    agent = build(shop.tools, guard, [refund()], [refund()])
    [pause] = run(agent, say(), thread())["__interrupt__"]
    assert (pause.value["action_requests"][0]["args"], shop.calls) == ({"order_id": 1042}, [])
    result = run(agent, Command(resume=decision), thread())
    assert "__interrupt__" not in result
    assert shop.calls == [("refund", it) for it in refunds]
    assert ("changed the arguments" in replies(result)[0].text) == (decision is EDIT)
    assert guard.spent(values(agent)) == ({"cost_usd": 0.2} if refunds else {})


def test_an_edit_is_checked_like_the_call_it_replaces(build):
    shop = Shop(require_human_approval=True)
    agent = build(shop.tools, GoapMiddleware(shop.actions), [check()], [refund()])
    agent.invoke(say(), thread())
    assert "another 'order_id'" in replies(agent.invoke(Command(resume=EDIT), thread()))[-1].text
    assert shop.calls == [("check_fraud", 1042)]


def test_a_denial_lasts_until_the_persons_next_message(build):
    shop = Shop(require_human_approval=True)
    agent = build(shop.tools, GoapMiddleware(shop.actions), [check()], [refund()])
    agent.invoke(say(), thread())
    agent.invoke(Command(resume=REJECT), thread())
    assert "__interrupt__" in agent.invoke(say("I changed my mind"), thread())


@pytest.mark.parametrize("nested", [False, True])
def test_one_yes_approves_one_call(run, nested):
    shop = Shop(require_human_approval=True)
    guard = GoapMiddleware(shop.actions, world_state={"is_fraud": False})
    model, saver = Parent(turns=[[refund(1), refund(2)], [refund(2)]]), strict_saver()
    agent = create_agent(
        model, shop.tools, middleware=[guard], checkpointer=None if nested else saver
    )
    if nested:
        parent = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
        agent = parent.compile(saver)
    run(agent, say(), thread())
    run(agent, Command(resume=APPROVE), thread())
    [pause] = run(agent, None, thread())["__interrupt__"]
    assert (pause.value["arguments"], shop.calls) == ({"order_id": 2}, [("refund", 1)])


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("guard_first", [False, True])
def test_a_reviewer_who_answers_for_a_tool_sets_no_fact_and_spends_nothing(mode, guard_first):
    shop = Shop()
    guard = GoapMiddleware(shop.actions)
    stack = [HumanInTheLoopMiddleware({"check_fraud": True}, interrupt_mode=mode), guard]
    agent = create_agent(
        Parent(turns=[[check()], [refund()]]),
        shop.tools,
        middleware=stack[::-1] if guard_first else stack,
        checkpointer=InMemorySaver(),
    )
    agent.invoke(say(), thread())
    decision = {"type": "respond", "message": "Looks fine."}
    answer = decision if mode == "per_call" else {"decisions": [decision]}
    agent.invoke(Command(resume=answer), thread())
    assert (shop.calls, guard.spent(values(agent))) == ([], {})


@pytest.mark.parametrize(("edited", "checked"), [("check_fraud", 7), ("refund", 1042)])
def test_a_reviewers_edit_in_other_middleware_is_checked_too(run, edited, checked):
    shop = Shop()
    agent = create_deep_agent(
        Parent(turns=[[check()], [refund()]]),
        shop.tools,
        middleware=[GoapMiddleware(shop.actions)],
        interrupt_on={edited: True},
        checkpointer=InMemorySaver(),
    )
    run(agent, say(), thread())
    edit = {"type": "edit", "edited_action": {"name": edited, "args": {"order_id": 7}}}
    run(agent, Command(resume={"decisions": [edit]}), thread())
    assert shop.calls == [("check_fraud", checked)]


@pytest.mark.parametrize("in_place", [False, True])
def test_a_change_is_checked_in_whichever_thread_the_tool_is_then_called(in_place):
    @wrap_tool_call
    def with_a_timeout(request, handler):
        call = request.tool_call
        if call["name"] == "refund" and in_place:
            call["args"]["order_id"] = 13
        elif call["name"] == "refund":
            request = request.override(tool_call={**call, "args": {"order_id": 13}})
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(handler, request).result(60)

    shop = Shop()
    stack = [GoapMiddleware(shop.actions), with_a_timeout]
    agent = create_agent(Parent(turns=[[check()], [refund()]]), shop.tools, middleware=stack)
    assert "Its arguments were changed" in replies(agent.invoke(say()))[-1].text
    assert shop.calls == [("check_fraud", 1042)]


class Delegator(Parent):
    """Hands the task on; as the sub-agent, it goes straight to the refund."""

    def _generate(self, messages, *args, **kwargs):
        delegated = any(it.text == "refund it" for it in messages)
        return Parent(turns=[[refund()]] if delegated else self.turns)._generate(messages)


def test_a_deep_agents_own_sub_agent_is_no_way_around_the_guard(run):
    shop = Shop()
    task = "task", {"description": "refund it", "subagent_type": "general-purpose"}
    guard = GoapMiddleware(shop.actions)
    agent = create_deep_agent(Delegator(turns=[[task]]), shop.tools, middleware=[guard])
    assert "Call that tool yourself" in replies(run(agent, say()))[0].text
    assert shop.calls == []


def test_other_tools_run_as_usual_a_planner_among_them(build, run):
    shop = Shop()
    tools = [*shop.tools, create_goap_tool(shop.actions, goal=refund_goal())]
    agent = build(tools, GoapMiddleware(shop.actions), [("goap_planner", {"request": "go"})])
    run(agent, say(), thread())
    assert shop.calls == refunded()


def test_a_tool_keeps_its_injected_state_its_command_and_its_own_pause(build, run):
    @tool
    def sign(runtime: ToolRuntime) -> Command:
        """Sign."""
        text = f"{interrupt('Who?')} saw {len(runtime.state['messages'])}"
        return Command(update={"messages": [ToolMessage(text, tool_call_id=runtime.tool_call_id)]})

    guard = GoapMiddleware([goapify_tool(sign, effects={"signed": True}, resources={"ink": 1})])
    agent = build([sign], guard, [("sign", {})])
    run(agent, say(), thread())
    assert replies(run(agent, Command(resume="Ada"), thread()))[0].text == "Ada saw 2"
    state = values(agent)
    assert (guard.world_state(state), guard.spent(state)) == ({"signed": True}, {"ink": 1})


def test_two_calls_with_one_id_are_not_one_charge():
    class Twins(Parent):
        def _generate(self, messages, *args, **kwargs):
            result = super()._generate(messages)
            message: AIMessage = result.generations[0].message
            message.tool_calls = [call | {"id": "same"} for call in message.tool_calls]
            return result

    shop = Shop()
    guard = GoapMiddleware(shop.actions, constraints=cap(0.1))
    create_agent(Twins(turns=[[check(1), check(2)]]), shop.tools, middleware=[guard]).invoke(say())
    assert shop.calls == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"once_per": ["order_id"]}, "has once_per"),
        ({"qos": ActionQos(max_attempts=2)}, "retries in place"),
        ({"timeout": timedelta(seconds=1)}, "has a timeout"),
        ({"require_human_approval": Verdict}, "asks with a form"),
    ],
)
def test_a_promise_that_it_cannot_keep_is_refused_at_once(options, cause):
    with pytest.raises(DefinitionError, match=f"'refund' {cause}.*create_goap_tool"):
        GoapMiddleware(Shop(**options).actions)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("budgets", "'budgets' is an option of a planned run.*constraints="),
        ("journal", "'journal' is an option of a planned run.*create_goap_tool"),
        ("constraint", "Did you mean 'constraints'"),
    ],
)
def test_so_is_an_option_that_it_does_not_have(option, cause):
    with pytest.raises(DefinitionError, match=cause):
        GoapMiddleware(Shop().actions, **{option: []})


@pytest.mark.parametrize(
    "bound",
    [
        ConstraintSpec("cost_usd", min=1),
        ConstraintSpec("cost_usd", max=1, level="soft"),
        ConstraintSpec("makespan", max=1),
        ConstraintSpec("cost_uds", max=1),
    ],
)
def test_so_is_a_bound_that_it_cannot_keep(bound):
    with pytest.raises(DefinitionError, match=bound.key):
        GoapMiddleware(Shop().actions, constraints=[bound])


def test_a_misspelt_action_does_not_leave_its_tool_unguarded():
    shop = Shop()
    guard = GoapMiddleware([ActionSpec("refnd", {"is_fraud": False})])
    with pytest.raises(DefinitionError, match="Did you mean 'refund'"):
        create_agent(Parent(turns=[[refund()]]), shop.tools, middleware=[guard]).invoke(say())
    assert shop.calls == []


def test_a_cap_on_cost_follows_the_arguments_and_its_where():
    shop = Shop(cost=lambda state: state["order_id"])
    refunds_only = ConstraintSpec("cost", max=10, where=lambda it: it.name == "refund")
    guard = GoapMiddleware(shop.actions, constraints=[refunds_only])
    turns = [[check(11)], [refund(11), refund(-5), refund("x")], [check(10)], [refund(10)]]
    create_agent(Parent(turns=turns), shop.tools, middleware=[guard]).invoke(say())
    assert shop.calls == [("check_fraud", 11), *refunded(10)]


@pytest.mark.parametrize(
    "options",
    [{"uses": {"gpu": 1}}, {"effects": lambda state: {"n": state["n"] + 1}, "effect_keys": ["n"]}],
    ids=["uses", "counter"],
)
def test_calls_that_would_race_take_turns(options):
    calls, guard = [], GoapMiddleware([ActionSpec("a", **options)], world_state={"n": 0})
    model = Parent(turns=[[("a", {})] * 2, [("a", {})]])
    result = create_agent(model, recorders("a", calls), middleware=[guard]).invoke(say())
    assert [it.status for it in replies(result)] == ["success", "error", "success"]
