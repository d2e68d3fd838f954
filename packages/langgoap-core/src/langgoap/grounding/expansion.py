"""A subgoal as instances: one for each item, with the ground actions that may lead to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langgoap.grounding.keys import OwnScope, digest, digests_of
from langgoap.grounding.templates import Pattern, Template
from langgoap.model.catalog import Catalog
from langgoap.model.errors import DefinitionError
from langgoap.model.expression import Source, is_expression
from langgoap.model.ground import SCOPE_DIGITS, GroundAction, scoped
from langgoap.model.limits import MAX_ACTIONS
from langgoap.model.step import scope_label
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import EMPTY, State
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.values import ABSENT, Unusable, evaluate

APART = scoped("apart", "0" * SCOPE_DIGITS)
"""The key of the inputs that an edit has set apart: by the label of their instance, and by name."""


@dataclass(slots=True)
class Instance:
    """A subgoal, or one item of it, under the run's keys.

    Attributes:
        steps: The names of the ground actions that may lead to it.
        conditions: The facts that it asks for.
        outputs: The key of each output that it asks for, or of its call's result, by name.
        skipped: Whether its `when` is false.
        awaited: The keys that its `when` or its list is waiting for.
        problem: Why it can't be tried: its list is too long or no list, or an expression raised.
    """

    item: int | None
    steps: Sequence[str] = ()
    conditions: State = EMPTY
    outputs: Mapping[str, str] = EMPTY
    skipped: bool = False
    awaited: Sequence[str] = ()
    problem: str | None = None

    @property
    def is_wanted(self) -> bool:
        """Whether it is known what it asks for."""
        return not (self.skipped or self.awaited or self.problem)


@dataclass(slots=True)
class Expansion:
    """A subgoal, as far as the values that decide on it are known.

    Attributes:
        instances: One for each item. With no list, or until it is known, one for the whole.
        decided_by: The keys that its `when` and its list have read, with their values then.
    """

    subgoal: Subgoal
    instances: list[Instance] = field(default_factory=list)
    decided_by: dict[str, Any] = field(default_factory=dict)

    @property
    def is_list(self) -> bool:
        return not self.instances or self.instances[0].item is not None

    @property
    def awaited(self) -> list[str]:
        return list(dict.fromkeys(key for it in self.instances for key in it.awaited))

    @property
    def problem(self) -> str | None:
        return next((it.problem for it in self.instances if it.problem), None)


class Expander:
    """Expands one subgoal for the present values.

    Args:
        own: The ground actions of all subgoals, by name. It adds its own.
        labels: For each scope, the instance that it was first made for. It adds its own.
    """

    def __init__(
        self,
        subgoal: Subgoal,
        template: Template,
        known: Knowledge,
        own: dict[str, GroundAction],
        labels: dict[str, str],
    ) -> None:
        self._subgoal, self._template, self._known = subgoal, template, known
        self._own, self._labels = own, labels
        self._found = Expansion(subgoal)
        self._made: Counter[str] = Counter()
        self._digests = digests_of(subgoal.inputs)
        known.secrets.learn(subgoal.inputs)

    def expand(self) -> Expansion:
        subgoal, found = self._subgoal, self._found
        if not subgoal.for_each:
            found.instances = [self._instance(None, EMPTY, subgoal.when)]
            return found
        whole, scope = self._begin(None, EMPTY)
        when_of_item = subgoal.when if self._template.tests_each_item else None
        if subgoal.when and not when_of_item:
            self._test(whole, scope, subgoal.when)
        [(name, source)] = subgoal.for_each.items()
        items = self._items(whole, scope, source) if whole.is_wanted else ()
        if not whole.is_wanted:
            found.instances = [whole]
            return found
        for place, value in enumerate(items):
            found.instances.append(self._instance(place, {name: value}, when_of_item))
        return found

    def _begin(self, item: int | None, given: State) -> tuple[Instance, OwnScope]:
        subgoal, template, known = self._subgoal, self._template, self._known
        label = scope_label(subgoal.name, item) or ""
        apart = known.values.own.get(APART, EMPTY).get(label, EMPTY)
        known.secrets.learn(given)
        inputs, digests = {**subgoal.inputs, **given}, self._digests | digests_of(given)
        scope = OwnScope(known, subgoal, template, inputs, digests, apart)
        steps = []
        for pattern in template.patterns:
            if pattern.action is template.call:
                continue
            if not pattern.inputs:
                steps.append(pattern.action.name)
            elif scope.has(pattern.inputs):
                steps.append(self._add_step(pattern, scope, scope.scope(pattern.inputs), item).name)
        for it in scope.scopes.values():
            self._labels.setdefault(it, label)
        return Instance(item, tuple(steps)), scope

    def _instance(self, item: int | None, given: State, when: Source | None) -> Instance:
        subgoal = self._subgoal
        instance, scope = self._begin(item, given)
        if when:
            self._test(instance, scope, when)
        if not instance.is_wanted:
            return instance
        if subgoal.call:
            self._add_call(instance, scope)
        if subgoal.conditions:
            instance.conditions = {scope.key(key): it for key, it in subgoal.conditions.items()}
        if subgoal.outputs:
            instance.outputs = {name: scope.key(name) for name in subgoal.outputs}
        return instance

    def _add_call(self, instance: Instance, scope: OwnScope) -> None:
        """Each call is made, also with equal arguments. It keeps its name if the list changes."""
        name, pattern = self._subgoal.name, self._template.patterns[-1]
        arguments = scope.scope(pattern.inputs)
        self._made[arguments] += 1
        own_scope = digest(name, arguments, str(self._made[arguments]))
        self._labels[own_scope] = scope_label(name, instance.item) or ""
        step = self._add_step(pattern, scope, own_scope, instance.item)
        step.value_key = scoped(name, own_scope)
        instance.steps, instance.outputs = (*instance.steps, step.name), {name: step.value_key}

    def _add_step(
        self, pattern: Pattern, scope: OwnScope, own_scope: str, item: int | None
    ) -> GroundAction:
        subgoal = self._subgoal
        new = scope.ground(pattern, f"{pattern.action.name}@{own_scope}")
        step = self._own.setdefault(new.name, new)
        if step is not new and (step.reads, step.writes) != (new.reads, new.writes):
            # A subgoal of another shape has equal inputs for this action, and other keys.
            other = digest(own_scope, *sorted([*new.reads.values(), *new.writes.values()]))
            self._labels.setdefault(other, scope_label(subgoal.name, item) or "")
            return self._add_step(pattern, scope, other, item)
        if step.subgoal in (None, subgoal.name) and step.name not in self._made:
            step.subgoal, step.item, self._made[step.name] = subgoal.name, item, 1
        if subgoal.expected:
            expect(step, subgoal.expected, self._known.catalog)
        return step

    def _evaluate(self, instance: Instance, scope: OwnScope, what: str, source: Source) -> Any:
        """The value of an expression; if it has none, `instance` is told why."""
        values, derived = self._known.values, scope.derived(source)
        keys = [it for key in derived.keys.values() for it in values.sources(key)]
        self._found.decided_by.update({key: values.get(key) for key in keys})
        value = evaluate(derived, [*map(values.get, derived.keys.values())])
        if value is ABSENT:
            needed = (key for name, key in derived.keys.items() if name not in derived.optional)
            keys = [it for key in needed for it in values.sources(key)]
            instance.awaited = [key for key in dict.fromkeys(keys) if not values.has(key)]
        elif type(value) is Unusable:
            self._refuse(instance, f"its {what} can't be told, as {value.error}.")
        return value

    def _refuse(self, instance: Instance, why: str) -> None:
        label = scope_label(self._subgoal.name, instance.item)
        instance.problem = self._known.secrets.error(f"Subgoal {label!r}: {why}")

    def _test(self, instance: Instance, scope: OwnScope, when: Source) -> None:
        """A `when` that has held may turn false through the very steps that it let start."""
        values, holders = self._known.values, self._known.provenance.holders
        value = self._evaluate(instance, scope, "when", when)
        keys = [it for key in scope.derived(when).keys.values() for it in values.sources(key)]
        has_held = scoped("when", digest(self._subgoal.name, *keys))
        if not instance.is_wanted:
            if has_held in values.own:
                values.put(has_held, ABSENT)
        elif not _is_true(value):
            has_begun = has_held in values.own and any(
                key in holders and holders[key].deed for key in keys
            )
            instance.skipped = not has_begun
        elif has_held not in values.own and any(key not in values.inputs for key in keys):
            values.put(has_held, True)

    def _items(self, whole: Instance, scope: OwnScope, source: Any) -> Sequence[Any]:
        subgoal = self._subgoal
        items = self._evaluate(whole, scope, "list", source) if is_expression(source) else source
        if not whole.is_wanted:
            return ()
        steps = sum(bool(it.inputs) for it in self._template.patterns)
        if not isinstance(items, list | tuple | range):
            kind = "nothing" if items is None else f"a {type(items).__name__}"
            self._refuse(whole, f"for_each needs a list, and its expression gave {kind}.")
        elif len(items) > subgoal.max_items:
            self._refuse(whole, subgoal.too_long(len(items)))
        elif len(self._own) + len(items) * (steps + 2) > MAX_ACTIONS - len(self._known.catalog):
            self._refuse(whole, f"its items would pass the limit of {MAX_ACTIONS:,} actions.")
        return items  # type: ignore[no-any-return]


def _is_true(value: Any) -> bool:
    return bool(value.size and value.all() if hasattr(value, "all") else value)


def expect(step: GroundAction, values: State, catalog: Catalog) -> None:
    """Hold a step to what a subgoal expects of it, as well as to what those that share it do."""
    for key in catalog.outputs_of(step.action):
        if key in values and step.expected.get(key, values[key]) != values[key]:
            raise DefinitionError(
                f"Two values are expected for {key!r}, which one step of {step.action.name!r} "
                "gives. To stand in for an action's output, a value must be an input."
            )
    step.expected = {**step.expected, **values}
