"""From what is known to a plan of steps, through any planner of plain tasks."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from langgoap.grounding.assembly import assemble
from langgoap.grounding.compiler import GIVEN_UP, compile_task, lift_predicates
from langgoap.grounding.freshness import Conflict
from langgoap.grounding.history import apply_history
from langgoap.grounding.refinement import Refined, refine
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.sharing import price_shared_calls
from langgoap.grounding.symmetry import Symmetry, symmetry_of
from langgoap.grounding.task import GroundTask
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import Minimize
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import Goal, MultiGoal, routes
from langgoap.model.limits import MAX_PLAN_STEPS
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning import find_flaw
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
        is_exact: Whether having no plan proves that there is none.
    """

    task: GroundTask
    plans: Sequence[Plan] = ()
    ground: Sequence[Plan] = ()
    conflicts: Collection[Conflict] = ()
    is_exact: bool = True

    @property
    def route(self) -> int:
        """Which of several goals the first plan reaches."""
        task, steps = self.task, self.ground[0].actions
        *others, _ = routes(task.goal)
        flaws = (find_flaw(task.start, MultiGoal(it), task.catalog, steps) for it in others)
        return next((at for at, flaw in enumerate(flaws) if not flaw), len(others))


@dataclass
class Search:
    """One search for a plan.

    Attributes:
        goal: What is left of the goal, with what is left of each cap.
        expected: The definitions, with the effects that planning assumes.
        blacklisted: Actions that no plan may hold.
        avoided: Actions that a plan holds only where there is no other way.
        overlaps: Which steps may overlap, and `most_at_once` of them; by default all.
        symmetry: The items that others stand for.
    """

    grounding: Grounding
    goal: Goal
    expected: Catalog
    solver: Solver = exactly
    blacklisted: Collection[str] = ()
    avoided: Collection[str] = ()
    overlaps: Callable[[ActionSpec], bool] | None = None
    most_at_once: float = math.inf
    symmetry: Symmetry = field(default_factory=Symmetry)

    def task(self, *, may_give_up: bool = False, to_explain: bool = False) -> GroundTask:
        """The plain task. One `to_explain` has every action, and seeks no new value for a check."""
        grounding, known = self.grounding, self.grounding.known
        task = compile_task(
            grounding,
            self.goal,
            self.expected,
            self.symmetry,
            may_give_up=may_give_up,
            whole=to_explain,
        )
        task.barred.update(self.blacklisted, self.ground_names(self.blacklisted, task))
        if known.records or known.values.derived:
            apply_history(task, grounding, may_retry=not to_explain)
        if grounding.own and not to_explain:
            price_shared_calls(task, grounding)
        if self.overlaps and any(route.timed for route in Route.all_of(self.goal)):
            self._take_turns(task, self.overlaps)
        lift_predicates(task, grounding)
        return task

    def ground_names(self, names: Collection[str], task: GroundTask) -> set[str]:
        """The names of these actions in every scope, and of their variants in a task."""
        own = self.grounding.own.values() if names else ()
        found = {it for it in names if it in self.expected.by_name}
        found.update(it.name for it in own if it.action.name in names)
        return found.union(it for it, name in task.stands_for.items() if name in found)

    def _take_turns(self, task: GroundTask, overlaps: Callable[[ActionSpec], bool]) -> None:
        """A step that runs alone holds all of a capacity of which the others hold one."""
        timed = [it for it in task.catalog if it.duration]
        turns = int(min(self.most_at_once, max(len(timed), 1)))
        if turns < len(timed) or not all(map(overlaps, timed)):
            for it in timed:
                task.put(it.but(uses={**it.uses, _TURN: 1 if overlaps(it) else turns}))
            task.change_goals(lambda it: replace(it, capacities={**it.capacities, _TURN: turns}))

    def best(self) -> Found:
        """As `run`, for those who need only the plans: their task may leave out items."""
        if self.solver is exactly and (symmetry := symmetry_of(self.goal, self.grounding)):
            with suppress(PlanningLimitError):
                if found := replace(self, symmetry=symmetry)._with_items_alike():
                    return found
        return self.run()

    def _with_items_alike(self) -> Found | None:
        """The best plan that treats them all the same, if that is sure to be the best of all."""
        task = self.task()
        barred = _lacking(task, task.catalog) | self.ground_names(self.avoided, task)
        found = free = self._solve(task, barred)
        if not found.plans or found.plans[0].schedule:
            return None
        if task.goal.goals[0].bounds:
            (without_caps := task.copy()).change_goals(lambda it: replace(it, constraints=()))
            free = self._solve(without_caps, barred)
        plans = [*found.plans, *free.plans]
        if not all(it.optimal and it.total_cost == plans[0].total_cost for it in plans):
            return None
        best = self._assembled(task, found)
        return best if len(best.plans[0].steps) <= MAX_PLAN_STEPS else None

    def run(self, prepare: Callable[[GroundTask], GroundTask] = lambda task: task) -> Found:
        """The best plan whose steps can all run; failing that, the best that lacks an input."""
        avoided = self.ground_names(self.avoided, task := prepare(self.task()))
        if avoided or any(it.optional for it in self.grounding.subgoals.values()):
            # Most often everything fits, and then nothing needs a price.
            with suppress(PlanningLimitError):
                if (found := self._solve(task, _lacking(task, task.catalog) | avoided)).plans:
                    return self._assembled(task, found)
            task = _at_a_price(prepare(self.task(may_give_up=True)), avoided)
        found = self._solve_priced(task, set())
        if _lacking(task, [it for plan in found.plans for it in plan.actions]):
            able = self._solve_priced(task, _lacking(task, task.catalog))
            found = able if able.plans else found
        return self._assembled(task, found)

    def _solve(self, task: GroundTask, barred: set[str], solver: Solver | None = None) -> Refined:
        def solve(it: GroundTask) -> Sequence[Plan]:
            token = _SOLVING.set(it.catalog)
            try:
                return (solver or self.solver)(it.start, it.goal, it.catalog, barred | it.barred)
            finally:
                _SOLVING.reset(token)

        return refine(task, solve, self.grounding)

    def _solve_priced(self, task: GroundTask, barred: set[str]) -> Refined:
        """Not every strategy heeds objectives, so the exact planner picks what is given up."""
        if not task.own_objectives:
            return self._solve(task, barred)
        if not (found := self._solve(task, barred, exactly)).plans:
            return found
        best = found.plans[0]
        if earlier := _giving_up_too_early(task, best, self.grounding):
            other = self._solve(task, barred | earlier, exactly)
            if other.plans and other.plans[0].score == best.score:
                best = replace(other.plans[0], optimal=best.optimal, lower_bound=best.lower_bound)
                found = other._replace(plans=[best])
        if self.solver is exactly:
            return found
        priced = {it.name for it in task.catalog if it.resources.keys() & task.own_objectives}
        return self._solve(task, barred | priced.difference(best.action_names))

    def _assembled(self, task: GroundTask, found: Refined) -> Found:
        plans = [
            assemble(plan, review.waits, task, self.grounding)
            for plan, review in zip(found.plans, found.reviews, strict=True)
        ]
        if not task.is_exact:
            plans = [replace(it, optimal=False, lower_bound=0.0) for it in plans]
        is_bounded = any(part.bounds for part in task.goal.goals)
        is_exact = found.is_exact and (task.is_exact or not is_bounded)
        return Found(task, plans, found.plans, found.conflicts, is_exact)


