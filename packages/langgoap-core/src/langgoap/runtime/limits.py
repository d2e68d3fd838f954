"""What is left of a run's caps, deadline and policies, and the search that keeps to them."""

import math
from types import MappingProxyType

from langgoap.grounding.search import Search
from langgoap.model.action import COST_USD, MAKESPAN, ActionSpec
from langgoap.model.constraints import ConstraintSpec, Measure
from langgoap.model.goal import Goal, with_constraints
from langgoap.model.values import total
from langgoap.planning.route import left_of
from langgoap.rules.ledger import price_of_undo
from langgoap.rules.policies import Usage
from langgoap.runtime.run import EXECUTOR, Run

_ITEMS_AT_ONCE = 32  # enough to hide a service's latency, and few enough not to flood it


def caps(run: Run) -> list[ConstraintSpec]:
    """The hard caps on sums that the current plan must keep."""
    return [it for it in run.route.bounds if it.is_cap and it.key != MAKESPAN]


def used(run: Run, measure: Measure) -> float:
    if measure.key == MAKESPAN:
        # Coarse, so that a call that fails at once does not spoil a deadline that is met exactly.
        return math.floor(run.progress.seconds_in_calls * 10) / 10
    return run.known.ledger.used(measure)


def usage(run: Run, next_action: ActionSpec) -> Usage:
    run.tick()
    ledger = run.known.ledger
    spent = ledger.spent.get(COST_USD, 0.0)
    prices = (next_action.resources, price_of_undo(next_action))
    room = [ledger.used(Measure(COST_USD)), -spent, *(it.get(COST_USD, 0.0) for it in prices)]
    return Usage(
        cost_usd=spent,
        next_cost_usd=total(room),
        seconds=run.progress.seconds,
        llm_calls=int(ledger.usage.get("llm_calls", 0)),
        tokens=int(ledger.usage.get("tokens", 0)),
        actions=ledger.calls,
        world_state=MappingProxyType(run.known.values.world),
    )


def most_at_once(run: Run) -> float:
    # A breakpoint ends the invocation, and would lose whatever ran in the background.
    if run.graph.parallel is False or EXECUTOR in run.session.breakpoints:
        return 1
    given = run.graph.max_concurrency or run.config.get("max_concurrency")
    return given or (_ITEMS_AT_ONCE if run.grounding.subgoals else math.inf)


def remaining_goal(run: Run) -> Goal:
    """The goals that are still to reach, with what is left of each bound and budget."""
    goal, stage = run.goal, run.progress.stage
    if stage or run.known.ledger.calls:
        goal = left_of(goal, stage, lambda bound: used(run, bound))
    return with_constraints(goal, run.budget_caps)


def search(run: Run) -> Search:
    """A search for the rest of the run, with the overlap that it will really use."""
    graph = run.graph
    return Search(
        run.grounding,
        remaining_goal(run),
        graph.expected_catalog,
        overlaps=graph.overlaps,
        most_at_once=most_at_once(run),
    )
