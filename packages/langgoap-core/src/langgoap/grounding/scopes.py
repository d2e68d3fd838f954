"""Gives the keys that depend on a subgoal's inputs a scope, and copies the steps that use them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import is_
from typing import Any

from langgoap.grounding.templates import NONE, Inputs, Template
from langgoap.model.action import ActionSpec
from langgoap.model.expression import Expression, Source
from langgoap.model.fingerprint import fingerprint
from langgoap.model.goal import Goal, subgoals_of
from langgoap.model.ground import SCOPE, SCOPE_DIGITS, Derived, GroundAction, scoped
from langgoap.model.step import scope_label
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import EMPTY, State, is_fact_value
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.values import ABSENT, Unusable, evaluate


@dataclass(slots=True)
class Instance:
    """A subgoal, or one item of it, under the run's keys.

    Attributes:
        conditions: The facts that it asks for.
        outputs: The key of each output that it asks for, or of its call's result, by name.
        steps: The names of the ground actions that may lead to it.
    """

    item: int | None
    conditions: State = EMPTY
    outputs: Mapping[str, str] = EMPTY
    steps: Sequence[str] = ()
    skipped: bool = False


@dataclass(slots=True)
class Expansion:
    """A subgoal, as far as the values that decide on its items are known.

    Attributes:
        instances: One for each item; one if it has no list.
        awaited: The keys that must be there before its instances can be told.
        problem: Why it has none: its list is too long or no list, or an expression raised.
        skipped: Whether its `when` is false as a whole.
    """

    subgoal: Subgoal
    decided_by: list[Any]
    instances: list[Instance] = field(default_factory=list)
    awaited: list[str] = field(default_factory=list)
    problem: str | None = None
    skipped: bool = False


class Grounding:
    """The ground actions of a goal. It tells `known.values` of the keys that it makes.

    Attributes:
        subgoals: The demanded and the offered ones, by name.
        own: The ground actions of subgoals, by name.
        expansions: Each subgoal, as `expand` last found it.
        labels: For each scope, the subgoal that it was first made for.
    """

    def __init__(self, known: Knowledge, goal: Goal | None = None) -> None:
        self.known, self.catalog, self._values = known, known.catalog, known.values
        demanded = subgoals_of(goal) if goal else ()
        self.subgoals = {**self.catalog.offered, **{it.name: it for it in demanded}}
        self.own: dict[str, GroundAction] = {}
        self._expected = (
            {key: it for part in goal.goals for key, it in part.expected.items()} if goal else {}
        )
        self._shared: dict[str, GroundAction] = {}
        self.labels: dict[str, str] = {}
        self.expansions: dict[str, Expansion] = {}
        self._templates = {name: self._template(it) for name, it in self.subgoals.items()}
        self._root = _Scope(self)
        for name in self.catalog.conditions:
            self._root.key(name)

    def _template(self, subgoal: Subgoal) -> Template:
        templates = self.catalog.derived(_no_templates)
        shape = (*subgoal.conditions.items(), subgoal.outputs, subgoal.call, *subgoal.own_keys)
        if shape not in templates:
            if len(templates) >= _MOST_TEMPLATES:
                templates.clear()
            templates[shape] = Template(subgoal, self.catalog)
        templates[shape].check_inputs_are_read(subgoal)
        return templates[shape]

    def shared(self, action: ActionSpec) -> GroundAction:
        """An action as it is outside any subgoal."""
        if action.name not in self._shared:
            step = self._root.ground(action, action.name)
            step.expected = self._expected
            self._shared[action.name] = step
        return self._shared[action.name]

    def find(self, name: str) -> GroundAction | None:
        """The ground action of this name, unless its definition is gone."""
        if name in self.catalog.by_name:
            return self.shared(self.catalog.by_name[name])
        return self.own.get(name)

    def with_keys(self, action: ActionSpec, name: str, keys: Mapping[str, str]) -> GroundAction:
        """Ground an action that is no part of the catalog, with its own keys for some names."""
        scope = _Scope(self)
        scope.keys |= keys
        step = self.own[name] = scope.ground(action, name)
        step.reads = {**keys, **step.reads}
        return step

    def rivals(
        self, step: GroundAction, outputs: Iterable[str] | None = None
    ) -> list[GroundAction]:
        """The other ground actions that give one of a step's results, or of these outputs."""
        action, catalog = step.action, self.catalog
        names = [*action.fact_keys_set, *catalog.outputs_of(action)] if outputs is None else outputs
        instance = step.subgoal and self.expansions[step.subgoal].instances[step.item or 0 :][:1]
        own = [self.own[it] for it in instance[0].steps if it in self.own] if instance else []
        found = {}
        for name in names:
            givers = (*catalog.producers.get(name, ()), *catalog.setters.get(name, ()))
            for it in (*map(self.shared, givers), *own):
                is_giver = any(it.action is giver for giver in givers)
                if is_giver and it.write_key(name) == step.write_key(name) and it.name != step.name:
                    found[it.name] = it
        return list(found.values())

    def expand(self) -> Mapping[str, Expansion]:
        """Each subgoal for the present values. One whose values have not changed is kept."""
        for name, subgoal in self.subgoals.items():
            deciding = [self._values.get(key) for key in subgoal.deciding_keys]
            known = self.expansions.get(name)
            if known is None or not all(map(is_, known.decided_by, deciding)):
                self.expansions[name] = self._expand(Expansion(subgoal, deciding))
        return self.expansions

    def _expand(self, found: Expansion) -> Expansion:
        subgoal, values = found.subgoal, self._values
        sources = [it for key in subgoal.deciding_keys for it in values.sources(key)]
        if awaited := [key for key in dict.fromkeys(sources) if not values.has(key)]:
            found.awaited = awaited
            return found
        self.known.secrets.learn(subgoal.inputs)
        whole, template = _Scope(self, subgoal, subgoal.inputs), self._templates[subgoal.name]
        try:
            found.skipped = not subgoal.tests_each_item and not whole.is_wanted()
            for item, inputs in () if found.skipped else whole.items():
                scope = _Scope(self, subgoal, inputs, item, template)
                wanted = not subgoal.tests_each_item or scope.is_wanted()
                found.instances.append(scope.instance() if wanted else Instance(item, skipped=True))
        except _Refused as refused:
            found.instances = []
            found.problem = self.known.secrets.error(f"Subgoal {subgoal.name!r}: {refused}")
        return found

    def readable(self, text: str) -> str:
        """`text`, with each scope written as the subgoal that it was first made for."""

        def label(found: Any) -> str:
            return f" ({name})" if (name := self.labels.get(found[1])) else ""

        return SCOPE.sub(label, text)


