"""Settling a `FIRE_ONCE` call that may or may not have happened."""

from functools import partial

from langgraph.errors import GraphBubbleUp

from langgoap.drive import Logic, Spawn, Wait
from langgoap.journal import JournalError
from langgoap.model.action import ActionSpec, ToolUpdates
from langgoap.model.errors import NotPerformed, RetryLater, UnreadableResult
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import GroundAction
from langgoap.model.values import EMPTY, State
from langgoap.rules import unknown
from langgoap.rules.calls import CurrentCall
from langgoap.rules.ledger import Report, added
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase, StepRecord
from langgoap.runtime import limits
from langgoap.runtime.attempt import LATE, Attempt
from langgoap.runtime.costs import CostAccumulator
from langgoap.runtime.nodes.questions import ask, unstorable
from langgoap.runtime.run import Run
from langgoap.runtime.steps import ending, reusing, sharing, undoing
from langgoap.runtime.telling import log_failure
from langgoap.tools import adapter_of, as_action
from langgoap.tracing.tracers import contained

_CANCEL_SECONDS = 1  # for a coroutine that was cancelled to run its `finally`


def find_out(run: Run, record: StepRecord) -> Logic[None]:
    """By the call's own late end, by a stored result, by `reconcile`, or else by a person."""
    step, found = run.step_of(record), None
    late = yield from _late_call(run, record)
    is_running = bool(late and not late.has_ended)
    if late and not is_running and (yield from _close(run, step, record, late)):
        return
    with contained("The journal"):
        found = yield from sharing.look(run, record)
    is_running |= bool(found and found.status == "running" and not late)
    if step and found and found.status == "done":
        yield from reusing.take_result(run, step, record, found)
    elif found and found.status != "earlier" and found.owner != (record.rival or record.owner):
        # Another run has taken the call over. An answer that is waiting was not about that.
        record.rival, record.asked = found.owner, None
        run.known.touched.add(record.id)
    elif step and step.action.reconcile and record.asked != [is_running]:
        yield from _reconcile(run, step, record, is_running)
    else:
        yield from _ask_what_happened(run, step, record, is_running)
    if record.phase is not Phase.UNKNOWN:
        LATE.pop((run.progress.run_id, record.id), None)


def _late_call(run: Run, record: StepRecord) -> Logic[Attempt | None]:
    """The step's call, if it timed out in this process."""
    late = next((it for it in run.late if it.record.id == record.id), None)
    if late is None and (late := LATE.get((run.progress.run_id, record.id))):
        run.late.append(late)  # after a resume too, it keeps its `uses`
    elif late and late.record is record and not (late.has_ended or late.step.action.execute):
        yield Wait([late.future], _CANCEL_SECONDS)
    return late


def _close(run: Run, step: GroundAction | None, record: StepRecord, late: Attempt) -> Logic[bool]:
    """Take in a late call's end. True if that has changed the run, which must be stored first."""
    run.late.remove(late)
    LATE.pop((run.progress.run_id, record.id), None)
    used = Report(late.report.charged, {"model_usd": late.meter.total_cost_usd})
    unpaid = added(used.excess(late.step.action), {key: -it for key, it in late.excess.items()})
    if unpaid := {key: it for key, it in unpaid.items() if it > 0}:
        run.known.ledger.charge(record, unpaid)
        run.known.touched.add(record.id)
        with contained("The journal"):
            yield from sharing.charge(run, unpaid, is_spent=True)
    if step and late.error is None:
        yield from _take_result(run, step, record, late.returned, late.world)
    elif step and isinstance(late.error, NotPerformed | RetryLater):
        yield from _was_not_performed(run, step, record, late.error)
    if record.phase is Phase.UNKNOWN:
        yield from sharing.mark_unknown(run, record)
    return bool(unpaid) or record.phase is not Phase.UNKNOWN


def _take_result(
    run: Run,
    step: GroundAction,
    record: StepRecord,
    returned: object,
    world: State,
    *,
    is_looked_up: bool = False,
) -> Logic[None]:
    """Take what the call returned, or what `reconcile` did, as the step's result."""
    try:
        if is_looked_up:
            returned = _as_its_own(run, step.action, returned, world)
        reading = ending.read_result(run, step, returned, world)
    except Exception as error:  # noqa: BLE001 - the edge of user code
        log_failure(run, f"Settling {record.action!r}", error)
    else:
        yield from _happened(run, step, record, reading)


def _as_its_own(run: Run, action: ActionSpec, returned: object, world: State) -> object:
    value = returned.value if isinstance(returned, ToolUpdates) else returned
    if value is None and run.catalog.outputs_of(action):  # as from a look-up that found nothing
        raise UnreadableResult("reconcile returned None: give the result, or raise NotPerformed")
    adapter = adapter_of(action)
    return adapter.read_result(returned, None, world) if adapter else value


