"""Whether the rest of a plan still stands, after the world did something unexpected."""

from collections.abc import Sequence

from langgoap.drive import Call, Logic
from langgoap.grounding import freshness
from langgoap.grounding.task import GroundTask
from langgoap.model.action import ActionSpec
from langgoap.model.copies import PrivateState
from langgoap.model.ground import GroundAction, unscoped
from langgoap.model.values import State, unmet
from langgoap.planning import find_flaw, listed
from langgoap.rules.outcomes import departures
from langgoap.rules.reading import checked_updates
from langgoap.rules.records import Phase, StepRecord
from langgoap.runtime import limits
from langgoap.runtime.run import Run
from langgoap.runtime.telling import emit, log_failure
from langgoap.scheduling.ordering import reads, writes
from langgoap.tracing import events

_QUICK_TO_PLAN = 64  # steps; with more left, a replan for each failed item would be quadratic


def read_sensors(run: Run) -> Logic[None]:
    world = run.known.values.world
    for sensor in run.graph.sensors:
        name = getattr(sensor, "name", type(sensor).__name__)
        try:
            reading = yield Call.method(sensor, "sense", PrivateState(dict(world)))
            run.writer.check(updates := checked_updates(reading, "It"))
        except Exception as error:  # noqa: BLE001 - the edge of user code
            log_failure(run, f"Sensor {name!r}", error)
            run.end("failed", f"Sensor {name!r} failed: {run.known.secrets.error(error)}")
            return
        if changed := observe(run, updates, sensed=True, echoes=world.keys() <= updates.keys()):
            run.recheck(f"Sensor {name!r} changed {listed(changed)}.", counts=True)
        yield from emit(run, events.SensorComplete(name, updates))


def observe(run: Run, updates: State, *, sensed: bool = False, echoes: bool = False) -> list[str]:
    """Store values that no step gave. Returns the keys that may matter to the plan."""
    known, values = run.known, run.known.values
    updates = {key: it for key, it in updates.items() if key not in run.catalog.conditions}
    changed = departures(
        {key: it for key, it in updates.items() if not (echoes and key in known.provenance.stale)},
        known,
    )
    # A step that has yet to run just gets the new value, but one that has been decided on may not.
    deciding = {key for it in run.grounding.expansions.values() for key in it.decided_by}
    deciding.update(it for key in run.catalog.conditions for it in values.sources(key))
    watched = [key for key in updates if key in deciding or known.provenance.users(key)]
    before = [values.stored(key) for key in watched]
    stale = known.observe(updates, sensed=sensed, echoes=echoes)
    changed += [
        key
        for key, old in zip(watched, before, strict=True)
        if values.stored(key) is not old and (stale or key in deciding)
    ]
    return [*dict.fromkeys(map(unscoped, changed))]


def upset(run: Run, step: GroundAction, record: StepRecord, reason: str, *, counts: bool) -> None:
    """One step has not gone as planned. In a long list, the other items go on for now."""
    reason, frontier = run.grounding.readable(reason), run.frontier
    if step.subgoal and (record.phase is Phase.DONE or frontier.finished_since):
        counts = counts and not has_tries_left(run, step.name)
    if step.subgoal and len(frontier.remaining) > _QUICK_TO_PLAN and _can_wait(run, step, record):
        run.progress.postponed = run.progress.postponed or {"reason": reason, "counts": counts}
        frontier.set_aside(run.place_of(record))
    elif record.phase is Phase.DONE or (record.phase is Phase.OPEN and record.error):
        run.recheck(reason, counts=counts)
    else:
        run.replan(reason, counts=counts)


def has_tries_left(run: Run, name: str) -> bool:
    """Each item has its own `max_replans`, so a step of one has a first try and that many more."""
    limit = min(part.policy.max_replans for part in run.route.parts)
    return run.known.finished_uses(name) <= limit + 1


def _can_wait(run: Run, step: GroundAction, record: StepRecord) -> bool:
    """Whether the run may still reach its goal, so that the other items are not done in vain."""
    if run.grounding.subgoals[step.subgoal or ""].optional or not record.ruled_out:
        return True
    return any(
        not ((uses := run.known.uses.get(it.name)) and uses[-1].ruled_out)
        for it in run.grounding.rivals(step)
    )


def recheck(run: Run) -> Logic[None]:
    """Once the calls under way have ended, settle a recheck: go on, or replan."""
    progress = run.progress
    if progress.postponed and run.plan:
        # Half of what was left is done by now, so all such replans cost as much as the first two.
        frontier = run.frontier
        if not frontier.has_ready or frontier.finished_since >= len(frontier.remaining):
            run.replan(progress.postponed["reason"], counts=progress.postponed["counts"])
    if progress.recheck is None or run.is_calling or run.has(Phase.UNKNOWN):
        return
    cause, progress.recheck = progress.recheck, None
    if run.plan is None or progress.replan or progress.ending:
        return
    run.pass_stages()
    if run.grounding.subgoals:
        run.replan(cause["reason"], counts=cause["counts"], kind="tentative")
    elif (yield Call.of(_is_broken, None, run)):
        kind = "tentative" if run.catalog.conditions else "sure"
        run.replan(cause["reason"], counts=cause["counts"], kind=kind)  # type: ignore[arg-type]


def _is_broken(run: Run) -> bool:
    assert run.plan is not None
    task = limits.search(run).task()
    names = [run.plan.steps[at].name for at in run.frontier.remaining]
    if not all(name in task.catalog.by_name for name in names):
        return True
    rest = [task[name] for name in names]
    return bool(
        find_flaw(task.start, task.goal, task.catalog, rest, task.barred)
        or freshness.review(task, rest, run.grounding).conflicts
        or _has_idle_step(task, rest)
    )


def _has_idle_step(task: GroundTask, steps: Sequence[ActionSpec]) -> bool:
    """Whether a step would only bring about what is so already, like paying a paid bill."""
    touched: set[str] = set()
    for action in steps:
        outputs, keys = task.catalog.outputs_of(action), writes(action, task.catalog)
        if (
            not (callable(action.effects) or action.human_input_key)
            and touched.isdisjoint((*keys, *reads(action)) if action.read_only else keys)
            and not unmet(task.start, action.effects)
            and all(key in task.start and key not in action.inputs for key in outputs)
        ):
            return True
        touched.update(keys)
    return False
