"""The gate before every attempt: sensors, the rules, policies, caps, claims, approval, budgets."""

import math
import time

from langgoap.drive import Logic
from langgoap.journal import JournalError
from langgoap.model.copies import PrivateState
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import GroundAction, unscoped
from langgoap.model.values import State
from langgoap.rules import approval
from langgoap.rules.admission import Cause, obstacle
from langgoap.rules.calls import CurrentCall
from langgoap.rules.ledger import Amounts, Report, added, declared_price, price_of_undo
from langgoap.rules.policies import Usage
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.undo import is_point_of_no_return
from langgoap.runtime import limits
from langgoap.runtime.attempt import Attempt
from langgoap.runtime.costs import CostAccumulator
from langgoap.runtime.recheck import read_sensors, recheck, upset
from langgoap.runtime.run import Run
from langgoap.runtime.steps import ending, reusing, sharing, undoing, waiting


def admit(run: Run) -> Logic[None]:
    """Charge and mark as started each step that may start now. Nothing is called yet."""
    is_confirmed, run.is_confirmed = run.is_confirmed, False
    if run.halted:
        return
    if run.progress.undoing:
        undo = None if run.is_calling else undoing.next_step(run)
        if undo and (undo[1].due or 0) <= time.time():
            yield from _take_up(run, *undo)
        return
    if not (places := _startable(run)):
        return
    if run.graph.sensors and not is_confirmed:  # or one that never settles would hold the run up
        yield from read_sensors(run)
        yield from recheck(run)
    assert run.plan is not None
    for place in places:
        if run.halted:
            return
        planned = run.plan.steps[place]
        if (step := run.grounding.find(planned.name)) is None:
            run.replan(f"{planned.action.name!r} is no longer one of the actions.", counts=False)
            return
        record = run.known.record_for(step)
        record.position = run.progress.first_step + place
        yield from _take_up(run, step, record)


def _startable(run: Run) -> list[int]:
    now, in_phase = time.time(), run.known.in_phase
    running = {run.place_of(it) for it in in_phase(Phase.STARTED).values()}
    resting = {run.place_of(it) for it in in_phase(Phase.WAITING).values() if (it.due or 0) > now}
    overlaps, capacities = run.graph.overlaps, run.route.capacities
    places = run.frontier.startable(
        running, resting, overlaps, capacities, limits.most_at_once(run)
    )
    if resting and run.graph.undos and run.plan:
        # A point of no return does not overtake a step that may yet fail.
        actions = run.plan.actions
        unsure = [at for at in resting if not is_point_of_no_return(actions[at])]
        first = min(unsure, default=math.inf)
        return [at for at in places if at < first or not is_point_of_no_return(actions[at])]
    return places


def _take_up(run: Run, step: GroundAction, record: StepRecord) -> Logic[None]:
    if not (yield from _may_start(run, step, record)):
        return
    action, arguments = step.action, _begin(run, step, record)
    if action.waits:
        yield from waiting.wait_or_go_on(run, step, record)
        return
    may_share = action.fire_once or (run.grounding.subgoals and not step.value_key)
    if may_share and (yield from reusing.follows_another_step(run, step, record)):
        return
    price = _price(run, step)
    usage = limits.usage(run, action) if run.graph.policy and not record.undoes else None
    if not (yield from _is_within_limits(run, step, record, price, usage)):
        return
    if action.fire_once or run.graph.budgets:
        if not (yield from _has_its_share(run, step, record, arguments, price)):
            return
    elif not _is_approved(run, step, record, arguments):
        _ask(run, record, arguments)
        return
    run.known.ledger.charge_attempt(record, price)
    run.known.ledger.reserve(record, price_of_undo(action))
    _start(run, step, record, arguments, usage)


def resume_paused(run: Run, record: StepRecord) -> Logic[None]:
    """Go on with a call that stopped at its own `interrupt()`. It has been charged already."""
    run.known.move(record, Phase.OPEN)
    yield from read_sensors(run)
    if (step := run.step_of(record)) is None:
        run.replan(f"{record.action!r} is no longer one of the actions.", counts=False)
    elif (record.undoes or not run.progress.ending) and (yield from _may_start(run, step, record)):
        arguments = _begin(run, step, record)
        if _is_approved(run, step, record, arguments):
            # The policies admitted it before the pause; only the clock still bounds it.
            usage = None if record.undoes else Usage(seconds=run.progress.seconds)
            _start(run, step, record, arguments, usage)
        else:
            _ask(run, record, arguments)


