"""The best plan for a plain task in a sentence, or why there is none.

The text reaches models and remote callers. So it quotes names, keys and the values that definitions
declare, and never a value from the state.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec, Maximize, Minimize, Objective
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import Goal, MultiGoal, map_goals
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning.compile.problem import Problem
from langgoap.planning.effort import WORK_LIMIT, Effort
from langgoap.planning.explanation.gaps import gaps, listed
from langgoap.planning.planner import best_plan
from langgoap.planning.replay import describe, quantity
from langgoap.planning.route import Route


@dataclass(frozen=True, slots=True)
class Explanation:
    """An account of a planning problem. `str()` gives it as plain sentences.

    Attributes:
        plan: The best plan, or `None` if there is none.
        reasons: The sentences.
    """

    plan: Plan | None
    reasons: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(self.reasons)


def explain(
    start: State, goal: Goal, catalog: Catalog, *, blacklisted_actions: Collection[str] = ()
) -> Explanation:
    """The best plan or the cause of there being none, for arguments that are already checked."""
    start = catalog.start_state(start, goal)
    try:
        found = best_plan(start, goal, catalog, blacklisted_actions, Effort())
    except PlanningLimitError as error:
        return Explanation(None, (str(error),))
    if found is None:
        case = _Case(start, goal, catalog, frozenset(blacklisted_actions))
        return Explanation(None, tuple(case.why_none()))
    return Explanation(found, (summary(found),))


def summary(plan: Plan) -> str:
    if not (plan.actions or plan.subgoals):
        return "The goal already holds, so the plan is empty."
    return f"The best plan{'' if plan.optimal else ' found'} is {in_brief(plan)}."


def in_brief(plan: Plan) -> str:
    """A plan's steps, and what it is worth."""
    steps = listed([it.label for it in plan.steps], most=12, last=", then ") or "empty"
    values = plan.metadata.csp.objective_values if plan.metadata.csp else {}
    sums = [f"{name} {value:.12g}" for name, value in values.items()]
    if unmet := sum(len(it.given_up) for it in plan.subgoals):
        sums.append(f"{unmet:,} left unmet")
    more = f" (with {', '.join(sums)})" if sums else ""
    return f"{steps}, at a cost of {plan.total_cost:.12g}{more}"


@dataclass(frozen=True)
class _Case:
    """A problem, which is explained by planning for variations of it."""

    start: State
    goal: Goal
    catalog: Catalog
    blacklisted: frozenset[str]

    def plan(self) -> Plan | None:
        effort = Effort()
        effort.limit = WORK_LIMIT / 5
        return best_plan(self.start, self.goal, self.catalog, self.blacklisted, effort)

    def changing(self, changed: Iterable[ActionSpec]) -> "_Case":
        actions = {**self.catalog.by_name, **{action.name: action for action in changed}}
        return replace(self, catalog=Catalog(actions.values()))

    def why_none(self) -> Iterator[str]:
        yield "There is no plan."
        routes = Route.all_of(self.goal)
        for number, route in enumerate(routes[:5], 1):
            case = replace(self, goal=MultiGoal(route.parts))
            with suppress(PlanningLimitError):
                for cause in case._causes(route):
                    yield f"For goal {number}: {cause}" if len(routes) > 1 else cause

    def _causes(self, route: Route) -> Iterator[str]:
        problem = Problem(self.start, route, self.catalog, self.blacklisted)
        task = problem.compile_watching()
        if found := gaps(problem, task):
            yield from found
            return
        hard = [bound for bound in route.bounds if bound.hard]
        unbounded = self._keeping(())
        if hard and unbounded.plan():
            yield from self._tight_bounds(hard)
        elif not (self.blacklisted and replace(self, blacklisted=frozenset()).plan()):
            once = [it for it in task.steps(range(len(task.pre))) if it.single_use]
            freed = [replace(it, can_rerun=True, qos=None) for it in once]
            if once and (other := unbounded.changing(freed).plan()):
                twice = [it.name for it in once if other.action_names.count(it.name) > 1]
                yield f"{listed(twice)} may run only once, and would have to run again."
            elif task.dynamic:
                yield "No series of steps gives the computed effects that the goal needs."
            else:
                yield (
                    "Each thing that the goal needs can be brought about, but not all together: "
                    f"the steps undo each other's effects on {listed(task.contested_keys())}."
                )
        if self.blacklisted and (other := replace(self, blacklisted=frozenset()).plan()):
            barred = [
                name for name in dict.fromkeys(other.action_names) if name in self.blacklisted
            ]
            yield f"There would be a plan with the blacklisted {listed(barred)}."

    def _keeping(self, bounds: Sequence[ConstraintSpec], aim: Objective | None = None) -> "_Case":
        """This case with only these bounds, and this objective."""
        objectives = {"aim": aim} if aim else {}
        return replace(
            self,
            goal=map_goals(
                self.goal,
                lambda it: replace(it, constraints=bounds, deadline=None, objectives=objectives),
            ),
        )

    def _tight_bounds(self, hard: list[ConstraintSpec]) -> Iterator[str]:
        """Each bound that would let a plan through if it alone gave way; or each on its own."""
        for together in (True, False):
            misses = [
                miss
                for bound in hard
                if (miss := self._miss(bound, [it for it in hard if together and it is not bound]))
            ]
            if misses:
                yield from misses
                return
        yield f"No plan meets all of these together: {'; '.join(map(describe, hard))}."

    def _miss(self, bound: ConstraintSpec, others: list[ConstraintSpec]) -> str | None:
        """How near a plan within the `others` can come to `bound`, if not all the way."""
        sides = []
        if bound.max is not None:
            floor = [replace(bound, max=None)] if bound.min else []
            sides.append((Minimize, floor, "the least that would do is"))
        if bound.min:
            sides.append((Maximize, [], "the most that a plan reaches is"))
        for direction, more, words in sides:
            case = self._keeping(
                [*others, *more], Objective(bound.key, direction, where=bound.where)
            )
            if (found := case.plan()) and found.metadata.csp:
                nearest = found.metadata.csp.objective_values["aim"]
                if not bound.excess(nearest):
                    return None
                within = " within the other bounds" if others else ""
                proven = "" if found.optimal else ", as far as was found"
                amount = quantity(bound, nearest) + proven
                return f"No plan meets {describe(bound)}{within}: {words} {amount}."
        return None
