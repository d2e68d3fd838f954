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
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from langgoap.drive import Logic, Sleep, Spawn, Wait
from langgoap.model.errors import DefinitionError
from langgoap.rules.records import Phase
from langgoap.runtime import limits
from langgoap.runtime.attempt import LATE, Attempt
from langgoap.runtime.nodes.planner import planner
from langgoap.runtime.recheck import recheck
from langgoap.runtime.run import EXECUTOR, OBSERVER, PLANNER, Run
from langgoap.runtime.steps import ending
from langgoap.runtime.steps.starting import admit, resume_paused
from langgoap.runtime.subgoals import settle_due
from langgoap.runtime.telling import emit
from langgoap.tracing import events

_LONGEST_WAIT_SECONDS = 3600  # then the next superstep waits on
_GROUP_COMMIT_SECONDS = 0.001  # about what a checkpoint of their own would take
_ROUNDS_IN_A_SUPERSTEP = 64  # then other tasks on the event loop get their turn


def executor(run: Run) -> Logic[str]:
    session = run.session
    # With nothing to store and nobody to show it to, a step needs no superstep of its own.
    is_watched = session.saver or session.is_streamed or EXECUTOR in session.breakpoints
    for _ in range(1 if is_watched else _ROUNDS_IN_A_SUPERSTEP):
        node = yield from _take_steps(run)
        if node == PLANNER and not (is_watched or _shows_nodes(run)):
            node = yield from planner(run)
        if node != EXECUTOR or get_runtime().drain_requested:
            break
    return node


def _shows_nodes(run: Run) -> bool:
    """Whether a trace, a parent's stream or a breakpoint would miss the planner's node."""
    handlers = getattr(run.config.get("callbacks"), "handlers", None)
    return bool(handlers or run.session.is_read or PLANNER in run.session.breakpoints)


def _take_steps(run: Run) -> Logic[str]:
    writes_ahead = _writes_ahead(run)
    if run.session.saver and run.is_calling and not run.attempts:
        yield from _recover(run)
    settle_due(run)
    yield from recheck(run)
    if is_resumed := run.has(Phase.PAUSED) and not run.attempts:
        yield from _continue_paused(run, writes_ahead)
    elif not writes_ahead:
        yield from admit(run)
    if called := bool(run.attempts) and not run.admits_next:
        yield from _call(run, is_resumed)
        yield from recheck(run)
    # Sensors may be slow, and a finished call is not left unstored while they are read.
    run.admits_next = writes_ahead and called and bool(run.graph.sensors)
    if writes_ahead and not run.admits_next:
        yield from admit(run)
    if not (called or run.is_calling or run.halted) and (wait := _until_next_retry(run)) < math.inf:
        yield Sleep(min(max(wait, 0), _LONGEST_WAIT_SECONDS))
    return next_node(run)


def next_node(run: Run) -> str:
    progress = run.progress
    if run.is_calling:
        return EXECUTOR
    if run.has(Phase.UNKNOWN):
        return OBSERVER
    if progress.undoing:
        return EXECUTOR if run.has(Phase.TO_UNDO) and not run.has(Phase.ASKING) else OBSERVER
    if progress.ending or progress.stuck:
        return OBSERVER
    if progress.replan:
        return PLANNER
    has_more = run.frontier.has_ready or progress.recheck or progress.postponed
    return EXECUTOR if has_more and not run.has(Phase.ASKING) else OBSERVER


def _until_next_retry(run: Run) -> float:
    """The seconds until a waiting step is due. One that is due and must queue does not count."""
    waiting = run.known.in_phase(Phase.WAITING).values()
    now = time.time() if waiting else 0
    waits = [(it.due or 0) - now for it in waiting]
    return min((it for it in waits if it > 0 or not run.attempts), default=math.inf)


def _writes_ahead(run: Run) -> bool:
    graph = run.graph
    needed = run.session.saver and (
        graph.has_guarded_actions or graph.policy or graph.budgets or limits.caps(run)
    )
    if needed and EXECUTOR in run.session.breakpoints:
        raise DefinitionError(
            "A breakpoint at the executor can't be told from a crash in mid-call, so it does not "
            "go with caps, policies, approvals, undo or FIRE_ONCE. Use require_human_approval, or "
            "interrupt_after=['planner']."
        )
    return bool(needed)


