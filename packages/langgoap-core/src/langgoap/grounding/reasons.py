"""Why there is no plan, or why a subgoal is not reached, in the user's own names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from langgoap.grounding.bookkeeping import in_words
from langgoap.grounding.expansion import Expansion, Instance
from langgoap.grounding.scopes import Grounding
from langgoap.grounding.search import Found, Search
from langgoap.grounding.subgoals import is_reached
from langgoap.model.goal import GoalSpec
from langgoap.model.ground import unscoped
from langgoap.model.plan import Plan
from langgoap.planning import explain, listed
from langgoap.rules.admission import has_happened, why_unmet
from langgoap.scheduling.ordering import writes

_MOST_NOTES = 5


def why_no_plan(search: Search, found: Found) -> list[str]:
    grounding = search.grounding
    if found.conflicts:
        conflicts = sorted(found.conflicts)[:_MOST_NOTES]
        opening = "There is no plan." if found.is_exact else "No plan was found."
        return [grounding.readable(it) for it in (opening, *map(str, conflicts))]
    task = search.task(may_give_up=True, to_explain=True)
    reasons = explain(task.start, task.goal, task.catalog, blacklisted_actions=task.barred).reasons
    text, known = " ".join(reasons), grounding.known
    keys = (*known.provenance.stale, *known.provenance.holders, *known.values.derived)
    named = [key for key in dict.fromkeys(keys) if key in text]
    # A failure that the text does not name may still be the cause, as under a cap.
    names = sorted(known.uses, key=lambda name: repr(name) in text)
    problems = [it.problem for name, it in grounding.expansions.items() if name in text]
    notes = [*filter(None, problems), *_notes(grounding, named, reversed(names), text)]
    return [grounding.readable(in_words(it)) for it in (*reasons, *notes)]


def notes_on_failures(grounding: Grounding) -> Iterator[str]:
    return _notes(grounding, (), reversed(list(grounding.known.uses)))


def _notes(
    grounding: Grounding, keys: Iterable[str], names: Iterable[str], text: str = ""
) -> Iterator[str]:
    """What the run has learnt about some keys, and about some ground actions."""
    known = grounding.known
    yield from islice(filter(None, (why_unmet(key, known) for key in keys)), _MOST_NOTES)

    def note(name: str) -> str | None:
        uses, step = known.uses.get(name, ()), grounding.find(name)
        if uses and uses[-1].ruled_out:
            return f"{name!r} is blacklisted: {uses[-1].ruled_out.rstrip('.')}."
        if step and step.action.single_use and repr(name) in text and any(map(has_happened, uses)):
            return f"{name!r} has run, and may not run again."
        return None

    yield from islice(filter(None, map(note, names)), _MOST_NOTES)


def missing_inputs(plan: Plan, grounding: Grounding) -> Iterator[tuple[int, str, str]]:
    """Each input that nothing before its step gives: the step's position, its action, the key."""
    values, catalog = grounding.known.values, grounding.catalog
    given = {it.name for it in plan.subgoals}
    for position, planned in enumerate(plan.steps):
        if step := grounding.find(planned.name):
            action = step.action
            keys: dict[str, None] = {}
            for name in action.inputs:
                if name != action.human_input_key:
                    keys[step.read_key(name)] = None
            if values.derived:
                read = (*keys, *filter(values.is_computed, step.preconditions))
                keys = dict.fromkeys(it for key in read for it in values.sources(key))
            for key in keys:
                if key not in given and not values.has(key):
                    yield position, action.name, unscoped(key)
            given.update(map(step.write_key, writes(action, catalog)))
    for it in plan.subgoals:
        unmet = set(it.given_up)
        for instance in grounding.expansions[it.name].instances:
            for key in () if (instance.item or 0) in unmet else instance.awaited:
                if key not in given:
                    yield len(plan.steps), it.name, unscoped(key)


class Statuses:
    """Each subgoal's entry in the result: a `status` and a `reason`, or a list of those.

    Args:
        grounding: Where they came from.
        search: Gives a search as the run makes them.
        otherwise: The reason for an item that nothing of its own explains.
    """

    def __init__(
        self, grounding: Grounding, search: Callable[[], Search], otherwise: str | None = None
    ) -> None:
        self._grounding, self._search, self._otherwise = grounding, search, otherwise
        self._of_shape: dict[object, str] = {}
        self.lacking: set[str] = set()  # the inputs that an unmet one needed, and nothing gives

    def of(self, expansion: Expansion) -> object:
        found = [self._status(it, expansion.subgoal.name) for it in expansion.instances]
        return found if expansion.is_list else found[0]

    def _status(self, instance: Instance, name: str) -> dict[str, str | None]:
        if instance.skipped:
            return {"status": "skipped", "reason": "Its `when` is false."}
        if is_reached(instance, self._grounding.known):
            return {"status": "reached", "reason": None}
        return {"status": "unmet", "reason": self._grounding.readable(self._why(instance, name))}

    def _why(self, instance: Instance, name: str) -> str:
        grounding = self._grounding
        notes = " ".join(_notes(grounding, _keys_of(instance, grounding), instance.steps))
        if instance.awaited:
            self.lacking.update(map(unscoped, instance.awaited))
            self.lacking -= {*grounding.catalog.producers, *grounding.subgoals}
            keys = listed([*map(unscoped, instance.awaited)])
            return f"It needs {keys}, which the run did not get. {notes}".strip()
        if reason := instance.problem or notes or self._otherwise:
            return reason
        # With nothing to tell them apart, subgoals of one shape fall short for one reason.
        if (shape := grounding.templates[name]) not in self._of_shape:
            reason = grounding.readable(_why_given_up(instance, self._search(), self.lacking))
            self._of_shape[shape] = re.sub(rf" \({re.escape(name)}(\[\d+])?\)", "", reason)
        return self._of_shape[shape]


def _keys_of(instance: Instance, grounding: Grounding) -> Sequence[str]:
    keys = [*instance.conditions, *instance.outputs.values()]
    for step in filter(None, map(grounding.find, instance.steps)):
        keys += (*step.preconditions, *map(step.read_key, step.action.inputs))
    return list(dict.fromkeys(keys))


def _why_given_up(instance: Instance, search: Search, lacking: set[str]) -> str:
    goal = GoalSpec(instance.conditions, outputs=[*instance.outputs.values()])
    alone = replace(search, goal=replace(goal, capacities=search.goal.goals[-1].capacities))
    found = alone.run()
    if not found.plans:
        return " ".join(why_no_plan(alone, found))
    if needs := {
        key: action for _, action, key in missing_inputs(found.plans[0], search.grounding)
    }:
        lacking.update(needs)
        return " ".join(f"{action!r} needs the input {key!r}." for key, action in needs.items())
    bounds = [it.key for part in search.goal.goals for it in part.bounds if it.hard]
    if not bounds:
        return "It can't be reached together with the rest of the goal."
    return f"The limit on {listed([*dict.fromkeys(bounds)], last=' or ')} leaves no room for it."
