"""What a call that returned brings to the state, and whether that can be believed."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from langgoap.model.action import ActionSpec, ToolUpdates
from langgoap.model.copies import PrivateState, is_unchanged
from langgoap.model.display import as_text, clip
from langgoap.model.values import State
from langgoap.runtime.attempt import Attempt
from langgoap.runtime.run import Run
from langgoap.scheduling.ordering import writes

_SUMMARY_CHARS = 1000


class Reading(NamedTuple):
    """The action's effects, the updates that it returned over them, and its result as text."""

    effects: State
    updates: State
    summary: str | None = None


def read(run: Run, attempt: Attempt) -> Reading:
    """Raises if the result does not count. User code may raise anything here."""
    effects, updates = _sampled_effects(run, attempt.action), _updates(run, attempt)
    _validate(run, attempt.action, {**effects, **updates})
    return Reading(effects, updates, _summary(attempt.returned))


def _sampled_effects(run: Run, action: ActionSpec) -> State:
    model = run.graph.transition_model
    if model:
        return model.sample(run.private_world(), action, run.graph.rng or run.session.rng)
    return action.effects_in(run.private_world() if callable(action.effects) else run.world)


def _updates(run: Run, attempt: Attempt) -> State:
    action, updates, before = attempt.action, attempt.returned, attempt.world
    if isinstance(updates, ToolUpdates):
        _check_spelling(run, action, updates.shown_facts)
        fed = run.catalog.fed_by_type.get(action.name, ()) if action.returns else ()
        updates = {**updates.for_action(action), **dict.fromkeys(fed, updates.result)}
    # Returning `{**state, ...}` must not write old values over those of the steps beside it.
    own = writes(action, run.catalog)
    return {
        key: value
        for key, value in updates.items()
        if key in own or key not in before or not is_unchanged(value, before[key])
    }


def _check_spelling(run: Run, action: ActionSpec, shown: Sequence[str]) -> None:
    """After a typo in `facts`, the declared effect would stand whatever the tool had found."""
    unshown = [key for key in action.fact_keys_set if key not in shown]
    for key in shown:
        if not run.is_fact(key) and (near := get_close_matches(key, unshown, 1, cutoff=0.85)):
            raise ValueError(f"its facts function gave {key!r}. Did you mean {near[0]!r}?")


def _validate(run: Run, action: ActionSpec, changes: State) -> None:
    validator = action.effect_validator
    if validator and not validator(run.private_world(), PrivateState({**run.world, **changes})):
        raise ValueError(f"the effect_validator of {action.name!r} rejected its result")


def _summary(returned: State) -> str | None:
    if not isinstance(returned, ToolUpdates) or returned.result is None:
        return None
    result = returned.result
    is_stored = any(value is result for value in returned.values()) or (
        isinstance(result, dict) and result.keys() <= returned.keys()
    )
    return None if is_stored else clip(as_text(result), _SUMMARY_CHARS)
