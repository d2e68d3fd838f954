"""Orders steps so that nothing goes stale while it is needed.

Few plans replace a value, so the planner first plans as if none did. The plan is then followed
with the run's own rules, and each stale result that it would use is ruled out for the next try.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from langgoap.grounding.history import fresh
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.task import GroundTask
from langgoap.model.action import ActionSpec
from langgoap.model.goal import GoalSpec, MultiGoal, routes
from langgoap.model.ground import GroundAction, is_id, unscoped
from langgoap.model.values import holds
from langgoap.scheduling.ordering import reads, writes


class Conflict(NamedTuple):
    """An action replaces a key, and so makes a result stale that is needed later."""

    action: str
    key: str
    result: str

    def __str__(self) -> str:
        key, result = unscoped(self.key), unscoped(self.result)
        return (
            f"{self.action!r} replaces {key!r}, which makes {result!r} stale. Only a read_only "
            f"action may fetch it again: mark one so, or say with about= that {result!r} is not "
            f"about {key!r}."
        )


class Review(NamedTuple):
    """A plan's conflicts; and for a step that makes results stale, the steps that used them."""

    conflicts: set[Conflict]
    waits: dict[int, list[int]]


def review(task: GroundTask, steps: Sequence[ActionSpec], grounding: Grounding) -> Review:
    """Follow `steps`, assuming that each output that is written gets a new value."""
    found, known = Review(set(), {}), grounding.known
    if not _replaces_an_argument(task, steps, grounding):
        return found
    provenance, state = known.provenance.copy(), dict(task.start)
    spoilt: dict[str, Conflict] = {}
    readers: dict[str, list[int]] = {}

    def need(keys: Iterable[str]) -> None:
        found.conflicts.update(spoilt[key] for key in keys if key in spoilt)

    for position, action in enumerate(steps):
        need([*action.preconditions, *action.inputs])
        for key in reads(action):
            readers.setdefault(key, []).append(position)
        name = task.stands_for.get(action.name, action.name)
        step = grounding.find(name) or GroundAction(name, action)
        origin = known.origin_of(f"{position}:", step, provenance, state.__contains__)
        provenance.begin(origin)
        effects = {} if callable(action.effects) else action.effects
        results = list(writes(action, task.catalog))
        origin.cautious = [key for key, value in effects.items() if value is False]
        replaced = [
            key
            for key in results
            if key in state
            and not (key in effects and holds(state, key, effects[key]))
            and not (is_id(key) and key in action.inputs)  # an id that is handed back is the same
        ]
        replaced += [
            argument
            for key in replaced
            for user in provenance.users(key)
            for argument in user.about
            if argument != key and key in known.values.sources(argument)
        ]
        if action.read_only:  # no other action runs to renew a result
            spoilt = {key: it for key, it in spoilt.items() if key not in results}
        for key in provenance.finish(origin, results, dict.fromkeys(replaced)):
            spoilt[key] = Conflict(action.name, provenance.stale[key], key)
            found.waits.setdefault(position, []).extend(
                it for it in readers.get(key, ()) if it < position
            )
        state |= dict.fromkeys(results, object()) | dict(effects)
    for route in routes(task.goal):
        need(
            it
            for key in (*route[-1].conditions, *route[-1].outputs)
            for it in known.values.sources(key)
        )
    return found


def _replaces_an_argument(
    task: GroundTask, steps: Sequence[ActionSpec], grounding: Grounding
) -> bool:
    taken, users = set[str](), grounding.known.provenance.users
    present, catalog = set[str](), task.catalog
    for action in steps:
        for key in writes(action, catalog):
            if (key in present or key in task.start) and (key in taken or users(key)):
                return True
            present.add(key)
        taken.update(action.inputs, action.optional_inputs)
        if action.about:
            taken.update(it for key in writes(action, catalog) for it in action.about_of(key) or ())
    return False


def without_conflicts(
    task: GroundTask, conflicts: set[Conflict], grounding: Grounding
) -> GroundTask:
    """`task`, with a fact for each result in conflict that says whether it is fresh."""
    refined, results = task.copy(), {it.result for it in conflicts}
    for key in sorted(results):
        given = f"{key} has been given"
        refined.start |= {
            fresh(key): key in task.start,
            given: key in grounding.known.provenance.holders,
        }
        for action in task.givers(key):
            is_renewal = not (action.read_only or key in reads(action))
            refined.amend(
                action.name, {given: False} if is_renewal else {}, {fresh(key): True, given: True}
            )
    for action, keys in task.takers(results):
        refined.amend(action.name, needs={fresh(key): True for key in keys})
    for conflict in sorted(conflicts):
        refined.amend(conflict.action, gives={fresh(conflict.result): False})

    def asking(part: GoalSpec) -> GoalSpec:
        sources = grounding.known.values.sources
        keys = results.intersection(
            it for key in (*part.conditions, *part.outputs) for it in sources(key)
        )
        return replace(
            part, conditions={**part.conditions, **{fresh(key): True for key in sorted(keys)}}
        )

    goal = task.goal
    if isinstance(goal, MultiGoal) and goal.mode == "sequential":
        refined.goal = replace(goal, goals=[*goal.goals[:-1], asking(goal.goals[-1])])
    else:
        refined.change_goals(asking)
    return refined


def holds_in_every_plan(conflict: Conflict, task: GroundTask, grounding: Grounding) -> bool:
    """Whether the result goes stale whichever steps gave it, so that no plan is lost by it."""
    holders, seen = grounding.known.provenance.holders, set()

    def is_always_about(key: str) -> bool:
        if key in seen or (key in task.start and key not in holders):
            return False
        seen.add(key)
        givers = task.givers(key)
        return bool(givers) and all(
            action.about is None
            and (action.read_only or is_id(conflict.key))
            and (conflict.key in action.inputs or any(map(is_always_about, reads(action))))
            for action in givers
        )

    return is_always_about(conflict.result)
