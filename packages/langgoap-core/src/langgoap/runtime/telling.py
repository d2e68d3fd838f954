"""Tells streams, tracers, the log and the history what happens, with no secret in it."""

import logging
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from inspect import iscoroutinefunction
from typing import Any

from langgraph.config import get_stream_writer

from langgoap.drive import Call, Logic
from langgoap.model.action import COST
from langgoap.model.copies import PrivateState
from langgoap.model.errors import GoapError
from langgoap.model.goal import GoalSpec, MultiGoal, map_goals
from langgoap.model.result import ActionResult
from langgoap.model.values import total
from langgoap.rules.records import StepRecord
from langgoap.rules.secrets import MAX_ERROR_CHARS, Secrets
from langgoap.runtime.run import Run
from langgoap.tracing import events
from langgoap.tracing.tracers import contained, hooks, log_error

_failures = logging.getLogger("langgoap.steps")


def emit(run: Run, event: events.Event, record: StepRecord | None = None) -> Logic[None]:
    if run.session.is_read and (progress := event.progress()):
        if record and record.subgoal:
            progress |= {"subgoal": record.subgoal, "item": record.item}
        get_stream_writer()(progress)
    if run.graph.tracer is None:
        return
    secrets, run.session.step_id = run.known.secrets, record.id if record else None
    for sync, async_ in hooks(run.graph.tracer, event.hook):
        args = [_without_secrets(it, secrets) for it in vars(event).values()]
        with contained(event.hook, secrets.mask):
            if async_ or iscoroutinefunction(sync):
                yield Call.of(sync, async_, *args)
            else:
                sync(*args)
    run.session.step_id = None


def _without_secrets(value: Any, secrets: Secrets) -> Any:
    def hidden(goal: GoalSpec) -> GoalSpec:
        subgoals = [replace(it, inputs=secrets.hidden_in(it.inputs)) for it in goal.subgoals]
        return replace(goal, inputs=secrets.hidden_in(goal.inputs), subgoals=subgoals)

    if isinstance(value, dict):
        return PrivateState(secrets.hidden_in(value))
    if isinstance(value, GoalSpec | MultiGoal):
        return map_goals(value, hidden)
    if isinstance(value, BaseException) and not _is_safe(f"{value} {value!r}", secrets):
        return GoapError(f"{type(value).__name__}: {secrets.error(value)}")
    return value


def _is_safe(text: str, secrets: Secrets) -> bool:
    return len(text) <= 2 * MAX_ERROR_CHARS and secrets.mask(text) == text


def log_failure(run: Run, who: str, error: BaseException) -> None:
    """A failure is part of a normal run, so it is not printed unless logging is set up."""
    if _failures.hasHandlers() and _failures.isEnabledFor(logging.WARNING):
        secrets = run.known.secrets
        message = f"{who} failed: {secrets.error(error)}"
        log_error(_failures, logging.WARNING, message, error, secrets.mask)


def report(run: Run, record: StepRecord, *, success: bool, **details: Any) -> Logic[None]:
    """Close one taking-up of a step: its result goes to the history, and its count starts anew."""
    began, shown = record.started_at, record.reported or {}
    spent = {
        key: amount
        for key, it in record.charges.items()
        if key != COST and (amount := total([it, -shown[key]]) if key in shown else it)
    }
    result = ActionResult(
        record.action,
        success,
        None if success else record.error,
        record.attempts,
        edited=tuple(record.edited or ()),
        step=record.position,
        arguments=run.known.secrets.in_brief(run.arguments.pop(record.id, record.arguments or {})),
        subgoal=record.subgoal,
        item=record.item,
        started_at=datetime.fromtimestamp(began, UTC) if began else None,
        duration=timedelta(0, max(time.time() - began, 0)) if began else None,
        spent=spent,
        error_type=None if success else record.error_type,
        reused=record.reused,
        **details,
    )
    record.attempts = record.polled = 0
    record.approved = record.edited = record.started_at = record.due = None
    record.reported = None if success else record.charges
    run.known.touched.add(record.id)
    run.history.append(result)
    run.writer.append("execution_history", result)
    yield from emit(run, events.ActionComplete(result), record)
    if run.graph.history:
        with contained("The history store", run.known.secrets.mask):
            yield Call.method(run.graph.history, "record", result)
