"""What the end of a call leads to in a run: the next step, a retry, a replan, or the end."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from langgoap.drive import Logic
from langgoap.model.action import COST_USD
from langgoap.model.copies import PrivateState
from langgoap.model.errors import GoapError, NotPerformed, RetryLater, UnreadableResult
from langgoap.model.ground import GroundAction, unscoped
from langgoap.model.step import Step
from langgoap.model.values import EMPTY, State, exact
from langgoap.planning import listed
from langgoap.rules import outcomes
from langgoap.rules.ledger import declared_price
from langgoap.rules.reading import Reading, checked_updates, read
from langgoap.rules.records import Phase, StepRecord
from langgoap.rules.results import named_in
from langgoap.rules.retries import seconds_until_poll, seconds_until_retry
from langgoap.runtime import limits
from langgoap.runtime.attempt import Attempt
from langgoap.runtime.recheck import upset
from langgoap.runtime.run import Run
from langgoap.runtime.steps import sharing, undoing
from langgoap.runtime.subgoals import settle_due
from langgoap.runtime.telling import emit, log_failure, report
from langgoap.tracing import events
from langgoap.tracing.tracers import contained

AVOIDED_AFTER = 5
"""Failures in a row, after which an action is avoided wherever there is another way."""


def charge_usage(run: Run, attempt: Attempt) -> Logic[None]:
    """Add what an attempt reported and its model calls, as far as they pass what it declared."""
    used, record, action = attempt.report, attempt.record, attempt.step.action
    used.count(attempt.meter, attempt.world, attempt.returned)
    if not (used.usage or used.charged):
        return
    known = run.known
    for key, value in used.totals(known.values.world).items():
        known.values.put(key, value)
    if excess := known.ledger.charge_report(record, action, used):
        attempt.excess = excess
        with contained("The journal"):
            yield from sharing.charge(run, excess, is_spent=True)
    _check_it_was_counted(run, attempt)


def _check_it_was_counted(run: Run, attempt: Attempt) -> None:
    """A model call whose usage or price is unknown is never free under a limit that needs it."""
    meter, action, policy = attempt.meter, attempt.step.action, run.graph.policy
    is_capped = COST_USD in {it.key for it in limits.caps(run)} | {
        it.key for it in run.graph.budgets
    }
    needs_price = (is_capped and COST_USD not in action.resources) or (
        policy and policy.caps_dollars
    )
    if meter.unmetered and (needs_price or (policy and policy.caps_tokens)):
        run.end(
            "failed",
            f"{action.name!r} called {', '.join(sorted(meter.unmetered))}, which reported no "
            "usage, so the limit can't be kept. If the model streams, give it stream_usage=True.",
        )
    if meter.unpriced and needs_price:
        run.end(
            "failed",
            f"{action.name!r} called {', '.join(sorted(meter.unpriced))}, with no known price, "
            "so the dollar cap can't be kept. Give the price in cost_per_1k_tokens.",
        )


def settle(run: Run, attempt: Attempt, error: Exception | None) -> Logic[None]:
    """Apply a call that returned, or that ended with `error`."""
    step, record = attempt.step, attempt.record
    action = step.action
    if error is None:
        try:
            reading = read_result(run, step, attempt.returned, attempt.world)
        except Exception as invalid:  # noqa: BLE001 - the edge of user code
            error = invalid
        else:
            wait = seconds_until_poll(action, record, reading)
            if wait is None or not _may_retry(run, record):
                yield from succeed(run, step, record, reading)
            else:
                outcomes.note_error(record, "it was still being polled", run.known)
                record.polled = record.attempts
                _wait(run, step, record, wait)
            return
    log_failure(run, repr(action.name), error)
    if isinstance(error, UnreadableResult):
        yield from cannot_read(run, record, error)
        return
    did_nothing = isinstance(error, NotPerformed | RetryLater)
    if did_nothing:
        yield from sharing.free(run, record)
    wait = None if isinstance(error, NotPerformed) else seconds_until_retry(action, record, error)
    if wait is not None and _may_retry(run, record):
        outcomes.note_error(record, error, run.known)
        _wait(run, step, record, wait)
        yield from emit(
            run, events.ActionRetry(action, record.attempts, error, wait * 1000), record
        )
    elif action.fire_once and not (did_nothing or record.undoes):
        yield from lose_track(run, record, error)
    else:
        record.in_doubt |= isinstance(error, TimeoutError) and not attempt.has_ended
        yield from fail(run, step, record, error, final=did_nothing or action.fire_once)


def read_result(run: Run, step: GroundAction, returned: object, world: State) -> Reading:
    """Raises if the result does not count. User code may raise anything here."""
    action, model = step.action, run.graph.transition_model
    updates = checked_updates(returned, repr(action.name))
    effects = model.sample(PrivateState(world), action, run.rng) if model else None
    reading = read(step, updates, world, run.known, effects)
    try:
        run.writer.check(reading.updates)
        run.writer.check({unscoped(step.value_key): reading.result} if step.value_key else EMPTY)
    except GoapError as error:
        raise UnreadableResult(str(error)) from None
    return reading


def _wait(run: Run, step: GroundAction, record: StepRecord, seconds: float) -> None:
    if (policy := run.graph.policy) and not record.undoes:
        seconds = min(seconds, policy.seconds_left(limits.usage(run, step.action)))
    record.due = time.time() + seconds
    run.known.move(record, Phase.WAITING)


def _may_retry(run: Run, record: StepRecord) -> bool:
    """Whether the caps leave room for the rest of the plan, this step included."""
    if record.undoes:
        return True
    if run.progress.ending:
        return False
    if not (caps := limits.caps(run)):
        return True
    assert run.plan is not None
    charged = {
        run.place_of(it) for it in run.known.in_phase(Phase.STARTED).values() if it is not record
    }
    actions = run.plan.actions
    rest = Counter(actions[at].name for at in run.frontier.remaining if at not in charged)
    prices = []
    for name, steps in rest.items():
        if action := run.graph.expected_catalog.by_name.get(name):
            # A callable cost is only known at its own step, where the cap is checked again.
            price = declared_price(action, 0 if callable(action.cost) else action.cost)
            prices.append((action, {key: float(exact(it) * steps) for key, it in price.items()}))
    return not run.known.ledger.broken_cap(caps, prices)


def succeed(run: Run, step: GroundAction, record: StepRecord, reading: Reading) -> Logic[None]:
    known, action = run.known, step.action
    if record.undoes and reading.result is False:  # as from a `cancel() -> bool`
        yield from fail(run, step, record, "it returned False", final=True)
        return
    yield from sharing.keep_result(run, record, reading)
    if record.undoes:  # what it returns is no fact of the run's
        known.move(record, Phase.DONE)
        yield from report(run, record, success=True, summary=reading.summary)
        yield from undoing.after(run, record)
        return
    frontier, expected = run.frontier, None  # built before the step is done, if it is not yet
    if run.graph.transition_model:
        planned = run.graph.expected_catalog.by_name[action.name]
        expected = planned.effects_in(PrivateState(known.values.seen_by(step)))
    success = outcomes.succeed(step, record, reading, known, expected)
    if undo := run.graph.undos.get(action.name):
        _keep_for_undo(run, record, named_in(reading.result, undo.argument_types))
    if action.name in run.progress.failures_in_a_row:
        run.progress.failures_in_a_row = {**run.progress.failures_in_a_row, action.name: 0}
    frontier.finish(run.place_of(record))
    yield from report(
        run, record, success=True, updated=tuple(reading.updates), summary=reading.summary
    )
    if problem := outcomes.contradiction(step, reading):
        run.end("failed", problem)
    _compare_with_plan(run, step, record, success)
    run.pass_stages()
    settle_due(run)


def _keep_for_undo(run: Run, record: StepRecord, named: dict[str, Any]) -> None:
    """An undo may take a field of the result, such as a booking's id, that no output declares."""
    with contained("Storing a result for its undo"):
        run.writer.check(named)
        record.outputs = {**named, **(record.outputs or {})}


