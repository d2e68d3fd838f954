"""Why there is no plan, or why the plan is what it is.

The text reaches models and remote callers. So it quotes names, keys and the values that definitions
declare, and never a value from the state.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec, Maximize, Minimize, Objective
from langgoap.model.errors import PlanningLimitError, did_you_mean
from langgoap.model.goal import Goal, GoalSpec, MultiGoal, map_goals
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning.compile.problem import Problem
from langgoap.planning.effort import WORK_LIMIT, Effort
from langgoap.planning.explanation.gaps import gaps, listed
from langgoap.planning.planner import best_plan, plan
from langgoap.planning.replay import describe, quantity
from langgoap.planning.route import Route

_THROUGH = "<the action in question has run>"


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
    start: State,
    goal: Goal | State,
    actions: Iterable[ActionSpec],
    action: str | ActionSpec | None = None,
    *,
    blacklisted_actions: Collection[str] | None = None,
) -> Explanation:
    """Say what the best plan is, or name the cause of there being none.

    Args:
        start: The world state.
        goal: A goal, or its JSON form.
        actions: What can be done.
        action: Also say why this action was picked, or what the best plan through it would cost.
        blacklisted_actions: Names of actions to leave out.

    Raises:
        DefinitionError: If no action has that name.
    """
    catalog = Catalog.of(actions)
    goal = catalog.check_goal(goal)
    name = action.name if isinstance(action, ActionSpec) else action
    if name is not None:
        catalog.named(name)
    try:
        found = plan(start, goal, catalog, blacklisted_actions)
    except PlanningLimitError as error:
        return Explanation(None, (str(error),))
    case = _Case(
        catalog.start_state(start, goal), goal, catalog, frozenset(blacklisted_actions or ())
    )
    if found is None:
        return Explanation(None, tuple(case.why_none()))
    about = case.why(catalog.by_name[name], found) if name else ()
    return Explanation(found, (*case.summary(found), *about))


def _steps(found: Plan) -> str:
    return listed(found.action_names, most=12, last=", then ")


def _worth(found: Plan) -> str:
    values = found.metadata.csp.objective_values if found.metadata.csp else {}
    sums = [f"{name} {value:.12g}" for name, value in values.items()]
    return f"{found.total_cost:.12g}" + (f" (with {', '.join(sums)})" if sums else "")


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

    def summary(self, found: Plan) -> Iterator[str]:
        if found.actions:
            best = "The best plan" if found.optimal else "The best plan found within the work limit"
            yield f"{best} is {_steps(found)}, at a cost of {_worth(found)}."
        else:
            yield "The goal already holds, so the plan is empty."
        present, missing = set(self.start), []
        for action in found.actions:
            present.update([action.human_input_key or ""])
            missing += [(action.name, key) for key in action.inputs if key not in present]
            present.update(action.fact_keys_set, self.catalog.outputs_of(action))
        for name, key in missing[:3]:
            yield (
                f"{name!r} needs the input {key!r}, which is not in the state and which no "
                f"earlier step writes.{did_you_mean(key, self.start)}"
            )

    def why(self, action: ActionSpec, found: Plan) -> Iterator[str]:
        name = action.name
        with suppress(PlanningLimitError):
            if name in self.blacklisted:
                yield f"{name!r} is blacklisted."
            elif name in found.action_names:
                yield self._purpose(action, found)
                other = replace(self, blacklisted=self.blacklisted | {name}).plan()
                if other is None:
                    yield "There is no plan without it."
                else:
                    yield f"Without it, the best plan is {_steps(other)}, at {_worth(other)}."
            else:
                yield f"{name!r} is not in the plan."
                yield from self._through(action)

    def _purpose(self, action: ActionSpec, found: Plan) -> str:
        gives = {*action.fact_keys_set, *self.catalog.outputs_of(action)}
        later = found.actions[found.action_names.index(action.name) + 1 :]
        needs = [(repr(it.name), [*it.preconditions, *it.inputs]) for it in later]
        for part in self.goal.goals:
            needs.append(("the goal", [*part.conditions, *part.outputs]))
            needs += [("a soft goal", list(soft.conditions)) for soft in part.soft_goals]
        for who, keys in needs:
            if shared := [key for key in keys if key in gives]:
                return f"{action.name!r} was picked because {who} needs {listed(shared)}."
        return f"{action.name!r} was picked because it changes what a later step costs or does."

    def _through(self, action: ActionSpec) -> Iterator[str]:
        last = self.goal.goals[-1] if len(Route.all_of(self.goal)) == 1 else None

        def marked(part: GoalSpec) -> GoalSpec:
            return (
                replace(part, outputs=(*part.outputs, _THROUGH)) if last in (part, None) else part
            )

        case = self.changing([replace(action, outputs=(*action.outputs, _THROUGH))])
        case = replace(case, goal=map_goals(self.goal, marked))
        if other := case.plan():
            yield f"The best plan through it is {_steps(other)}, at a cost of {_worth(other)}."
        else:
            yield "No plan can hold it."
            for cause in list(case.why_none())[1:]:
                yield cause.replace(f"The goal needs the output {_THROUGH!r} from", "It takes")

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
