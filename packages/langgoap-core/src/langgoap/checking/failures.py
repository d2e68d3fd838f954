"""For each step of a plan, what follows if it fails."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from langgoap.checking.rehearsal import Records, Rehearsal
from langgoap.checking.report import Failure
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.search import Found
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import GoalSpec, routes
from langgoap.model.plan import Plan
from langgoap.model.step import scope_label
from langgoap.model.values import total
from langgoap.render.labels import LONG_LIST

_MOST_WORK = 20_000  # steps looked at, times steps of the plan: each look is a search of its own


def failures(rehearsal: Rehearsal, plan: Plan, remarks: list[str]) -> Iterator[Failure]:
    """Walk `rehearsal` through its plan. What is left out is added to `remarks`."""
    grounding, chosen = rehearsal.grounding, _chosen(plan)
    most = max(_MOST_WORK // max(len(plan.steps), 1), LONG_LIST)
    if len(chosen) > most:
        remarks.append(f"The plan is long, so only its first {most:,} failures are worked out.")
        chosen = dict(list(chosen.items())[:most])
    reached: dict[int, list[str]] = {}
    for it in plan.subgoals:
        reached.setdefault(max(it.after, default=-1), []).append(it.name)
    records, series = Records(grounding), routes(rehearsal.goal)[0]
    for at, step in enumerate(plan.steps[: max(chosen, default=-1) + 1]):
        if at in chosen and not rehearsal.is_reused(step):
            try:
                found = _failure(rehearsal, records.copy(), plan, at)
            except PlanningLimitError:
                remarks.append(f"The search for a fallback for {step.label} ran out of work.")
            else:
                yield replace(found, stands_for=chosen[at])
        stage = rehearsal.stage
        rehearsal.take(step, reached.get(at, ()))
        records.take(step)
        for part in series[stage : rehearsal.stage]:
            records.mark_needed(_keys(part, grounding))


def _chosen(plan: Plan) -> dict[int, int]:
    """The positions of the steps to look at, each with the number of steps that it stands for."""
    # In a long list the last item, which has the most to undo, stands for all.
    long = {it.subgoal for it in plan.steps if (it.item or 0) >= LONG_LIST}
    kinds = [(it.subgoal, it.action.name) if it.subgoal in long else it.id for it in plan.steps]
    counts, last = Counter(kinds), {kind: at for at, kind in enumerate(kinds)}
    return {at: counts[kinds[at]] for at in sorted(last.values())}


def _failure(rehearsal: Rehearsal, records: Records, plan: Plan, at: int) -> Failure:
    step, grounding = plan.steps[at], rehearsal.grounding
    after = rehearsal.failing(step, plan.schedule[at].start.total_seconds() if plan.schedule else 0)
    found = after.run()
    new = found.plans[0] if found.plans and _has_its_inputs(found) else None
    last = routes(rehearsal.goal)[found.route if new else 0][-1]
    undone, standing = records.end(new, _keys(last, grounding, new))
    result = Failure(
        step.label, undone=undone, left_standing=standing, fire_once=step.action.fire_once
    )
    if new is None:
        return result
    before = set(_given_up(plan, grounding))
    return replace(
        result,
        fallback=list(_added(new, Counter(it.name for it in plan.steps[at + 1 :]))),
        total_cost=total([*(cost for _, cost in after.attempts), new.total_cost]),
        given_up=[it for it in _given_up(new, grounding) if it not in before],
    )


def _has_its_inputs(found: Found) -> bool:
    task = found.task
    keys = {key for it in found.ground[0].actions for key in it.inputs if key != it.human_input_key}
    return all(key in task.start or task.givers(key) for key in keys)


def _added(plan: Plan, known: Counter[str]) -> Iterator[str]:
    for step in plan.steps:
        known[step.name] -= 1
        if known[step.name] < 0:
            yield step.label


def _given_up(plan: Plan, grounding: Grounding) -> Iterator[str]:
    for it in plan.subgoals:
        is_list = grounding.subgoals[it.name].for_each
        yield from (scope_label(it.name, item if is_list else None) or "" for item in it.given_up)


def _keys(goal: GoalSpec, grounding: Grounding, plan: Plan | None = None) -> list[str]:
    """All that a goal asks for, less the items that a plan for it gives up."""
    keys = [*goal.keys, *(key for it in goal.soft_goals for key in it.conditions)]
    unmet = {(it.name, item) for it in (plan.subgoals if plan else ()) for item in it.given_up}
    for name, expansion in grounding.expansions.items():
        for it in expansion.instances:
            if (name, it.item or 0) not in unmet:
                keys += (*it.conditions, *it.outputs.values())
    return keys
