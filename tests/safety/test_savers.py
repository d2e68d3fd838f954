"""One conformance suite for every saver."""

import logging
import os
import sqlite3
import subprocess
import sys
import warnings
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any, TypedDict
from uuid import uuid4

import psycopg
import pytest
import redis
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel, SecretStr

from langgoap import FIRE_ONCE, GoapError, GoapGraph
from tests.runtime.kit import Thread, goal, question, under_a_parent
from tests.safety.savers import CLASSES, address, connect, in_a_new_process
from tests.safety.stored_run import ACTIONS, GOAL, WORLD, check_ending

GIVEN = {"goal": GOAL, "world_state": WORLD}
each_saver = pytest.mark.parametrize("kind", CLASSES)
each_mode = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


def new_thread():
    return {"configurable": {"thread_id": uuid4().hex}}


class Report(TypedDict, total=False):
    status: Any


def build(saver, as_child):
    if not as_child:
        return GoapGraph(ACTIONS).compile(saver)
    child = GoapGraph(ACTIONS).compile()

    def report(result):
        check_ending(result)
        return {"status": result["status"]}

    parent = StateGraph(Report).add_node("child", (lambda _: GIVEN) | child | report)
    return parent.add_edge(START, "child").compile(saver)


def finish(kind, url, is_async, as_child, config):
    warnings.simplefilter("error", UserWarning)
    complaints = []
    logging.getLogger("langgraph").addHandler(
        type("H", (logging.Handler,), {"emit": complaints.append})()
    )
    with connect(kind, url, is_async) as (saver, call):
        result = call(build(saver, as_child), "invoke", Command(resume="yes"), config)
    if not as_child:
        check_ending(result)
    return result["status"], [record.getMessage() for record in complaints]


@each_saver
@each_mode
@pytest.mark.parametrize("as_child", [False, True], ids=["alone", "child"])
def test_a_paused_run_resumes_in_a_new_process_with_equal_values(request, kind, is_async, as_child):
    url, config = address(kind, request), new_thread()
    with connect(kind, url, is_async) as (saver, call):
        graph = build(saver, as_child)
        paused = call(graph, "invoke", {} if as_child else GIVEN, config)
        assert question(paused)["arguments"] == {"pair": [1, ["a", None]], "due": "2027-02-01"}
        if not as_child:
            stored = call(graph, "get_state", config).values
            assert all(stored[key] == paused[key] for key in paused if key != "__interrupt__")
    assert in_a_new_process(finish, kind, url, is_async, as_child, config) == ("goal_achieved", [])


@pytest.mark.parametrize("as_child", [False, True], ids=["alone", "child"])
def test_the_memory_saver_gives_equal_values_back(run, as_child, caplog):
    saver, config = InMemorySaver(), new_thread()
    run(build(saver, as_child), {} if as_child else GIVEN, config)
    result = run(build(saver, as_child), Command(resume="yes"), config)
    assert result["status"] == "goal_achieved"
    assert {it.name for it in caplog.records} == {"langgoap.steps"}  # none from the serializer
    if not as_child:
        check_ending(result)


def test_the_same_suite_passes_in_strict_msgpack_mode(postgres_url, redis_url):
    # LangGraph reads this setting when it is imported. The fixtures say whether servers can run.
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "equal_values"]
    strict = os.environ | {"LANGGRAPH_STRICT_MSGPACK": "true"}
    done = subprocess.run(command, env=strict, capture_output=True, text=True)
    assert "16 passed" in done.stdout, done.stdout


@each_saver
@each_mode
def test_a_parent_on_any_saver_hands_each_answer_to_one_question(request, calls, kind, is_async):
    gated = {"require_human_approval": True}
    actions = [calls.step("a", gives="x", **gated), calls.step("b", "x", qos=FIRE_ONCE, **gated)]
    config = new_thread()
    with connect(kind, address(kind, request), is_async) as (saver, call):
        parent = under_a_parent(actions, goal(), saver)
        for given in ({"world_state": {}}, Command(resume="yes"), None):
            result = call(parent, "invoke", given, config)
        assert (question(result)["action"], calls) == ("b", ["a"])
        result = call(parent, "invoke", Command(resume="yes"), config)
    assert (result["plan_result"]["status"], calls) == ("goal_achieved", ["a", "b"])


class Tier(Enum):
    GOLD = 1


class Card(BaseModel):
    number: SecretStr
    expires: date


@pytest.mark.parametrize("kind", [*CLASSES, "strict"])
def test_secrets_and_declared_classes_survive_a_pause(request, calls, kind):
    world = {"key": SecretStr("sk-1"), "card": Card(number="sk-2", expires="2030-01-01")}
    world["tier"] = Tier.GOLD

    def check(saver):
        inputs = {"key": SecretStr, "card": Card}
        action = calls.step("a", {"tier": Tier.GOLD}, inputs=inputs, require_human_approval=True)
        thread = Thread(lambda graph, *args: graph.invoke(*args), [action], saver)
        thread.start(**world)
        assert "sk-" not in str(question(thread.send(None)))
        assert thread.answer("yes")["world_state"] == world | {"done": True}

    if kind == "strict":
        check(InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=None)))
    else:
        with connect(kind, address(kind, request), False) as (saver, _):
            check(saver)


