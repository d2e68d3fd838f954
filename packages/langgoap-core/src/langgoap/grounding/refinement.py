"""Plans in which nothing goes stale while it is needed.

Few plans replace a value, so the planner first plans as if none did. Each stale result that the
plan would use is then ruled out, by a fact that says whether it is fresh, and it plans again. That
is quick, but may rule out too much. So unless the answer is sure to be the best, a small task is
searched once more, with all that is known of freshness as a part of the state.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from langgoap.grounding.freshness import Conflict, Review, Trace, review
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask, with_effects
from langgoap.model.action import ActionSpec
from langgoap.model.errors import PlanningLimitError
from langgoap.model.goal import GoalSpec, facts_named_in, outputs_of
from langgoap.model.ground import is_id
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning import build_plan
from langgoap.planning.route import Route
from langgoap.scheduling.ordering import reads, writes

_MOST_ACTIONS = 64  # for the exact search, in which each action reports on every key
_MOST_MOVES = 4_000  # of that search, which is about a second's worth
_TRACE = "<trace>"


class Refined(NamedTuple):
    """Plans that use no stale result, each with its review.

    Attributes:
        conflicts: What had to be planned around.
        is_exact: Whether no plan was lost by that.
    """

    plans: Sequence[Plan]
    reviews: Sequence[Review]
    conflicts: Collection[Conflict] = ()
    is_exact: bool = True


def refine(
    task: GroundTask, solve: Callable[[GroundTask], Sequence[Plan]], grounding: Grounding
) -> Refined:
    """What `solve` finds for `task`, once stale results count for nothing."""

    def reviews(plans: Iterable[Plan]) -> list[Review]:
        return [review(task, [task[it.name] for it in plan.actions], grounding) for plan in plans]

    plans = first = solve(task)
    last, conflicts = reviews(plans), set[Conflict]()
    while new := {it for seen in last for it in seen.conflicts} - conflicts:
        conflicts |= new
        last = reviews(plans := solve(_without_conflicts(task, conflicts, grounding)))
    if (
        [it.score for it in plans] == [it.score for it in first]
        or (plans and not plans[0].optimal)
        or all(_holds_in_every_plan(it, task, grounding) for it in conflicts)
    ):
        return Refined(plans, last, conflicts)
    if traced := _with_trace(task, grounding):
        with suppress(PlanningLimitError):
            exact = solve(traced)
            if all(it.optimal for it in exact) or not plans:
                exact = [_as_plan_of(task, it) for it in exact]
                return Refined(exact, reviews(exact), conflicts)
    bound = first[0].lower_bound
    plans = [replace(it, optimal=False, lower_bound=min(it.lower_bound, bound)) for it in plans]
    return Refined(plans, last, conflicts, is_exact=False)


def _fresh(key: str) -> str:
    return f"<{key} is fresh>"


def _ask_for_fresh(
    refined: GroundTask, task: GroundTask, keys: set[str], grounding: Grounding
) -> None:
    """Have each action and goal that needs one of these keys need it fresh."""

    def fresh(needed: Iterable[str]) -> State:
        sources = (it for key in needed for it in grounding.known.values.sources(key))
        return {_fresh(key): True for key in sources if key in keys}

    def asking(part: GoalSpec) -> GoalSpec:
        wishes = [
            replace(it, conditions={**it.conditions, **fresh(it.conditions)})
            for it in part.soft_goals
        ]
        return replace(part, conditions={**part.conditions, **fresh(part.keys)}, soft_goals=wishes)

    for action, needed in task.takers(keys):
        refined.amend(action.name, needs=fresh(needed))
    refined.change_goals(asking)


def _without_conflicts(
    task: GroundTask, conflicts: set[Conflict], grounding: Grounding
) -> GroundTask:
    """`task`, in which each conflict's action makes its result stale, whatever gave that."""
    refined, results = task.copy(), {it.result for it in conflicts}
    for key in sorted(results):
        given, is_held = f"<{key} has been given>", key in grounding.known.provenance.holders
        refined.start |= {_fresh(key): key in task.start, given: is_held}
        for action in task.givers(key):
            may_renew = action.read_only or key in (*action.preconditions, *action.inputs)
            needs = {} if may_renew else {given: False}
            refined.amend(action.name, needs, gives={_fresh(key): True, given: True})
    _ask_for_fresh(refined, task, results, grounding)
    for conflict in sorted(conflicts):
        refined.amend(conflict.action, gives={_fresh(conflict.result): False})
    return refined


