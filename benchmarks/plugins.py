"""What the plugins add to a run, with a scripted model and tools that take no time."""

import asyncio
import json
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from statistics import median

from langchain_core.messages import HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langgoap import (
    ActionSpec,
    GoalInterpreter,
    GoalSpec,
    GoapGraph,
    create_goap_subagent,
    create_goap_tool,
    goapify_tool,
)
from langgoap_tools.testing import ScriptedGoalModel

STEPS = 10
ROUNDS = 100
WARM_UP = 5
ROWS = 100_000
GOAL = GoalSpec({f"done_{STEPS - 1}": True}, inputs={"order_id": 1042})


def chain(length: int) -> list[ActionSpec]:
    """Tools that each need the one before."""

    def step(order_id: int) -> str:
        return "ok"

    about = "Move the order on to the next stage, and tell the customer of it."
    tools = [tool(f"step_{i}", description=about)(step) for i in range(length)]
    return [
        goapify_tool(
            it,
            preconditions={f"done_{i - 1}": True} if i else {},
            effects={f"done_{i}": True},
            resources={"cost_usd": 0.01},
        )
        for i, it in enumerate(tools)
    ]


def medians(calls: dict[str, Callable[[], object]], rounds: int = ROUNDS) -> dict[str, float]:
    """CPU milliseconds for each call. They take turns, so that load hits all alike."""
    times = {name: [] for name in calls}
    for _ in range(WARM_UP + rounds):
        for name, call in calls.items():
            began = time.process_time()
            call()
            times[name].append((time.process_time() - began) * 1000)
    return {name: median(taken[WARM_UP:]) for name, taken in times.items()}


def overhead(actions: list[ActionSpec], mode: str, loop: asyncio.Runner) -> dict[str, float]:
    def model() -> ScriptedGoalModel:
        return ScriptedGoalModel(*[GOAL] * (WARM_UP + ROUNDS))

    threads = count()

    def caller(runnable, given) -> Callable[[], None]:
        def check(result: object) -> None:
            status = result.get("status") or result["messages"][-1].text
            assert "goal_achieved" in status

        def node(_: object) -> None:
            check(as_dict(runnable.invoke(given)))

        if mode == "ainvoke":
            return lambda: check(as_dict(loop.run(runnable.ainvoke(given))))
        if mode == "invoke":
            return lambda: node(None)
        parent = StateGraph(MessagesState).add_node("call", node).add_edge(START, "call")
        graph = parent.compile(InMemorySaver())
        return lambda: graph.invoke(
            {"messages": []}, {"configurable": {"thread_id": next(threads)}}
        )

    request = "Finish order 1042"
    subagent = create_goap_subagent(actions, llm=model())["runnable"]
    return medians(
        {
            "direct": caller(GoapGraph(actions).compile(), {"goal": GOAL}),
            "tool": caller(create_goap_tool(actions, llm=model()), {"request": request}),
            "sub-agent": caller(subagent, {"messages": [HumanMessage(request)]}),
        }
    )


def as_dict(result: str | dict) -> dict:
    return json.loads(result) if isinstance(result, str) else result


def prompt_size(actions: list[ActionSpec]) -> str:
    llm = ScriptedGoalModel(GOAL)
    began = time.process_time()
    interpreter = GoalInterpreter(llm, actions)
    built = (time.process_time() - began) * 1000
    interpreter.interpret("Finish order 1042")
    [prompt] = llm.prompts
    size, tokens = sum(len(it.text) for it in prompt), count_tokens_approximately(prompt)
    return f"| {len(actions):,} | {size:,} | {tokens:,} | {built:.0f} ms |"


def large_result() -> None:
    """Reading a large result."""

    def search(query: str, limit: int = 10) -> list[dict]:
        """Search."""
        return rows

    rows = [{"id": i, "name": f"item {i}", "price": i / 4, "in_stock": True} for i in range(ROWS)]
    with_fact, without = goapify_tool(search, effects={"searched": True}), goapify_tool(search)
    calls = {
        "A call whose action declares no fact": lambda: without.execute({"query": "a"}),
        "A call whose result lacks a declared fact": lambda: with_fact.execute({"query": "a"}),
        "`json.dumps` of that result": lambda: json.dumps(rows),
    }
    print("\n| Work | Time |\n|---|---|")
    for label, ms in medians(calls, rounds=9).items():
        print(f"| {label} | {ms:.2f} ms |")


def main(tasks: Path | None) -> None:
    actions = chain(1000)
    bare = [ActionSpec(it.name, it.preconditions, it.effects, inputs=it.inputs) for it in actions]
    print("| Actions | Called by | Direct | Tool | Sub-agent |\n|---|---|---|---|---|")
    with asyncio.Runner() as loop:
        for label, catalog, mode in (
            ("10 tools", actions[:STEPS], "invoke"),
            ("10 tools", actions[:STEPS], "ainvoke"),
            ("10 tools", actions[:STEPS], "a checkpointed parent"),
            ("10 with no callable", bare[:STEPS], "invoke"),
            ("10 with no callable", bare[:STEPS], "ainvoke"),
            ("1,000 tools", actions, "invoke"),
        ):
            direct, *others = overhead(catalog, mode, loop).values()
            cells = " | ".join(f"{ms:.1f} ms, {ms / direct:.2f}x" for ms in others)
            print(f"| {label} | {mode} | {direct:.1f} ms | {cells} |", flush=True)

    print("\n| Tools | Prompt characters | Tokens, estimated | Set-up |\n|---|---|---|---|")
    for size in (STEPS, 100, 1000):
        print(prompt_size(actions[:size]))
    large_result()


if __name__ == "__main__":
    main(None)
