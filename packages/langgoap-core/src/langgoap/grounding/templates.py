"""Which actions and keys are a subgoal's own, and which of its inputs each depends on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.expression import Expression, keys_of
from langgoap.model.ground import Derived, is_id
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import EMPTY, State, is_fact_value
from langgoap.rules.values import ABSENT
from langgoap.scheduling.ordering import writes

Inputs = frozenset[str]
"""Some of the names that a subgoal has values of its own for."""

NONE: Inputs = frozenset()

_MOST_TEMPLATES = 1024  # a served catalog meets new shapes for as long as it runs


class Pattern(NamedTuple):
    """An action that may lead to a subgoal.

    Attributes:
        inputs: Those that it depends on. With none, it is shared.
        reads: The subgoal's own keys that it reads.
        writes: Those that it writes.
        unread: Its results that nothing toward the subgoal reads, each with what it is about.
        surely: The inputs that its call depends on, whichever steps come before it.
        may_differ: Whether some of those steps would make it depend on more.
    """

    action: ActionSpec
    inputs: Inputs = NONE
    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    unread: Mapping[str, Inputs] = EMPTY
    surely: Inputs = NONE
    may_differ: bool = False


def template_of(subgoal: Subgoal, catalog: Catalog) -> "Template":
    """Subgoals that differ only in their values have one template."""
    templates = catalog.derived(_no_templates)
    shape = (
        (*subgoal.conditions.items(),),
        subgoal.outputs,
        subgoal.call,
        (*subgoal.inputs,),
        *(_keys_by_name(it) for it in (subgoal.bind, subgoal.for_each)),
        keys_of(subgoal.when),
    )
    if (found := templates.get(shape)) is None:
        if len(templates) >= _MOST_TEMPLATES:
            templates.clear()
        found = templates[shape] = Template(subgoal, catalog)
    return found


def _no_templates(catalog: Catalog) -> dict[object, "Template"]:
    return {}


def _keys_by_name(sources: State) -> tuple[object, ...]:
    return tuple([(name, keys_of(it)) for name, it in sources.items()])


class Template:
    """What all subgoals of one shape have in common.

    Attributes:
        patterns: Every action that may lead to it, or to what its expressions read.
        read: Every key that it, or one of those, reads.
        own_keys: The keys that are its own, its inputs aside, each with those that it depends on.
        inherited: For each of its own facts, the value before one of its steps has set it.
        tests_each_item: Whether its `when` depends on the item.
    """

    def __init__(self, subgoal: Subgoal, catalog: Catalog) -> None:
        self._catalog, self._names = catalog, frozenset(subgoal.own_keys)
        self._bound = frozenset(subgoal.bind)
        self._of_key: dict[str, Inputs] = {key: frozenset([key]) for key in self._names}
        self.read: set[str] = set()
        self.call = catalog.by_name[subgoal.call] if subgoal.call else None
        actions = self._gather(subgoal)
        self._check_inputs_are_read(subgoal)
        self._spread(actions)
        self._surely = self._narrow(actions)
        self.patterns = [*map(self._pattern, actions)]
        self.own_keys = {
            key: inputs for key in sorted(self.read - self._names) if (inputs := self.of_key(key))
        }
        earned = self._earned(actions)
        self.inherited = {
            key: _inherited(key, earned.get(key, ()))
            for key in self.own_keys
            if key in catalog.setters or key in subgoal.conditions
            if key not in catalog.conditions
        }
        tested = self._of_keys(keys_of(subgoal.when))
        self.tests_each_item = not tested.issubset(subgoal.inputs)

    def of_key(self, key: str) -> Inputs:
        """The inputs that a key depends on."""
        if condition := self._catalog.conditions.get(key):
            return self._of_keys(condition.keys)
        return self._of_key.get(key, NONE)

    def _of_keys(self, keys: Iterable[str]) -> Inputs:
        return NONE.union(*map(self.of_key, keys))

    def _of_result(self, action: ActionSpec, key: str) -> Inputs:
        """The inputs that one of an action's facts or outputs is about."""
        return self._of_keys(keys_about(action, key, self._catalog))

    def _replaces(self, action: ActionSpec, key: str) -> bool:
        """An input stands in for an output. Only a step that takes it may replace it."""
        return key in action.argument_types or key in action.preconditions

    def _gather(self, subgoal: Subgoal) -> list[ActionSpec]:
        """Backward from what it asks for, and from what its expressions read."""
        found: dict[str, ActionSpec] = {}
        queue = [self.call] if self.call else self._givers(subgoal.conditions, subgoal.outputs)
        queue += self._givers(EMPTY, subgoal.keys_read)
        for action in queue:
            if action.name not in found:
                found[action.name] = action
                abouts = (action.about_of(key) or () for key in writes(action, self._catalog))
                self.read.update(keys_read(action, self._catalog), *abouts)
                fetched = (*action.inputs, *action.bind)
                data = [key for name in fetched for key in action.keys_for(name)]
                queue += self._givers(action.preconditions, data, action)
        return list(reversed(found.values()))

    def _givers(
        self, facts: State, data: Iterable[str], taker: ActionSpec | None = None
    ) -> list[ActionSpec]:
        catalog, found = self._catalog, []
        for key in _with_sources([*facts, *data], catalog, taker):
            self.read.add(key)
            givers = [*catalog.producers.get(key, ()), *catalog.setters.get(key, ())]
            if key in facts and key not in data:
                givers = [
                    it for it in catalog.setters.get(key, ()) if _may_set(it, key, facts[key])
                ]
            if key in self._names:
                givers = [it for it in givers if self._replaces(it, key) and not is_id(key)]
            found += givers
        return found

    def _check_inputs_are_read(self, subgoal: Subgoal) -> None:
        """An input that nothing reads would have the steps run on the run's own values."""
        sources = [*subgoal.bind.values(), *subgoal.for_each.values()]
        inner = {key for it in sources for key in keys_of(it) if key not in subgoal.bind}
        read = self.read.union(inner, keys_of(subgoal.when))
        for key in subgoal.own_keys:
            if key not in read:
                self._check_it_can_be_given(subgoal)
                raise DefinitionError(
                    f"Subgoal {subgoal.name!r}: no step toward it reads {key!r}."
                    f"{did_you_mean(key, self.read - self._names)}"
                )

    def _check_it_can_be_given(self, subgoal: Subgoal) -> None:
        given = {*self._catalog.producers, *self._catalog.setters, *self._catalog.conditions}
        for key in (*subgoal.outputs, *subgoal.conditions):
            if key not in given and key not in self._names:
                raise DefinitionError(
                    f"Subgoal {subgoal.name!r}: no action gives {key!r}.{did_you_mean(key, given)}"
                )

    def _spread(self, actions: list[ActionSpec]) -> None:
        """A key that is read depends on whatever any of its givers' results are about."""
        grew = True
        while grew:
            grew = False
            for action in actions:
                for key in self.read.intersection(writes(action, self._catalog)):
                    inputs = self._of_result(action, key)
                    if key in self._names:
                        is_replaced = self._replaces(action, key) and not is_id(key)
                        inputs = inputs - self._bound if is_replaced else NONE
                    grew |= not inputs <= self.of_key(key)
                    self._of_key[key] = self.of_key(key) | inputs

    def _narrow(self, actions: list[ActionSpec]) -> dict[str, Inputs]:
        """For each key, the inputs that it is about whichever action gives it."""
        surely, shrank = dict(self._of_key), True
        while shrank:
            shrank = False
            for action in actions:
                for key in surely.keys() & set(writes(action, self._catalog)) - self._names:
                    inputs = NONE.union(
                        *(surely.get(it, NONE) for it in keys_about(action, key, self._catalog))
                    )
                    shrank |= not surely[key] <= inputs
                    surely[key] &= inputs
        return surely

    def _pattern(self, action: ActionSpec) -> Pattern:
        written, unread = [], {}
        for key in writes(action, self._catalog):
            if self._replaces(action, key) if key in self._names else self.of_key(key):
                written.append(key)
            elif key in self._names:
                unread[key] = self.of_key(key) | self._of_result(action, key)
            elif inputs := self._of_result(action, key):
                unread[key] = inputs
        read = [*keys_read(action, self._catalog), *(written if callable(action.effects) else ())]
        inputs = self._of_keys([*read, *written]).union(*unread.values())
        names = dict.fromkeys([*sorted(inputs), *action.argument_types, *action.preconditions])
        reads = [it for it in names if self.of_key(it)]
        if action.about is not None or callable(action.effects):
            return Pattern(action, inputs, reads, written, unread, inputs)
        surely = NONE.union(*(self._surely.get(it, NONE) for it in read))
        return Pattern(
            action, inputs, reads, written, unread, surely, surely != self._of_keys(read)
        )

    def _earned(self, actions: list[ActionSpec]) -> dict[str, list[Any]]:
        """For each fact, the values that its steps can give with none of those to start from."""
        earned: dict[str, list[Any]] = {}
        waiting = [it for it in actions if not callable(it.effects)]
        settable = {fact for it in waiting for fact in it.effects_in(EMPTY).items()}

        def is_ready(action: ActionSpec) -> bool:
            own = [it for it in action.preconditions.items() if it[0] in self.own_keys]
            return all(it[1] in earned.get(it[0], ()) for it in own if it in settable)

        while ready := {it.name: it for it in waiting if is_ready(it)}:
            for action in ready.values():
                for key, value in action.effects_in(EMPTY).items():
                    earned.setdefault(key, []).append(value)
            waiting = [it for it in waiting if it.name not in ready]
        return earned


