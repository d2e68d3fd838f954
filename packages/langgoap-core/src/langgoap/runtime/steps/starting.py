"""The gate before every attempt: sensors, the rules, policies, caps, approval and claims."""

import math
import time
from functools import partial

from langgoap.drive import Logic
from langgoap.journal import Claim, JournalError
from langgoap.model.copies import PrivateState
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import GroundAction, unscoped
from langgoap.model.values import State
from langgoap.rules import approval
from langgoap.rules.admission import Cause, obstacle
from langgoap.rules.calls import CurrentCall
from langgoap.rules.ledger import Amounts, Report, added, declared_price, price_of_undo
from langgoap.rules.outcomes import note_error
from langgoap.rules.policies import Usage
from langgoap.rules.reading import Reading
from langgoap.rules.records import Phase, StepRecord
from langgoap.runtime import limits
from langgoap.runtime.costs import CostAccumulator
from langgoap.runtime.recheck import read_sensors, recheck, upset
from langgoap.runtime.run import Run
from langgoap.runtime.steps import ending, sharing, undoing
from langgoap.runtime.steps.attempt import Attempt

_LOOK_AGAIN_SECONDS = 0.05  # at a call that another step or run is making
_LONGEST_LOOK_SECONDS = 2.0
_LATE_CALL_SECONDS = 60  # a timed-out call keeps its `uses`, but a hung one must not hang the run


def admit(run: Run) -> Logic[None]:
    """Charge and mark as started each step that may start now. Nothing is called yet."""
    if run.halted:
        return
    if run.progress.undoing:
        undo = None if run.is_calling else undoing.next_step(run)
        if undo and (undo[1].due or 0) <= time.time():
            yield from _take_up(run, *undo)
        return
    if not (places := _startable(run)):
        return
    if run.graph.sensors:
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
    limit = limits.most_at_once(run)
    return run.frontier.startable(running, resting, run.graph.overlaps, run.route.capacities, limit)


def _take_up(run: Run, step: GroundAction, record: StepRecord) -> Logic[None]:
    action, known = step.action, run.known
    if not (yield from _may_start(run, step, record)):
        return
    known.begin(step, record)
    arguments = run.arguments[record.id] = known.values.arguments(step)
    if action.waits:
        yield from wait_or_go_on(run, step, record)
        return
    if action.fire_once or (run.grounding.own and not (step.value_key or record.undoes)):
        record.call = known.call_of(step, record)
        if (yield from _is_shared(run, step, record)):
            return
    cost = (
        action.cost_in(PrivateState(known.values.seen_by(step)))
        if callable(action.cost)
        else action.cost
    )
    price = declared_price(action, cost)
    usage = limits.usage(run, action) if run.graph.policy and not record.undoes else None
    if not (yield from _is_within_limits(run, step, record, price, usage)):
        return
    if action.fire_once:
        record.claims = sharing.keys_of(run, step, record, arguments) or None
    if action.fire_once or action.undo:
        record.arguments = arguments
    try:
        is_approved = _is_approved(run, step, record, arguments)
        if record.claims and (
            found := (yield from sharing.claim(run, record, just_looking=not is_approved))
        ):
            yield from _give_way(run, step, record, found)
        elif not is_approved:
            _ask(run, record, arguments)
        elif budget := run.graph.budgets and (
            yield from sharing.charge(run, record, price, is_made=False)
        ):
            yield from sharing.free(run, record)
            yield from _no_room(run, step, record, f"the budget {budget}")
        else:
            known.ledger.charge_attempt(record, price)
            known.ledger.reserve(record, price_of_undo(action))
            _start(run, step, record, arguments, usage)
    except JournalError as error:
        run.end("failed", f"{action.name!r} was not called. {error}")
        if record.undoes:
            yield from ending.fail(run, step, record, error, final=True)


def resume_paused(run: Run, record: StepRecord) -> Logic[None]:
    """Go on with a call that stopped at its own `interrupt()`. It has been charged already."""
    run.known.move(record, Phase.OPEN)
    yield from read_sensors(run)
    if (step := run.step_of(record)) is None:
        run.replan(f"{record.action!r} is no longer one of the actions.", counts=False)
    elif (record.undoes or not run.progress.ending) and (yield from _may_start(run, step, record)):
        run.known.begin(step, record)
        arguments = run.arguments[record.id] = run.known.values.arguments(step)
        if _is_approved(run, step, record, arguments):
            # The policies admitted it before the pause; only the clock still bounds it.
            _start(run, step, record, arguments, Usage(seconds=run.progress.seconds))
        else:
            _ask(run, record, arguments)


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


