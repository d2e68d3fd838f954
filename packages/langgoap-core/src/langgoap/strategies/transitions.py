"""Models of a world in which an action's effects are not certain."""

from dataclasses import replace
from functools import partial
from random import Random
from typing import Protocol

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.values import State


class TransitionModel(Protocol):
    """Says what actions do. What an action really returns overrides it."""

    def expected(self, state: State, action: ActionSpec, /) -> State:
        """The effects that planners assume."""

    def sample(self, state: State, action: ActionSpec, rng: Random, /) -> State:
        """One draw of the effects, for MCTS rollouts and for the runtime."""


def expected_catalog(catalog: Catalog, model: TransitionModel) -> Catalog:
    """The same actions, with the effects that `model` expects."""

    def expected(action: ActionSpec, state: State) -> State:
        return model.expected(state, action)

    return Catalog(
        replace(action, effects=partial(expected, action), effect_keys=action.fact_keys_set)
        for action in catalog
    )