def _at_a_price(task: GroundTask, avoided: Iterable[str]) -> GroundTask:
    """Rank plans first by the optional subgoals that they give up, then by failing steps."""
    for name in avoided:
        task.put(task[name].but(resources={**task[name].resources, AVOIDED: 1.0}))
    first = {key: Minimize for key in (GIVEN_UP, AVOIDED) if key in task.catalog.resource_keys}
    task.change_goals(lambda part: replace(part, objectives={**first, **part.objectives}))
    task.own_objectives = first.keys()
    return task


def _giving_up_too_early(task: GroundTask, plan: Plan, grounding: Grounding) -> set[str]:
    """What to bar so that, of items that are all alike, it is the last ones that are given up."""
    taken, uses = set(plan.action_names), grounding.known.uses
    alike: dict[object, list[str]] = {}
    for name, (subgoal, item) in task.bookkeeping.items():
        if item is not None:
            instance = grounding.expansions[subgoal].instances[item]
            has_begun = any(it in uses and it in grounding.own for it in instance.steps)
            if not (has_begun or instance.problem):
                alike.setdefault(grounding.templates[subgoal], []).append(name)
    first = set()
    for names in alike.values():
        first.update(names[: sum(it not in taken for it in names)])
    return first if first & taken else set()


def _lacking(task: GroundTask, actions: Iterable[ActionSpec]) -> set[str]:
    """Those that need an input which is not there, and which no other action gives."""
    return {it.name for it in actions if it.inputs and task.lacks(it)}
