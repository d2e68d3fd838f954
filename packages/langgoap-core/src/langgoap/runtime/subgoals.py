"""Stores each subgoal's value and status, when its steps are done or the run ends."""

from collections.abc import Collection

from langgoap.grounding.edits import set_apart
from langgoap.grounding.reasons import Statuses
from langgoap.grounding.subgoals import is_reached, settle
from langgoap.model.ground import GroundAction
from langgoap.model.plan import PlannedSubgoal
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.values import ABSENT
from langgoap.runtime import limits
from langgoap.runtime.recheck import has_tries_left
from langgoap.runtime.run import Run


def settle_due(run: Run) -> None:
    """Give a value to each subgoal whose steps are done, or plan the items of a list that came."""
    if not (due := run.frontier.take_due()):
        return
    statuses = Statuses(run.grounding, lambda: limits.search(run))
    for planned in due:
        name, known = planned.name, run.known
        if known.values.has(name) or run.progress.replan or run.progress.ending:
            continue
        if planned.pending:
            run.replan(
                f"What {name!r} waited for is known.",
                counts=not run.frontier.finished_since,
                kind="list",
            )
        elif not _is_as_planned(run, planned):
            cause = run.progress.recheck or run.progress.postponed or {}
            reason = cause.get("reason", f"The subgoal {name!r} was not reached.")
            counts = cause["counts"] if cause else not _is_making_headway(run, name)
            run.replan(reason, counts=counts)
        else:
            if settle(run.grounding.expansions[name], run.progress.first_step, known):
                run.recheck(f"{name!r} has a new value.", counts=True)
            _note_status(run, name, statuses)
            run.pass_stages()


def _is_as_planned(run: Run, planned: PlannedSubgoal) -> bool:
    expansion, given_up = run.grounding.expansions.get(planned.name), set(planned.given_up)
    return expansion is not None and all(
        it.skipped or (it.item or 0) in given_up or is_reached(it, run.known)
        for it in expansion.instances
    )


def _is_making_headway(run: Run, name: str) -> bool:
    """Whether an item that is not reached has just had one of the tries that are its own."""
    expansion, known = run.grounding.expansions.get(name), run.known
    left = (it for it in expansion.instances if not is_reached(it, known)) if expansion else ()
    return any(
        uses[-1].position >= run.progress.first_step and has_tries_left(run, step)
        for it in left
        for step in it.steps
        if step in run.grounding.own and (uses := known.uses.get(step))
    )


def _note_status(run: Run, name: str, statuses: Statuses) -> None:
    found = run.subgoals[name] = statuses.of(run.grounding.expansions[name])
    run.writer.merge("subgoals", name, found)
    if not statuses.lacking.issubset(run.lacking):
        run.lack([*run.lacking, *statuses.lacking])


def before_edit(
    run: Run, step: GroundAction, record: StepRecord, names: Collection[str]
) -> tuple[GroundAction, StepRecord]:
    """The step to edit, and its record: in a subgoal, one whose arguments no other shares."""
    apart = set_apart(step, names, run.grounding) if step.subgoal and names else step
    if apart is step:
        return step, record
    run.replan("An edit has set one subgoal apart from the others.", counts=False, kind="list")
    return apart, run.known.record_for(apart)


def reopen_unmet(run: Run) -> None:
    """Before a replan: what was given up may fit now, if nothing has used its `None` yet."""
    for name, found in run.subgoals.items():
        entries = found if isinstance(found, list) else [found]
        if any(it["status"] == "unmet" for it in entries) and not run.known.provenance.users(name):
            run.known.observe({name: ABSENT})


def close(run: Run) -> None:
    """At the end: a status for each that has none, and whatever items of a list were reached."""
    known, expansions = run.known, run.grounding.expand()
    statuses = Statuses(
        run.grounding, lambda: limits.search(run), "The run ended before it was reached."
    )
    undone = known.in_phase(Phase.UNDONE).keys()
    for name in [it.name for part in run.route.parts for it in part.subgoals]:
        holder = known.provenance.holders.get(name)
        if holder and not undone.isdisjoint(holder.relied.values()):
            known.observe({name: ABSENT})
        if known.value_for_goal(name) is ABSENT:
            expansion = expansions[name]
            if any(is_reached(it, known) for it in expansion.instances):
                settle(expansion, run.progress.first_step, known)
            _note_status(run, name, statuses)
