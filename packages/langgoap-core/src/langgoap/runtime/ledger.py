"""The one ledger of a run: every attempt is charged before it starts."""

import math
from collections.abc import Sequence
from dataclasses import replace

from langgoap.model.action import COST, COST_USD, MAKESPAN, ActionSpec
from langgoap.model.constraints import ConstraintSpec, Measure
from langgoap.model.goal import Goal, GoalSpec, MultiGoal, map_goals
from langgoap.model.values import State, total
from langgoap.planning.route import Route
from langgoap.rules.policies import Usage
from langgoap.runtime.costs import CostAccumulator
from langgoap.runtime.run import Run


def caps(run: Run) -> list[ConstraintSpec]:
    """The hard caps on sums that the current plan must keep."""
    return [it for it in run.route.bounds if it.is_cap and it.key != MAKESPAN]


def used(run: Run, measure: Measure) -> float:
    progress = run.progress
    if measure.key == MAKESPAN:
        # Coarse, so that a call that fails at once does not spoil a deadline that is met exactly.
        return math.floor(progress.seconds_in_calls * 10) / 10
    whole = progress.cost if measure.key == COST else run.spent.get(measure.key, 0.0)
    if measure.where is None:
        return whole
    # Only what is known to lie outside is taken off, so any doubt counts against the cap.
    outside = (
        -charges.get(measure.key, 0.0)
        for name, charges in progress.itemised.items()
        if name in run.catalog.by_name and not measure.where(run.catalog.by_name[name])
    )
    return total([whole, *outside])


def cost_of(run: Run, action: ActionSpec) -> float:
    return action.cost_in(run.private_world()) if callable(action.cost) else action.cost


def broken_cap(run: Run, attempts: Sequence[tuple[ActionSpec, float]]) -> ConstraintSpec | None:
    """The cap that these attempts, each an action and its cost, would pass."""
    for cap in caps(run):
        amount = total(cap.amount(action, cost) for action, cost in attempts)
        if amount and cap.max is not None and total([used(run, cap), amount]) > cap.max:
            return cap
    return None


def charge_attempt(run: Run, action: ActionSpec, cost: float) -> None:
    progress, name = run.progress, action.name
    progress.actions += 1
    progress.attempts = {**progress.attempts, name: progress.attempts.get(name, 0) + 1}
    progress.cost = total([progress.cost, cost])
    _charge(run, action, action.resources, cost)


def charge_models(run: Run, action: ActionSpec, meter: CostAccumulator) -> None:
    """Add an attempt's model calls. Their price is charged as far as it passed what it declared."""
    if not meter.llm_call_count:
        return
    progress = run.progress
    progress.llm_calls += meter.llm_call_count
    progress.tokens += meter.total_tokens
    progress.model_usd = total([progress.model_usd, meter.total_cost_usd])
    excess = total([meter.total_cost_usd, -action.resources.get(COST_USD, 0.0)])
    if excess > 0:
        _charge(run, action, {COST_USD: excess})
    run.update_world(
        {
            "total_cost_usd": progress.model_usd,
            "total_tokens": progress.tokens,
            "llm_call_count": progress.llm_calls,
        }
    )
    capped = any(cap.key == COST_USD for cap in caps(run)) and COST_USD not in action.resources
    if meter.unpriced and (capped or (run.graph.policy and run.graph.policy.caps_dollars)):
        run.end(
            "failed",
            f"{action.name!r} called {', '.join(sorted(meter.unpriced))}, with no known price, "
            "so the dollar cap can't be kept. Give the price in cost_per_1k_tokens.",
        )


def _charge(run: Run, action: ActionSpec, resources: State, cost: float = 0.0) -> None:
    if resources:
        run.spent = _added(run.spent, resources)
        run.write(spent=run.spent)
    if any(bound.where for part in run.goal.goals for bound in part.constraints):
        itemised = run.progress.itemised
        charges = _added(itemised.get(action.name, {}), {COST: cost, **resources})
        run.progress.itemised = {**itemised, action.name: charges}


def _added(sums: State, amounts: State) -> dict[str, float]:
    return {**sums, **{key: total([sums.get(key, 0.0), it]) for key, it in amounts.items()}}


def usage(run: Run, next_action: ActionSpec) -> Usage:
    run.tick()
    progress = run.progress
    return Usage(
        cost_usd=run.spent.get(COST_USD, 0.0),
        next_cost_usd=next_action.resources.get(COST_USD, 0.0),
        seconds=progress.seconds,
        llm_calls=progress.llm_calls,
        tokens=progress.tokens,
        actions=progress.actions,
    )


def remaining_goal(run: Run) -> Goal:
    """The subgoals that are still to reach, with what is left of each bound."""

    def reduced(part: GoalSpec, passed: Sequence[GoalSpec] = ()) -> GoalSpec:
        whole = Route([*passed, part])
        return replace(
            part,
            constraints=[bound.less(used(run, bound)) for bound in whole.bounds],
            deadline=None,
            objectives=whole.ranking,
            soft_goals=whole.soft_goals,
            capacities=whole.capacities,
        )

    goal, stage = run.goal, run.progress.stage
    if stage:
        first, *later = goal.goals[stage:]
        return MultiGoal([reduced(first, goal.goals[:stage]), *map(reduced, later)])
    return map_goals(goal, reduced) if run.progress.actions else goal
