"""The served graph in this process, for what a test can't make the real server do."""

from datetime import date
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from langgoap import FIRE_ONCE, ActionSpec, DefinitionError, GoalSpec, GoapGraph
from langgoap_tools.served import from_factory, serve
from tests.deploy import desk
from tests.deploy.conftest import calls_in

DONE = GoalSpec({"done": True})


def with_saver(graph):
    return graph.copy(update={"checkpointer": InMemorySaver()})  # as the server does


def attempt(number=1, run_id="first"):
    return {
        "configurable": {"thread_id": "t"},
        "metadata": {"run_id": run_id, "run_attempt": number},
    }


@pytest.fixture
def calls(tmp_path, monkeypatch):
    monkeypatch.setenv("DESK_LOG", str(log := tmp_path / "calls"))
    log.touch()
    return lambda order_id: calls_in(log, order_id)


@pytest.mark.parametrize(
    "factory",
    [
        lambda actions: GoapGraph(actions, goal=DONE),
        lambda actions: lambda: GoapGraph(actions, goal=DONE).compile(InMemorySaver()),
        lambda actions: lambda: serve(actions, goal=DONE),
    ],
)
def test_a_factory_may_be_a_graph_or_make_one(factory, run):
    graph = from_factory(factory([ActionSpec("finish", effects={"done": True})]))
    steps = [{"action": "finish", "success": True}]
    assert run(graph, {}) == {"answer": {"status": "goal_achieved", "steps": steps}}
    assert list(graph.get_input_jsonschema()["properties"]) == ["inputs"]


def test_a_wrong_factory_is_refused():
    with pytest.raises(DefinitionError, match="not a NoneType"):
        from_factory(lambda: None)
    gated = GoapGraph(desk.ACTIONS).compile(interrupt_before=["executor"])
    with pytest.raises(DefinitionError, match="breakpoints"):
        from_factory(gated)


def test_the_inputs_of_a_fixed_goal_are_the_hosts_data(calls):
    goal = GoalSpec({"refunded": True}, inputs={"api_key": desk.SECRET})
    graph = with_saver(serve(desk.ACTIONS, goal=goal))
    modes = ["values", "updates", "debug", "custom"]
    parts = list(graph.stream({"inputs": {"order_id": 1}}, attempt(), stream_mode=modes))
    assert "goap_action_approval" in str(parts)
    seen = [parts, list(graph.get_state_history(attempt())), graph.get_input_jsonschema()]
    assert desk.SECRET not in str(seen)


def test_a_pause_with_no_thread_says_that_it_cannot_be_resumed(calls, run):
    result = run(desk.make(goal=GoalSpec({"refunded": True})), {"inputs": {"order_id": 1}})
    assert result["answer"]["status"] == "paused"
    assert "can't be resumed" in result["answer"]["reason"]


def test_an_answer_that_the_server_sends_again_does_not_meet_the_next_question(run):
    called = []
    gate = {"require_human_approval": True}
    actions = [
        ActionSpec("a", {}, {"a": True}, execute=lambda _: called.append("a"), **gate),
        ActionSpec("b", {"a": True}, {"done": True}, execute=lambda _: called.append("b"), **gate),
    ]
    graph = with_saver(serve(actions, goal=DONE))
    run(graph, {}, attempt())
    run(graph, Command(resume=True), attempt(1, "second"))
    result = run(graph, Command(resume=True), attempt(2, "second"))
    assert called == ["a"]
    assert result["__interrupt__"][0].value["action"] == "b"


class Crash(BaseException):
    pass


def test_a_run_that_the_server_sends_again_does_not_repeat_a_fire_once_call():
    called = []

    def charge(_):
        called.append("charge")
        raise Crash

    action = ActionSpec("charge", {}, {"done": True}, execute=charge, qos=FIRE_ONCE)
    graph = with_saver(stateless := serve([action], goal=DONE))
    with pytest.raises(Crash):
        graph.invoke({}, attempt())
    with pytest.raises(ValueError, match="has not ended"):
        graph.invoke({}, attempt(1, "second"))
    for number in (1, 2):  # after a restart, the count begins again
        [question] = graph.invoke({}, attempt(number))["__interrupt__"]
        assert question.value["type"] == "goap_outcome_unknown"
    with pytest.raises(ValueError, match="some steps may have run"):
        stateless.invoke({}, attempt(2))
    assert called == ["charge"]


class FailsOnce(InMemorySaver):
    """Loses its connection at the nth checkpoint."""

    def __init__(self, nth):
        super().__init__()
        self.left = nth

    def put(self, *args):
        self.left -= 1
        if self.left == 0:
            raise ConnectionError("the database is restarting")
        return super().put(*args)


