"""`langgoap run`: the graph's events as live progress, and its pauses as questions."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from rich.text import Text

from langgoap.cli.output import Output, as_json
from langgoap.cli.questions import Person, Unanswered
from langgoap.cli.task import Task
from langgoap.model.values import State
from langgoap.render import printable
from langgoap.rules.secrets import Secrets
from langgoap.runtime.graph import GoapGraph
from langgoap.runtime.summary import asked_for, results_of, step_of

_IF_ANY = ("subgoals", "undone", "left_standing", "missing_inputs")


class _Kept:
    """A serializer that keeps the objects themselves, so that a state may hold an open client."""

    def __init__(self) -> None:
        self._objects: dict[bytes, Any] = {}

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        key = str(id(obj)).encode()
        self._objects[key] = obj
        return "kept", key

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._objects[data[1]]


class _Progress:
    """A line for each event, and on a terminal a spinner with the calls under way."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._just_failed = False
        self._running: dict[str, None] = {}

    async def follow(self, events: AsyncIterator[object]) -> None:
        try:
            with self._output.notes.status("Planning") as spinner:
                async for event in events:
                    self._show(event)
                    spinner.update(Text(printable(", ".join(self._running)) or "Working"))
        except asyncio.CancelledError:
            if names := ", ".join(self._running):
                self._output.note(
                    "Stopped. ", f"These calls may have happened: {names}", "bold red"
                )
            raise

    def _show(self, event: object) -> None:
        note = self._output.note
        match event:
            case {"type": "goap_plan", "action_names": [_, *_] as names, "total_cost": cost}:
                note(f"Plan (cost {cost:.12g}): ", " -> ".join(names), "bold")
            case {"type": "goap_replan", "reason": reason} if not self._just_failed:
                note("  because ", reason, "dim")
            case {"type": "goap_action_start", "action": name}:
                self._running[name] = None
            case {"type": "goap_action_retry", "action": name, "attempt": attempt}:
                note("  retry   ", f"{name}: attempt {attempt} failed", "yellow")
            case {"type": "goap_action_end", "action": name, "error": error}:
                self._running.pop(name, None)
                self._just_failed = error is not None
                if error is None:
                    note("  ok      ", name, "green")
                else:
                    note("  failed  ", f"{name}: {error}", "red")


def run_task(task: Task, output: Output, json_result: bool) -> bool:
    """Run to the end, print the result, and return whether the goal was reached."""
    end = _drive(task, output)
    results = results_of(end, task.state, Secrets(task.actions.catalog, asked_for(end)))
    if json_result:
        fields = ("status", "reason", "replan_count", "blacklisted_actions", "spent")
        shown = {key: end[key] for key in fields} | {key: end[key] for key in _IF_ANY if end[key]}
        steps = [{"error": None, **step_of(it)} for it in end["execution_history"]]
        output.result(as_json(shown | {"steps": steps, "results": results}))
    else:
        _summarise(end, results, output)
    return bool(end["status"] == "goal_achieved")


def _drive(task: Task, output: Output) -> State:
    source = task.actions
    options = replace(source.graph or GoapGraph(source.catalog), strategy=task.strategy)
    graph = options.compile(InMemorySaver(serde=_Kept()), source.store)
    config: RunnableConfig = {"configurable": {"thread_id": str(uuid4())}}
    progress, person = _Progress(output), Person(output, source.catalog)
    given: Any = {"goal": task.goal, "world_state": task.state}
    # Async, because Ctrl-C then ends the wait for a call. One loop serves the tools throughout.
    with asyncio.Runner() as runner:
        while True:
            runner.run(progress.follow(graph.astream(given, config, stream_mode="custom")))
            state = graph.get_state(config)
            if not state.interrupts:
                return state.values
            try:
                given = Command(resume={it.id: person.answer(it.value) for it in state.interrupts})
            except Unanswered as reason:
                return {**state.values, "status": "failed", "reason": str(reason)}


def _summarise(end: State, results: State, output: Output) -> None:
    status = (end["status"], "bold green" if end["status"] == "goal_achieved" else "bold red")
    reason = f": {printable(end['reason'])}" if end["reason"] else ""
    output.prose(Text.assemble(status, reason))
    if spent := ", ".join(f"{key} {amount:.12g}" for key, amount in end["spent"].items()):
        output.result(printable(f"Spent: {spent}"))
    for key, value in results.items():
        output.result(printable(f"{key} = {json.dumps(value, ensure_ascii=False)}"))
