"""Pick out the actions that a goal may need, at a cost that follows their number.

Guarantee: a plan stays valid, and gets no dearer, when all other actions are taken out of it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.values import State, holds
from langgoap.planning.route import Route

_COMPUTED = object()
"""Stands for the value of a callable effect."""


class Index:
    """Actions by what they set and need. Each part is built on first use and only added to, so
    threads that race build the same thing twice, at worst."""

    def __init__(self, actions: Sequence[ActionSpec]) -> None:
        self.actions = actions
        self._by_value: dict[str, dict[object, list[ActionSpec]]] = {}

    @cached_property
    def writers(self) -> Mapping[str, Sequence[ActionSpec]]:
        """For each key, the actions whose effects may set it."""
        found = defaultdict(list)
        for action in self.actions:
            effects = action.effects
            for key in action.fact_keys_set if callable(effects) else effects:
                found[key].append(action)
        return found

    def setters(self, key: str) -> Mapping[object, Sequence[ActionSpec]]:
        """The writers of `key`, by the value that they give it."""
        if (found := self._by_value.get(key)) is None:
            found = {}
            for action in self.writers.get(key, ()):
                value = _COMPUTED if callable(action.effects) else action.effects[key]
                found.setdefault(value, []).append(action)
            if found:
                self._by_value[key] = found
        return found

    def giving(self, key: str, value: object) -> list[ActionSpec]:
        """The actions that may make one fact true."""
        setters = self.setters(key)
        return [*setters.get(value, ()), *setters.get(_COMPUTED, ())]

    @cached_property
    def _by_first_need(self) -> Mapping[str | None, Sequence[ActionSpec]] | None:
        """`None` unless actions have many effects each, which makes `writers` slow and crowded."""
        sample = self.actions[:: len(self.actions) // 32 + 1]
        if sum(len(it.fact_keys_set) for it in sample) <= 5 * len(sample):
            return None
        found = defaultdict(list)
        for action in self.actions:
            found[next(iter(action.preconditions), None)].append(action)
        return found

    def narrowed(self, start: State) -> "Index":
        """An index of the actions whose keys can all come to be set, if they are few; or this."""
        if (watching := self._by_first_need) is None:
            return self
        keys: list[str | None] = [None, *start]
        seen, reached = set(keys), []
        waiting = defaultdict[str | None, list[ActionSpec]](list)
        for key in keys:
            for action in (*watching.get(key, ()), *waiting.pop(key, ())):
                for need in action.preconditions:
                    if need not in seen:
                        waiting[need].append(action)
                        break
                else:
                    reached.append(action)
                    keys += [it for it in action.fact_keys_set if it not in seen]
                    seen.update(action.fact_keys_set)
            if len(reached) > 200 + len(self.actions) // 10:
                return self
        return Index(reached)


def relevant(
    start: State,
    route: Route,
    catalog: Catalog,
    index: Index,
    usable: Callable[[ActionSpec], bool],
    watched: Collection[str] = (),
) -> list[ActionSpec]:
    """The usable actions that lead to the route's goals or set a `watched` key, in name order."""
    found: dict[str, ActionSpec] = {}
    wanted: list[Iterable[tuple[str, Any]]] = []
    seen: set[object] = set()
    outputs: list[str] = []

    def take(actions: Iterable[ActionSpec]) -> None:
        for action in actions:
            if action.name not in found and usable(action):
                found[action.name] = action
                wanted.append(action.preconditions.items())
                if action.inputs:
                    outputs.extend(catalog.dependencies_of(action))

    for part in route.parts:
        wanted.append(part.conditions.items())
        outputs += part.outputs
    wanted += [soft.conditions.items() for soft in route.soft_goals]
    for key in watched:
        take(index.writers.get(key, ()))
    while wanted or outputs:
        if not wanted:
            if (key := outputs.pop()) not in start and key not in seen:
                seen.add(key)
                take((*catalog.producers.get(key, ()), *index.writers.get(key, ())))
            continue
        for fact in wanted.pop():
            if fact not in seen:
                seen.add(fact)
                key, value = fact
                setters = index.setters(key)
                if len(setters) == 1 and value in setters and holds(start, key, value):
                    continue  # It is true, and nothing can make it false.
                take(index.giving(key, value))
    return sorted(found.values(), key=attrgetter("name"))
