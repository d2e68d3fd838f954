"""What a person is asked of a `FIRE_ONCE` call that may have happened, and what they may answer."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from langgoap.model.values import EMPTY, State
from langgoap.rules.approval import shown
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import StepRecord


class Answer(NamedTuple):
    """`happened` is `None` if the answer was not clear, which leaves the outcome unknown."""

    happened: bool | None = None
    outputs: State = EMPTY


def trouble(record: StepRecord) -> str:
    return f"{record.action!r} is FIRE_ONCE, and its outcome is unknown: {record.error}."


def question(
    record: StepRecord,
    arguments: State,
    outputs: Sequence[str],
    known: Knowledge,
    *,
    is_running: bool = False,
) -> dict[str, Any]:
    """The value of the interrupt. `outputs` are those that the answer may give."""
    given = ", ".join(f'"{name}": ...' for name in outputs)
    yes = f'{{"happened": true, "outputs": {{{given}}}}}' if outputs else '{"happened": true}'
    how = f'Resume with {yes} or {{"happened": false}}.'
    if is_running:
        how = f"It is still running. Resume with {yes}, or look again with no input."
    return {
        "type": "goap_outcome_unknown",
        "action": record.action,
        "arguments": shown(arguments, known.secrets),
        "outputs": list(outputs),
        "error": record.error,
        "message": f"{trouble(record)} {how}",
    }


def read_answer(
    answer: object, outputs: Container[str], taken: Container[str], known: Knowledge
) -> Answer:
    """It may give the action's own `outputs`, but no fact, and no key that is `taken` by others."""

    def may_give(key: object) -> bool:
        return isinstance(key, str) and (key in outputs or not (known.is_fact(key) or key in taken))

    match answer:
        case {"happened": False}:
            return Answer(False)
        case {"happened": True, **rest}:
            given = rest.get("outputs") or {}
            if isinstance(given, Mapping) and all(map(may_give, given)):
                return Answer(True, given)
    return Answer()
