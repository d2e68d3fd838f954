"""`langgoap run`: the graph's events as live progress, and its pauses as questions."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from rich.text import Text

from langgoap.cli.output import Output, as_json
from langgoap.cli.questions import Person, Seen, Unanswered, label_of
from langgoap.cli.task import Task
from langgoap.model.step import scope_label
from langgoap.model.values import State
from langgoap.render import printable
from langgoap.render.labels import LONG_LIST, folded, tally
from langgoap.rules import undo
from langgoap.rules.knowledge import Knowledge
from langgoap.runtime.graph import GoapGraph
from langgoap.runtime.session import HOST, Host
from langgoap.runtime.storage.steps import StoredSteps
from langgoap.runtime.summary import results_of, step_of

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
        self._unsaid: list[str] = []  # the steps of a long list that went well, for one line

    async def follow(self, events: AsyncIterator[object]) -> None:
        try:
            with self._output.notes.status("Planning") as spinner:
                async for event in events:
                    self._show(event)
                    spinner.update(Text(printable(tally(self._running)) or "Working"))
        except asyncio.CancelledError:
            if names := ", ".join(self._running):
                self._output.note(
                    "Stopped. ", f"These calls may have happened: {names}", "bold red"
                )
            raise
        finally:
            self._catch_up()

    def _catch_up(self) -> None:
        for label in folded(self._unsaid, most=1):
            self._output.note("  ok      ", label, "green")
        self._unsaid = []

    def _show(self, event: Any) -> None:
        note = self._output.note
        match event:
            case {"type": "goap_plan", "action_names": [_, *_] as names, "total_cost": cost}:
                self._catch_up()
                labels = folded(map(label_of, event["steps"])) if "steps" in event else names
                note(f"Plan (cost {cost:.12g}): ", " -> ".join(labels), "bold")
            case {"type": "goap_replan", "reason": reason} if not self._just_failed:
                note("  because ", reason, "dim")
            case {"type": "goap_action_start", "action": _}:
                self._running[label_of(event)] = None
            case {"type": "goap_action_retry", "action": _, "attempt": attempt}:
                note("  retry   ", f"{label_of(event)}: attempt {attempt} failed", "yellow")
            case {"type": "goap_action_end", "action": _, "error": error}:
                self._running.pop(name := label_of(event), None)
                self._just_failed = error is not None
                if error is None and (event.get("item") or 0) >= LONG_LIST:
                    self._unsaid.append(name)
                elif error is None:
                    if event.get("item") is None:
                        self._catch_up()
                    note("  ok      ", name, "green")
                else:
                    note("  failed  ", f"{name}: {error}", "red")


def run_task(task: Task, output: Output, json_result: bool) -> bool:
    """Run to the end, print the result, and return whether the goal was reached."""
    host, given = Host(), output.mask
    # The run learns more secrets as its steps return them.
    output.mask = lambda text: given(host.secrets.mask(text) if host.secrets else text)
    end = _drive(task, output, host)
    assert host.secrets is not None
    results = results_of(end, task.state, host.secrets)
    if json_result:
        fields = ("status", "reason", "replan_count", "blacklisted_actions", "spent")
        shown = {key: end[key] for key in fields} | {key: end[key] for key in _IF_ANY if end[key]}
        steps = [{"error": None, **step_of(it)} for it in end["execution_history"]]
        output.result(as_json(shown | {"steps": steps, "results": results}))
    else:
        _summarise(end, results, output)
    return bool(end["status"] == "goal_achieved")


def _drive(task: Task, output: Output, host: Host) -> State:
    source = task.actions
    options = replace(source.graph or GoapGraph(source.catalog), strategy=task.strategy)
    graph = options.compile(InMemorySaver(serde=_Kept()), source.store)
    config: RunnableConfig = {"configurable": {"thread_id": str(uuid4()), HOST: host}}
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
                answers = {it.id: person.answer(it.value) for it in state.interrupts}
            except Unanswered as reason:
                ending = {"status": "failed", "reason": output.mask(str(reason))}
                return {**state.values, **ending, "left_standing": _standing(state.values, task)}
            seen = next((it for it in answers.values() if isinstance(it, Seen)), None)
            if seen:
                graph.update_state(config, {"world_state": seen})
            given = Command(resume=answers) if seen is None else None


def _standing(paused: State, task: Task) -> list[str]:
    """A run that is left in a pause undoes nothing."""
    records = StoredSteps(paused["steps"]).load()
    return [it.action for it in undo.standing(Knowledge(task.actions.catalog, {}, {}, records))]


def _summarise(end: State, results: State, output: Output) -> None:
    status = (end["status"], "bold green" if end["status"] == "goal_achieved" else "bold red")
    reason = f": {printable(end['reason'])}" if end["reason"] else ""
    output.prose(Text.assemble(status, reason))
    for line in _unmet(end["subgoals"]):
        output.prose(printable(line))
    for title, names in (("Undone", end["undone"]), ("Left standing", end["left_standing"])):
        times = Counter[str](names).items()
        if counts := [f"{name} ({n:,} times)" if n > 1 else name for name, n in times]:
            output.prose(printable(f"{title}: {', '.join(counts)}"))
    if spent := ", ".join(f"{key} {amount:.12g}" for key, amount in end["spent"].items()):
        output.result(printable(f"Spent: {spent}"))
    for key, value in results.items():
        output.result(printable(f"{key} = {json.dumps(value, ensure_ascii=False)}"))


def _unmet(subgoals: State) -> list[str]:
    """A line for each reason that subgoals, or items of them, are unmet."""
    labels: dict[str, list[str]] = {}
    for name, found in subgoals.items():
        for item, it in enumerate(found) if isinstance(found, list) else [(None, found)]:
            if it["status"] == "unmet":
                label = scope_label(name, item) or name
                labels.setdefault(it["reason"].replace(f" ({label})", ""), []).append(label)
    lines = [f"Unmet: {tally(names)}: {reason}" for reason, names in labels.items()]
    if more := lines[LONG_LIST:]:
        return [*lines[:LONG_LIST], f"Unmet for {len(more):,} more reasons, which -f json lists."]
    return lines
