"""The run's key for each name, as one subgoal or item sees it."""

from collections.abc import Mapping
from hashlib import blake2b
from numbers import Number

from langgoap.grounding.templates import NONE, Inputs, Pattern, Template
from langgoap.model.action import ActionSpec
from langgoap.model.expression import Expression, Source
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import SCOPE_DIGITS, Derived, GroundAction, scoped
from langgoap.model.subgoal import Subgoal
from langgoap.model.values import EMPTY, State
from langgoap.rules.knowledge import Knowledge


def digest(*texts: str) -> str:
    """A scope that is the same for the same texts, in any process."""
    return blake2b(ascii(texts).encode(), digest_size=SCOPE_DIGITS // 2).hexdigest()


def digests_of(inputs: State) -> dict[str, str]:
    return {name: _digest_of(name, value) for name, value in inputs.items()}


def _digest_of(name: str, value: object) -> str:
    if type(value) is str:
        return digest(name, value)
    # Two models may have the same fields. A list and a tuple, or 1 and 1.0, are one argument.
    kind = "" if isinstance(value, list | tuple | Mapping | Number) else type(value).__name__
    return digest(name, kind, fingerprint(value))


class Scope:
    """The run's own names. It tells `known.values` of the computed keys that it makes.

    Attributes:
        keys: The run's key for each name, where the two differ.
    """

    def __init__(self, known: Knowledge, keys: Mapping[str, str] = EMPTY) -> None:
        self._known, self.keys = known, dict(keys)

    def key(self, name: str) -> str:
        return self.keys.get(name, name)

    def derived(
        self, source: Source, reason: str | None = None, bound: Mapping[str, str] = EMPTY
    ) -> Derived:
        """An expression over these keys, and over the `bound` arguments of one action."""
        expression = Expression.of(source)
        keys = {name: bound.get(name) or self.key(name) for name in expression.keys}
        # A parameter's default serves only where no action could have fetched its key.
        catalog = self._known.catalog
        givers = catalog.producers, catalog.setters, catalog.conditions, catalog.offered, bound
        optional = [name for name in expression.defaults if not any(name in it for it in givers)]
        return Derived(expression, keys, reason, optional=optional)

    def add_condition(self, name: str) -> None:
        condition = self._known.catalog.conditions[name]
        derived = self.derived(condition.function, condition.reason)
        self._known.values.derived[self.key(name)] = derived

    def bound_keys(self, action: ActionSpec, name: str) -> dict[str, str]:
        """A key for each bound argument of one ground action, and each condition on those."""
        derived, conditions = self._known.values.derived, self._known.catalog.conditions
        bound = {it: scoped(it, digest(name, it)) for it in action.bind}
        for argument, key in bound.items():
            derived[key] = self.derived(action.bind[argument])
        for fact in action.preconditions if bound else ():
            if (it := conditions.get(fact)) and not bound.keys().isdisjoint(it.keys):
                key = bound[fact] = scoped(fact, digest(name, fact))
                derived[key] = self.derived(it.function, it.reason, bound)
        return bound


class OwnScope(Scope):
    """A subgoal's names. A key's scope is a digest of the inputs that it depends on.

    Args:
        inputs: Its `inputs` and, if its list is known, the item.
        digests: Those of their values.
        apart: For each input that must not be shared with others of equal value, a mark.

    Attributes:
        scopes: The scope for each set of inputs that has been asked for.
    """

    def __init__(
        self,
        known: Knowledge,
        subgoal: Subgoal,
        template: Template,
        inputs: State,
        digests: Mapping[str, str],
        apart: Mapping[str, str] = EMPTY,
    ) -> None:
        self._known, self._template, self._apart = known, template, apart
        self.keys, self.scopes = {}, {NONE: ""}
        self._digests = dict(digests)
        for name, value in inputs.items():
            known.values.inputs[self._add_input(name)] = value
        self._add_own_keys()
        # Without its item it has no bound values, which may come from the item.
        if subgoal.bind and inputs.keys() >= subgoal.for_each.keys():
            self._bind(subgoal)

    def _bind(self, subgoal: Subgoal) -> None:
        hidden = {name: name for name in subgoal.bind}  # `{"zip": "zip.new"}` reads the run's
        for name, source in subgoal.bind.items():
            derived = self.derived(source, bound=hidden)
            text = source if isinstance(source, str) else subgoal.name
            self._digests[name] = digest(name, text, *derived.keys.values())
            self._known.values.derived[self._add_input(name)] = derived
            self._add_own_keys()

    def has(self, inputs: Inputs) -> bool:
        """Whether it has a value for each of these."""
        return self._digests.keys() >= inputs

    def scope(self, inputs: Inputs) -> str:
        if (found := self.scopes.get(inputs)) is None:
            parts = [self._digests[it] + self._apart.get(it, "") for it in inputs]
            found = self.scopes[inputs] = _joined(parts)
        return found

    def _add_input(self, name: str) -> str:
        inputs = self._template.of_key(name)
        scope = self.scope(inputs if self.has(inputs) else inputs.intersection(self._digests))
        key = self.keys[name] = f"{name}@{scope}"
        return key

    def _add_own_keys(self) -> None:
        """Each key whose inputs all have values by now. Until then, the name is the run's."""
        known, template, conditions = self._known, self._template, []
        for name, inputs in template.own_keys.items():
            if name not in self.keys and self.has(inputs):
                key = self.keys[name] = f"{name}@{self.scope(inputs)}"
                if name in template.inherited:
                    known.values.derived[key] = template.inherited[name]
                elif name in known.catalog.conditions:
                    conditions.append(name)
        for name in conditions:
            self.add_condition(name)

    def ground(self, pattern: Pattern, name: str) -> GroundAction:
        action, keys = pattern.action, self.keys
        reads = {it: keys[it] for it in pattern.reads if it in keys}
        writes = {it: keys[it] for it in pattern.writes}
        for it, inputs in pattern.unread.items():
            scope = self.scope(inputs)
            writes[it] = scoped(it, digest(scope, "unread") if it in keys else scope)
        if action.bind:
            reads |= self.bound_keys(action, name)
        step = GroundAction(name, action, reads, writes, own_keys=keys)
        if pattern.surely != pattern.inputs and action is not self._template.call:
            step.like = scoped(action.name, self.scope(pattern.surely))
            step.may_differ = pattern.may_differ
        return step


def _joined(digests: list[str]) -> str:
    is_one = len(digests) == 1 and len(digests[0]) == SCOPE_DIGITS
    return digests[0] if is_one else digest(*sorted(digests))
