"""Checkpoints hold only what changed, and each one still gives the whole state."""

import random
from typing import Annotated, Any, TypedDict
from uuid import uuid4

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.redis import RedisSaver, ShallowRedisSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Overwrite, interrupt

from langgoap import FIRE_ONCE, ActionSpec, GoapError, GoapGraph
from langgoap.runtime.storage.channels import DELETED, Merged
from langgoap.runtime.storage.saver import CHANGES, StoresChanges
from tests.runtime.kit import goal, under_a_parent

BIG = "big-" + "x" * 100_000


def new_thread():
    return {"configurable": {"thread_id": uuid4().hex}}


def chain(steps, pause_at=None):
    """Step `i` adds `out{i}`, and the last one reaches the goal."""
    return [
        ActionSpec(
            f"step{i}",
            {f"at{i}": True} if i else {},
            {f"at{i + 1}" if i + 1 < steps else "done": True},
            execute=lambda _, i=i: {f"out{i}": (i, "y" * 50)},
            require_human_approval=i == pause_at,
        )
        for i in range(steps)
    ]


def runner(saver, steps=30, pause_at=None):
    return GoapGraph(chain(steps, pause_at), goal=goal()).compile(saver)


class Recording(InMemorySaver):
    reads = 0

    def get_tuple(self, config):
        self.reads += 1
        return super().get_tuple(config)

    def copies_of(self, text):
        return repr([self.storage, self.writes, self.blobs]).count(
            text[:1000]
        )  # a result shows less


class Drawn(TypedDict):
    data: Annotated[Any, Merged()]
    turn: int


def drawing(writes, saver):
    """A graph that makes these writes in turn, and pauses before each that is `None`."""

    def node(state):
        write = writes[state["turn"]]
        update = {"data": interrupt("?") if write is None else write, "turn": state["turn"] + 1}
        return Command(update=update, goto="node" if update["turn"] < len(writes) else END)

    graph = StateGraph(Drawn).add_node("node", node).add_edge(START, "node").compile(saver)
    graph.__class__ = StoresChanges
    return graph


def test_random_writes_are_restored_at_every_checkpoint(any_saver):
    (saver, call), rng, config = any_saver, random.Random(1), new_thread()
    writes, states = [], [{"big": BIG[:5000]}]
    for turn in range(70):
        values = [DELETED, turn, [turn], {"a": turn}] + [BIG[:5000]] * (turn > 40)
        write = {f"k{rng.randrange(8)}": rng.choice(values) for _ in range(rng.randrange(3))}
        before = states[-1]
        if turn in (20, 65):
            writes.append(None)
            write = {"answer": turn}
        elif turn in (55, 60):
            writes.append([write])
            before = {}
        else:
            writes.append(write)
        states.append({key: it for key, it in (before | write).items() if it != DELETED})
    graph = drawing(writes, saver)
    call(graph, "invoke", {"data": states[0], "turn": 0}, config)
    for turn in (20, 65):
        call(graph, "invoke", Command(resume={"answer": turn}), config)
    for state in reversed(states):
        snapshot = call(graph, "get_state", config)
        assert list(snapshot.values["data"].items()) == list(state.items())
        config = snapshot.parent_config


def test_a_list_that_is_given_again_with_more_in_it_is_stored_again():
    rows, config = [], new_thread()

    def add(state):
        rows.append(len(rows))
        return {"data": {"rows": rows}}

    builder = StateGraph(Drawn).add_sequence([(name, add) for name in "abc"]).add_edge(START, "a")
    graph = builder.compile(InMemorySaver())
    graph.__class__ = StoresChanges
    graph.invoke({"data": {"big": BIG}}, config, durability="sync")
    assert graph.get_state(config).values["data"]["rows"] == [0, 1, 2]


