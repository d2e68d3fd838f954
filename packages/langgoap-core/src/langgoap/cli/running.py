"""`langgoap run`: the graph's events as live progress, and its pauses as questions."""

import json
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from rich.text import Text

from langgoap.cli.output import Output, as_json
from langgoap.cli.questions import Person, Unanswered
from langgoap.cli.task import Task
from langgoap.model.values import State
from langgoap.render import printable
from langgoap.runtime.approval import shown
from langgoap.runtime.graph import GoapGraph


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
        self.running: dict[str, None] = {}
        self.spinner = output.notes.status("Planning")

    def show(self, event: object) -> None:
        note = self._output.note
        match event:
            case {"type": "goap_plan", "action_names": [_, *_] as names, "total_cost": cost}:
                note(f"Plan (cost {cost:.12g}): ", " -> ".join(names), "bold")
            case {"type": "goap_action_start", "action": name}:
                self.running[name] = None
            case {"type": "goap_action_retry", "action": name, "attempt": attempt}:
                note("  retry   ", f"{name}: attempt {attempt} failed", "yellow")
            case {"type": "goap_action_end", "action": name, "error": error}:
                self.running.pop(name, None)
                if error is None:
                    note("  ok      ", name, "green")
                else:
                    note("  failed  ", f"{name}: {error}", "red")
        self.spinner.update(Text(printable(", ".join(self.running)) or "Planning"))


def run_task(task: Task, output: Output, json_result: bool) -> bool:
    """Run to the end, print the result, and return whether the goal was reached."""
    end = _drive(task, output)
    history = end["execution_history"]
    written = dict.fromkeys(key for step in history if step.success for key in step.updated)
    # An action may return the whole state, secrets and all, with its own changes.
    given = shown({key: task.state[key] for key in written if key in task.state})
    results = shown({key: end["world_state"][key] for key in written})
    results = {key: it for key, it in results.items() if key not in given or given[key] != it}
    if json_result:
        fields = ("status", "reason", "replan_count", "blacklisted_actions", "spent")
        steps = [
            {"action": it.action_name, "success": it.success, "error": it.error} for it in history
        ]
        output.result(
            as_json({key: end[key] for key in fields} | {"steps": steps, "results": results})
        )
    else:
        _summarise(end, results, output)
    return bool(end["status"] == "goal_achieved")


def _drive(task: Task, output: Output) -> State:
    source = task.actions
    options = replace(source.graph or GoapGraph(source.catalog), strategy=task.strategy)
    graph = options.compile(InMemorySaver(serde=_Kept()), source.store)
    config: RunnableConfig = {"configurable": {"thread_id": "cli"}}
    progress, person = _Progress(output), Person(output)
    given: Any = {"goal": task.goal, "world_state": task.state}
    while True:
        try:
            with progress.spinner:
                for event in graph.stream(given, config, stream_mode="custom"):
                    progress.show(event)
        except KeyboardInterrupt:
            if names := ", ".join(progress.running):
                output.note(
                    "Stopped. ", f"These calls may still have happened: {names}", "bold red"
                )
            raise
        paused = graph.get_state(config)
        if not paused.interrupts:
            return paused.values
        try:
            given = Command(resume={it.id: person.answer(it.value) for it in paused.interrupts})
        except Unanswered as reason:
            return {**paused.values, "status": "failed", "reason": str(reason)}


def _summarise(end: State, results: State, output: Output) -> None:
    reached = end["status"] == "goal_achieved"
    spent = ", ".join(f"{key} {amount:.12g}" for key, amount in end["spent"].items())
    lines = [Text(end["status"], "bold green" if reached else "bold red")]
    if end["reason"]:
        lines[0].append(f": {printable(end['reason'])}", "not bold default")
    if spent:
        lines.append(Text(printable(f"Spent: {spent}")))
    for key, value in results.items():
        text = json.dumps(value, ensure_ascii=False)
        lines.append(Text.assemble((printable(key), "cyan"), " = ", printable(text)))
    output.results.print(*lines, sep="\n", soft_wrap=True)
