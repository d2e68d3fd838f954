"""From what is known to a plan of steps, through any planner of plain tasks."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from langgoap.grounding import freshness
from langgoap.grounding.assembly import assemble
from langgoap.grounding.compiler import GIVEN_UP, compile_task, lift_predicates
from langgoap.grounding.history import apply_history
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import Minimize
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import Goal, GoalSpec
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning.planner import plan as exact_plan
from langgoap.planning.route import Route

Solver: TypeAlias = Callable[[State, Goal, Catalog, Collection[str]], Sequence[Plan]]
"""Plans for a plain task: its start, goal, actions and blacklist. None, one, or a Pareto front."""

AVOIDED = "steps of failing actions"
_TURN = "a turn to run"

_SOLVING: ContextVar[Catalog | None] = ContextVar("langgoap_solving", default=None)


def is_ground(catalog: Catalog) -> bool:
    """Whether a solver is at work on this catalog, so that a nested call need not ground it."""
    return _SOLVING.get() is catalog


def exactly(start: State, goal: Goal, catalog: Catalog, barred: Collection[str]) -> list[Plan]:
    return [it] if (it := exact_plan(start, goal, catalog, barred)) else []


class Found(NamedTuple):
    """The plans for a task, or with none, what is left to say why.

    Attributes:
        ground: The plans as the solver gave them.
        conflicts: The stale results that had to be planned around.
        lacking: The actions that were left out since nothing gives one of their inputs.
    """

    task: GroundTask
    plans: Sequence[Plan] = ()
    ground: Sequence[Plan] = ()
    conflicts: Collection[freshness.Conflict] = ()
    lacking: Collection[str] = ()


@dataclass
class Search:
    """One search for a plan.

    Attributes:
        goal: What is left of the goal, with what is left of each cap.
        expected: The definitions, with the effects that planning assumes.
        blacklisted: Actions that no plan may hold.
        avoided: Actions that a plan holds only where there is no other way.
        overlaps: Which steps may overlap, and `most_at_once` of them; by default all.
    """

    grounding: Grounding
    goal: Goal
    expected: Catalog
    solver: Solver = exactly
    blacklisted: Collection[str] = ()
    avoided: Collection[str] = ()
    overlaps: Callable[[ActionSpec], bool] | None = None
    most_at_once: float = math.inf

    def task(self, *, may_give_up: bool = False, may_retry: bool = True) -> GroundTask:
        grounding = self.grounding
        task = compile_task(grounding, self.goal, self.expected, may_give_up=may_give_up)
        task.barred.update(self.blacklisted, self._ground_names(self.blacklisted))
        if grounding.known.records or grounding.known.values.derived:
            apply_history(task, grounding, may_retry=may_retry)
        if self.overlaps and any(route.timed for route in Route.all_of(self.goal)):
            self._take_turns(task, self.overlaps)
        lift_predicates(task, grounding)
        return task

    def _ground_names(self, names: Collection[str]) -> set[str]:
        own = self.grounding.own.values() if names else ()
        shared = self.expected.by_name.keys() & names
        return shared.union(it.name for it in own if it.action.name in names)

    def _take_turns(self, task: GroundTask, overlaps: Callable[[ActionSpec], bool]) -> None:
        """A step that runs alone holds all of a capacity of which the others hold one."""
        timed = [it for it in task.catalog if it.duration]
        turns = int(min(self.most_at_once, max(len(timed), 1)))
        if turns < len(timed) or not all(map(overlaps, timed)):
            for it in timed:
                task.put(it.but(uses={**it.uses, _TURN: 1 if overlaps(it) else turns}))
            task.change_goals(lambda it: replace(it, capacities={**it.capacities, _TURN: turns}))

    def run(self) -> Found:
        """The best plan whose steps can all run; failing that, the best that lacks an input."""
        task, avoided = self.task(), self._ground_names(self.avoided)
        has_optional = any(it.optional for it in self.grounding.subgoals.values())
        lacking = _lacking(task)
        if has_optional or avoided:
            with suppress(PlanningLimitError):
                if (found := self._solve(task, lacking | avoided, self.solver)).plans:
                    return found._replace(lacking=lacking)
            task = self._at_a_price(self.task(may_give_up=True), avoided)
            lacking = _lacking(task)
        found = self._solve_priced(task, lacking)._replace(lacking=lacking)
        return self._solve_priced(task, set()) if lacking and not found.plans else found

    def _at_a_price(self, task: GroundTask, avoided: Iterable[str]) -> GroundTask:
        """Rank plans first by the optional subgoals that they give up, then by failing steps."""
        for name in avoided:
            task.put(task[name].but(resources={**task[name].resources, AVOIDED: 1.0}))
        first = {key: Minimize for key in (GIVEN_UP, AVOIDED) if key in task.catalog.resource_keys}

        def ranked(part: GoalSpec) -> GoalSpec:
            return replace(part, objectives={**first, **part.objectives})

        task.change_goals(ranked)
        task.own_objectives = first.keys()
        return task

    def _solve_priced(self, task: GroundTask, barred: set[str]) -> Found:
        """Not every strategy heeds objectives, so the exact planner picks what is given up."""
        ranked = set(task.own_objectives)
        if not ranked:
            return self._solve(task, barred, self.solver)
        if not (found := self._solve(task, barred, exactly)).plans:
            return found
        best = found.ground[0]
        if later := _later_items(task, best, self.grounding):
            other = self._solve(task, barred | later, exactly)
            if other.plans and other.ground[0].score == best.score:
                kept = [replace(other.plans[0], optimal=best.optimal, lower_bound=best.lower_bound)]
                found, best = other._replace(plans=kept), other.ground[0]
        if self.solver is exactly:
            return found
        priced = {it.name for it in task.catalog if not ranked.isdisjoint(it.resources)}
        return self._solve(task, barred | priced.difference(best.action_names), self.solver)

    def _solve(self, task: GroundTask, barred: set[str], solver: Solver) -> Found:
        grounding, refined, least = self.grounding, task, None
        conflicts: set[freshness.Conflict] = set()
        while True:
            token = _SOLVING.set(refined.catalog)
            try:
                plans = solver(refined.start, refined.goal, refined.catalog, barred | task.barred)
            finally:
                _SOLVING.reset(token)
            reviews = [
                freshness.review(task, [task[it.name] for it in plan.actions], grounding)
                for plan in plans
            ]
            new = {it for review in reviews for it in review.conflicts} - conflicts
            if not new:
                break
            least, conflicts = least or plans[0], conflicts | new
            refined = freshness.without_conflicts(task, conflicts, grounding)
        if least and not all(
            freshness.holds_in_every_plan(it, task, grounding) for it in conflicts
        ):
            plans = [_bounded_by(plan, least) for plan in plans]
        assembled = [
            assemble(plan, review.waits, task, grounding, self.expected)
            for plan, review in zip(plans, reviews, strict=True)
        ]
        return Found(refined, assembled, plans, conflicts)


def _later_items(task: GroundTask, plan: Plan, grounding: Grounding) -> set[str]:
    """What to bar so that, of items that are all alike, it is the last ones that are given up."""
    known, taken = grounding.known, set(plan.action_names)
    alike: dict[str, list[str]] = {}
    for name, (subgoal, item) in task.bookkeeping.items():
        instances = grounding.expansions[subgoal].instances if item is not None else ()
        if instances and not any(
            it in known.uses and it in grounding.own for it in instances[item or 0].steps
        ):
            alike.setdefault(subgoal if grounding.subgoals[subgoal].for_each else "", []).append(
                name
            )
    kept = {
        name for names in alike.values() for name in names[: sum(it not in taken for it in names)]
    }
    return kept if kept & taken else set()


def _bounded_by(plan: Plan, relaxed: Plan) -> Plan:
    """A conflict was ruled out for more plans than have it, so only the first try is a bound."""
    if plan.score == relaxed.score:
        return plan
    return replace(plan, optimal=False, lower_bound=min(plan.lower_bound, relaxed.lower_bound))


def _lacking(task: GroundTask) -> set[str]:
    """The actions that need an input which is not there, and which no other action gives."""
    takers = task.catalog.derived(_takers_of_given_inputs)
    return {name for key, names in takers.items() if key not in task.start for name in names}


def _takers_of_given_inputs(catalog: Catalog) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for action in [it for it in catalog if it.inputs]:
        fetched = catalog.dependencies_of(action)
        for key in action.inputs:
            if key not in fetched and key != action.human_input_key:
                found.setdefault(key, []).append(action.name)
    return found