def _compare_with_plan(
    run: Run, step: GroundAction, record: StepRecord, success: outcomes.Success
) -> None:
    name, values = step.name, run.known.values
    if success.missed:
        if step.action.fire_once and len(success.absent) == len(success.missed):
            for rival in outcomes.rule_out_rivals(
                step, run.grounding.rivals(step, success.absent), run.known
            ):
                _blacklist(run, rival)
        _blacklist(run, record)
        upset(
            run,
            step,
            record,
            f"{name!r} ran, but it gave {' and '.join(success.missed)}.",
            counts=True,
        )
    elif success.surprises:
        changed = listed([*map(unscoped, success.surprises)])
        upset(run, step, record, f"{name!r} also changed {changed}.", counts=True)
    elif success.stale:
        stale = listed([*map(unscoped, success.stale)])
        upset(run, step, record, f"{name!r} has made {stale} stale.", counts=True)
    elif values.derived and record.origin:
        # The plan assumed these. If one fails, the steps before its own would be done in vain.
        for key, wanted in (
            it for result in record.origin.results for it in run.assumed.get(result, ())
        ):
            if values.has(key) and not values.holds(key, wanted):
                upset(
                    run,
                    step,
                    record,
                    f"After {name!r}, {unscoped(key)!r} is not as planned.",
                    counts=True,
                )


