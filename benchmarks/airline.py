"""The middleware on recorded runs of an airline's agent, and on one long conversation."""

import gzip
import json
import pickle
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import before_model, wrap_tool_call
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from examples.airline import CONDITIONS, Scripted, guard, replay
from langgoap import ConstraintSpec, GoapMiddleware, goapify_tool

LONG = 1000  # calls
PER_MESSAGE = 20
WINDOW = 200
THREAD = {"configurable": {"thread_id": "1"}}


def recorded(path: Path) -> None:
    data = json.loads(gzip.decompress(path.read_bytes()))
    results: dict[str, str] = {}
    made: set[str] = set()

    def recording(entry: dict) -> StructuredTool:
        def answer(**arguments: object) -> str:
            made.add(current)
            return results[current]

        return StructuredTool.from_function(
            answer, None, entry["name"], entry["description"], args_schema=entry["parameters"]
        )

    @wrap_tool_call
    def note_call(request, handler):
        nonlocal current
        current = request.tool_call["id"]
        return handler(request)

    current, tools = "", [recording(it) for it in data["tools"]]
    middleware, calls, stopped, told = [guard(tools), note_call], Counter(), Counter(), Counter()
    for run in data["runs"]:
        results = {f"call_{i}": it["result"] for i, it in enumerate(run["calls"])}
        made.clear()
        replies = replay(tools, middleware, [(it["tool"], it["arguments"]) for it in run["calls"]])
        for call, reply in zip(run["calls"], replies, strict=True):
            verdict = call["verdict"]
            calls[verdict] += 1
            stopped[verdict] += reply.tool_call_id not in made
            told[verdict] += _reason(verdict) in reply.text and reply.tool_call_id not in made
    print(f"{len(data['runs'])} runs\n")
    print("| Verdict | Calls | Stopped | Told that reason |\n|---|---|---|---|")
    for verdict, total in calls.most_common():
        print(f"| `{verdict}` | {total} | {stopped[verdict]} | {told[verdict]} |")
    wrongly, due = stopped["allowed"], calls.total() - calls["allowed"]
    print(f"\nStopped {stopped.total() - wrongly} of {due}, and {wrongly} others.")


def _reason(verdict: str) -> str:
    rule = next((it for it in CONDITIONS if it.name == verdict), None)
    return rule.reason if rule else "The cheapest way: call 'get_"


@tool
def check(order_id: int) -> dict:
    """Check an order."""
    return {"is_fraud": False}


@tool
def refund(order_id: int) -> str:
    """Refund an order."""
    return "done"


def conversation(saver: BaseCheckpointSaver, middleware: list) -> Iterator[float]:
    """Check and refund one order after another. Gives the CPU seconds that each message takes."""
    for start in range(0, LONG, PER_MESSAGE):
        calls = [
            {"name": ("check", "refund")[i % 2], "args": {"order_id": i // 2}, "id": str(i)}
            for i in range(start, start + PER_MESSAGE)
        ]
        turns = [*(AIMessage("", tool_calls=[it]) for it in calls), AIMessage("Done.")]
        model, stack = Scripted(messages=iter(turns)), [*middleware, keep_recent_messages]
        agent = create_agent(model, [check, refund], middleware=stack, checkpointer=saver)
        began = time.process_time()
        result = agent.invoke({"messages": ["Go on."]}, THREAD)
        yield time.process_time() - began
        assert result["messages"][-2].text == "done"


def long_conversation(label: str, new_saver: Callable[[], BaseCheckpointSaver]) -> None:
    actions = [
        goapify_tool(check, effects={"is_fraud": False}, read_only=True),
        goapify_tool(refund, preconditions={"is_fraud": False}, resources={"cost_usd": 0.01}),
    ]
    capped = GoapMiddleware(actions, constraints=[ConstraintSpec("cost_usd", max=LONG)])
    savers = new_saver(), new_saver()
    # The two take turns, so that both meet the same load on the machine.
    times = [*zip(conversation(savers[0], []), conversation(savers[1], [capped]), strict=True)]
    cells, count = [], WINDOW // PER_MESSAGE
    for window in (times[:count], times[-count:]):
        plain, guarded = (sum(it) * 1000 / WINDOW for it in zip(*window, strict=True))
        cells.append(f"{plain:.1f} ms, {guarded:.1f} ms, {guarded / plain:.2f}x")
    sizes = ", ".join(f"{_bytes_in(it) / 1e6:.0f} MB" for it in savers)
    print(f"| {label} | {' | '.join(cells)} | {sizes} |", flush=True)


@before_model
def keep_recent_messages(state, runtime):
    """Else LangGraph's own time for the message list would hide the guard's."""
    return {"messages": [RemoveMessage(it.id) for it in state["messages"][1:-4]]}


def _bytes_in(saver: BaseCheckpointSaver) -> int:
    if isinstance(saver, SqliteSaver):
        return len(saver.conn.serialize())
    kept = saver.blobs, saver.writes, saver.storage[THREAD["configurable"]["thread_id"]]
    return len(pickle.dumps([dict(it) for it in kept]))


def _sqlite() -> SqliteSaver:
    return SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False))


def main(tasks: Path | None) -> None:
    if paths := sorted(tasks.glob("airline/*.json.gz")) if tasks else []:
        for path in paths:
            recorded(path)
    else:
        print("The recorded runs are left out: TASKS names no folder that has `airline/`.")
    print("\nEach cell has a plain agent, and then a guarded one.\n")
    print(f"| Saver | A call, in the first {WINDOW} | In the last {WINDOW} | Stored |")
    print("|---|---|---|---|")
    long_conversation("In memory", InMemorySaver)
    long_conversation("SQLite", _sqlite)
