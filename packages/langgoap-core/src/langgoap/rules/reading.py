"""What did a call that returned show, and can that be believed?"""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from langgoap.model.action import ActionSpec, ToolUpdates
from langgoap.model.copies import PrivateState, is_unchanged
from langgoap.model.display import as_text, clip
from langgoap.model.errors import GoapError, UnreadableResult
from langgoap.model.ground import GroundAction
from langgoap.model.values import EMPTY, State
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.ledger import TOTALS
from langgoap.rules.results import misreading, returned_error

_SUMMARY_CHARS = 1000


class BadResult(GoapError):
    """A call returned, but its result says that it failed, or does not count."""


class Reading(NamedTuple):
    """What a call brings, by its action's own names.

    Attributes:
        effects: The effects that were expected.
        updates: What it returned over them.
        result: Its whole result.
        summary: The start of that as text, if no key holds it.
    """

    effects: State
    updates: State = EMPTY
    result: Any = None
    summary: str | None = None


def checked_updates(returned: object, who: str) -> State:
    """What user code returned, as updates to the world state."""
    if returned is None:
        return EMPTY
    if isinstance(returned, Exception):
        raise returned
    if not isinstance(returned, Mapping) or not all(isinstance(key, str) for key in returned):
        kind = type(returned).__name__
        raise TypeError(f"{who} must return None or a dict with string keys, not this {kind}.")
    return returned


def read(
    step: GroundAction,
    returned: State,
    before: State,
    known: Knowledge,
    effects: State | None = None,
) -> Reading:
    """Read what an action's body returned. User code may raise anything here.

    Args:
        step: What was called.
        returned: A tool's `ToolUpdates`, or the dict of a plain `execute`.
        before: The state that it was called in.
        known: What is known now.
        effects: What to expect, if not the declared effects.

    Raises:
        UnreadableResult: If what it found can't be told.
        BadResult: If it failed.
    """
    action = step.action
    if effects is None:
        effects = action.effects_in(PrivateState(before) if callable(action.effects) else before)
    updates, result = _updates(step, returned, before, effects, known)
    if action.read_only and (action.execute or action.aexecute):
        for key, value in effects.items():
            if value is not True and key not in updates:
                raise BadResult(f"it is read_only, so its result must show {key!r}, and does not")
    if validator := action.effect_validator:
        now = {
            **known.values.seen_by(step),
            **{it: before[it] for it in step.reads if it in before},
        }
        if not validator(PrivateState(now), PrivateState({**now, **effects, **updates})):
            raise BadResult(f"the effect_validator of {action.name!r} rejected its result")
    return Reading(effects, updates, result, _summary(returned, known))


def _updates(
    step: GroundAction, returned: State, before: State, effects: State, known: Knowledge
) -> tuple[State, Any]:
    action, catalog = step.action, known.catalog
    own = (*action.fact_keys_set, *catalog.outputs_of(action))
    result: Any = returned or None
    if is_tool := isinstance(returned, ToolUpdates):
        _check_spelling(action, returned.shown_facts, known)
        holders, result = known.provenance.holders, returned.value
        fed = [
            name
            for name in (catalog.fed_by_type.get(action.name, ()) if action.returns else ())
            # A link by type never replaces a value that was given.
            if step.write_key(name) in holders or not known.values.has(step.write_key(name))
        ]
        returned = {**returned.for_action(action), **dict.fromkeys(fed, result)}
    # Returning `{**state, ...}` must not write old values over those of the steps beside it.
    updates = {
        key: value
        for key, value in returned.items()
        if key in own or key not in before or not is_unchanged(value, before[key])
    }
    if updates and not is_tool:
        if error := returned_error(updates, action):
            raise BadResult(error)
        if problem := misreading(updates, action, declared=effects, known=own):
            raise UnreadableResult(problem)
    for key in updates.keys() & {*TOTALS, *catalog.conditions}:  # the ledger's, and computed
        if key in catalog.conditions or key not in own:
            del updates[key]
    return updates, result


def _check_spelling(action: ActionSpec, shown: Sequence[str], known: Knowledge) -> None:
    """After a typo in `facts`, the declared effect would stand whatever the tool had found."""
    unshown = [key for key in action.fact_keys_set if key not in shown]
    for key in shown:
        if not known.is_fact(key) and (near := get_close_matches(key, unshown, 1, cutoff=0.85)):
            kind = BadResult if action.read_only else UnreadableResult
            raise kind(f"its facts function gave {key!r}. Did you mean {near[0]!r}?")


def _summary(returned: State, known: Knowledge) -> str | None:
    if not isinstance(returned, ToolUpdates) or returned.result is None:
        return None
    result = returned.result
    if any(value is result for value in returned.values()) or (
        isinstance(result, dict) and result.keys() <= returned.keys()
    ):
        return None
    known.secrets.learn({"": result})
    return clip(as_text(known.secrets.shown("", result)), _SUMMARY_CHARS)
