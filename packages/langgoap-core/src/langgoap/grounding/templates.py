"""Which actions and keys are a subgoal's own, and which of its inputs each depends on."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.expression import Expression
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import State

Inputs = frozenset[str]
"""Some of the names that a subgoal has values of its own for."""

NONE: Inputs = frozenset()


class Template:
    """What all subgoals of one shape have in common, whatever their values.

    Attributes:
        toward: Every action that may lead to it, with the inputs that it depends on. One that
            depends on none is shared.
        earned: For each fact, the values that its steps can give from scratch. The host's word
            for any other value, such as `refunded: False`, holds inside the subgoal too.
    """

    def __init__(self, subgoal: Subgoal, catalog: Catalog) -> None:
        self._catalog, self._own = catalog, frozenset(subgoal.own_keys)
        self._of_key: dict[str, Inputs] = {key: frozenset([key]) for key in self._own}
        self._read: set[str] = set()
        self.call = catalog.by_name[subgoal.call] if subgoal.call else None
        actions = self._gather(subgoal)
        self._spread(actions)
        self.toward = [(action, self.of_step(action)) for action in actions]
        self.earned = self._earned(actions)

    def check_inputs_are_read(self, subgoal: Subgoal) -> None:
        """An input that nothing reads would have the steps run on the run's own values."""
        sources = [*subgoal.bind.values(), *subgoal.for_each.values(), subgoal.when]
        expressions = [Expression.of(it) for it in sources if isinstance(it, str) or callable(it)]
        inner = {key for it in expressions for key in it.keys if key not in subgoal.bind}
        for key in subgoal.own_keys:
            if key not in self._read and key not in inner:
                raise DefinitionError(
                    f"Subgoal {subgoal.name!r}: no step toward it reads {key!r}."
                    f"{did_you_mean(key, self._read - self._own)}"
                )

    def of_key(self, key: str) -> Inputs:
        """The inputs that a key depends on."""
        if key not in self._own and (condition := self._catalog.conditions.get(key)):
            return self.of_keys(condition.keys)
        return self._of_key.get(key, NONE)

    def of_keys(self, keys: Iterable[str]) -> Inputs:
        return NONE.union(*map(self.of_key, keys))

    def of_result(self, action: ActionSpec, key: str) -> Inputs:
        """The inputs that one of an action's facts or outputs is about."""
        if (about := action.about_of(key)) is None:
            return self.of_keys(self.keys_read(action))
        return self.of_keys(it for name in about for it in action.keys_for(name))

    def of_step(self, action: ActionSpec) -> Inputs:
        written = [key for key in self.keys_written(action) if key not in self._own]
        about = (self.of_result(action, key) for key in written)
        return self.of_keys([*self.keys_read(action), *written]).union(*about)

    def keys_read(self, action: ActionSpec) -> Iterator[str]:
        for name in action.argument_types:
            yield from action.keys_for(name)
        for name in action.preconditions:
            yield from self._through_conditions(name, action)

    def keys_written(self, action: ActionSpec) -> list[str]:
        return [*action.fact_keys_set, *self._catalog.outputs_of(action)]

    def _through_conditions(self, key: str, action: ActionSpec | None = None) -> Iterator[str]:
        """The keys behind a precondition. A condition sees the bound arguments of its action."""
        if condition := self._catalog.conditions.get(key):
            for inner in condition.keys:
                yield from self._through_conditions(inner, action)
        else:
            yield from action.keys_for(key) if action else (key,)

    def _gather(self, subgoal: Subgoal) -> list[ActionSpec]:
        """Backward from what it asks for. Its own inputs stand in for any action's output."""
        catalog, found = self._catalog, {}
        queue = [self.call] if self.call else self._givers(subgoal.conditions, subgoal.outputs)
        for action in queue:
            if action.name not in found:
                found[action.name] = action
                self._read.update(self.keys_read(action), *self._abouts(action))
                fetched = [
                    it for it in action.argument_types if it in action.inputs or it in action.bind
                ]
                data = [key for name in fetched for key in action.keys_for(name)]
                queue += self._givers(action.preconditions, data, action)
        return [catalog.by_name[name] for name in reversed(found)]

    def _abouts(self, action: ActionSpec) -> Iterator[Collection[str]]:
        return (action.about_of(key) or () for key in self.keys_written(action))

    def _givers(
        self, facts: State, data: Iterable[str], action: ActionSpec | None = None
    ) -> list[ActionSpec]:
        catalog, givers, keys = self._catalog, [], list(data)
        for key, value in facts.items():
            if key in catalog.conditions:
                keys += self._through_conditions(key, action)
            elif key not in self._own:
                setters = catalog.setters.get(key, ())
                givers += [it for it in setters if callable(it.effects) or it.effects[key] == value]
        for key in keys:
            if key not in self._own:
                givers += (*catalog.producers.get(key, ()), *catalog.setters.get(key, ()))
        self._read.update(facts, keys)
        return givers

    def _spread(self, actions: list[ActionSpec]) -> None:
        """A key that is read depends on whatever any of its givers' results are about."""
        grew = True
        while grew:
            grew = False
            for action in actions:
                for key in self.keys_written(action):
                    if key in self._read and key not in self._own:
                        inputs = self.of_key(key) | self.of_result(action, key)
                        grew |= inputs != self.of_key(key)
                        self._of_key[key] = inputs

    def _earned(self, actions: list[ActionSpec]) -> dict[str, list[Any]]:
        earned: dict[str, list[Any]] = {}

        def is_reached(key: str, value: object) -> bool:
            is_own_fact = key in self._of_key and self._of_key[key] and key not in self._own
            return not is_own_fact or value in earned.get(key, ())

        waiting = [it for it in actions if not callable(it.effects)]
        while ready := [it for it in waiting if all(map(is_reached, *_columns(it.preconditions)))]:
            for action in ready:
                for key, value in action.effects_in({}).items():
                    earned.setdefault(key, []).append(value)
            names = {it.name for it in ready}
            waiting = [it for it in waiting if it.name not in names]
        return earned


def _columns(state: State) -> tuple[Iterable[str], Iterable[Any]]:
    return state.keys(), state.values()