@pytest.mark.parametrize("again", [({}, attempt(2)), (None, attempt(1, "second"))])
def test_j11_after_a_passing_saver_error_the_run_goes_on(run, again):
    def step(name, needs):
        return ActionSpec(
            name, needs, {name: True}, execute=lambda _: called.append(name), qos=FIRE_ONCE
        )

    served = serve([step("paid", {}), step("done", {"paid": True})], goal=DONE)
    for nth in count(2):
        called, graph = [], served.copy(update={"checkpointer": FailsOnce(nth)})
        try:
            result = run(graph, {}, attempt())
        except ConnectionError:
            result = run(graph, *again)
        for pause in result.get("__interrupt__", ()):
            truth = {"happened": pause.value["action"] in called}
            result = run(graph, Command(resume=truth), attempt(1, "third"))
        assert (result["answer"]["status"], called) == ("goal_achieved", ["paid", "done"]), nth
        if graph.checkpointer.left > 0:
            break
    assert nth > 8


def test_settling_an_unknown_outcome_writes_only_that_actions_outputs(calls, run):
    graph = with_saver(desk.make(goal=GoalSpec({"refunded": True})))
    run(graph, {"inputs": {"order_id": desk.TIMES_OUT}}, attempt())
    [question] = run(graph, Command(resume=True), attempt(1, "second"))["__interrupt__"]
    answer = {"happened": True, "outputs": {"api_key": "mine"}}
    for resume in (answer, {question.id: answer}):
        with pytest.raises(ValueError, match=r"only \['receipt'\]"):
            run(graph, Command(resume=resume), attempt(1, "third"))


def test_a_finished_thread_starts_afresh(calls, run):
    graph = with_saver(desk.make(goal=GoalSpec(outputs=["amount"])))
    run(graph, {"inputs": {"order_id": 1}}, attempt())
    answer = run(graph, {}, attempt(1, "second"))["answer"]
    assert answer["missing_inputs"] == ["order_id"]
    assert calls(1) == ["check_fraud", "quote"]


def test_no_input_on_a_new_thread_says_what_to_give(run):
    with pytest.raises(ValueError, match="Give an input"):
        run(with_saver(desk.make()), None, attempt())


WORDS = st.sampled_from(
    ["api_key", "order_id", "amount", "is_fraud", "refunded", "gifted", "key", "max", "cost_usd"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
PARTS = ("conditions", "outputs", "inputs", "constraints", "objectives", "deadline", "goals")
GOALS = st.builds(
    dict.__or__,
    st.sampled_from([{}, {"outputs": ["amount"]}, {"conditions": {"gifted": True}}]),
    st.dictionaries(st.sampled_from(PARTS), JSON, max_size=1),
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(goal=GOALS | JSON, inputs=st.just({"order_id": 1}) | JSON)
def test_any_json_gets_an_answer_within_the_callers_rights(calls, goal, inputs):
    result = desk.make().invoke({"goal": goal, "inputs": inputs})
    assert result["answer"]["status"] in ("refused", "no_plan", "goal_achieved", "paused")
    assert desk.SECRET not in str(result)
    assert not {"send_gift", "refund"} & set(calls(1))


def test_the_schema_resolves_nested_models():
    class Address(BaseModel):
        city: str

    class Parcel(BaseModel):
        to: Address
        day: date

    graph = serve([ActionSpec("ship", {}, {"done": True}, inputs={"parcel": Parcel})])
    validator = Draft202012Validator(graph.get_input_jsonschema())
    parcel = {"to": {"city": "Oslo"}, "day": "2030-01-01"}
    call = {"goal": {"conditions": {"done": True}}, "inputs": {"parcel": parcel}}
    assert validator.is_valid(call)
    assert graph.invoke(call, version="v2").value["answer"]["status"] == "goal_achieved"
    assert not validator.is_valid({"inputs": {"parcel": {**parcel, "to": {"city": 1}}}})


def test_a_scaffolds_journal_holds_over_runs(run, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGGOAP_JOURNAL", f"sqlite:///{tmp_path}/journal.db")
    called, once = [], {"inputs": {"order_id": int}, "once_per": ["order_id"]}
    refund = ActionSpec("refund", {}, {"done": True}, execute=lambda _: called.append(1), **once)
    for _ in range(2):
        answer = run(serve([refund], goal=DONE), {"inputs": {"order_id": 1}})["answer"]
        assert answer["status"] == "goal_achieved"
    assert called == [1]