def keys_about(action: ActionSpec, key: str, catalog: Catalog) -> list[str]:
    """The keys that one of an action's facts or outputs comes from."""
    if (about := action.about_of(key)) is not None:
        return [it for name in about for it in action.keys_for(name)]
    # A computed effect, such as a counter's, builds on its last value.
    return [*keys_read(action, catalog), *[key] * callable(action.effects)]


def keys_read(action: ActionSpec, catalog: Catalog) -> list[str]:
    arguments = [key for name in action.argument_types for key in action.keys_for(name)]
    return list(_with_sources([*arguments, *action.preconditions], catalog, action))


def _with_sources(
    keys: Iterable[str], catalog: Catalog, action: ActionSpec | None = None
) -> Iterator[str]:
    """The keys, with those behind each condition. It sees the bound arguments of its action."""
    for key in keys:
        yield key
        if condition := catalog.conditions.get(key):
            for name in condition.keys:
                yield from _with_sources(action.keys_for(name) if action else [name], catalog)


def _may_set(action: ActionSpec, key: str, value: object) -> bool:
    return callable(action.effects) or is_fact_value(action.effects[key], value)


def _inherited(fact: str, earned: Sequence[Any]) -> Derived:
    """The run's value, such as `refunded: False`, unless the subgoal's steps must earn that one."""

    def value(state: State) -> Any:
        return ABSENT if any(is_fact_value(state[fact], it) for it in earned) else state[fact]

    return Derived(Expression(fact, (fact,), value), {fact: fact}, inherited=True)