def _blacklist(run: Run, record: StepRecord) -> None:
    """A subgoal's failure rules an action out only for its arguments, so it is not listed."""
    if record.ruled_out and record.name == record.action:
        run.give_up_on(record.action)


def fail(
    run: Run, step: GroundAction, record: StepRecord, error: Exception | str, *, final: bool = False
) -> Logic[None]:
    """Record a failure. The step is tried again, unless that rules it out."""
    was_called, failed_before = record.attempts, record.ruled_out
    ruled_out = outcomes.fail(step, record, error, run.known, final=final)
    yield from report(run, record, success=False)
    if not ruled_out and isinstance(error, Exception):
        yield from emit(run, events.ActionRetry(step.action, record.failures, error, 0), record)
    if was_called and not record.undoes:
        _count_in_a_row(
            run, step.action.name, f"{step.action.name!r} keeps failing: {record.error}"
        )
    # With ever new arguments it would fail for ever, so only its first failure is free.
    yield from given_up(run, step, record, counts=bool(failed_before))


def _count_in_a_row(run: Run, name: str, reason: str) -> None:
    counts = run.progress.failures_in_a_row
    run.progress.failures_in_a_row = {**counts, name: counts.get(name, 0) + 1}
    if counts.get(name, 0) + 1 == AVOIDED_AFTER and run.grounding.subgoals:
        run.replan(reason, counts=False)


def given_up(
    run: Run, step: GroundAction, record: StepRecord, *, counts: bool = False
) -> Logic[None]:
    """Go on after a step has failed or was denied."""
    if record.undoes:
        if record.ruled_out:
            yield from undoing.after(run, record)
        return
    _blacklist(run, record)
    if record.ruled_out or limits.caps(run):
        upset(run, step, record, f"{step.name!r} failed: {record.error}", counts=counts)


def cannot_read(run: Run, record: StepRecord, error: Exception) -> Logic[None]:
    """The call may have done its work, so no retry or fallback follows."""
    text = outcomes.note_error(record, error, run.known)
    run.known.move(record, Phase.UNREADABLE)
    yield from sharing.mark_unknown(run, record)
    yield from report(run, record, success=False)
    if record.undoes:
        yield from undoing.after(run, record)
    run.end(
        "failed", f"{record.action!r} returned, but the run can't go on from its result. {text}"
    )


def lose_track(run: Run, record: StepRecord, error: Exception | str) -> Logic[None]:
    """Record a `FIRE_ONCE` call that may or may not have happened."""
    outcomes.note_error(record, error, run.known)
    record.asked = None
    run.known.move(record, Phase.UNKNOWN)
    yield from sharing.mark_unknown(run, record)
    yield from report(run, record, success=False)


def drop_open_steps(run: Run, keeping: Iterable[Step] = ()) -> Logic[None]:
    """At a new plan or the end: drop the open questions, and the retries that it does not hold."""
    known = run.known
    for record in list(known.in_phase(Phase.ASKING).values()):
        known.move(record, Phase.OPEN)
    kept = {it.id for it in keeping} if known.in_phase(Phase.WAITING) else ()
    for record in [it for it in known.in_phase(Phase.WAITING).values() if it.id not in kept]:
        known.move(record, Phase.OPEN)
        if record.attempts:
            yield from report(run, record, success=False)