@each_saver
@each_mode
def test_an_update_during_a_pause_is_stored_and_seen(request, calls, kind, is_async):
    action = calls.step("a", inputs={"to": tuple}, require_human_approval=True)
    config = new_thread()
    with connect(kind, address(kind, request), is_async) as (saver, call):
        graph = GoapGraph([action], goal=goal()).compile(saver)
        call(graph, "invoke", {"world_state": {"to": (1,)}}, config)
        call(graph, "update_state", config, {"world_state": {"to": (2,)}})
        again = call(graph, "invoke", Command(resume="yes"), config)
        assert (question(again)["arguments"], calls) == ({"to": [2]}, [])
        result = call(graph, "invoke", Command(resume="yes"), config)
    assert result["world_state"] == {"to": (2,), "done": True}


@each_saver
@pytest.mark.parametrize("beside_another", [False, True])
def test_a_crash_in_a_resumed_call_is_a_lost_attempt(request, calls, kind, beside_another):
    def pay(state):
        interrupt("3-D Secure?")
        raise SystemExit

    actions = [calls.step("pay", does=pay, usd=1), calls.step("other", gives="x")]
    with connect(kind, address(kind, request), False) as (saver, _):
        thread = Thread(lambda graph, *args: graph.invoke(*args), actions, saver, parallel=True)
        thread.start(goal("done x" if beside_another else "done", usd=1))
        assert question(thread.send(None)) == "3-D Secure?"
        with pytest.raises(SystemExit):
            thread.answer("ok")
        made = len(calls)
        assert (thread.send(None)["status"], len(calls)) == ("no_plan", made)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_c13_an_encrypted_saver_stays_encrypted_and_unchanged(request, calls, kind):
    url, secret = address(kind, request), f"secret-{uuid4().hex}"
    action = calls.step(
        "a", does=[OSError(secret)], inputs={"card": str}, require_human_approval=True
    )
    with connect(kind, url, False) as (saver, _):
        saver.serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 32)
        before = dict(vars(saver))
        thread = Thread(lambda graph, *args: graph.invoke(*args), [action], saver)
        thread.start(card=secret)
        assert secret in thread.answer("yes")["reason"]
        assert vars(saver) == before
        tables = (
            ["checkpoints", "writes"]
            if kind == "sqlite"
            else ["checkpoints", "checkpoint_blobs", "checkpoint_writes"]
        )
        rows = [row for table in tables for row in saver.conn.execute(f"SELECT * FROM {table}")]
    assert rows
    assert secret not in repr(rows)


@pytest.mark.parametrize(
    ("kind", "error"), [("postgres", psycopg.OperationalError), ("redis", redis.ConnectionError)]
)
@each_mode
def test_a_run_stops_when_its_database_goes_away_and_resumes(request, calls, kind, error, is_async):
    server, config = request.getfixturevalue(f"{kind}_server"), new_thread()
    actions = [
        calls.step("a", gives="x"),
        calls.step("charge", "x", "y", does=lambda state: server.stop(), qos=FIRE_ONCE),
        calls.step("ship", "y", qos=FIRE_ONCE),
    ]
    with pytest.raises(Exception) as caught, connect(kind, server.url, is_async) as (saver, call):
        call(GoapGraph(actions).compile(saver), "invoke", {"goal": goal()}, config)
    assert isinstance(caught.value, error) or isinstance(caught.value.__cause__, error)
    assert "invoke(None, config) resumes it" in caught.value.__notes__[-1]
    assert calls == ["a", "charge"]
    server.start()
    with connect(kind, server.url, is_async) as (saver, call):
        graph = GoapGraph(actions).compile(saver)
        assert question(call(graph, "invoke", None, config))["action"] == "charge"
        result = call(graph, "invoke", Command(resume={"happened": True}), config)
    assert (result["status"], calls) == ("goal_achieved", ["a", "charge", "ship"])


@pytest.fixture
def format_1():
    with sqlite3.connect(":memory:", check_same_thread=False) as database:
        database.executescript((Path(__file__).parent / "format_1.sql").read_text())
        yield GoapGraph(ACTIONS).compile(SqliteSaver(database))
    database.close()


def test_a_checkpoint_of_format_1_opens_and_resumes(format_1):
    config = {"configurable": {"thread_id": "format-1"}}
    check_ending(format_1.invoke(Command(resume="yes"), config))


def test_a_checkpoint_from_a_newer_release_is_refused_by_name(calls):
    thread = Thread(None, [calls.step("a")])
    newer = Command(update={"progress": {"format": 3, "unheard_of": 1}}, goto="executor")
    thread.graph.invoke({"goal": goal()}, thread.config)
    thread.graph.update_state(thread.config, newer, "observer")
    with pytest.raises(GoapError, match="format 3"):
        thread.graph.invoke(None, thread.config)