def test_another_graphs_checkpoints_pass_through():
    child = StateGraph(Drawn).add_node("n", lambda _: {"data": {"answer": interrupt("?")}})
    child = child.add_edge(START, "n").compile()
    saver, config = InMemorySaver(), new_thread()
    graph = StateGraph(Drawn).add_node("child", child).add_edge(START, "child").compile(saver)
    graph.__class__ = StoresChanges
    graph.invoke({"data": {"big": BIG}}, config)
    assert graph.invoke(Command(resume=1), config)["data"] == {"big": BIG, "answer": 1}
    changed = {
        it.config["configurable"]["checkpoint_ns"]
        for it in saver.list(None)
        if CHANGES in it.checkpoint["channel_values"]
    }
    assert changed == {""}


def test_a_paused_run_is_updated_forked_and_finished(any_saver):
    (saver, call), config = any_saver, new_thread()
    graph = runner(saver, 40, pause_at=35)
    paused = call(graph, "invoke", {"world_state": {"big": BIG, "gone": 1}}, config)
    at_pause = call(graph, "get_state", config)
    assert all(at_pause.values[key] == paused[key] for key in paused if key != "__interrupt__")

    def finish(update):
        fork = call(graph, "update_state", at_pause.config, {"world_state": update})
        call(graph, "invoke", None, fork)
        result = call(graph, "invoke", Command(resume="yes"), config)
        last = call(graph, "get_state", config)
        assert all(last.values[key] == result[key] for key in result)
        assert (result["status"], len(result["execution_history"])) == ("goal_achieved", 40)
        return last.config

    ends = [finish({"mine": 1}), finish({"theirs": 2})]
    worlds = [call(graph, "get_state", it).values["world_state"] for it in ends]
    assert [(it["big"], it.get("mine"), it.get("theirs")) for it in worlds] == [
        (BIG, 1, None),
        (BIG, None, 2),
    ]
    kept = {key: it for key, it in paused["world_state"].items() if key != "gone"}
    assert "gone" not in call(graph, "get_state", finish(Overwrite(kept))).values["world_state"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_history_shows_each_state_as_it_was_streamed(is_async):
    graph, config = runner(InMemorySaver(), 40), new_thread()
    chunks = graph.stream({"world_state": {"big": BIG}}, config, stream_mode="checkpoints")
    streamed = [it["values"].get("world_state") for it in chunks]
    if is_async:
        history = [it async for it in graph.aget_state_history(config)]
    else:
        history = list(graph.get_state_history(config))
    assert [it.values.get("world_state") for it in history] == streamed[::-1]
    assert [it.values for it in graph.get_state_history(config, limit=2)] == [
        it.values for it in history[:2]
    ]


@pytest.mark.parametrize("as_child", [False, True])
def test_g15_an_unchanged_value_is_stored_at_most_three_times_in_memory(run, as_child):
    saver, config = Recording(), new_thread()
    if as_child:
        graph, parents_own = under_a_parent(chain(300, 150), goal(), saver), 6
    else:
        graph, parents_own = runner(saver, 300, 150), 0
    run(graph, {"world_state": {"big": BIG}}, config)
    result = run(graph, Command(resume="yes"), config)
    assert result.get("plan_result", result)["world_state"]["big"] == BIG
    assert saver.copies_of(BIG) <= 3 + parents_own


def test_g15_an_unchanged_value_is_stored_at_most_three_times_on_sqlite(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "runs.db")) as saver:
        runner(saver).invoke({"world_state": {"big": "x" * 1_000_000}}, new_thread())
    assert (tmp_path / "runs.db").stat().st_size < 3_000_000


@pytest.mark.parametrize("marks", [{"qos": FIRE_ONCE}, {"require_human_approval": True}])
def test_g15_an_argument_of_many_steps_is_stored_once_for_all_their_records(marks):
    saver, config, undone = Recording(), new_thread(), []
    undo = ActionSpec("undo", execute=lambda state: undone.append(state["big"]))
    actions = [
        ActionSpec(
            f"s{i}", {f"f{i}": True}, {f"f{i + 1}": True}, inputs={"big": str}, undo=undo, **marks
        )
        for i in range(10)
    ]
    last = ActionSpec("last", {"f10": True}, {"done": True}, require_human_approval=True)
    graph = GoapGraph([*actions, last], goal=goal()).compile(saver)
    result = graph.invoke({"world_state": {"big": BIG, "f0": True}}, config)
    while "__interrupt__" in result:
        is_last = result["__interrupt__"][0].value["action"] == "last"
        result = graph.invoke(Command(resume=not is_last), config)
    assert undone == [BIG] * 10
    questions = 10 * ("require_human_approval" in marks)  # each shows it, in two forms
    assert saver.copies_of(BIG) <= 3 + 2 * questions


