"""The planner node: plans for what is left of the goal, within what is left of the caps."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from langgoap.drive import Call, Logic
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import Goal, MultiGoal, routes
from langgoap.model.plan import Plan
from langgoap.planning import find_flaw
from langgoap.runtime import ledger
from langgoap.runtime.outcome import drop_retries
from langgoap.runtime.review import listing, read_sensors
from langgoap.runtime.run import EXECUTOR, OBSERVER, Run
from langgoap.strategies.base import Query
from langgoap.strategies.vetting import PlanRefused, name_of, vetted_plan, why_none
from langgoap.tracing import events
from langgoap.tracing.tracers import contained

_ERRORS_IN_A_REASON = 5


def planner(run: Run) -> Logic[str]:
    progress = run.progress
    why, progress.replan = progress.replan, None
    if why:
        run.write(replan_count=run.replan_count + 1)
    yield from drop_retries(run)
    yield from read_sensors(run)
    progress.doubt = progress.question = None
    if progress.ending:
        return OBSERVER
    run.pass_subgoals()
    goal = ledger.remaining_goal(run)
    strategy = yield from _choose_strategy(run, goal)
    avoided: Collection[str] = ()
    if run.graph.history:
        with contained("The history store"):
            avoided = yield Call.method(run.graph.history, "failing")

    began = time.perf_counter()
    try:
        found = yield Call.of(_search, None, run, strategy, goal, avoided)
    except (PlanningLimitError, PlanRefused) as error:
        found = _with_errors(run, str(error))
        run.end("failed", found)
    duration_ms = (time.perf_counter() - began) * 1000
    if isinstance(found, str):
        progress.stuck = None if progress.ending else found
        yield from run.emit(events.PlanFailed(found, duration_ms))
        return OBSERVER
    run.set_plan(found)
    yield from run.emit(events.PlanComplete(found, duration_ms))
    if why:
        yield from run.emit(events.Replan(why, found))
    return EXECUTOR if found.actions else OBSERVER


def _choose_strategy(run: Run, goal: Goal) -> Logic[Any]:
    strategy = run.graph.strategy
    yield from run.emit(events.PlanStart(goal, run.world, name_of(strategy)))
    if choose := getattr(strategy, "choose", None):
        strategy = yield Call.of(choose, None, run.world, goal, run.graph.expected_catalog)
        yield from run.emit(events.StrategyChosen(name_of(strategy)))
    return strategy


def _search(run: Run, strategy: Any, goal: Goal, avoided: Collection[str]) -> Plan | str:
    """A plan, or why there is none."""
    catalog, ruled_out = run.graph.expected_catalog, run.ruled_out
    query = Query(run.world, goal, catalog, ruled_out, run.plan, run.progress.cursor)
    found = None
    if extra := sorted(set(avoided) - set(ruled_out)):
        with suppress(PlanningLimitError):
            found = vetted_plan(strategy, query._replace(barred=ruled_out + extra))
    found = found or vetted_plan(strategy, query)
    if found is None:
        return _with_errors(run, why_none(strategy, query))
    if len(choices := routes(goal)) > 1:
        run.progress.route = next(
            index
            for index, route in enumerate(choices)
            if not find_flaw(run.world, MultiGoal(route), catalog, found.actions)
        )
    return found


def _with_errors(run: Run, reason: str) -> str:
    latest = list(run.progress.blame.items())[-_ERRORS_IN_A_REASON:]
    sentences = [reason, *(f"{name!r} is blacklisted: {why.rstrip('.')}." for name, why in latest)]
    for cap in ledger.caps(run):
        if (gone := ledger.used(run, cap)) and (name := cap.name or cap.key) in reason:
            sentences.append(
                f"The run has used {gone:.10g} of its cap of {cap.max:.10g} on {name}."
            )
    if used_up := [name for name in run.progress.used_up if repr(name) in reason]:
        sentences.append(f"{listing(used_up)} has run, and may not run again.")
    return " ".join(sentences)
