"""Every saver, sync and async, behind one blocking interface, here or in another process."""

import asyncio
import multiprocessing
from contextlib import AsyncExitStack, ExitStack, contextmanager

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.redis import AsyncRedisSaver, RedisSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

CLASSES = {
    "sqlite": (SqliteSaver, AsyncSqliteSaver),
    "postgres": (PostgresSaver, AsyncPostgresSaver),
    "redis": (RedisSaver, AsyncRedisSaver),
}

# Each child is a new process that has seen no run, forked from one that has only done the imports.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        *(__name__, "langgoap.runtime.graph", "langgoap.runtime.subgraph"),
        *("langgoap.journal.calls", "sqlalchemy.dialects.sqlite", "ortools.sat.python.cp_model"),
    ]
)


def address(kind, request):
    if kind == "sqlite":
        return str(request.getfixturevalue("tmp_path") / "runs.db")
    return request.getfixturevalue(f"{kind}_url")


@contextmanager
def connect(kind, url, is_async):
    """Gives the saver, and `call(graph, method, *args)`, which uses the method's async form too."""
    saver_class = CLASSES[kind][is_async]
    with ExitStack() as stack:
        if not is_async:
            saver = stack.enter_context(saver_class.from_conn_string(url))
            saver.setup()
            yield saver, lambda graph, method, *args: getattr(graph, method)(*args)
            return
        wait, inner = stack.enter_context(asyncio.Runner()).run, AsyncExitStack()
        stack.callback(lambda: wait(inner.aclose()))
        saver = wait(inner.enter_async_context(saver_class.from_conn_string(url)))
        wait(saver.asetup() if kind == "redis" else saver.setup())
        yield saver, lambda graph, method, *args: wait(getattr(graph, f"a{method}")(*args))


def in_a_new_process(function, *args):
    with processes.Pool(1) as pool:
        return pool.apply_async(function, args).get(120)