def test_a_restore_reads_few_checkpoints_and_none_of_an_earlier_run():
    saver, config = Recording(), new_thread()
    graph = runner(saver, 300)
    graph.invoke({"world_state": {"big": BIG}}, config)
    first_run = set(saver.storage[config["configurable"]["thread_id"]][""])
    result = graph.invoke({"world_state": {"big": BIG}}, config)
    for checkpoint_id in first_run:
        del saver.storage[config["configurable"]["thread_id"]][""][checkpoint_id]
    saver.reads = 0
    assert graph.get_state(config).values["world_state"] == result["world_state"]
    assert saver.reads < 100


def test_durability_exit_stores_each_run_whole(run):
    graph, config = runner(InMemorySaver()), new_thread()
    for mark in ("a", "b"):
        result = run(graph, {"world_state": {mark: BIG}}, config, durability="exit")
        assert graph.get_state(config).values["world_state"] == result["world_state"]


@pytest.mark.parametrize("copies", [0, 2])
def test_lost_or_repeated_writes_change_no_state(copies):
    config = new_thread()
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = runner(saver)
        graph.invoke({"world_state": {"big": BIG}}, config)
        before = [it.values for it in graph.get_state_history(config)]
        found = list(saver.list(config))
        saver.conn.execute("DELETE FROM writes")
        for saved in found * copies:
            saver.put_writes(saved.config, [it[1:] for it in saved.pending_writes], uuid4().hex)
        assert [it.values for it in graph.get_state_history(config)] == before


def test_a_deleted_checkpoint_is_an_error_and_never_a_wrong_state():
    config = new_thread()
    with SqliteSaver.from_conn_string(":memory:") as saver:
        runner(saver).invoke({"world_state": {"big": BIG}}, config)
        last = "SELECT max(checkpoint_id) FROM checkpoints"
        saver.conn.execute(f"DELETE FROM checkpoints WHERE checkpoint_id < ({last})")
        with pytest.raises(GoapError, match="is gone"):
            runner(saver).get_state(config)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["shallow redis", "expiring redis"])
def test_a_saver_that_drops_old_checkpoints_gets_whole_values(redis_url, kind):
    if kind == "shallow redis":
        opening = ShallowRedisSaver.from_conn_string(redis_url)
    else:
        opening = RedisSaver.from_conn_string(redis_url, ttl={"default_ttl": 60})
    with opening as saver:
        saver.setup()
        graph, config = runner(saver, 5, pause_at=3), new_thread()
        graph.invoke({"world_state": {"big": BIG}}, config)
        assert BIG in str(saver.get_tuple(config).checkpoint["channel_values"]["world_state"])
        assert graph.invoke(Command(resume="yes"), config)["status"] == "goal_achieved"


def test_a_run_inside_a_tool_keeps_its_own_changes(run):
    inner, config = GoapGraph(chain(20, 10), goal=goal()).compile(), new_thread()

    def delegate(state):
        return {"inner": inner.invoke({"world_state": {"big": BIG + "!"}})["world_state"]["big"]}

    outer = GoapGraph([ActionSpec("a", {}, {"done": True}, execute=delegate)], goal=goal())
    graph = outer.compile(InMemorySaver())
    run(graph, {"world_state": {"big": BIG}}, config)
    world = run(graph, Command(resume="yes"), config)["world_state"]
    assert (world["big"], world["inner"]) == (BIG, BIG + "!")
