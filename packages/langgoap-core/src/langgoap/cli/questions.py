"""A run's pauses, put to the person at the terminal. With nobody there, nothing is approved."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langgoap.cli.output import Output
from langgoap.model.catalog import Catalog
from langgoap.model.step import step_label
from langgoap.model.values import State
from langgoap.render import printable
from langgoap.rules.approval import read_answer
from langgoap.rules.knowledge import Knowledge


class Unanswered(Exception):
    """The run can't go on without an answer that nobody gave."""


class Seen(dict[str, Any]):
    """In place of an answer to a `wait_for`: facts for the world state."""


def label_of(event: State) -> str:
    """As `Step.label`, for the step that a question or an event is about."""
    return step_label(event["action"], event.get("subgoal"), event.get("item"))


class Person:
    """Whoever is at the terminal. Piped input is never taken for an answer."""

    def __init__(self, output: Output, catalog: Catalog) -> None:
        self._output = output
        self._catalog = catalog
        self._present = bool(sys.stdin and sys.stdin.isatty() and output.notes.file.isatty())

    def answer(self, question: Any) -> Any:
        """The value to resume with."""
        kind = question.get("type") if isinstance(question, dict) else None
        try:
            if kind == "goap_action_approval":
                return self._approve(question)
            if kind == "goap_action_form":
                return self._fill(question)
            if kind == "goap_outcome_unknown":
                return self._settle(question)
            if kind == "goap_waiting":
                return Seen(self._wait(question))
            self._introduce("The run asks: ", _text(question), {})
            return _value(self._ask("Answer (text or JSON): "))
        except EOFError:
            if kind in ("goap_action_approval", "goap_action_form"):
                return {"decisions": [{"type": "reject", "message": "nobody at a terminal to ask"}]}
            if kind == "goap_outcome_unknown":
                raise Unanswered(
                    f"{label_of(question)!r} is FIRE_ONCE, and its outcome is unknown: "
                    f"{question['error']}. Find out whether it happened before you run this again."
                ) from None
            if kind == "goap_waiting":
                raise Unanswered(
                    f"{label_of(question)!r} waits for {_text(question['effects'])}, and this "
                    "command can't resume a run. Give those facts with -w once they hold."
                ) from None
            raise Unanswered(f"Nobody at a terminal answered: {_text(question)}") from None

    def _approve(self, question: State) -> bool:
        self._introduce("Approval needed: ", label_of(question), question["arguments"])
        return self._yes_or_no("Call it? [y/N] ", default=False)

    def _fill(self, question: State) -> dict[str, Any]:
        self._introduce("Form for ", label_of(question), question["arguments"])
        schema, action = question["form_schema"], self._catalog.by_name.get(question["action"])
        # Asked first, or Enter alone would approve a form whose fields all have defaults.
        while self._yes_or_no("Fill it in, and call it? [y/N] ", default=False):
            filled = dict(self._fields(schema))
            # Checked here too, so that a typing slip does not blacklist the action.
            error = action and read_answer(action, {}, filled, Knowledge(self._catalog, {})).error
            if not (error and error.startswith("human_form_invalid")):
                return filled
            self._output.note("Not valid:", error.partition(":")[2], "red")
        return {"decisions": [{"type": "reject"}]}

    def _fields(self, schema: State) -> Iterator[tuple[str, Any]]:
        for name, field in schema.get("properties", {}).items():
            kinds = _kinds(field, schema)
            if text := self._ask(f"  {name}{_hint(field, kinds)}: "):
                is_text = any(kind.get("type") == "string" for kind in kinds)
                yield name, text if is_text else _value(text)

    def _settle(self, question: State) -> dict[str, Any]:
        about = f"{label_of(question)}: {question['error']}"
        self._introduce("Outcome unknown: ", about, question["arguments"])
        self._output.note("", "After 'no' it may be called again. Ctrl-D stops the run.")
        happened = self._yes_or_no("Did it happen? [yes/no] ", default=None)
        wanted = question["outputs"] if happened else ()
        typed = {key: self._ask(f"  {key} (text or JSON; empty if not known): ") for key in wanted}
        return {"happened": happened, "outputs": {k: _value(it) for k, it in typed.items() if it}}

    def _wait(self, question: State) -> State:
        """The facts that the person vouches for; with none, the sensors look again."""
        self._introduce("Waiting: ", label_of(question), question["effects"])
        if question.get("subgoal"):  # a fact that is given would count for every item
            self._ask("Enter lets the sensors look again, and Ctrl-D stops the run: ")
            return {}
        self._output.note("", "After 'no' the sensors look again. Ctrl-D stops the run.")
        holds = self._yes_or_no("Is that so now? [y/N] ", default=False)
        return self._catalog.by_name[question["action"]].effects_in({}) if holds else {}

    def _yes_or_no(self, prompt: str, default: bool | None) -> bool:
        answers = {"y": True, "yes": True, "n": False, "no": False, "": default}
        while (answer := answers.get(self._ask(prompt).lower())) is None:
            self._output.note("", "Type yes or no.")
        return answer

    def _introduce(self, label: str, subject: str, arguments: State) -> None:
        if not self._present:
            raise EOFError
        self._output.note(label, subject, "bold yellow")
        for key, value in arguments.items():
            self._output.note("", f"  {key} = {json.dumps(value, ensure_ascii=False)}")
        with suppress(ImportError):  # Windows has none
            import termios

            # A "y" typed before the question was shown is not an answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def _ask(self, prompt: str) -> str:
        self._output.notes.print(printable(prompt), end="", soft_wrap=True)
        if not (line := sys.stdin.readline()):
            self._output.notes.line()
            raise EOFError
        return line.strip()


def _kinds(field: State, schema: State) -> list[State]:
    """The schemas that a form's field may fit."""
    defined = {f"#/$defs/{name}": it for name, it in schema.get("$defs", {}).items()}
    return [defined.get(it.get("$ref"), it) for it in field.get("anyOf", [field])]


def _hint(field: State, kinds: list[State]) -> str:
    choices = [_text(choice) for it in kinds for choice in it.get("enum", ())]
    types = [it.get("format") or it.get("type") for it in kinds if it.get("type") != "null"]
    default = f"default {_text(field['default'])}" if field.get("default") is not None else None
    parts = [field.get("description"), "/".join(filter(None, choices or types)), default]
    return f" ({', '.join(filter(None, parts))})" if any(parts) else ""


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=repr)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
