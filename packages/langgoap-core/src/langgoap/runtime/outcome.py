"""What the end of a call changes."""

import math
import time
from collections import ChainMap
from random import Random
from typing import Any

from langgoap.drive import Logic
from langgoap.model.action import ActionSpec
from langgoap.model.display import clip, plain
from langgoap.model.errors import NotPerformed
from langgoap.model.result import ActionResult
from langgoap.model.values import State, unmet
from langgoap.runtime import ledger
from langgoap.runtime.attempt import Attempt, error_text
from langgoap.runtime.progress import without
from langgoap.runtime.reading import Reading, read
from langgoap.runtime.review import changed_facts, doubt, listing
from langgoap.runtime.run import Run
from langgoap.tracing import events

_FACT_CHARS = 100


def settle(run: Run, attempt: Attempt, error: Exception | None) -> Logic[None]:
    """Apply a call that returned, or that ended with `error`."""
    action, step = attempt.action, attempt.step
    if error is None:
        try:
            reading = read(run, attempt)
        except Exception as invalid:  # noqa: BLE001 - the edge of user code
            error = invalid
        else:
            yield from succeed(run, action, step, reading)
            return
    calls = run.progress.attempts.get(action.name, 1)
    if isinstance(error, NotPerformed):
        yield from fail(run, action, step, error_text(error), final=True)
    elif action.fire_once:
        yield from lose_track(run, action.name, step, error_text(error))
    elif action.qos and action.qos.allows_retry(calls, error) and _may_retry(run):
        last = {"step": step, "error": error_text(error)}
        run.progress.retrying = {**run.progress.retrying, action.name: last}
        backoff_ms, policy = action.qos.backoff_ms(calls, Random()), run.graph.policy
        patience = policy.seconds_left(ledger.usage(run, action)) if policy else math.inf
        run.session.retry_at[action.name] = time.monotonic() + min(backoff_ms / 1000, patience)
        yield from run.emit(events.ActionRetry(action, calls, error, backoff_ms))
    else:
        yield from fail(run, action, step, error_text(error))


def succeed(run: Run, action: ActionSpec, step: int, reading: Reading) -> Logic[None]:
    effects, updates, summary = reading
    progress, name = run.progress, action.name
    planned = run.graph.expected_catalog.by_name[name]
    expected = planned.effects_in(run.private_world()) if run.graph.transition_model else effects
    outputs = run.catalog.outputs_of(action)
    actual = _not_overwritten(run, step, {**effects, **updates})
    extras = {
        key: value
        for key, value in actual.items()
        if key not in outputs and not (key in expected and expected[key] is value)
    }
    surprises = extras and changed_facts(run, ChainMap(dict(expected), run.world), extras)  # type: ignore[arg-type]
    run.update_world(actual)
    run.frontier.finish(step)
    progress.cursor, progress.ahead = run.frontier.cursor, sorted(run.frontier.ahead)
    if action.single_use:
        progress.used_up = [*progress.used_up, name]
    yield from _close(run, name, step, None, updated=tuple(updates), summary=summary)

    missed = [_instead(run.world, key, expected[key]) for key in unmet(run.world, expected)]
    absent = [key for key in outputs if key not in run.world]
    if absent and action.fire_once and not missed:
        _rule_out_rivals(run, action, absent)
    missed += [f"no {key!r}" for key in absent]
    if missed:
        what = f"it gave {' and '.join(missed)}"
        _strike(run, action, what)
        doubt(run, f"{name!r} ran, but {what}.", failure=False)
    elif surprises:
        doubt(run, f"{name!r} also changed {listing(surprises)}.", failure=False)
    run.pass_subgoals()


def _rule_out_rivals(run: Run, action: ActionSpec, outputs: list[str]) -> None:
    """A charge that left no receipt still happened. No other provider may be used to get one."""
    for key in outputs:
        for rival in run.catalog.producers[key]:
            repeats = rival.fire_once or not set(rival.fact_keys_set).isdisjoint(
                action.fact_keys_set
            )
            if repeats and rival.name not in (action.name, *run.blacklist):
                run.ban(rival, f"it would do again what {action.name!r} has done")


def _instead(world: State, key: str, declared: object) -> str:
    if key not in world:
        return f"no {key!r}"
    return f"{key} = {clip(repr(plain(world[key])), _FACT_CHARS)}, not {plain(declared)!r}"


def fail(
    run: Run, action: ActionSpec, step: int, error: str, *, final: bool = False
) -> Logic[None]:
    """Record a failure. The step is tried again, unless that blacklists the action."""
    yield from _close(run, action.name, step, error)
    reason = f"{action.name!r} failed: {error}"
    if _strike(run, action, error, final=final):
        run.replan(reason, failure=True)
    elif ledger.caps(run):
        doubt(run, reason, failure=True)


def lose_track(run: Run, name: str, step: int, error: str) -> Logic[None]:
    """Record a `FIRE_ONCE` call that may or may not have happened."""
    run.progress.unknown = {**run.progress.unknown, name: {"step": step, "error": error}}
    yield from _close(run, name, step, error)


def drop_retries(run: Run) -> Logic[None]:
    """Record the failed calls whose retries a replan or the run's end has cut short."""
    for name, last in run.progress.retrying.items():
        yield from _close(run, name, last["step"], last["error"])


def _close(run: Run, name: str, step: int, error: str | None, **details: Any) -> Logic[None]:
    progress, edited = run.progress, ()
    calls, progress.attempts = progress.attempts.get(name, 0), without(progress.attempts, name)
    progress.retrying = without(progress.retrying, name)
    run.session.retry_at.pop(name, None)
    if progress.approval and progress.approval["action"] == name:
        edited, progress.approval = tuple(progress.approval["edited"]), None
    step += progress.first_step
    return run.record(
        ActionResult(name, error is None, error, calls, edited=edited, step=step, **details)
    )


def _strike(run: Run, action: ActionSpec, why: str, *, final: bool = False) -> bool:
    """Count one against `max_retries`. True if the action is now blacklisted."""
    strikes = run.progress.strikes.get(action.name, 0) + 1
    run.progress.strikes = {**run.progress.strikes, action.name: strikes}
    if banned := final or strikes > action.max_retries:
        run.ban(action, why)
    return banned


def _may_retry(run: Run) -> bool:
    """Whether the caps leave room for the rest of the plan, this step included."""
    assert run.plan is not None
    if run.progress.ending or run.progress.replan:
        return False
    if not ledger.caps(run):
        return True
    charged = set(run.progress.started.values())
    rest = [run.plan.actions[step] for step in run.frontier.remaining() if step not in charged]
    # A callable cost is only known at its own step, where the cap is checked again.
    return not ledger.broken_cap(run, [(it, 0 if callable(it.cost) else it.cost) for it in rest])


def _not_overwritten(run: Run, step: int, changes: State) -> State:
    """Results merge in plan order: what a later step wrote stands, even if it ended first."""
    progress = run.progress
    if step == progress.cursor and not progress.ahead:
        progress.writers = {}
        return changes
    kept = {key: it for key, it in changes.items() if progress.writers.get(key, -1) < step}
    progress.writers = {**progress.writers, **dict.fromkeys(kept, step)}
    return kept
