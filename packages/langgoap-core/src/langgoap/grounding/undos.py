"""The ground action that takes a step back. It reads the step's arguments and outputs."""

from collections.abc import Mapping

from langgoap.grounding.scopes import Grounding
from langgoap.model.action import ActionSpec
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import SCOPE_DIGITS, scoped
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.undo import leave_standing


def undo_name(record: StepRecord, undo: ActionSpec) -> str:
    return scoped(undo.name, _scope(record))


def _scope(record: StepRecord) -> str:
    return fingerprint(["undo", record.id], SCOPE_DIGITS)


def ground_undos(grounding: Grounding, undos: Mapping[str, ActionSpec]) -> None:
    """Add one for each step that is marked to be undone."""
    known = grounding.known
    for record in list(known.in_phase(Phase.TO_UNDO).values()):
        if (undo := undos.get(record.action)) is None:  # it was removed during a pause
            leave_standing(record, known)
            continue
        had = {**(record.arguments or {}), **(record.outputs or {})}
        # What the step could have had, and had not, must not be read from another's results.
        action = known.catalog.by_name[record.action]
        names = (*had, *action.argument_types, *known.catalog.outputs_of(action))
        keys = {name: scoped(name, _scope(record)) for name in names}
        known.values.inputs.update({keys[name]: value for name, value in had.items()})
        step = grounding.with_keys(undo, undo_name(record, undo), keys)
        step.subgoal, step.item = record.subgoal, record.item
