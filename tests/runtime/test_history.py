import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import AsyncPostgresStore, PostgresStore
from langgraph.store.redis import RedisStore
from langgraph.store.sqlite import SqliteStore

from langgoap import (
    ActionResult,
    ActionSpec,
    DefinitionError,
    GoalSpec,
    GoapError,
    GoapGraph,
    StoreExecutionHistory,
)


def failed(name, error="down"):
    return ActionResult(name, False, error)


def worked(name):
    return ActionResult(name, True)


def fresh(store, **options):
    return StoreExecutionHistory(store, namespace=(uuid4().hex,), **options)


@pytest.fixture(params=["memory", "sqlite", "postgres", "redis"])
def store(request):
    if request.param == "memory":
        yield InMemoryStore()
        return
    kind = {"sqlite": SqliteStore, "postgres": PostgresStore, "redis": RedisStore}[request.param]
    url = ":memory:" if kind is SqliteStore else request.getfixturevalue(f"{request.param}_url")
    with kind.from_conn_string(url) as opened:
        opened.setup()
        yield opened


@pytest.fixture
async def async_postgres(postgres_url):
    async with AsyncPostgresStore.from_conn_string(postgres_url) as opened:
        await opened.setup()
        yield opened


@pytest.fixture
def advance(monkeypatch):
    """Moves the history's clock."""

    def move(span):
        class Later(datetime):
            @classmethod
            def now(cls, tz=UTC):
                return datetime.now(tz) + span

        monkeypatch.setattr("langgoap.runtime.storage.history.datetime", Later)

    return move


def test_only_the_last_call_counts_and_only_within_the_cooldown(store, advance):
    history = fresh(store, cooldown=timedelta(hours=1))
    for result in [failed("a"), worked("a"), worked("b"), failed("b", "no quota"), worked("c")]:
        history.record(result)
    assert history.failing() == {"b"}
    assert [it["error"] for it in history.records("b")] == [None, "no quota"]
    assert history.records("never called") == []
    advance(timedelta(minutes=61))
    assert history.failing() == set()


async def test_every_store_serves_the_async_methods(store):
    history = fresh(store)
    await history.arecord(failed("a"))
    assert await history.afailing() == {"a"}
    assert [it["success"] for it in await history.arecords("a")] == [False]


def test_any_name_and_any_error_is_kept(store):
    names = ["github.search", "github", "github_search", "%", "*", "日本語", "a b", "x" * 5000]
    history = fresh(store)
    for name in names:
        history.record(failed(name, "bad \0 byte \udc80"))
    assert history.failing() == set(names)
    for name in names:
        assert [it["action_name"] for it in history.records(name)] == [name]


def test_a_denial_says_nothing_about_the_tool():
    history = fresh(InMemoryStore())
    history.record(ActionResult("pay", False, "human_approval_denied", attempts=0))
    assert history.failing() == set()
    assert len(history.records("pay")) == 1


def test_namespaces_keep_histories_apart(store):
    root = uuid4().hex
    StoreExecutionHistory(store, namespace=(root, "failing")).record(failed("a"))
    assert StoreExecutionHistory(store, namespace=root).failing() == set()


def test_threads_lose_no_record():
    history = fresh(InMemoryStore())

    def work(number):
        history.record(failed("shared"))
        history.record(failed(f"own{number}"))
        return f"own{number}" in history.failing()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(work, range(200)))
    finally:
        sys.setswitchinterval(interval)
    assert len(history.records("shared")) == 200


async def test_coroutines_lose_no_record(async_postgres):
    history = fresh(async_postgres)
    await asyncio.gather(*(history.arecord(failed("mail.send", str(i))) for i in range(50)))
    assert sorted(int(it["error"]) for it in await history.arecords("mail.send")) == [*range(50)]
    assert await history.afailing() == {"mail.send"}
    assert await asyncio.to_thread(history.failing) == {"mail.send"}


async def test_a_sync_call_on_the_stores_own_loop_is_an_error_and_no_deadlock(async_postgres):
    with pytest.raises(GoapError, match="ainvoke"):
        fresh(async_postgres).failing()


def test_what_planning_reads_does_not_grow_with_the_records():
    class Counting(InMemoryStore):
        def batch(self, ops):
            results = super().batch(ops)
            self.items_read = sum(len(found) for found in results if found)
            return results

    store = Counting()
    history = fresh(store)
    for _ in range(500):
        history.record(failed("a"))
        history.record(worked("b"))
    assert history.failing() == {"a"}
    assert store.items_read == 1
    assert len(store.list_namespaces()) == 3  # this store's search visits every one


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"namespace": ("a.b",)}, "namespace"),
        ({"cooldown": 5}, "timedelta"),
        ({"store": {}}, "dict"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(DefinitionError, match=cause):
        StoreExecutionHistory(**{"store": InMemoryStore()} | options)


@pytest.mark.parametrize(
    ("kind", "server"), [(PostgresStore, "postgres_server"), (RedisStore, "redis_server")]
)
def test_the_history_outlives_a_restart_of_its_server(kind, server, request):
    server, namespace = request.getfixturevalue(server), uuid4().hex
    with kind.from_conn_string(server.url) as store:
        store.setup()
        StoreExecutionHistory(store, namespace=namespace).record(failed("a"))
    server.stop()
    server.start()
    with kind.from_conn_string(server.url) as store:
        assert StoreExecutionHistory(store, namespace=namespace).failing() == {"a"}


async def test_runs_share_a_history_in_postgres(async_postgres, advance):
    def send(world):
        raise ConnectionError("down")

    actions = [
        ActionSpec("mail.send", effects={"told": True}, execute=send),
        ActionSpec("sms.send", effects={"told": True}, cost=2),
    ]
    history = fresh(async_postgres)
    graph = GoapGraph(actions, history=history)

    async def tried():
        result = await graph.ainvoke(GoalSpec({"told": True}))
        return [it.action_name for it in result["execution_history"]]

    assert await tried() == ["mail.send", "sms.send"]
    assert await asyncio.gather(*(tried() for _ in range(10))) == [["sms.send"]] * 10
    assert len(await history.arecords("sms.send")) == 11
    advance(timedelta(minutes=6))
    assert await tried() == ["mail.send", "sms.send"]


@pytest.mark.parametrize(
    "tenants", [("Acme", "acme"), ("a_b", "axb"), ("a-b", "a b"), ("é", "É"), ("a@b", "a%")]
)
def test_g30_tenants_whose_names_are_alike_stay_apart(store, tenants):
    root = uuid4().hex
    one, other = (StoreExecutionHistory(store, namespace=(root, it)) for it in tenants)
    one.record(failed("a", "mine"))
    other.record(worked("a"))
    other.record(failed("b"))
    one.record(failed("b"))
    assert (one.failing(), other.failing()) == ({"a", "b"}, {"b"})
    assert [it["error"] for it in one.records("a")] == ["mine"]
    assert [it["error"] for it in other.records("a")] == [None]