_MOST_TEMPLATES = 1024  # a served catalog meets new shapes for as long as it runs


def _no_templates(catalog: object) -> dict[object, Template]:
    return {}


class _Refused(Exception):
    """Why a subgoal has no instances."""


def _digest(*parts: object) -> str:
    return fingerprint(parts, SCOPE_DIGITS)


class _Scope:
    """The run's key for each name, as one subgoal or item sees it; with no subgoal, the run."""

    def __init__(
        self,
        grounding: Grounding,
        subgoal: Subgoal | None = None,
        inputs: State = EMPTY,
        item: int | None = None,
        template: Template | None = None,
    ) -> None:
        self.grounding, self.values = grounding, grounding.known.values
        self.subgoal, self.inputs, self.item, self.template = subgoal, inputs, item, template
        self.label = scope_label(subgoal.name, item) if subgoal else None
        self.keys: dict[str, str] = {}
        self._scopes: dict[Inputs, str] = {NONE: ""}
        for name, value in inputs.items():
            self.values.inputs[self._own(name, _digest(name, value))] = value
        bound = [(name, self._derived(it)) for name, it in subgoal.bind.items()] if subgoal else []
        for name, derived in bound:
            assert subgoal is not None
            source = derived.expression.source
            text = source if isinstance(source, str) else subgoal.name
            self.values.derived[self._own(name, _digest(name, text, derived.keys))] = derived

    def _own(self, name: str, scope: str) -> str:
        self._name_scope(frozenset([name]), scope)
        key = self.keys[name] = scoped(name, scope)
        return key

    def _name_scope(self, inputs: Inputs, scope: str) -> None:
        self._scopes[inputs] = scope
        if self.template and self.label:
            self.grounding.labels.setdefault(scope, self.label)

    def scope(self, inputs: Inputs) -> str:
        if inputs not in self._scopes:
            self._name_scope(inputs, _digest(*(self.keys[name] for name in sorted(inputs))))
        return self._scopes[inputs]

    def key(self, name: str) -> str:
        if name not in self.keys:
            inputs = self.template.of_key(name) if self.template else NONE
            key = self.keys[name] = scoped(name, self.scope(inputs))
            if condition := self.grounding.catalog.conditions.get(name):
                if key not in self.values.derived:
                    self.values.derived[key] = self._derived(condition.function, condition.reason)
            elif self.template and inputs and self.grounding.known.is_fact(name):
                self.values.derived[key] = _inherited(name, self.template.earned.get(name, ()))
        return self.keys[name]

    def _derived(
        self, source: Source, reason: str | None = None, bound: Mapping[str, str] = EMPTY
    ) -> Derived:
        expression = Expression.of(source)
        keys = {name: bound.get(name) or self.key(name) for name in expression.keys}
        return Derived(expression, keys, reason)

    def _value(self, field: str, source: Source) -> Any:
        derived = self._derived(source)
        value = evaluate(derived, [self.values.get(key) for key in derived.keys.values()])
        if type(value) is Unusable:
            raise _Refused(f"its {field} can't be told, as {value.error}.")
        return value

    def is_wanted(self) -> bool:
        when = self.subgoal and self.subgoal.when
        return not when or bool(self._value("when", when))

    def items(self) -> Iterable[tuple[int | None, State]]:
        """The place and the inputs of each instance."""
        assert self.subgoal is not None
        if not self.subgoal.for_each:
            return [(None, self.inputs)]
        [(name, source)] = self.subgoal.for_each.items()
        is_literal = not (isinstance(source, str) or callable(source))
        items = source if is_literal else self._value("list", source)  # type: ignore[arg-type]
        if not isinstance(items, list | tuple | range):
            kind = "nothing" if items is None else f"a {type(items).__name__}"
            raise _Refused(f"for_each needs a list for {name!r}, and its expression gave {kind}.")
        if len(items) > self.subgoal.max_items:
            raise _Refused(self.subgoal.too_long(len(items)))
        return [(place, {**self.inputs, name: value}) for place, value in enumerate(items)]

    def instance(self) -> Instance:
        subgoal, template, own = self.subgoal, self.template, self.grounding.own
        assert subgoal is not None and template is not None
        outputs = {name: self.key(name) for name in subgoal.outputs}
        steps = []
        for action, inputs in template.toward:
            if is_call := action is template.call:  # each call that is asked for is made
                scope = _digest(self.label, self.scope(inputs))
                self.grounding.labels[scope] = self.label or ""
                outputs[subgoal.name] = scoped(subgoal.name, scope)
            else:
                scope = self.scope(inputs)
            steps.append(name := scoped(action.name, scope))
            if scope and name not in own:
                step = own[name] = self.ground(action, name, inputs)
                step.subgoal, step.item, step.expected = subgoal.name, self.item, subgoal.expected
                step.value_key = outputs[subgoal.name] if is_call else None
        conditions = {self.key(name): value for name, value in subgoal.conditions.items()}
        return Instance(self.item, conditions, outputs, steps)

    def ground(self, action: ActionSpec, name: str, inputs: Inputs = NONE) -> GroundAction:
        if not (action.bind or inputs):
            return GroundAction(name, action)
        catalog, derived = self.grounding.catalog, self.values.derived
        bound = {argument: scoped(argument, _digest(name, argument)) for argument in action.bind}
        for argument, key in bound.items():
            derived[key] = self._derived(action.bind[argument])
        reads = {
            it: self.key(it) for it in (*inputs, *action.argument_types, *action.preconditions)
        }
        for fact in action.preconditions if bound else ():
            if (it := catalog.conditions.get(fact)) and not bound.keys().isdisjoint(it.keys):
                key = bound[fact] = scoped(fact, _digest(name, fact))
                derived[key] = self._derived(it.function, it.reason, bound)
        written = self.template.keys_written(action) if self.template else ()
        writes = {it: self._written(action, it) for it in written}
        return GroundAction(name, action, _differing(reads | bound), _differing(writes))

    def _written(self, action: ActionSpec, name: str) -> str:
        template = self.template
        assert template is not None and self.subgoal is not None
        if name in self.inputs or name in self.subgoal.bind:
            # An input stands in for an output. Only a step that takes it may replace it.
            is_taken = name in action.argument_types or name in action.preconditions
            return self.key(name) if is_taken else scoped(name, _digest(self.key(name), "unused"))
        if template.of_key(name):
            return self.key(name)
        return scoped(name, self.scope(template.of_result(action, name)))


def _differing(keys: dict[str, str]) -> dict[str, str]:
    return {name: key for name, key in keys.items() if name != key}


def _inherited(fact: str, earned: Sequence[Any]) -> Derived:
    """A subgoal's own fact before a step has set it: the run's, unless its steps must earn that."""

    def value(state: State) -> Any:
        return ABSENT if any(is_fact_value(state[fact], it) for it in earned) else state[fact]

    return Derived(Expression(fact, (fact,), value), {fact: fact}, inherited=True)
