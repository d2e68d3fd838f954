"""The middleware on recorded runs of an airline's agent."""

import gzip
import json
from collections import Counter
from pathlib import Path

from langchain.agents.middleware import wrap_tool_call
from langchain_core.tools import StructuredTool

from examples.airline import CONDITIONS, guard, replay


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


def main(tasks: Path | None) -> None:
    if paths := sorted(tasks.glob("airline/*.json.gz")) if tasks else []:
        for path in paths:
            recorded(path)
    else:
        print("The recorded runs are left out: TASKS names no folder that has `airline/`.")
