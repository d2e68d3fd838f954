"""Where an approver's edit goes, so that no check of the old value counts for the new one."""

from collections.abc import Iterable

from langgoap.model.ground import GroundAction, is_id, unscoped
from langgoap.rules.knowledge import Knowledge


def key_of_edit(step: GroundAction, name: str, known: Knowledge) -> str:
    """The run's key that takes an edit. An argument that is bound to a key is that key."""
    if name == step.action.human_input_key:
        return step.write_key(name)
    key = step.read_key(name)
    if name in step.action.bind and isinstance(source := step.action.bind[name], str):
        return known.values.derived[key].keys.get(source.strip(), key)
    return key


def objection(step: GroundAction, names: Iterable[str], known: Knowledge) -> str | None:
    """Why these arguments can't be edited: the step rests on a check that would not see it."""
    for name in (it for it in names if it in step.action.bind):
        key = key_of_edit(step, name, known)
        if known.is_fact(key) and key != step.read_key(name):
            return f"an edit can't change the fact {unscoped(key)!r}"
        if key == step.read_key(name) and (checked := _checked_without(step, name, known)):
            return (
                f"{name!r} is computed from what {unscoped(checked)!r} was found for, so an edit "
                "would go unchecked. Change the value that it comes from with update_state"
            )
    return None


def _checked_without(step: GroundAction, name: str, known: Knowledge) -> str | None:
    """A condition or a result that speaks for a bound argument, and does not read that argument."""
    values, own = known.values, step.read_key(name)
    sources = set(values.derived[own].keys.values())
    for key in step.preconditions:
        read = values.derived[key].keys.values() if values.is_computed(key) else ()
        if own not in read and not sources.isdisjoint(read):
            return key
    for key in known.origin_of("", step).relied.keys() - sources:
        for _, about in known.provenance.subject(known.provenance.holders[key], key):
            if unscoped(about) == name or (
                is_id(name) and sources.intersection(values.sources(about))
            ):
                return key
    return None
