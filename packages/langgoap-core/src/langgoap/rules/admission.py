"""May this step start? Caps are the ledger's to say, and who must approve is `approval`'s."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from langgoap.model.ground import GroundAction, unscoped
from langgoap.planning import listed
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.values import ABSENT, Unusable, evaluate


class Cause(Enum):
    """Why a step may not start."""

    USED_UP = auto()  # it has run, and may not run again
    DENIED = auto()
    WARNED = auto()  # it would clear a warning that stands
    UNMET = auto()  # a precondition does not hold, or an input is stale
    NO_INPUT = auto()


class Obstacle(NamedTuple):
    """A cause, the run's keys that it concerns, and a clause that follows the action's name."""

    cause: Cause
    keys: Sequence[str]
    clause: str


def obstacle(step: GroundAction, known: Knowledge) -> Obstacle | None:
    """What keeps a step from starting now, if anything does."""
    action, values = step.action, known.values
    uses = known.uses.get(step.name, ())
    if action.single_use and any(map(has_happened, uses)):
        return Obstacle(Cause.USED_UP, (), "has run, and may not run again")
    if uses and uses[-1].phase is Phase.DENIED:
        return Obstacle(Cause.DENIED, (), "was denied")
    wanted = step.preconditions.items()
    if wanted and (keys := [key for key, it in wanted if not values.holds(key, it)]):
        return Obstacle(Cause.UNMET, keys, f"can't start, because {_names(keys)} has changed")
    if action.effects and (keys := warnings_against(step, known)):
        return Obstacle(Cause.WARNED, keys, f"can't clear the warning that {_names(keys)} is true")
    for name in action.inputs:
        if name != action.human_input_key and (found := _lack(name, step.read_key(name), known)):
            return found
    return None


def _lack(name: str, key: str, known: Knowledge) -> Obstacle | None:
    values = known.values
    value = values.get(key)
    if value is ABSENT:
        keys = [it for it in values.sources(key) if not values.has(it)]
        if any(it in known.provenance.stale for it in keys):
            return Obstacle(Cause.UNMET, keys, f"can't start, because {_names(keys)} is stale")
        clause = f"needs the input {_names(keys)}, which is not in the world state"
        return Obstacle(Cause.NO_INPUT, keys, clause)
    if (value is None or type(value) is Unusable) and values.is_computed(key):
        how = value.error if value else f"{values.derived[key].expression} gave nothing"
        return Obstacle(Cause.NO_INPUT, (), f"needs the argument {name!r}, and {how}")
    return None


def has_happened(record: StepRecord) -> bool:
    """Whether a step's call has returned, and has not been taken back."""
    return record.phase in (Phase.DONE, Phase.UNREADABLE, Phase.TO_UNDO)


def warnings_against(step: GroundAction, known: Knowledge) -> list[str]:
    """The standing warnings that a step would clear, as a retry or a second opinion would."""
    effects = step.action.effects
    return [
        step.write_key(name)
        for name, value in (() if callable(effects) else effects.items())
        if value is not True and not may_overwrite(step, name, known)
    ]


def may_overwrite(step: GroundAction, name: str, known: Knowledge) -> bool:
    """Only an action that requires a warning's `True` deals with it, and so may clear it."""
    return not known.warning_on(step.write_key(name)) or step.action.preconditions.get(name) is True


def why_unmet(key: str, known: Knowledge) -> str | None:
    """A sentence on a key that is stale, warned of, or a condition that does not hold."""
    values, name = known.values, unscoped(key)
    if cause := known.provenance.stale.get(key):
        giver = known.records[known.provenance.holders[key].step].action or name
        return (
            f"{unscoped(cause)!r} has changed, so {name!r} from {giver!r} is stale. Only a "
            f"read_only action may fetch it again: mark one so, or say with about= that {name!r} "
            f"is not about {unscoped(cause)!r}."
        )
    if warning := known.warning_on(key):
        giver = known.records[warning.step].action
        return f"{giver!r} found that {name!r} is true, and no second opinion can clear that."
    derived = values.derived.get(key)
    if derived and derived.reason is not None and values.get(key) is False:
        value = evaluate(replace(derived, reason=None), [*map(values.get, derived.keys.values())])
        if type(value) is Unusable:  # a mistake in it would otherwise pass for the rule itself
            why = known.secrets.error(value.error)
            return f"The condition {name!r} does not hold, as {why}. {derived.reason}".strip()
        return (
            f"The condition {name!r} does not hold{': ' if derived.reason else '.'}{derived.reason}"
        )
    return None


def _names(keys: Sequence[str]) -> str:
    return listed([*map(unscoped, keys)])