def _may_start(run: Run, step: GroundAction, record: StepRecord) -> Logic[bool]:
    if (found := obstacle(step, run.known)) is None:
        return (yield from _has_its_capacity(run, step, record)) if run.late else True
    reason = f"{step.action.name!r} {found.clause}"
    if found.cause is Cause.NO_INPUT or record.undoes:
        run.known.begin(step, record)
        run.lack([*run.lacking, *map(unscoped, found.keys)])
        yield from ending.fail(run, step, record, reason, final=True)
    elif found.cause is Cause.USED_UP:
        run.replan(f"{step.action.name!r} may no longer run twice.", counts=False)
    else:
        record.error = None
        upset(run, step, record, f"{reason}.", counts=True)
    return False


def _has_its_capacity(run: Run, step: GroundAction, record: StepRecord) -> Logic[bool]:
    """Whether it fits beside the calls that timed out and are still running."""
    run.late = [it for it in run.late if not it.has_ended]
    for name, need in step.action.uses.items():
        holders = [it for it in run.late if name in it.step.action.uses]
        held = sum(it.step.action.uses.get(name, 0) for it in (*holders, *run.attempts.values()))
        if holders and held + need > run.route.capacities.get(name, 1):
            policy = run.graph.policy
            if reason := policy and policy.stop_reason(limits.usage(run, step.action)):
                run.end("terminated", f"Stopped before {step.action.name!r}: {reason}.")
            elif time.monotonic() < holders[0].expires + _LATE_CALL_SECONDS:
                _look_again(run, record)
                return False
            error = f"{name!r} is still held by {holders[0].record.action!r}, which timed out"
            yield from ending.fail(run, step, record, error, final=True)
            return False
    return True


def _look_again(run: Run, record: StepRecord, waited: float = 0.0) -> None:
    record.due = time.time() + min(max(waited / 4, _LOOK_AGAIN_SECONDS), _LONGEST_LOOK_SECONDS)
    run.known.move(record, Phase.WAITING)


def _is_shared(run: Run, step: GroundAction, record: StepRecord) -> Logic[bool]:
    """Two subgoals that need one call share it, even if that shows only when they get there."""
    first = run.known.first_to_make(record)
    if first.name == record.name or step.value_key or run.known.finished_uses(step.name):
        return False
    if first.phase is Phase.DONE and (reading := _result_of(run, first, step)):
        record.reused = True
        record.origin.relied |= {first.id: first.id}  # type: ignore[union-attr]
        yield from ending.succeed(run, step, record, reading)
    elif first.phase in (Phase.FAILED, Phase.DENIED):
        yield from ending.fail(run, step, record, first.error or "", final=True)
    elif first.phase is Phase.DONE:
        return False
    else:
        _look_again(run, record)
    return True


def _result_of(run: Run, record: StepRecord, step: GroundAction) -> Reading | None:
    """What a finished step gave, if it all still stands."""
    origin, known = record.origin, run.known
    if not origin or any(known.provenance.holders.get(it) is not origin for it in origin.results):
        return None
    given = {unscoped(key): known.values.get(key) for key in origin.results}
    given.pop(record.subgoal or "", None)  # the value of a `call`
    return Reading(step.action.effects_in(known.values.seen_by(step)), given)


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


def _give_way(run: Run, step: GroundAction, record: StepRecord, found: Claim) -> Logic[None]:
    """Another run has made this call, is making it, or may have."""
    record.rival = [found.owner, found.ticket]
    if found.status == "done":
        record.reused = found.owner != sharing.owner_of(run, record)
        yield from ending.succeed(run, step, record, sharing.result_of(found))
    elif found.status == "running":
        _look_again(run, record, time.time() - found.since.timestamp())
    elif found.status == "earlier":
        record.asked = ["It was made earlier in this conversation, with the same arguments."]
        _ask(run, record, record.arguments or {})
    else:
        record.once, record.asked = True, None
        note_error(record, f"it was started at {found.since:%Y-%m-%d %H:%M:%S %Z}", run.known)
        run.known.move(record, Phase.UNKNOWN)


def current_call(run: Run, record: StepRecord, arguments: State, report: Report) -> CurrentCall:
    key = partial(fingerprint, [run.progress.run_id, record.id, arguments])
    return CurrentCall(record.calls, record.subgoal, key, report)


def _start(
    run: Run, step: GroundAction, record: StepRecord, arguments: State, usage: Usage | None
) -> None:
    policy, report = run.graph.policy, Report()
    run.attempts[record.id] = Attempt(
        step,
        record,
        CostAccumulator(cost_per_1k_tokens=run.session.rates),
        current_call(run, record, arguments, report),
        report,
        time_left=policy.seconds_left(usage) if policy and usage else math.inf,
        claims=sharing.holding(run, record) if record.claims else (),
    )
    record.once, record.rival, record.due = step.action.fire_once, None, None
    record.started_at = record.started_at or time.time()
    run.known.move(record, Phase.STARTED)
