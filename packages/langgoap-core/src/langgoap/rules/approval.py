"""What a person is asked before a gated call, and what their answer means. It fails closed."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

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
from langgoap.model.fingerprint import fingerprint
from langgoap.model.goal_json import field_errors
from langgoap.model.ground import GroundAction
from langgoap.model.values import EMPTY, State
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.outcomes import note_error
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.secrets import Secrets

DENIED = "human_approval_denied"
_YES = frozenset({"yes", "y", "approve", "approved"})


@dataclass(frozen=True, slots=True)
class Verdict:
    """Approved if there is no `error`. `updates` are edited arguments, or the form's answer."""

    error: str | None = None
    updates: State = EMPTY


def gate_of(step: GroundAction, known: Knowledge) -> bool | type[BaseModel]:
    """Whether a person must approve a step, or the form that they must fill in.

    A denial stands: another way to one of the same facts or outputs needs a yes too.
    """
    action = step.action
    if action.require_human_approval or action.read_only:
        return action.require_human_approval
    denied = known.in_phase(Phase.DENIED).values()
    return bool(denied) and any(
        not gives(step, known).keys().isdisjoint(record.outputs or ()) for record in denied
    )


def gives(step: GroundAction, known: Knowledge) -> dict[str, Any]:
    """A name for each fact and output that a step would give. A denied record keeps them."""
    action = step.action
    effects = action.effects
    facts = dict.fromkeys(action.fact_keys_set, True) if callable(effects) else effects
    found = [f"{step.write_key(name)}={fingerprint(value)}" for name, value in facts.items()]
    return dict.fromkeys([*found, *map(step.write_key, known.catalog.outputs_of(action))], True)


def deny(step: GroundAction, record: StepRecord, why: str, known: Knowledge) -> None:
    record.ruled_out = note_error(record, why, known)
    record.outputs = gives(step, known)
    known.move(record, Phase.DENIED)


def shown(arguments: State, secrets: Secrets) -> dict[str, Any]:
    """Arguments as JSON data, whole, with secrets masked at any depth."""
    secrets.learn(arguments)
    return {key: secrets.shown(key, value) for key, value in arguments.items()}


def request(
    action: ActionSpec,
    arguments: State,
    known: Knowledge,
    errors: str | None = None,
    *,
    preface: str | None = None,
) -> dict[str, Any]:
    """The value of the interrupt.

    `errors` is what was wrong with the last answer to a form. `preface` says why it is asked again.
    """
    about = {"action": action.name, "arguments": shown(arguments, known.secrets)}
    form = action.require_human_approval
    if not isinstance(form, bool):
        schema = {"model_name": form.__name__, "form_schema": form.model_json_schema()}
        return {"type": "goap_action_form", **about, **schema, "errors": errors}
    description = action.description or f"Approve {action.name}?"
    description = f"{preface} {description}" if preface else description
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


def read_answer(action: ActionSpec, arguments: State, answer: object, known: Knowledge) -> Verdict:
    """What an answer to `request(action, arguments)` means. An edit can set no fact."""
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
            return _read_decision(action, arguments, decision, known)
        case {"reason": str(reason)}:
            return _denied(reason)
    return _denied()


def typed(action: ActionSpec, verdict: Verdict) -> Verdict:
    """`verdict`, with each edited argument as its declared type; or a denial if one is not."""
    kinds, updates = action.argument_types, dict(verdict.updates)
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
    action: ActionSpec, arguments: State, decision: object, known: Knowledge
) -> Verdict:
    match decision:
        case {"type": "approve"}:
            return Verdict()
        case {"type": "edit", "edited_action": {"args": Mapping() as edited, **rest}}:
            if rest.get("name", action.name) != action.name:
                return _denied("an edit can't name another action")
            return _read_edit(action, arguments, edited, known)
        case {"message": str(message)}:
            return _denied(message)
    return _denied()


def _read_edit(action: ActionSpec, real: State, edited: State, known: Knowledge) -> Verdict:
    def is_as_shown(key: str, value: object, data: object) -> bool:
        return bool(known.secrets.shown(key, value) == data)

    changed = {
        key: _restored(value, real.get(key), is_as_shown, key)
        for key, value in edited.items()
        if key not in real or not is_as_shown(key, real[key], value)
    }
    own = action.argument_types
    for key in changed:
        if key in own and known.is_fact(key):
            return _denied(f"an edit can't change the fact {key!r}")
        if key not in own and not known.is_fact(key):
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
    data = _restored(filled.model_dump(mode="json"), filled, _is_secret)
    return Verdict(updates={key: data} if key else EMPTY)


def _is_secret(key: str, real: object, data: object) -> bool:
    return isinstance(real, SecretStr | SecretBytes | Secret) and plain(real) == data


def _restored(
    data: Any, real: Any, stands_for: Callable[[str, Any, Any], bool], key: str = ""
) -> Any:
    """JSON data, with each part that `stands_for` a real value put back as that value.

    Above all, a mask must not take the place of its secret.
    """
    if stands_for(key, real, data):
        return real
    if isinstance(data, dict) and isinstance(real, Mapping | BaseModel):
        parts = dict(real)
        return {name: _restored(it, parts.get(name), stands_for, name) for name, it in data.items()}
    if isinstance(data, list) and isinstance(real, list | tuple) and len(data) == len(real):
        return [_restored(it, part, stands_for) for it, part in zip(data, real, strict=True)]
    return data


def _denied(why: str = "") -> Verdict:
    return Verdict(f"{DENIED}: {why}" if why else DENIED)
