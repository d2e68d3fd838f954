"""A pause as a remote caller sees it, and what they may answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from langgraph.types import Interrupt

from langgoap.model.display import as_json, plain
from langgoap.model.values import State
from langgoap.rules.secrets import MASK
from langgoap_tools.answer import Answer, without_steps

_ANSWERS = {
    "goap_action_approval": "true to approve, or false to deny",
    "goap_action_form": "an object that fits form_schema",
    "goap_outcome_unknown": '{"happened": true} or {"happened": false}',
}


def for_caller(question: Any, host_data: State) -> Any:
    """The value of an interrupt, with the host's data masked, and no offer to edit."""
    if _kind(question) not in _ANSWERS:
        return question
    arguments = question["arguments"]
    hosts = {key: plain(host_data[key]) for key in arguments if key in host_data}
    arguments = arguments | {key: MASK for key, it in hosts.items() if it == arguments[key]}
    question = {**question, "arguments": arguments}
    if "action_requests" in question:
        [request], [review] = question["action_requests"], question["review_configs"]
        question["action_requests"] = [{**request, "args": arguments}]
        question["review_configs"] = [{**review, "allowed_decisions": ["approve", "reject"]}]
    return question


def paused(waiting: Sequence[Interrupt], thread: object, assistant: object) -> Answer:
    """The answer while a run waits. `thread` is `None` if nothing is stored."""
    said = "The run is paused, for the question in __interrupt__. Earlier steps have run."
    if thread is None:
        how = "It has no thread, so it can't be resumed. Runs that may pause need a thread."
    else:
        answer = _ANSWERS.get(_kind(waiting[0].value), "your answer")
        how = (
            f"To resume it, POST to /threads/{thread}/runs/wait with "
            f'{{"assistant_id": {as_json(assistant)}, "command": {{"resume": ANSWER}}}}, '
            f"where ANSWER is {answer}."
        )
    return without_steps("paused", f"{said} {how}")


def overreach(resume: object, waiting: Sequence[Interrupt]) -> str | None:
    """Why an answer is not taken: it would write data that is not the caller's to write."""
    if not waiting:
        return "No question on this thread is waiting for an answer."
    for pause in waiting:
        question = pause.value
        answer = resume.get(pause.id, resume) if isinstance(resume, Mapping) else resume
        match _kind(question), answer:
            case "goap_action_approval", {"decisions": [{"type": "edit"}]}:
                return "A call can't be edited here. Deny it, and start a run with other inputs."
            case "goap_outcome_unknown", {"outputs": Mapping() as outputs}:
                if not outputs.keys() <= set(question["outputs"]):
                    return f"outputs may hold only {question['outputs']}."
    return None


def _kind(question: object) -> str:
    return str(question.get("type")) if isinstance(question, Mapping) else ""
