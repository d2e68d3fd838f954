"""What a person is asked before a gated call, and what their answer means. It fails closed."""

import pickle
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import (
    BaseModel,
    PydanticUserError,
    Secret,
    SecretBytes,
    SecretStr,
    TypeAdapter,
    ValidationError,
)

from langgoap.model.action import ActionSpec
from langgoap.model.display import plain
from langgoap.model.goal_json import field_errors
from langgoap.model.values import EMPTY, State
from langgoap.runtime.storage.codec import pack

DENIED = "human_approval_denied"
_YES = frozenset({"yes", "y", "approve", "approved"})


@dataclass(frozen=True, slots=True)
class Verdict:
    """Approved if there is no `error`. `updates` are edited arguments, or the form's answer."""

    error: str | None = None
    updates: State = EMPTY


def arguments_of(action: ActionSpec, state: State) -> dict[str, Any]:
    """What the action would be called with, and no other part of the state."""
    return {
        key: SecretStr(state[key]) if _is_secret(kind, state[key]) else state[key]
        for key, kind in {**action.inputs, **action.optional_inputs}.items()
        if key in state and key != action.human_input_key
    }


def _is_secret(kind: object, value: object) -> bool:
    """Whether a plain string is one that the action takes as a secret."""
    return isinstance(value, str) and SecretStr in (kind, *get_args(kind))


def same_arguments(first: State, second: State) -> bool:
    try:
        return first == second or bool(pack(dict(first)) == pack(dict(second)))
    except ValueError:  # an array has no plain `==`
        return pickle.dumps(dict(first)) == pickle.dumps(dict(second))


def shown(arguments: State) -> dict[str, Any]:
    """Arguments as JSON data, with secrets masked at any depth."""
    return {key: plain(value) for key, value in arguments.items()}


def request(action: ActionSpec, arguments: State, errors: str | None = None) -> dict[str, Any]:
    """The value of the interrupt. `errors` is what was wrong with the last answer to a form."""
    about = {"action": action.name, "arguments": shown(arguments)}
    form = action.require_human_approval
    if not isinstance(form, bool):
        schema = {"model_name": form.__name__, "form_schema": form.model_json_schema()}
        return {"type": "goap_action_form", **about, **schema, "errors": errors}
    description = action.description or f"Approve {action.name}?"
    return {
        "type": "goap_action_approval",
        **about,
        "action_requests": [
            {"name": action.name, "args": about["arguments"], "description": description}
        ],
        "review_configs": [
            {"action_name": action.name, "allowed_decisions": ["approve", "edit", "reject"]}
        ],
    }


def read_answer(
    action: ActionSpec, arguments: State, answer: object, facts: Collection[str] = ()
) -> Verdict:
    """What an answer to `request(action, arguments)` means. An edit can set none of `facts`."""
    form = action.require_human_approval
    if not isinstance(form, bool):
        return _read_form(form, action.human_input_key, answer)
    match answer:
        case True:
            return Verdict()
        case str() if answer.strip().lower() in _YES:
            return Verdict()
        case {"approved": True, **rest} if "decisions" not in rest:
            return Verdict()
        case {"decisions": [decision], **rest} if "approved" not in rest:
            return _read_decision(action, arguments, decision, facts)
        case {"reason": str(reason)}:
            return _denied(reason)
    return _denied()


def typed(action: ActionSpec, verdict: Verdict) -> Verdict:
    """`verdict`, with each edited argument as its declared type; or a denial if one is not."""
    kinds, updates = {**action.inputs, **action.optional_inputs}, dict(verdict.updates)
    for key in updates.keys() & kinds.keys() - {action.human_input_key}:
        try:
            # A tool with only a JSON schema checks its own arguments.
            if not isinstance(kinds[key], Mapping):
                with suppress(PydanticUserError):
                    updates[key] = TypeAdapter(kinds[key]).validate_python(updates[key])
        except ValidationError as error:
            return _denied(f"the edit of {key!r} is not valid ({field_errors(error)})")
    return Verdict(verdict.error, updates)


def _read_decision(
    action: ActionSpec, arguments: State, decision: object, facts: Collection[str]
) -> Verdict:
    match decision:
        case {"type": "approve"}:
            return Verdict()
        case {"type": "edit", "edited_action": {"args": Mapping() as edited, **rest}}:
            if rest.get("name", action.name) != action.name:
                return _denied("an edit can't name another action")
            return _read_edit(action, arguments, edited, facts)
        case {"message": str(message)}:
            return _denied(message)
    return _denied()


def _read_edit(action: ActionSpec, real: State, edited: State, facts: Collection[str]) -> Verdict:
    changed = {
        key: _restored(value, real.get(key), object)
        for key, value in edited.items()
        if key not in real or plain(real[key]) != value
    }
    own = {*action.inputs, *action.optional_inputs}
    for key in changed:
        if key in own and key in facts:
            return _denied(f"an edit can't change the fact {key!r}")
        if key not in own and key not in facts:
            return _denied(f"the edit names {key!r}, which is not an argument")
    return Verdict(updates={key: value for key, value in changed.items() if key in own})


def _read_form(form: type[BaseModel], key: str | None, answer: object) -> Verdict:
    if isinstance(answer, Mapping) and "decisions" in answer.keys() - form.model_fields.keys():
        # Left to validation, a Deep Agents "reject" would pass a form whose fields have defaults.
        return _denied("the form was not filled in")
    try:
        filled = form.model_validate(answer)
    except ValidationError as error:
        return Verdict(f"human_form_invalid: {field_errors(error)}")
    if isinstance(answer, Mapping) and answer and not filled.model_fields_set:
        return Verdict(f"human_form_invalid: none of {list(form.model_fields)} was given")
    data = _restored(filled.model_dump(mode="json"), filled, SecretStr | SecretBytes | Secret)
    return Verdict(updates={key: data} if key else EMPTY)


def _restored(data: Any, real: Any, kind: Any) -> Any:
    """JSON data, with each value of this kind that it shows unchanged put back in its real form.

    Above all, a mask must not take the place of its secret.
    """
    if isinstance(real, kind) and plain(real) == data:
        return real
    if isinstance(data, dict) and isinstance(real, Mapping | BaseModel):
        parts = dict(real)
        return {key: _restored(it, parts.get(key), kind) for key, it in data.items()}
    if isinstance(data, list) and isinstance(real, list | tuple) and len(data) == len(real):
        return [_restored(it, part, kind) for it, part in zip(data, real, strict=True)]
    return data


def _denied(why: str = "") -> Verdict:
    return Verdict(f"{DENIED}: {why}" if why else DENIED)
