"""Steps that can't start yet: a `wait_for`, and one that another call stands in the way of."""

import time

from langgoap.drive import Logic
from langgoap.model.ground import GroundAction
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase, StepRecord
from langgoap.runtime import limits
from langgoap.runtime.run import Run
from langgoap.runtime.steps import ending

_SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.05, 2.0
_SHARE_OF_WAITED = 0.25  # the longer a call has run, the less often it is looked at
_LATE_CALL_SECONDS = 60  # a timed-out call keeps its `uses`, but a hung one must not hang the run


def look_again(run: Run, record: StepRecord, waited: float = 0.0) -> None:
    """Take the step up again soon. What it waits for has lasted `waited` seconds."""
    seconds = min(max(waited * _SHARE_OF_WAITED, _SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
    record.due = time.time() + seconds
    run.known.move(record, Phase.WAITING)


def wait_or_go_on(run: Run, step: GroundAction, record: StepRecord) -> Logic[None]:
    """A `wait_for` makes no call. It is done once the state shows its facts."""
    effects, world = step.action.effects_in({}), run.known.values
    # A sensor knows nothing of subgoals, so what it shows counts in each.
    if all(
        world.holds(step.write_key(key), it) or world.holds(key, it) for key, it in effects.items()
    ):
        yield from ending.succeed(run, step, record, Reading(effects))
    elif record.phase is not Phase.ASKING:
        run.known.move(record, Phase.ASKING)


def fits_beside_late_calls(run: Run, step: GroundAction, record: StepRecord) -> Logic[bool]:
    """Whether the calls that timed out, and are still running, leave it its `uses`."""
    run.late = [it for it in run.late if not it.has_ended]
    for name, need in step.action.uses.items():
        holders = [it for it in run.late if name in it.step.action.uses]
        held = sum(it.step.action.uses.get(name, 0) for it in (*holders, *run.attempts.values()))
        if holders and held + need > run.route.capacities.get(name, 1):
            policy, overdue = run.graph.policy, time.monotonic() - holders[0].expires
            if not record.undoes and (
                reason := policy and policy.stop_reason(limits.usage(run, step.action))
            ):
                run.end("terminated", f"Stopped before {step.action.name!r}: {reason}.")
            elif overdue < _LATE_CALL_SECONDS:
                look_again(run, record, overdue)
            else:
                error = f"{name!r} is still held by {holders[0].record.action!r}, which timed out"
                yield from ending.fail(run, step, record, error, final=True)
            return False
    return True
