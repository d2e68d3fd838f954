"""What the middleware adds to an agent, with a scripted model and tools that take no time."""

import asyncio
import pickle
import sqlite3
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from statistics import median

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, before_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from examples.airline import Scripted
from langgoap import ConstraintSpec, GoapMiddleware, goapify_tool

SHORT, LONG = 10, 1000  # calls
ROUNDS, WARM_UP = 100, 3
PER_MESSAGE = 20
WINDOW = 200
THREAD = {"configurable": {"thread_id": "1"}}


@tool
def check(order_id: int) -> dict:
    """Check an order."""
    return {"is_fraud": False}


@tool
def refund(order_id: int) -> str:
    """Refund an order."""
    return "done"


class Idle(AgentMiddleware):
    """The least that looking at a model's turn can cost: LangGraph gives it a superstep."""

    def after_model(self, state, runtime):
        return None

    async def aafter_model(self, state, runtime):
        return None


@before_model
def keep_recent_messages(state, runtime):
    """Else LangGraph's own time for the message list would hide the guard's."""
    return {"messages": [RemoveMessage(it.id) for it in state["messages"][1:-4]]}


def guard() -> GoapMiddleware:
    actions = [
        goapify_tool(check, effects={"is_fraud": False}, read_only=True),
        goapify_tool(refund, preconditions={"is_fraud": False}, resources={"cost_usd": 0.01}),
    ]
    return GoapMiddleware(actions, constraints=[ConstraintSpec("cost_usd", max=LONG)])


def turns(calls: range) -> Iterator[AIMessage]:
    """Check and refund one order after another."""
    for i in calls:
        call = {"name": ("check", "refund")[i % 2], "args": {"order_id": i // 2}, "id": str(i)}
        yield AIMessage("", tool_calls=[call])
    yield AIMessage("Done.")


def conversations(
    saver: BaseCheckpointSaver | None,
    middleware: list,
    messages: Iterator[tuple[dict, range]],
    loop: asyncio.Runner | None = None,
) -> Iterator[float]:
    """The CPU milliseconds for a call, in each message: a thread and the calls to make on it."""
    model = Scripted(messages=iter(()))
    agent = create_agent(model, [check, refund], middleware=middleware, checkpointer=saver)
    for thread, calls in messages:
        model.messages, given = iter([*turns(calls)]), {"messages": ["Go on."]}
        began = time.process_time()
        result = loop.run(agent.ainvoke(given, thread)) if loop else agent.invoke(given, thread)
        yield (time.process_time() - began) * 1000 / len(calls)
        assert result["messages"][-2].text == "done"


def short(label: str, new_saver: Callable, loop: asyncio.Runner | None, **config) -> None:
    def timed(*middleware: AgentMiddleware) -> Iterator[float]:
        threads = ({"configurable": {"thread_id": str(it)}, **config} for it in count())
        messages = ((next(threads), range(SHORT)) for _ in range(WARM_UP + ROUNDS))
        return conversations(new_saver(), [*middleware], messages, loop)

    # They take turns, so that all meet the same load on the machine.
    rounds = [*zip(timed(), timed(Idle()), timed(guard()), strict=True)][WARM_UP:]
    idle, guarded = (median(it[column] / it[0] for it in rounds) for column in (1, 2))
    plain, mode = median(it[0] for it in rounds), "ainvoke" if loop else "invoke"
    print(f"| {label} | `{mode}` | {plain:.1f} ms | {idle:.2f}x | {guarded:.2f}x |", flush=True)


def long(label: str, new_saver: Callable[[], BaseCheckpointSaver]) -> None:
    def timed(saver: BaseCheckpointSaver, *middleware: AgentMiddleware) -> Iterator[float]:
        messages = ((THREAD, range(it, it + PER_MESSAGE)) for it in range(0, LONG, PER_MESSAGE))
        return conversations(saver, [*middleware, keep_recent_messages], messages)

    savers = new_saver(), new_saver()
    rounds = [*zip(timed(savers[0]), timed(savers[1], guard()), strict=True)]
    cells, size = [], WINDOW // PER_MESSAGE
    for window in (rounds[:size], rounds[-size:]):
        ratio = median(guarded / plain for plain, guarded in window)
        cells.append(f"{median(it[0] for it in window):.1f} ms, {ratio:.2f}x")
    sizes = " | ".join(f"{_bytes_in(it) / 1e6:.0f} MB" for it in savers)
    print(f"| {label} | {' | '.join(cells)} | {sizes} |", flush=True)


def _bytes_in(saver: BaseCheckpointSaver) -> int:
    if isinstance(saver, SqliteSaver):
        return len(saver.conn.serialize())
    kept = saver.blobs, saver.writes, saver.storage[THREAD["configurable"]["thread_id"]]
    return len(pickle.dumps([dict(it) for it in kept]))


def _sqlite() -> SqliteSaver:
    return SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False))


def main(tasks: Path | None) -> None:
    print("| Saver | Called by | A plain agent's call | With an idle hook | Guarded |")
    print("|---|---|---|---|---|")
    with asyncio.Runner() as loop:
        for label, new_saver in (("None", lambda: None), ("In memory", InMemorySaver)):
            short(label, new_saver, None)
            short(label, new_saver, loop)
    short("SQLite", _sqlite, None)
    short("None, with a callback", lambda: None, None, callbacks=[BaseCallbackHandler()])
    print(f"\n| Saver | First {WINDOW} calls | Last {WINDOW} | Stored, plain | Stored, guarded |")
    print("|---|---|---|---|---|")
    long("In memory", InMemorySaver)
    long("SQLite", _sqlite)
