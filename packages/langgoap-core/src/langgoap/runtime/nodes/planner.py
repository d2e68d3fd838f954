"""The planner node: plans for what is left of the goal, within what is left of the caps."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from langgoap.drive import Call, Logic
from langgoap.grounding.reasons import missing_inputs, notes_on_failures, why_no_plan
from langgoap.grounding.search import Search, exactly
from langgoap.journal import JournalError
from langgoap.model.errors import PlanningLimitError
from langgoap.model.plan import Plan
from langgoap.rules.records import Phase
from langgoap.rules.undo import standing
from langgoap.runtime import limits, subgoals
from langgoap.runtime.recheck import read_sensors
from langgoap.runtime.run import EXECUTOR, OBSERVER, OUT_OF_REPLANS, Run
from langgoap.runtime.steps import sharing
from langgoap.runtime.steps.ending import AVOIDED_AFTER, drop_open_steps
from langgoap.runtime.telling import emit
from langgoap.strategies.vetting import PlanRefused, name_of, vetted
from langgoap.tools import first_to_write_anything
from langgoap.tracing import events
from langgoap.tracing.tracers import contained


def planner(run: Run) -> Logic[str]:
    progress = run.progress
    cause, progress.replan = progress.replan or {}, None
    is_tentative = cause.get("kind") == "tentative" and not progress.postponed
    if not (is_tentative or _count(run, cause)):
        return OBSERVER
    yield from read_sensors(run)
    progress.recheck = progress.postponed = None
    try:
        run.budget_caps = yield from sharing.what_is_left(run)
    except JournalError as error:
        sharing.journal_is_down(run, error)
    if progress.ending:
        return OBSERVER
    run.pass_stages()
    subgoals.reopen_unmet(run)
    search, strategy = limits.search(run), run.graph.strategy
    told: list[events.Event] = [
        events.PlanStart(search.goal, dict(run.known.values.world), name_of(strategy))
    ]
    if not is_tentative:
        yield from emit(run, told.pop())
    if choose := getattr(strategy, "choose", None):
        strategy = yield Call.of(_choose, None, choose, search)
        told.append(events.StrategyChosen(name_of(strategy)))
    avoided = yield from _failing(run)
    began = time.perf_counter()
    found = yield Call.of(_search, None, run, replace(search, avoided=avoided), strategy)
    duration_ms = (time.perf_counter() - began) * 1000
    if is_tentative and isinstance(found, Plan) and _is_the_rest(run, found):
        vars(run).pop("frontier", None)  # so that its subgoals are due again
        run.is_confirmed = True
        return EXECUTOR
    if is_tentative and not _count(run, cause):
        return OBSERVER
    for event in told:
        yield from emit(run, event)
    yield from drop_open_steps(run, keeping=found.steps if isinstance(found, Plan) else ())
    if isinstance(found, str):
        progress.stuck = None if progress.ending else found
        yield from emit(run, events.PlanFailed(found, duration_ms))
        return OBSERVER
    run.set_plan(found)
    yield from emit(run, events.PlanComplete(found, duration_ms))
    if cause and cause["kind"] != "list":
        yield from emit(run, events.Replan(cause["reason"], found))
    return EXECUTOR if found.actions else OBSERVER


def _count(run: Run, cause: Mapping[str, Any]) -> bool:
    """Count a replan. False if it is one too many."""
    if cause.get("counts"):
        limit = min(part.policy.max_replans for part in run.route.parts)
        if run.progress.counted_replans >= limit:
            run.end(OUT_OF_REPLANS, f"The limit of {limit} replans is used up. {cause['reason']}")
            return False
        run.progress.counted_replans += 1
    if cause and cause["kind"] != "list":
        run.replan_count += 1
        run.writer.set(replan_count=run.replan_count)
    return True


def _is_the_rest(run: Run, found: Plan) -> bool:
    assert run.plan is not None
    old = {(it.name, it.pending, it.given_up) for it in run.plan.subgoals}
    return (
        not run.has(Phase.ASKING)
        and [it.id for it in found.steps]
        == [run.plan.steps[at].id for at in run.frontier.remaining]
        and all((it.name, it.pending, it.given_up) in old for it in found.subgoals)
    )


def _choose(choose: Any, search: Search) -> Any:
    task = search.task()
    return choose(task.start, task.goal, task.catalog)


def _failing(run: Run) -> Logic[Collection[str]]:
    """The actions that have just failed, in this run or in others."""
    names = {name for name, it in run.progress.failures_in_a_row.items() if it >= AVOIDED_AFTER}
    if run.graph.history:
        with contained("The history store"):
            names.update((yield Call.method(run.graph.history, "failing")))
    return names


def _search(run: Run, search: Search, strategy: Any) -> Plan | str:
    """A plan, or why there is none."""
    demanded = {it.name for part in search.goal.goals for it in part.subgoals if not it.optional}
    cursor = next(iter(run.frontier.remaining), len(run.plan.actions)) if run.plan else 0
    search.solver = vetted(strategy, run.plan, cursor) if strategy else exactly
    try:
        found = search.best()
    except (PlanningLimitError, PlanRefused) as error:
        reason = run.grounding.readable(" ".join([str(error), *notes_on_failures(run.grounding)]))
        run.end("failed", reason)
        return reason
    if not found.plans:
        for name in demanded:
            if problem := run.grounding.expansions[name].problem:
                run.end("failed", problem)
                return problem
        opening = [f"{name_of(strategy)} found no plan."] if strategy else []
        return _with_caps(run, " ".join([*opening, *why_no_plan(search, found)]))
    if lacks := _lacks_inputs(run, found.plans[0]):
        return lacks
    if stranded := _would_strand(run, found.plans[0]):
        run.end("failed", stranded)
        return stranded
    run.progress.route = found.route
    return found.plans[0]


def _lacks_inputs(run: Run, plan: Plan) -> str | None:
    """Why no call is made, if the plan needs an input that nothing is going to give."""
    lacking = [] if run.graph.sensors else list(missing_inputs(plan, run.grounding))
    if lacking:
        last = first_to_write_anything(plan.actions)
        lacking = [it for it in lacking if it[0] <= last]
    if not lacking:
        return None
    for _, _, key in lacking:  # an offered subgoal that can't give its value says why
        if (offered := run.grounding.expansions.get(key)) and offered.problem:
            run.end("failed", offered.problem)
            return offered.problem
    run.lack([key for _, _, key in lacking])
    needs = dict.fromkeys(f"{action!r} needs the input {key!r}." for _, action, key in lacking)
    opening = [] if run.known.ledger.calls else ["Nothing ran."]
    return run.grounding.readable(" ".join([*opening, *needs, *notes_on_failures(run.grounding)]))


def _would_strand(run: Run, plan: Plan) -> str | None:
    """With no saver a pause is the end, and nothing would be left to undo the steps before it."""
    undos = run.graph.undos
    if run.session.saver or not undos:
        return None
    can_undo = any(it.action in undos for it in standing(run.known))
    for action in plan.actions:
        if (action.require_human_approval or action.waits) and can_undo:
            return f"{action.name!r} pauses the run, which needs a checkpointer: compile(saver)."
        can_undo |= action.name in undos
    return None


def _with_caps(run: Run, reason: str) -> str:
    sentences = [reason]
    for cap in limits.caps(run):
        if (gone := limits.used(run, cap)) and (name := cap.name or cap.key) in reason:
            sentences.append(
                f"The run has used {gone:.10g} of its cap of {cap.max:.10g} on {name}."
            )
    return " ".join(sentences)
