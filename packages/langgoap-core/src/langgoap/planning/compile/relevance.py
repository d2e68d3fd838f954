"""Pick out the actions that a goal may need, at a cost that follows their number.

Guarantee: a plan stays valid, and gets no dearer, when all other actions are taken out of it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter, length_hint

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
    def _writers(self) -> tuple[dict[str, ActionSpec], dict[str, list[ActionSpec]]]:
        """Each key's first writer, and its others. A list for every key would be twice as slow."""
        first: dict[str, ActionSpec] = {}
        others = defaultdict(list)
        for action in self.actions:
            effects = action.effects
            for key in action.fact_keys_set if callable(effects) else effects:
                if first.setdefault(key, action) is not action:
                    others[key].append(action)
        return first, others

    @property
    def changeable(self) -> Collection[str]:
        """The keys that some effect may set."""
        return self._writers[0]

    def writers(self, key: str) -> list[ActionSpec]:
        """The actions whose effects may set `key`."""
        first, others = self._writers
        return [first[key], *others.get(key, ())] if key in first else []

    def setters(self, key: str) -> Mapping[object, Sequence[ActionSpec]]:
        """The writers of `key`, by the value that they give it."""
        if (found := self._by_value.get(key)) is None:
            found = {}
            for action in self.writers(key):
                effects = action.effects
                found.setdefault(_COMPUTED if callable(effects) else effects[key], []).append(
                    action
                )
            if found:
                self._by_value[key] = found
        return found

    def giving(self, key: str, value: object) -> Sequence[ActionSpec]:
        """The actions that may make one fact true."""
        first, others = self._writers
        if key not in others:  # Most keys have one writer, and need no table.
            action = first.get(key)
            if action and (callable(action.effects) or holds(action.effects, key, value)):
                return (action,)
            return ()
        setters = self.setters(key)
        if _COMPUTED in setters:
            return [*setters.get(value, ()), *setters[_COMPUTED]]
        return setters.get(value, ())

    @cached_property
    def _by_first_need(self) -> Mapping[str | None, Sequence[ActionSpec]] | None:
        """`None` unless actions have many effects each, which makes `writers` slow and crowded."""
        effects = sum(map(length_hint, map(attrgetter("effects"), self.actions)))
        if effects <= 5 * len(self.actions):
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


class _Gatherer:
    """Collects, in `found`, the actions that lead to whatever it is asked for."""

    def __init__(
        self, start: State, catalog: Catalog, index: Index, usable: Callable[[ActionSpec], bool]
    ) -> None:
        self.start, self.catalog, self.index, self.usable = start, catalog, index, usable
        self.found: list[ActionSpec] = []
        self._names: set[str] = set()
        self._needs: set[object] = set()

    def gather(self, conditions: State, outputs: Iterable[str], also: Iterable[ActionSpec]) -> None:
        names, queue = self._names, [*also, *self.makers(conditions, outputs)]
        for action in queue:
            if action.name not in names:
                names.add(action.name)
                if self.usable(action):
                    self.found.append(action)
                    # Its own form is the one input that an action never waits for.
                    form = action.human_input_key
                    inputs = self.catalog.dependencies_of(action) if form else action.inputs
                    queue += self.makers(action.preconditions, inputs)

    def makers(self, conditions: State, data: Iterable[str]) -> list[ActionSpec]:
        start, index, seen = self.start, self.index, self._needs
        makers: list[ActionSpec] = []
        for fact in conditions.items():
            if fact not in seen:
                seen.add(fact)
                key, value = fact
                # A fact needs no maker if it is true and nothing can make it false.
                if not (
                    key in start and index.setters(key).keys() <= {value} and holds(start, *fact)
                ):
                    makers += index.giving(key, value)
        for key in data:
            if key not in start and key not in seen:
                seen.add(key)
                makers += (*self.catalog.producers.get(key, ()), *index.writers(key))
        return makers


def relevant(
    start: State,
    route: Route,
    catalog: Catalog,
    index: Index,
    usable: Callable[[ActionSpec], bool],
    watched: Collection[str] = (),
) -> list[ActionSpec]:
    """The usable actions that lead to the route's goals or set a `watched` key, in name order."""
    gatherer = _Gatherer(start, catalog, index, usable)
    for part in route.parts:
        gatherer.gather(part.conditions, part.outputs, ())
    for soft in route.soft_goals:
        gatherer.gather(soft.conditions, (), ())
    for key in watched:
        gatherer.gather({}, (), index.writers(key))
    return sorted(gatherer.found, key=attrgetter("name"))


def held_back(route: Route, catalog: Catalog) -> Mapping[str, int]:
    """The actions that must wait their turn in a series, each with how many parts come first.

    An action that gives what a part asks for waits, unless it also leads to an earlier part.
    """
    if route.held_back is None:
        index, route.held_back = catalog.derived(Index), {}
        givers = {
            action.name
            for part in route.parts[1:]
            for action in _Gatherer({}, catalog, index, bool).makers(part.conditions, part.outputs)
        }
        gatherer = _Gatherer({}, catalog, index, bool)
        for stage, part in enumerate(route.parts if givers else ()):
            known = len(gatherer.found)
            gatherer.gather(part.conditions, part.outputs, ())
            names = [action.name for action in gatherer.found[known:]]
            route.held_back |= {name: stage for name in names if stage and name in givers}
    return route.held_back
