"""The part of a large catalog that a goal may need, so that a plan does not copy the rest."""

from collections.abc import Iterable, Sequence

from langgoap.grounding.scopes import Grounding
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.goal import Goal, facts_named_in, outputs_of

_SMALL = 100  # actions; copying so few costs no more than picking among them


def relevant(goal: Goal, grounding: Grounding, catalog: Catalog) -> Sequence[ActionSpec]:
    """The actions that give what the goal or a subgoal reads, whatever the value, and so on."""
    if len(catalog) <= _SMALL:
        return catalog
    read = [it.read for it in set(grounding.templates.values())]
    keys = list(seen := facts_named_in(goal).union(outputs_of(goal), *read))
    found: dict[str, ActionSpec] = {}
    for key in keys:
        needs = [*catalog.conditions[key].keys] if key in catalog.conditions else []
        for action in (*catalog.producers.get(key, ()), *catalog.setters.get(key, ())):
            if action.name not in found:
                found[action.name] = action
                needs += action.preconditions
                needs += [it for name in action.argument_types for it in action.keys_for(name)]
        keys += (new := set(needs) - seen)
        seen |= new
    calls = (it.call for it in grounding.templates.values() if it.call)
    if any(callable(it.cost) or callable(it.effects) for it in (*found.values(), *calls)):
        return catalog  # a function of the state may read any key
    found |= {it.name: it for it in catalog.derived(_declaring)}
    return [found[name] for name in sorted(found)]


def _declaring(catalog: Catalog) -> Iterable[ActionSpec]:
    """An action for each resource and capacity, since a goal may name only declared ones."""
    resources = {key: it for it in catalog for key in it.resources}
    capacities = {key: it for it in catalog for key in it.uses}
    return [*resources.values(), *capacities.values()]
