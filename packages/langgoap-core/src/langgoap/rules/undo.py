"""What must be undone, in which order, and what is left standing."""

from collections.abc import Collection, Iterable

from langgoap.model.action import ActionSpec
from langgoap.rules.admission import has_happened
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.values import ABSENT


def is_point_of_no_return(action: ActionSpec) -> bool:
    return action.fire_once and action.undo is None


def may_have_happened(record: StepRecord) -> bool:
    return has_happened(record) or (record.in_doubt and record.phase is not Phase.UNDONE)


def standing(known: Knowledge, keeping: Collection[str] = ()) -> list[StepRecord]:
    """The deeds that have or may have been done and are not taken back, but for `keeping`."""
    deeds = [
        it
        for it in known.records.values()
        if it.action and it.origin and it.origin.deed and it.id not in keeping
        if may_have_happened(it) and not (it.undoes or it.reused)
    ]
    return sorted(deeds, key=lambda it: it.position)


def needed_for(keys: Iterable[str], since: int, known: Knowledge) -> set[str]:
    """The steps behind a goal that holds. Any other was abandoned on the way.

    Args:
        keys: What the goal asks for.
        since: The position of the last plan's first step. All of that plan was wanted.
        known: What is known.
    """
    holders = known.provenance.holders
    records, provenance = known.records, known.provenance
    # What led up to a call that an earlier run had made served nothing.
    reused = {it.id for it in records.values() if it.reused and not _follows_own(it, known)}
    in_vain = provenance.relied_on(reused) - reused
    roots = [
        it.id
        for it in records.values()
        if it.needed or (it.position >= since and it.id not in in_vain)
        if has_happened(it) and not it.undoes
    ]
    roots += (holders[it].step for it in keys if it in holders)
    return provenance.relied_on(set(roots) - reused)


def _follows_own(record: StepRecord, known: Knowledge) -> bool:
    """Whether a reused result is that of another step of this run, on which it then relies."""
    relied = record.origin.relied.values() if record.origin else ()
    return any(known.records[it].call == record.call for it in relied)


def mark_for_undo(known: Knowledge, keeping: Collection[str] = ()) -> None:
    """Mark each finished step that has an undo, unless a point of no return relied on it."""
    actions = known.catalog.by_name
    final = [
        it.id
        for it in known.records.values()
        if it.once and may_have_happened(it) and not (it.undoes or _can_undo(it, known))
    ]
    pinned = known.provenance.relied_on(final)
    for record in standing(known, keeping):
        if record.id not in pinned and record.action in actions and _can_undo(record, known):
            known.move(record, Phase.TO_UNDO)


def _can_undo(record: StepRecord, known: Knowledge) -> bool:
    action = known.catalog.by_name.get(record.action)
    # A run from before the action had an undo kept no arguments for it.
    has_values = bool(record.arguments or record.outputs) or not (action and action.inputs)
    return bool(record.phase is Phase.DONE and action and action.undo and has_values) and (
        not record.reused
    )


def next_to_undo(known: Knowledge) -> StepRecord | None:
    """The last to have finished, and so one that no other marked step relied on."""
    marked = known.in_phase(Phase.TO_UNDO).values()
    return max(marked, key=lambda it: it.origin.order if it.origin else 0, default=None)


def take_back(record: StepRecord, known: Knowledge) -> None:
    """After its undo, a step's facts and outputs no longer hold."""
    holders, origin = known.provenance.holders, record.origin
    for key in origin.results if origin else ():
        if holders.get(key) is origin:
            known.values.put(key, ABSENT)
            known.provenance.release(key)
    known.move(record, Phase.UNDONE)


def leave_standing(record: StepRecord, known: Knowledge) -> None:
    """After its undo has failed, a step stays, and so does what it relied on."""
    for step in known.provenance.relied_on([record.id]):
        if step in known.in_phase(Phase.TO_UNDO):
            known.move(known.records[step], Phase.DONE)
