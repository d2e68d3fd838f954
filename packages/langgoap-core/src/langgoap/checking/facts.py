"""The facts that nothing sets, and the actions that can never run."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any, TypeAlias

from langgoap.checking.report import Finding
from langgoap.checking.spelling import Spellings
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.goal import Goal
from langgoap.model.values import State
from langgoap.planning import listed

Need: TypeAlias = tuple[str, Any]
"""A key, and the value that it must have."""

_ANY = object()


class Facts:
    """Where each precondition may come from. A fact, once had, is taken to last.

    Args:
        catalog: The definitions.
        given: The keys that the host is known to give. Another run may have other values there.
        is_open: Whether it may give others too.
    """

    def __init__(self, catalog: Catalog, given: Collection[str], *, is_open: bool) -> None:
        self._catalog, self._given, self.is_open = catalog, given, is_open
        self._takers: dict[Need, list[str]] = {}
        self._givers: dict[Need, list[str]] = {}
        self._values: dict[str, dict[Any, None]] = {}
        self._showing: dict[str, list[str]] = {}
        for action in catalog:
            for need in action.preconditions.items():
                self._takers.setdefault(need, []).append(action.name)
            for key, value in _declared(action):
                if action.preconditions.get(key, _ANY) != value or value is _ANY:
                    self._givers.setdefault((key, value), []).append(action.name)
                    self._values.setdefault(key, {})[value] = None
                    # A result may show another value than the declared one, as a check's does.
                    if action.read_only or action.execute or action.aexecute or value is False:
                        self._showing.setdefault(key, []).append(action.name)
        self._unset = [
            it for it in self._takers if not (self._declarers(it) or self._is_computed(it))
        ]

    def _declarers(self, need: Need) -> list[str]:
        key, value = need
        writers = [it.name for it in self._catalog.producers.get(key, ())]
        if value is _ANY:
            return [*writers, *(it.name for it in self._catalog.setters.get(key, ()))]
        return [*self._givers.get(need, ()), *self._givers.get((key, _ANY), ()), *writers]

    def _is_computed(self, need: Need) -> bool:
        key, value = need
        is_condition = key in self._catalog.conditions and value in (True, False)
        return is_condition or key in self._catalog.offered

    def _shown_by(self, key: str) -> list[str]:
        """The actions whose results may give `key` any value, and that don't wait for it."""
        actions = self._catalog.by_name
        return [it for it in self._showing.get(key, ()) if key not in actions[it].preconditions]

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings([*self._values, *self._catalog.conditions])

    def _meant(self, need: Need) -> str | None:
        """The fact or the value that an action sets, and that this one is a misspelling of."""
        key, value = need
        if key in self._given:
            return None
        if key not in self._values:
            return self._spellings.meant_by(key)
        values = (it for it in self._values[key] if isinstance(it, str))
        return Spellings(values).meant_by(value) if isinstance(value, str) else None

    def _is_hosts(self, need: Need) -> bool:
        """Whether the host's state may be where it comes from."""
        key = need[0]
        if key in self._catalog.conditions:
            return False
        if key in self._given or not self.is_open:
            return key in self._given
        if self._declarers(need):  # a door that is opened and closed starts as one or the other
            return len(self._values.get(key, ())) > 1
        return not self._meant(need)

    def assumed(self, goal: Goal) -> State:
        """The facts that only the host could give, each as the first to need it wants it."""
        # A goal that asks for a `True` which nothing sets has a slip in it, and is no guard.
        guards = [it for part in goal.goals for it in part.conditions.items() if it[1] is False]
        return {
            key: value
            for key, value in reversed([*self._unset, *guards])
            if key not in self._given and self._is_hosts((key, value))
            if not self._declarers((key, value)) and (value is False or not self._shown_by(key))
        }

    def has_other_starts(self, assumed: State) -> bool:
        """Whether the host may give a precondition that is not among these."""
        return any(
            key not in self._given and assumed.get(key, _ANY) != value
            for key, value in filter(self._is_hosts, self._takers)
            if key in assumed or key not in self._showing or self._declarers((key, value))
        )

    def findings(self) -> Iterator[Finding]:
        yield from filter(None, map(self._on_unset, self._unset))
        stuck = self._stuck(lambda action: list(action.preconditions.items()))
        # The goal may bring data that an action also gives, so that is no mistake of the list's.
        starved = stuck if self.is_open else self._stuck(self._needs_with_data)
        for name, need in (starved | stuck).items():
            if declarers := self._declarers(need):
                why = f"which only {listed(declarers)} would give, and that can never run either"
            else:
                why = "which nothing sets"
            wanted = f"the input {need[0]!r}" if need[1] is _ANY else _words(need)
            message = f"{name!r} can never run: it needs {wanted}, {why}."
            yield Finding("never_runs", name in stuck, message, need[0], (name,))

    def _on_unset(self, need: Need) -> Finding | None:
        key, takers = need[0], self._takers[need]
        is_mistake, opening = True, f"No action sets {_words(need)}, for {listed(takers)}"
        if key in self._catalog.conditions:
            ending = ". A condition is True or False."
        elif meant := self._meant(need):
            ending = f". Did you mean {meant!r}?"
        elif key in self._given:
            return None
        elif showing := self._shown_by(key):
            is_mistake, ending = False, f". The state, or a result of {listed(showing)}, must."
        elif self.is_open:
            is_mistake, ending = False, ". The state must give it."
        else:
            ending = ", and it is not in the state."
        return Finding("unset_fact", is_mistake, opening + ending, key, tuple(takers))

    def _needs_with_data(self, action: ActionSpec) -> list[Need]:
        data = [(key, _ANY) for key in self._catalog.dependencies_of(action)]
        return [*action.preconditions.items(), *(it for it in data if it[0] not in action.bind)]

    def _stuck(self, needs_of: Callable[[ActionSpec], list[Need]]) -> dict[str, Need]:
        """The actions that are never reached, each with a need that stops it."""
        catalog, lacking = self._catalog, dict[str, dict[Need, None]]()
        waiting: dict[str, dict[Any, list[str]]] = {}
        for action in catalog:
            lacking[action.name] = dict.fromkeys(filter(self._is_earned, needs_of(action)))
            for key, value in lacking[action.name]:
                waiting.setdefault(key, {}).setdefault(value, []).append(action.name)
        showing = {(name, key) for key, names in self._showing.items() for name in names}
        queue = [name for name, needs in lacking.items() if not needs]
        for name in queue:
            action = catalog.by_name[name]
            for key, given in (
                *_declared(action),
                *((it, _ANY) for it in catalog.outputs_of(action)),
            ):
                wanted = waiting.get(key, {})
                is_open = given is _ANY or (name, key) in showing
                for value in list(wanted) if is_open else (given, _ANY):
                    if is_open and not self._declarers((key, value)) and self._meant((key, value)):
                        continue
                    for taker in wanted.pop(value, ()):
                        del lacking[taker][key, value]
                        queue += [] if lacking[taker] else [taker]
        return {name: next(iter(needs)) for name, needs in lacking.items() if needs}

    def _is_earned(self, need: Need) -> bool:
        return not (self._is_hosts(need) or self._is_computed(need))


def _declared(action: ActionSpec) -> list[Need]:
    if callable(action.effects):
        return [(key, _ANY) for key in action.fact_keys_set]
    return list(action.effects.items())


def _words(need: Need) -> str:
    return f"{need[0]} = {need[1]!r}"
