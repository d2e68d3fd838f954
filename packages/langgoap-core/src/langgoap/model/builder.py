"""Constraints and objectives, written as chains."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.constraints import ConstraintSpec, Direction, Objective
from langgoap.model.errors import DefinitionError
from langgoap.model.goal import Preferences
from langgoap.model.values import FrozenDict

Predicate = Callable[[ActionSpec], bool]


class NamedObjective(NamedTuple):
    """The end of a chain, from `as_objective`."""

    name: str
    objective: Objective
    weight: float


@dataclass(frozen=True, slots=True)
class Chain:
    """A constraint or an objective in the making. Each call returns a new chain."""

    _per_action: bool
    _predicates: tuple[Predicate, ...] = ()
    _key: str | None = None
    _min: float | None = None
    _max: float | None = None
    _verb: str | None = None
    _weight: float | None = None

    def where(self, predicate: Predicate) -> Chain:
        """Count only the actions that `predicate` accepts. With several, all must accept."""
        if not self._per_action:
            raise DefinitionError("where() picks actions: start the chain with for_each_action().")
        if not callable(predicate):
            raise DefinitionError(f"where() takes a function of an action, not {predicate!r}.")
        return replace(self, _predicates=(*self._predicates, predicate))

    def sum_resource(self, key: str) -> Chain:
        """Sum `resources[key]` over the steps. `"cost"` and `"makespan"` are built in."""
        return self._set("a resource", _key=checks.text("sum_resource(): key", key))

    def bounded(self, *, min: float | None = None, max: float | None = None) -> Chain:
        """Keep the sum within bounds. They are hard, unless `penalize` or `reward` prices them."""
        if min is None and max is None:
            raise DefinitionError("bounded() needs min, max or both.")
        return self._set("that bound", _min=min, _max=max)

    def penalize(self, weight: float | None = None) -> Chain:
        """Add `weight` to the cost for each unit outside the bounds, or for every unit if none."""
        return self._with_verb("penalize", weight)

    def reward(self, weight: float | None = None) -> Chain:
        """Make each unit worth `weight` in cost, until the sum reaches `bounded(min=...)`."""
        return self._with_verb("reward", weight)

    def minimize(self) -> Chain:
        """Rank plans by the sum, least first, ahead of their cost."""
        return self._with_verb("minimize")

    def maximize(self) -> Chain:
        """Rank plans by the sum, most first, ahead of their cost."""
        return self._with_verb("maximize")

    def weight(self, weight: float) -> Chain:
        """The price of a unit, for `penalize` and `reward`. Of objectives, the heavier ranks first.

        It is 1 unless given.
        """
        return self._set("a weight", _weight=checks.amount("weight()", weight))

    def as_constraint(self, name: str) -> ConstraintSpec:
        """End the chain as a constraint, which messages call `name`."""
        key, low, high = self._checked_key(name), self._min, self._max
        unbounded = low is None and high is None
        if self._verb in ("minimize", "maximize"):
            _refuse(name, f"{self._verb}() makes an objective, so end with as_objective().")
        if self._verb is None and unbounded:
            _refuse(name, "it asks for nothing; add bounded() or penalize().")
        if self._verb is None and self._weight is not None:
            _refuse(name, "a hard bound has no price; add penalize(), or drop weight().")
        if self._verb == "reward" and (not low or high is not None):
            _refuse(name, "reward() pays up to a target; give bounded(min=) alone, or maximize().")
        return ConstraintSpec(
            key,
            where=self._where(),
            min=low,
            max=0 if unbounded else high,
            level="soft" if self._verb else "hard",
            weight=self._weight_or_one(),
            name=name,
        )

    def as_objective(self, name: str) -> NamedObjective:
        """End the chain as an objective, whose value a plan reports under `name`."""
        key = self._checked_key(name)
        if self._verb not in ("minimize", "maximize"):
            _refuse(name, "an objective needs minimize() or maximize(); or use as_constraint().")
        if self._min is not None or self._max is not None:
            _refuse(name, "an objective has no bounds; put bounded() in a chain of its own.")
        objective = Objective(key, Direction(self._verb), where=self._where())
        return NamedObjective(name, objective, self._weight_or_one())

    def _set(self, what: str, **fields: Any) -> Chain:
        given = {field: value for field, value in fields.items() if value is not None}
        if any(getattr(self, field) is not None for field in given):
            raise DefinitionError(f"The chain already has {what}; start another chain.")
        return replace(self, **given)

    def _with_verb(self, verb: str, weight: float | None = None) -> Chain:
        chain = self._set(f"{self._verb}()", _verb=verb)
        return chain if weight is None else chain.weight(weight)

    def _checked_key(self, name: str) -> str:
        checks.text("A chain's name", name)
        return self._key or _refuse(name, "it sums nothing; add sum_resource().")

    def _weight_or_one(self) -> float:
        return 1.0 if self._weight is None else self._weight

    def _where(self) -> Predicate | None:
        predicates = self._predicates
        return (lambda action: all(it(action) for it in predicates)) if predicates else None


def _refuse(name: str, problem: str) -> NoReturn:
    raise DefinitionError(f"Chain {name!r}: {problem}")


class ConstraintBuilder:
    """Starts chains, and gathers them for `GoalSpec.from_builder`.

    Example:
        ```python
        hours = ConstraintBuilder.for_each_action().sum_resource("gpu_hours")
        built = ConstraintBuilder.build(hours.bounded(max=5).as_constraint("rent"))
        goal = GoalSpec.from_builder({"trained": True}, built)
        ```
    """

    @staticmethod
    def for_each_action() -> Chain:
        """A chain over a plan's steps, which `where` can narrow."""
        return Chain(True)

    @staticmethod
    def for_plan() -> Chain:
        """A chain over the whole plan."""
        return Chain(False)

    @staticmethod
    def build(*chains: ConstraintSpec | NamedObjective) -> Preferences:
        """Gather ended chains. Objectives rank by weight, and then in the order given."""
        for chain in chains:
            if not isinstance(chain, ConstraintSpec | NamedObjective):
                raise DefinitionError(
                    "build() takes chains that end in as_constraint(name) or as_objective(name), "
                    f"not a {type(chain).__name__}."
                )
        objectives: dict[str, Objective] = {}
        named = [it for it in chains if isinstance(it, NamedObjective)]
        for name, objective, _ in sorted(named, key=lambda it: -it.weight):
            if name in objectives:
                _refuse(name, "two objectives have this name.")
            objectives[name] = objective
        constraints = tuple(it for it in chains if isinstance(it, ConstraintSpec))
        return Preferences(constraints, FrozenDict(objectives))