def _may_start(run: Run, step: GroundAction, record: StepRecord) -> Logic[bool]:
    if (found := obstacle(step, run.known)) is None:
        return not run.late or (yield from waiting.fits_beside_late_calls(run, step, record))
    reason = f"{step.action.name!r} {found.clause}"
    if record.undoes:
        yield from ending.fail(run, step, record, reason, final=True)
    elif found.cause is Cause.NO_INPUT:
        run.known.begin(step, record)
        run.lack([*run.lacking, *map(unscoped, found.keys)])
        yield from ending.fail(run, step, record, reason, final=True)
    elif found.cause is Cause.USED_UP:
        run.replan(f"{step.action.name!r} may no longer run twice.", counts=False)
    else:
        record.error = None
        upset(run, step, record, f"{reason}.", counts=True)
    return False


def _begin(run: Run, step: GroundAction, record: StepRecord) -> dict[str, object]:
    """Note what the step uses now. Returns its arguments."""
    run.known.begin(step, record)
    arguments = run.arguments[record.id] = run.known.values.arguments(step)
    if step.action.fire_once or step.action.undo:
        record.arguments = arguments
    return arguments


def _price(run: Run, step: GroundAction) -> Amounts:
    action = step.action
    if callable(action.cost):
        return declared_price(action, action.cost_in(PrivateState(run.known.values.seen_by(step))))
    return declared_price(action, action.cost)


def _is_within_limits(
    run: Run, step: GroundAction, record: StepRecord, price: Amounts, usage: Usage | None
) -> Logic[bool]:
    policy, action, ledger = run.graph.policy, step.action, run.known.ledger
    if policy and usage and (reason := policy.stop_reason(usage)):
        run.end("terminated", f"Stopped before {action.name!r}: {reason}.")
        return False
    ledger.reserve(run.known.records[record.undoes or record.id], {})
    caps = run.route.bounds and limits.caps(run)
    if cap := caps and ledger.broken_cap(caps, [(action, added(price, price_of_undo(action)))]):
        yield from _no_room(run, step, record, f"the cap on {cap.name or cap.key!r}")
    return not cap


def _has_its_share(
    run: Run, step: GroundAction, record: StepRecord, arguments: dict[str, object], price: Amounts
) -> Logic[bool]:
    """Get its approval, its claim and its part of each budget.

    Nobody is asked about a call that need not be made, and a step that waits holds nothing.
    """
    is_approved = _is_approved(run, step, record, arguments)
    if step.action.fire_once:
        sharing.name_call(run, step, record, arguments)
    try:
        if (
            yield from reusing.follows_another_run(run, step, record, price, may_claim=is_approved)
        ):
            return False
        if not is_approved:
            _ask(run, record, arguments)
            return False
        if not (budget := (yield from sharing.charge(run, price))):
            return True
    except JournalError as error:
        yield from sharing.free(run, record)
        sharing.journal_is_down(run, error, f"{step.action.name!r} was not called. ")
        if record.undoes:
            yield from ending.fail(run, step, record, error, final=True)
        return False
    yield from sharing.free(run, record)
    yield from _no_room(run, step, record, f"the budget {budget}")
    return False


def _no_room(run: Run, step: GroundAction, record: StepRecord, limit: str) -> Logic[None]:
    reason = f"{step.action.name!r} would pass {limit}."
    if record.undoes:
        yield from ending.fail(run, step, record, reason, final=True)
    else:
        run.replan(reason, counts=True)


def _is_approved(run: Run, step: GroundAction, record: StepRecord, arguments: State) -> bool:
    return not approval.gate_of(step, run.known) or record.approved == fingerprint(arguments)


def _ask(run: Run, record: StepRecord, arguments: dict[str, object]) -> None:
    record.approved, record.arguments = None, arguments
    run.known.move(record, Phase.ASKING)


def _start(
    run: Run, step: GroundAction, record: StepRecord, arguments: State, usage: Usage | None
) -> None:
    def idempotency_key() -> str:
        return fingerprint(record.owner or sharing.owner_of(run, record, arguments))

    policy, report = run.graph.policy, Report()
    run.attempts[record.id] = Attempt(
        step,
        record,
        CostAccumulator(cost_per_1k_tokens=run.session.rates),
        CurrentCall(record.calls, record.subgoal, idempotency_key, report),
        report,
        time_left=policy.seconds_left(usage) if policy and usage else math.inf,
        claims=sharing.holding(run, record) if record.claims else (),
    )
    record.once, record.due = step.action.fire_once, None
    record.started_at = record.started_at or time.time()
    run.known.move(record, Phase.STARTED)