def _reconcile(run: Run, step: GroundAction, record: StepRecord, is_running: bool) -> Logic[None]:
    """It is tried once, and once more when a late call has ended. Then a person is asked."""
    action = as_action(step.action.reconcile)
    owner = record.owner or sharing.owner_of(run, record, record.arguments or {})
    # It would look for another call than the one that was made, and not find it.
    is_in_vain = record.rival and not sharing.have_equal_arguments(record.rival, owner)
    may_call = not (is_in_vain or action.require_human_approval)
    is_paid = not action.resources or record.id in run.session.prepaid
    if may_call and not is_paid and (yield from _pay_for(run, record, action)):
        run.session.prepaid.add(record.id)
        return  # so that the charge is stored before the call
    run.session.prepaid.discard(record.id)
    record.asked = [is_running]
    run.known.touched.add(record.id)
    if not (may_call and is_paid):
        return
    attempt = yield from _look_up(run, step, record, action, record.rival or owner)
    error = attempt.error if attempt.has_ended else TimeoutError("timed out")
    if isinstance(error, GraphBubbleUp):
        raise error
    yield from ending.charge_usage(run, attempt)
    if error is None:
        yield from _take_result(
            run, step, record, attempt.returned, attempt.world, is_looked_up=True
        )
    elif not isinstance(error, NotPerformed):
        log_failure(run, f"Reconciling {record.action!r}", error)
    elif not is_running:
        yield from _was_not_performed(run, step, record)


def _pay_for(run: Run, record: StepRecord, action: ActionSpec) -> Logic[bool]:
    ledger, price = run.known.ledger, action.resources
    try:
        if ledger.broken_cap(limits.caps(run), [(action, price)]) or (
            yield from sharing.charge(run, price)
        ):
            return False
    except JournalError:
        return False
    ledger.charge(record, price)
    run.known.touched.add(record.id)
    return True


def _look_up(
    run: Run, step: GroundAction, record: StepRecord, action: ActionSpec, owner: str
) -> Logic[Attempt]:
    """Call `reconcile` with the step's arguments, and the idempotency key of the lost call."""
    used, key = Report(), partial(fingerprint, owner)
    attempt = Attempt(
        GroundAction(action.name, action),
        record,
        CostAccumulator(cost_per_1k_tokens=run.session.rates),
        CurrentCall(max(record.calls, 1), record.subgoal, key, used),
        used,
    )
    call = attempt.call(run.known.values.seen_by(step) | (record.arguments or {}))
    if action.timeout is None:
        yield from call
    else:
        attempt.future = yield Spawn(call)
        yield Wait([attempt.future], attempt.patience)
        attempt.abandon()
    return attempt


def _happened(run: Run, step: GroundAction, record: StepRecord, reading: Reading) -> Logic[None]:
    record.reused, record.asked = record.rival not in (None, record.owner), None
    if record.reused:
        yield from sharing.free(run, record)
    yield from ending.succeed(run, step, record, reading)


def _was_not_performed(
    run: Run, step: GroundAction, record: StepRecord, raised: Exception | None = None
) -> Logic[None]:
    """Code says so, and not a person, so the calls that follow must be bounded."""
    record.failures += 1
    yield from _did_not_happen(run, record)
    if isinstance(raised, NotPerformed) or record.failures > max(step.action.max_retries, 1):
        yield from ending.fail(run, step, record, raised or record.error or "", final=True)


def _did_not_happen(run: Run, record: StepRecord) -> Logic[None]:
    """One more call is allowed."""
    yield from sharing.free(run, record)
    if record.rival:
        record.cleared = [*(record.cleared or ()), record.rival]
    record.rival = record.asked = None
    run.known.ledger.reserve(record, EMPTY)
    run.known.move(record, Phase.OPEN)
    run.recheck(f"{record.action!r} did not happen.", counts=False)


def _ask_what_happened(
    run: Run, step: GroundAction | None, record: StepRecord, is_running: bool
) -> Logic[None]:
    known, name = run.known, record.action
    if not run.session.saver:
        record.in_doubt = True
        known.move(record, Phase.FAILED)
        if record.undoes:
            yield from undoing.after(run, record)
        else:
            run.progress.ending = ["failed", unknown.trouble(record)]
        return
    own = run.catalog.outputs_of(step.action) if step else ()
    question = unknown.question(record, record.arguments or {}, own, known, is_running=is_running)
    answer = yield from ask(run, record, question)
    taken = {*known.values.seen_by(step), *run.grounding.subgoals} if step else ()
    happened, outputs = unknown.read_answer(answer, own, taken, known)
    if happened is False and not is_running:
        yield from _did_not_happen(run, record)
    elif happened and step is None:
        known.move(record, Phase.UNREADABLE)
        run.end("failed", f"{name!r} happened, but is no longer one of the actions.")
    elif happened and step and not unstorable(run, outputs):
        effects = step.action.effects_in(known.values.seen_by(step))
        yield from _happened(run, step, record, Reading(effects, outputs, outputs or None))
