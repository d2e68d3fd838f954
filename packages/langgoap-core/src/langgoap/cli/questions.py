"""A run's pauses, put to the person at the terminal. With nobody there, nothing is approved."""

import json
import sys
from contextlib import suppress
from typing import Any

from langgoap.cli.output import Output
from langgoap.model.values import State
from langgoap.render import printable

_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}


class Unanswered(Exception):
    """The run can't go on without an answer that nobody gave."""


class Person:
    """Whoever is at the terminal. Piped input is never taken for an answer."""

    def __init__(self, output: Output) -> None:
        self._output = output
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
            self._introduce("The run asks: ", _text(question), {})
            return _value(self._ask("Answer (text or JSON): "))
        except EOFError:
            if kind in ("goap_action_approval", "goap_action_form"):
                return {"decisions": [{"type": "reject", "message": "nobody at a terminal to ask"}]}
            if kind == "goap_outcome_unknown":
                raise Unanswered(
                    f"{question['action']!r} is FIRE_ONCE, and its outcome is unknown: "
                    f"{question['error']}. Find out whether it happened before you run this again."
                ) from None
            raise Unanswered(f"Nobody at a terminal answered: {_text(question)}") from None

    def _approve(self, question: State) -> bool:
        self._introduce("Approval needed: ", question["action"], question["arguments"])
        return _ANSWERS.get(self._ask("Call it? [y/N] ").lower(), False)

    def _fill(self, question: State) -> dict[str, Any]:
        self._introduce("Form for ", question["action"], question["arguments"])
        if question["errors"]:
            self._output.note("The last answer was not valid: ", question["errors"], "red")
        # A form whose fields all have defaults must not approve a call on Enter alone.
        if not _ANSWERS.get(self._ask("Fill it in, and call it? [y/N] ").lower()):
            return {"decisions": [{"type": "reject"}]}
        schema, filled = question["form_schema"], {}
        for name, field in schema["properties"].items():
            kinds = _kinds(field, schema)
            text = self._ask(f"  {name}{_hint(field, kinds)}: ")
            while not text and name in schema.get("required", ()):
                text = self._ask(f"  {name} is required: ")
            if text:
                filled[name] = (
                    text if any(it.get("type") == "string" for it in kinds) else _value(text)
                )
        return filled

    def _settle(self, question: State) -> dict[str, Any]:
        about = f"{question['action']}: {question['error']}"
        self._introduce("Outcome unknown: ", about, question["arguments"])
        happened = None
        while happened is None:
            text = self._ask("Did it happen? 'no' lets it be called again. [yes/no/stop] ").lower()
            if text == "stop":
                raise EOFError
            happened = _ANSWERS.get(text)
        wanted = question["outputs"] if happened else ()
        typed = {key: self._ask(f"  {key} (text or JSON; empty if not known): ") for key in wanted}
        return {"happened": happened, "outputs": {k: _value(it) for k, it in typed.items() if it}}

    def _introduce(self, label: str, subject: str, arguments: State) -> None:
        if not self._present:
            raise EOFError
        self._output.note(label, subject, "bold yellow")
        for key, value in arguments.items():
            self._output.note("", f"  {key} = {json.dumps(value, ensure_ascii=False)}", "")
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
    except ValueError:
        return text
