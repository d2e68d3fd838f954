"""The executor node: starts calls, and waits until one has ended.

Calls go on in the background across supersteps, so a quick step never waits for a slow
neighbour, and each result is checkpointed as it arrives.

Where a lost call would matter, the run *writes ahead*: one superstep charges an attempt and
marks it as started, and the next one makes the call. A mark that is found after a resume
belongs to a call that may have happened.
"""

import math
import time

from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import interrupt

from langgoap.drive import Logic, Sleep, Spawn, Wait
from langgoap.model.errors import DefinitionError
from langgoap.runtime import ledger, outcome
from langgoap.runtime.admission import admit, resume_paused
from langgoap.runtime.attempt import Attempt
from langgoap.runtime.progress import without
from langgoap.runtime.review import doubt, review
from langgoap.runtime.run import EXECUTOR, OBSERVER, PLANNER, Run
from langgoap.tracing import events

_LONGEST_WAIT_SECONDS = 3600  # then the next superstep waits on


def executor(run: Run) -> Logic[str]:
    progress, session = run.progress, run.session
    writes_ahead = _writes_ahead(run)
    if session.saver and (progress.started or progress.paused) and not session.attempts:
        yield from _recover(run)
    yield from review(run)
    if progress.paused and not session.attempts:
        yield from _continue_paused(run, writes_ahead)
    elif not writes_ahead:
        yield from admit(run)
    if called := bool(session.attempts) and not session.admits_next:
        yield from _call(run)
        yield from review(run)
    # Sensors may be slow, and a finished call is not left unstored while they are read.
    session.admits_next = writes_ahead and called and bool(run.graph.sensors)
    if writes_ahead and not session.admits_next:
        yield from admit(run)
    if session.retry_at and not (called or progress.started or progress.halted):
        yield Sleep(max(min(session.retry_at.values()) - time.monotonic(), 0))
    return next_node(run)


def next_node(run: Run) -> str:
    progress = run.progress
    if progress.started or progress.paused:
        return EXECUTOR
    if progress.unknown or progress.ending or progress.stuck:
        return OBSERVER
    if progress.replan:
        return PLANNER
    return (
        OBSERVER
        if progress.question or (run.frontier.finished and not progress.doubt)
        else EXECUTOR
    )


def _writes_ahead(run: Run) -> bool:
    graph = run.graph
    needed = run.session.saver and (graph.has_guarded_actions or graph.policy or ledger.caps(run))
    if needed and run.session.has_breakpoint:
        raise DefinitionError(
            "A breakpoint at the executor can't be told from a crash in mid-call, so it does not "
            "go with caps, policies, approvals or FIRE_ONCE. Use require_human_approval, or "
            "interrupt_after=['planner']."
        )
    return bool(needed)


def _recover(run: Run) -> Logic[None]:
    """Deal with the calls that an earlier invocation started. They stay charged."""
    progress = run.progress
    started, progress.started = progress.started, {}
    fired, progress.fired = progress.fired, []
    pause = yield from run.checkpoints.pause()
    if not started:
        if pause != "taken":
            return
        lost = next(iter(progress.paused))
        progress.paused = without(progress.paused, lost)
        progress.interrupts = without(progress.interrupts, lost)
    elif pause == "asked" and not fired:
        progress.paused = {**started, **progress.paused}
        return
    for name, step in started.items():
        if name in fired:
            yield from outcome.lose_track(run, name, step, "the run stopped during the call")
    progress.approval = None
    doubt(run, "An attempt was lost when the run stopped.", failure=True)


def _continue_paused(run: Run, writes_ahead: bool) -> Logic[None]:
    progress = run.progress
    name = next(iter(progress.paused))
    if name in progress.interrupts and not (yield from run.has_asked()):
        # It asked from the background, where the graph could not pause. Ask for it, and when
        # the run is resumed its own interrupt() gets the answer.
        interrupt(progress.interrupts[name])
        return
    progress.interrupts = without(progress.interrupts, name)
    yield from resume_paused(run, name)
    if writes_ahead:
        yield from run.checkpoints.take_up()


def _call(run: Run) -> Logic[None]:
    attempts = list(run.session.attempts.values())
    fresh = [attempt for attempt in attempts if attempt.future is None]
    alone = len(fresh) == len(attempts) == 1 and not run.session.retry_at
    began = time.monotonic()
    for attempt in fresh:
        action = attempt.action
        if action.fire_once and run.session.waits_for_parents:
            yield from run.checkpoints.wait_for_parents()
        if action.name not in run.progress.retrying:
            yield from run.emit(events.ActionStart(action, run.world))
        if alone and attempt.patience == math.inf:
            yield from attempt.call(run.world)
        else:
            attempt.future = yield Spawn(attempt.call(run.world))
    if spawned := [attempt.future for attempt in attempts if attempt.future]:
        due = [*(attempt.expires for attempt in attempts), *run.session.retry_at.values()]
        wait = min(due) - time.monotonic()
        yield Wait(spawned, min(max(wait, 0), _LONGEST_WAIT_SECONDS))
    now = time.monotonic()
    run.progress.seconds_in_calls += now - began
    for attempt in sorted(attempts, key=lambda it: it.step):
        if attempt.future is None or attempt.future.done():
            if attempt.future:
                attempt.future.result()  # raises a cancellation or an exit, which pass through
            yield from _ended(run, attempt, attempt.error, alone)
        elif attempt.expires <= now:
            attempt.abandon()
            yield from _ended(run, attempt, _timeout(run, attempt), alone)


def _timeout(run: Run, attempt: Attempt) -> TimeoutError:
    if attempt.patience < attempt.time_left:
        return TimeoutError(f"timed out after {attempt.patience:.6g} s")
    run.end("terminated", f"Stopped during {attempt.action.name!r}: the time limit is reached.")
    return TimeoutError("timed out at the run's time limit")


def _ended(run: Run, attempt: Attempt, error: Exception | None, alone: bool) -> Logic[None]:
    progress, action = run.progress, attempt.action
    asked = isinstance(error, GraphInterrupt)
    if isinstance(error, GraphBubbleUp) and not (asked and (action.fire_once or not alone)):
        raise error
    del run.session.attempts[action.name]
    progress.started = without(progress.started, action.name)
    progress.fired = [name for name in progress.fired if name != action.name]
    ledger.charge_models(run, action, attempt.meter)
    if not asked:
        yield from outcome.settle(run, attempt, error)
    elif action.fire_once:
        yield from outcome.lose_track(run, action.name, attempt.step, "it called interrupt()")
    elif error:
        progress.paused = {**progress.paused, action.name: attempt.step}
        progress.interrupts = {**progress.interrupts, action.name: error.args[0][0].value}
