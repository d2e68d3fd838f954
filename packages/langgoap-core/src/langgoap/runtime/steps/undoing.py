"""Taking steps back. An undo is a step of its own, so it is charged, marked and asked about."""

from langgoap.drive import Logic
from langgoap.grounding.undos import ground_undos, undo_name
from langgoap.model.ground import GroundAction
from langgoap.rules import undo
from langgoap.rules.records import Phase, StepRecord
from langgoap.runtime.run import Run
from langgoap.runtime.steps import sharing


def begin(run: Run, *, reached: bool) -> None:
    """Mark what must be undone: all that can be, or with the goal reached, what was abandoned."""
    run.progress.undoing = True
    if run.graph.undos:
        undo.mark_for_undo(run.known, _kept(run, reached=reached))
        ground_undos(run.grounding, run.graph.undos)


def _kept(run: Run, *, reached: bool) -> set[str]:
    route = run.route_that_is_met() if reached and undo.standing(run.known) else None
    if route is None:
        return set()
    known, soft = run.known, [key for it in route.soft_goals for key in it.conditions]
    keys = [it for key in (*route.parts[-1].keys, *soft) for it in known.values.sources(key)]
    return undo.needed_for(keys, run.progress.first_step, known)


def next_step(run: Run) -> tuple[GroundAction, StepRecord] | None:
    """The undo whose turn it is, and its record."""
    if (done := undo.next_to_undo(run.known)) is None:
        return None
    step = run.grounding.own[undo_name(done, run.graph.undos[done.action])]
    record = run.known.record_for(step)
    past_the_plan = run.progress.first_step + len(run.plan.actions if run.plan else ())
    record.undoes, record.position = done.id, past_the_plan + len(run.known.records)
    return step, record


def after(run: Run, record: StepRecord) -> Logic[None]:
    """An undo has come to its end, well or not."""
    done = run.known.records[record.undoes or ""]
    run.known.ledger.reserve(done, {})
    if record.phase is Phase.DONE:
        undo.take_back(done, run.known)
        yield from sharing.free(run, done, undone=True)
        yield from sharing.free(run, record, undone=True)  # a new call would need a new undo
    else:
        undo.leave_standing(done, run.known)


def outcome(run: Run, *, reached: bool) -> tuple[list[str], list[str], list[str]]:
    """The names that were undone, in that order; those left standing; and why an undo failed."""
    known = run.known
    undos = sorted((it for it in known.records.values() if it.undoes), key=lambda it: it.position)
    pairs = [(known.records[it.undoes or ""], it) for it in undos]
    troubles = [
        f"Undoing {done.action!r} failed: {(it.error or '').rstrip('.')}."
        for done, it in pairs
        if done.phase is not Phase.UNDONE
    ]
    standing = undo.standing(known, _kept(run, reached=reached))
    undone = [done.action for done, _ in pairs if done.phase is Phase.UNDONE]
    return undone, [it.action for it in standing], troubles