def _holds_in_every_plan(conflict: Conflict, task: GroundTask, grounding: Grounding) -> bool:
    """Whether the result goes stale whichever steps gave it, so that no plan is lost by it."""
    holders, seen = grounding.known.provenance.holders, set()

    def is_always_about(key: str) -> bool:
        if key in seen or (key in task.start and key not in holders):
            return False
        seen.add(key)
        return bool(givers := task.givers(key)) and all(
            it.about is None
            and it.read_only
            and conflict.key not in writes(it, task.catalog)
            and (
                conflict.key in it.inputs
                or any(map(is_always_about, (*it.preconditions, *it.inputs)))
            )
            for it in givers
        )

    action = task[conflict.action]
    is_handed_back = is_id(conflict.key) and conflict.key in action.inputs
    return (
        conflict.key in action.outputs and not is_handed_back and is_always_about(conflict.result)
    )


def _with_trace(task: GroundTask, grounding: Grounding) -> GroundTask | None:
    """`task`, with a `Trace` in its state, if it is small enough.

    Its actions then run one at a time and all give the same keys, which would change what a
    deadline or a series of goals allows.
    """
    actions = _leading_to_goal(task)
    if len(actions) > _MOST_ACTIONS or any(
        it.timed or len(it.parts) > 1 for it in Route.all_of(task.goal)
    ):
        return None
    keys = {key for it in actions for key in writes(it, task.catalog)}
    keys.update(key for key in grounding.known.provenance.holders if key in task.start)
    facts = {key: _fresh(key) for key in sorted(keys)}
    traces, numbers, moves = (
        [Trace(task, grounding)],
        dict[Hashable, int](),
        dict[Hashable, State](),
    )

    def move(action: ActionSpec, state: State, effects: State) -> State:
        if (place := (state[_TRACE], action.name)) not in moves:
            if len(moves) >= _MOST_MOVES:
                raise PlanningLimitError("There are too many orders of these steps.")
            (trace := traces[place[0]].copy()).take(action)
            if (number := numbers.setdefault(trace.summary(), len(traces))) == len(traces):
                traces.append(trace)
            moves[place] = {
                _TRACE: number,
                **{it: key not in trace.spoilt for key, it in facts.items()},
            }
        return {**effects, **moves[place]}

    traced = task.copy()
    traced.start |= {_TRACE: 0, **dict.fromkeys(facts.values(), True)}
    traced.barred.update(task.catalog.by_name.keys() - {it.name for it in actions})
    for it in actions:
        traced.put(with_effects(it, partial(move, it), [_TRACE, *facts.values()], reads_state=True))
    _ask_for_fresh(traced, task, keys, grounding)
    return traced


def _leading_to_goal(task: GroundTask) -> Sequence[ActionSpec]:
    keys = list(seen := facts_named_in(task.goal) | outputs_of(task.goal))
    found: dict[str, ActionSpec] = {}
    for key in keys:
        for action in task.givers(key):
            if callable(action.cost) or callable(action.effects):  # it may read any key
                return task.catalog
            found[action.name] = action
            keys += (new := set(reads(action)) - seen)
            seen |= new
    return list(found.values())


def _as_plan_of(task: GroundTask, plan: Plan) -> Plan:
    """A plan for the task with a trace, with its steps free to overlap again."""
    steps = [task[it.name] for it in plan.actions]
    plain = build_plan(task.start, task.goal, task.catalog, steps, optimal=plan.optimal)
    return replace(plain, score=plan.score, lower_bound=plan.lower_bound)
