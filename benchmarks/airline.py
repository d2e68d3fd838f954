"""The middleware on recorded runs of an airline's agent, and on one long conversation."""

import gzip
import json
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import median

from langchain.agents import create_agent
from langchain.agents.middleware import before_model, wrap_tool_call
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver

from examples.airline import CONDITIONS, Scripted, guard, replay
from langgoap import ConstraintSpec, GoapMiddleware, goapify_tool

LONG = 1000  # calls
WINDOW = 100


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


def long_conversation(saves: bool) -> None:
    """Check and refund 500 orders."""
    stamps: list[float] = []

    @tool
    def check(order_id: int) -> dict:
        """Check an order."""
        stamps.append(time.process_time())
        return {"is_fraud": False}

    @tool
    def refund(order_id: int) -> str:
        """Refund an order."""
        return "done"

    actions = [
        goapify_tool(check, effects={"is_fraud": False}, read_only=True),
        goapify_tool(refund, preconditions={"is_fraud": False}, resources={"cost_usd": 0.01}),
    ]
    capped = GoapMiddleware(actions, constraints=[ConstraintSpec("cost_usd", max=LONG)])
    for label, middleware in {"plain": [], "guarded": [capped]}.items():
        calls = [
            {"name": ("check", "refund")[i % 2], "args": {"order_id": i // 2}, "id": str(i)}
            for i in range(LONG)
        ]
        turns = [*(AIMessage("", tool_calls=[it]) for it in calls), AIMessage("Done.")]
        saver = InMemorySaver() if saves else None
        agent = create_agent(
            Scripted(messages=iter(turns)),
            [check, refund],
            middleware=[*middleware, keep_recent_messages],
            checkpointer=saver,
        )
        stamps.clear()
        config = {"configurable": {"thread_id": "1"}, "recursion_limit": 10 * LONG}
        result = agent.invoke({"messages": ["Hello."]}, config)
        assert result["messages"][-2].text == "done"
        each = [(end - start) * 1000 / 2 for start, end in pairwise(stamps)]
        first, last = median(each[: WINDOW // 2]), median(each[-WINDOW // 2 :])
        stored = f"{_guards_bytes(saver) / 1e6:.1f} MB" if saver and middleware else ""
        where = "InMemorySaver" if saves else "none"
        print(f"| {where} | {label} | {first:.1f} ms | {last:.1f} ms | {stored} |", flush=True)


@before_model
def keep_recent_messages(state, runtime):
    """Else LangGraph's own time for the message list would hide the guard's."""
    return {"messages": [RemoveMessage(it.id) for it in state["messages"][1:-4]]}


def _guards_bytes(saver: InMemorySaver) -> int:
    return sum(len(blob) for key, (_, blob) in saver.blobs.items() if key[2].startswith("goap_"))


def main(tasks: Path | None) -> None:
    if paths := sorted(tasks.glob("airline/*.json.gz")) if tasks else []:
        for path in paths:
            recorded(path)
    else:
        print("The recorded runs are left out: TASKS names no folder that has `airline/`.")
    print(f"\n| Saver | Agent | A call, first {WINDOW} | Last {WINDOW} | The guard's state |")
    print("|---|---|---|---|---|")
    for saves in (False, True):
        long_conversation(saves)
