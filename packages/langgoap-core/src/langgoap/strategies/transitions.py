"""Models of a world in which an action's effects are not certain."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from random import Random
from typing import Any, Protocol, runtime_checkable

from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.errors import DefinitionError
from langgoap.model.values import State


@runtime_checkable
class TransitionModel(Protocol):
    """Says what actions do. What an action really returns overrides it.

    Both methods must be pure: their answers are reused wherever the keys they read are the same.
    """

    def expected(self, state: State, action: ActionSpec, /) -> State:
        """The effects that planners assume."""

    def sample(self, state: State, action: ActionSpec, rng: Random, /) -> State:
        """One draw of the effects, for MCTS rollouts and for the runtime."""


def check_model(model: object) -> None:
    if model is not None and (isinstance(model, type) or not isinstance(model, TransitionModel)):
        raise DefinitionError(
            f"transition_model: {model!r} is not an object with expected() and sample() methods."
        )


class Recording(Mapping[str, Any]):
    """A state that notes which keys are read. `None` among them stands for all."""

    def __init__(self, state: State, reads: set[str | None]) -> None:
        self._state, self._reads = state, reads

    def __getitem__(self, key: str) -> Any:
        self._reads.add(key)
        return self._state[key]

    def __iter__(self) -> Iterator[str]:
        self._reads.add(None)
        return iter(self._state)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class ExpectedCatalog(Catalog):
    """Actions with the effects that a model expects. It takes a graph's model to its strategy."""

    def __init__(self, declared: Catalog, model: TransitionModel) -> None:
        check_model(model)
        super().__init__(
            _as_expected(it, model) if isinstance(it, ActionSpec) else it for it in declared.entries
        )
        self.declared, self.model = declared, model


def expected_catalog(catalog: Catalog, model: TransitionModel) -> ExpectedCatalog:
    """The same actions, with the effects that `model` expects, unless they have a model already."""
    return catalog if isinstance(catalog, ExpectedCatalog) else ExpectedCatalog(catalog, model)


def _as_expected(action: ActionSpec, model: TransitionModel) -> ActionSpec:
    """An answer that does not depend on the state becomes plain effects, which plan much faster."""
    reads: set[str | None] = set()
    try:
        probe = model.expected(Recording(action.preconditions, reads), action)
    except Exception:  # noqa: BLE001 - the state is made up; a real fault is raised in planning
        probe, reads = {}, {None}
    probe = checks.facts(f"transition_model: expected() for {action.name!r}", probe)
    # A precondition has the same value at every call.
    if reads <= action.preconditions.keys():
        return action if probe == action.effects else replace(action, effects=probe)
    keys = [*action.fact_keys_set, *(action.effect_keys or ()), *probe]
    return replace(action, effects=lambda state: model.expected(state, action), effect_keys=keys)
