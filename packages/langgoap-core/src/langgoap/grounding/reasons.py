"""Why there is no plan, or why a subgoal is not reached, in the user's own names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from langgoap.grounding.scopes import Expansion, Grounding, Instance
from langgoap.grounding.search import Found, Search
from langgoap.grounding.subgoals import is_reached
from langgoap.model.goal import GoalSpec
from langgoap.model.ground import unscoped
from langgoap.model.plan import Plan
from langgoap.planning import explain
from langgoap.rules.admission import has_happened, why_unmet

_MOST_NOTES = 5


def why_no_plan(search: Search, found: Found) -> list[str]:
    grounding = search.grounding
    if found.conflicts:
        conflicts = sorted(found.conflicts)[:_MOST_NOTES]
        return [grounding.readable(it) for it in ("There is no plan.", *map(str, conflicts))]
    task = search.task(may_give_up=True, may_retry=False)
    reasons = explain(task.start, task.goal, task.catalog, blacklisted_actions=task.barred).reasons
    text, known = " ".join(reasons), grounding.known
    keys = (*known.provenance.stale, *known.provenance.holders, *known.values.derived)
    named = [key for key in dict.fromkeys(keys) if key in text]
    # A failure that the text does not name may still be the cause, as under a cap.
    names = sorted(known.uses, key=lambda name: repr(name) in text)
    problems = [it.problem for name, it in grounding.expansions.items() if name in text]
    notes = [*filter(None, problems), *_notes(grounding, named, reversed(names), text)]
    return [grounding.readable(it) for it in (*reasons, *notes)]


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
            names = [it for it in action.inputs if it != action.human_input_key]
            keys = [
                *map(step.read_key, names),
                *(it for it in step.preconditions if values.is_computed(it)),
            ]
            for key in dict.fromkeys(it for read in keys for it in values.sources(read)):
                if key not in given and not values.has(key):
                    yield position, action.name, unscoped(key)
            given.update(map(step.write_key, (*action.fact_keys_set, *catalog.outputs_of(action))))
    for it in plan.subgoals:
        for key in grounding.expansions[it.name].awaited:
            if key not in given:
                yield len(plan.steps), it.name, key


def statuses(
    expansion: Expansion, grounding: Grounding, search: Callable[[], Search], otherwise: str | None
) -> object:
    """A subgoal's entry in the result: a `status` and a `reason`, or a list of those.

    Args:
        expansion: The subgoal.
        grounding: Where it came from.
        search: Gives a search as the run makes them.
        otherwise: The reason for an item that nothing of its own explains.
    """
    subgoal = expansion.subgoal
    skipped = {"status": "skipped", "reason": "Its `when` is false."}
    if expansion.skipped:
        return skipped
    if expansion.problem or expansion.awaited:
        awaited = f"It needs {', '.join(map(repr, expansion.awaited))}, which the run did not get."
        return {"status": "unmet", "reason": expansion.problem or awaited}
    found: list[object] = []
    for it in expansion.instances:
        if it.skipped or is_reached(it, grounding.known):
            found.append(skipped if it.skipped else {"status": "reached", "reason": None})
            continue
        reason = " ".join(_notes(grounding, _keys_of(it, grounding), it.steps))
        if not reason:
            reason = otherwise = otherwise or _why_given_up(it, search())
        found.append({"status": "unmet", "reason": grounding.readable(reason)})
    return found if subgoal.for_each else found[0]


def _keys_of(instance: Instance, grounding: Grounding) -> Sequence[str]:
    keys = [*instance.conditions, *instance.outputs.values()]
    for step in filter(None, map(grounding.find, instance.steps)):
        keys += (*step.preconditions, *map(step.read_key, step.action.inputs))
    return list(dict.fromkeys(keys))


def _why_given_up(instance: Instance, search: Search) -> str:
    goal = GoalSpec(instance.conditions, outputs=[*instance.outputs.values()])
    alone = replace(search, goal=replace(goal, capacities=search.goal.goals[-1].capacities))
    found = alone.run()
    if not found.plans:
        return " ".join(why_no_plan(alone, found))
    for _, action, key in missing_inputs(found.plans[0], search.grounding):
        return f"{action!r} needs the input {key!r}."
    return "The limits leave no room for it."