def _recover(run: Run) -> Logic[None]:
    """Deal with the calls that an earlier invocation started. They stay charged."""
    known = run.known
    lost = list(known.in_phase(Phase.STARTED).values())
    pause = yield from run.checkpoints.pause()
    if not lost:
        if pause != "taken":
            return
        lost = list(filter(None, [run.first(Phase.PAUSED)]))
    elif pause == "asked" and not any(it.once for it in lost):
        for record in lost:
            known.move(record, Phase.PAUSED)
        return
    for record in lost:
        record.approved = record.asked = None
        if record.once:
            yield from ending.lose_track(run, record, "the run stopped during the call")
        else:
            record.in_doubt = True
            known.move(record, Phase.OPEN)
    run.recheck("An attempt was lost when the run stopped.", counts=False)


def _continue_paused(run: Run, writes_ahead: bool) -> Logic[None]:
    record = run.first(Phase.PAUSED)
    assert record is not None
    if record.asked and not (yield from run.has_asked()):
        # It asked from the background, where the graph could not pause. Ask for it, and when
        # the run is resumed its own interrupt() gets the answer.
        interrupt(record.asked[0])
        return
    record.asked = None
    yield from resume_paused(run, record)
    if writes_ahead:
        yield from run.checkpoints.take_up()


def _call(run: Run, is_resumed: bool) -> Logic[None]:
    attempts = list(run.attempts.values())
    fresh = [attempt for attempt in attempts if attempt.future is None]
    alone = len(fresh) == len(attempts) == 1 and not run.has(Phase.WAITING)
    began = time.monotonic()
    for attempt in fresh:
        record, world = attempt.record, run.known.values.seen_by(attempt.step)
        if record.once and run.session.waits_for_parents:
            yield from run.checkpoints.wait_for_parents()
        if record.attempts == 1 or record.error is None:
            yield from emit(run, events.ActionStart(attempt.step.action, world), record)
        if alone and attempt.patience == math.inf:
            yield from attempt.call(world)
        else:
            attempt.future = yield Spawn(attempt.call(world))
    if spawned := [attempt.future for attempt in attempts if attempt.future]:
        wait = min(min(it.expires for it in attempts) - time.monotonic(), _until_next_retry(run))
        if run.session.saver and fresh and any(it.done() for it in spawned):
            # Group commit: quick calls that have just begun share the checkpoint that is due.
            spawned, wait = [it.future for it in fresh], min(wait, _GROUP_COMMIT_SECONDS)
        yield Wait(spawned, min(max(wait, 0), _LONGEST_WAIT_SECONDS))
    now = time.monotonic()
    run.progress.seconds_in_calls += now - began
    for attempt in sorted(attempts, key=lambda it: it.record.position):
        if attempt.future is None or attempt.future.done():
            if attempt.future:
                attempt.future.result()  # raises a cancellation or an exit, which pass through
            # A pause stores nothing, so a call that has spent something must first be charged.
            has_spent = attempt.meter.llm_call_count or attempt.report.charged
            may_pause = alone and (is_resumed or not has_spent or not run.session.saver)
            yield from _ended(run, attempt, attempt.error, may_pause)
        elif attempt.expires <= now:
            yield from _ended(run, attempt, _time_out(run, attempt), False)


def _time_out(run: Run, attempt: Attempt) -> TimeoutError:
    attempt.abandon()
    run.late.append(attempt)
    if attempt.record.once and run.session.saver:
        LATE[run.progress.run_id, attempt.record.id] = attempt
    if attempt.patience < attempt.time_left:
        return TimeoutError(f"timed out after {attempt.patience:.6g} s")
    run.end("terminated", f"Stopped during {attempt.record.action!r}: the time limit is reached.")
    return TimeoutError("timed out at the run's time limit")


def _ended(run: Run, attempt: Attempt, error: Exception | None, may_pause: bool) -> Logic[None]:
    record = attempt.record
    asked = isinstance(error, GraphInterrupt)
    if isinstance(error, GraphBubbleUp) and not (asked and (record.once or not may_pause)):
        raise error
    del run.attempts[record.id]
    yield from ending.charge_usage(run, attempt)
    if not asked:
        yield from ending.settle(run, attempt, error)
    elif record.once:
        yield from ending.lose_track(run, record, "it called interrupt()")
    elif error:
        record.asked = [error.args[0][0].value]
        run.known.move(record, Phase.PAUSED)
