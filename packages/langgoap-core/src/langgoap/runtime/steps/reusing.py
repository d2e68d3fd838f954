"""A step whose call has been made already, or is being made: by another step, or another run."""

import time

from langgoap.drive import Logic
from langgoap.journal import Claim
from langgoap.model.ground import GroundAction, unscoped
from langgoap.rules.ledger import Amounts
from langgoap.rules.outcomes import note_error
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase, StepRecord
from langgoap.runtime.run import Run
from langgoap.runtime.steps import ending, sharing
from langgoap.runtime.steps.waiting import look_again

_MADE_EARLIER = "It was made earlier in this conversation, for the same things."
_REPLACED = "it is FIRE_ONCE, an equal call was made, and what that gave has since been replaced"


def follows_another_step(run: Run, step: GroundAction, record: StepRecord) -> Logic[bool]:
    """Two subgoals that need one call share it, even if that shows only when they get there."""
    if record.undoes:
        return False
    record.call = run.known.call_of(step, record)
    first = run.known.first_to_make(record)
    if first.name == record.name or step.value_key or run.known.finished_uses(step.name):
        return False
    if first.phase is Phase.DONE and (reading := _result_of(run, first, step)):
        record.reused = True
        record.origin.relied |= {first.id: first.id}  # type: ignore[union-attr]
        yield from ending.succeed(run, step, record, reading)
    elif first.phase in (Phase.FAILED, Phase.DENIED):
        yield from ending.fail(run, step, record, first.error or "", final=True)
    elif first.phase is Phase.DONE and step.action.fire_once:
        yield from ending.fail(run, step, record, _REPLACED, final=True)
    elif first.phase is Phase.DONE:
        return False
    else:
        look_again(run, record)
    return True


def _result_of(run: Run, record: StepRecord, step: GroundAction) -> Reading | None:
    """What a finished step gave, if it all still stands."""
    origin, known = record.origin, run.known
    if not origin or any(known.provenance.holders.get(it) is not origin for it in origin.results):
        return None
    given = {unscoped(key): known.values.get(key) for key in origin.results}
    given.pop(record.subgoal or "", None)  # the value of a `call`
    return Reading(step.action.effects_in(known.values.seen_by(step)), given)


def follows_another_run(
    run: Run, step: GroundAction, record: StepRecord, price: Amounts, *, may_claim: bool
) -> Logic[bool]:
    """If no run has made a `FIRE_ONCE` call, is making it or may have, it is claimed."""
    record.rival, found = None, None
    if not may_claim or len(record.claims or ()) > 1:
        found = yield from sharing.look(run, record)
    if not found and may_claim:
        found = yield from sharing.claim(run, record)
    if not found:
        return False
    if found.owner == record.owner and found.status != "earlier" and not record.calls:
        run.known.ledger.charge_attempt(record, price)  # this run's own, from lost checkpoints
    waited, timeout = time.time() - found.since.timestamp(), step.action.timeout
    is_late = timeout is not None and waited > timeout.total_seconds()
    if found.status == "done":
        yield from take_result(run, step, record, found)
    elif found.status == "earlier":
        record.rival, record.asked, record.approved = found.owner, [_MADE_EARLIER], None
        run.known.move(record, Phase.ASKING)
    elif found.status == "running" and found.owner != record.owner and not is_late:
        look_again(run, record, waited)
    else:
        note_error(record, f"it was started at {found.since:%Y-%m-%d %H:%M:%S %Z}", run.known)
        record.rival, record.once, record.asked = found.owner, True, None
        record.approved = None  # the yes may have been used
        run.known.move(record, Phase.UNKNOWN)
        yield from sharing.mark_unknown(run, record)
    return True


def take_result(run: Run, step: GroundAction, record: StepRecord, found: Claim) -> Logic[None]:
    """End a step with the result that is stored for its call."""
    record.once, record.rival, record.reused = True, None, found.owner != record.owner
    if record.reused:  # only the run that made the call says what became of it
        if record.calls:
            yield from sharing.free(run, record)
        record.claims = None
    effects = step.action.effects_in(run.known.values.seen_by(step))
    yield from ending.succeed(run, step, record, sharing.result_of(found, effects))
