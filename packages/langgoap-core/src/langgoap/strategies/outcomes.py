"""How likely each outcome of an action is, found by drawing from a transition model."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from random import Random

from langgoap.model import checks
from langgoap.model.action import COST, ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.values import State, unmet
from langgoap.planning.effort import Effort
from langgoap.strategies.search_node import SearchNode
from langgoap.strategies.transitions import Recording, TransitionModel

_DRAWS = 400
_FEWEST_DRAWS = 20
_ALL_DRAWS = 200_000
"""Where there are many actions, each gets fewer draws, to stay near this."""


class _Stratified(Random):
    """The first number of each draw is set by the caller, who spreads them evenly over [0, 1).

    So a model that tosses one coin shows its true probabilities, with no luck in them.
    """

    first: float | None = None

    def random(self) -> float:
        number, self.first = self.first, None
        return super().random() if number is None else number


class OutcomeDistributions:
    """The outcomes of actions on one route. Data in a draw is left out: plans don't turn on it.

    Attributes:
        relevant: The actions that the route may need if all goes as expected.
        at_stake: The keys that a probability depends on or a miss may change, as draws have shown.
    """

    def __init__(
        self,
        origin: SearchNode,
        model: TransitionModel,
        declared: Catalog,
        seed: int,
        effort: Effort,
    ) -> None:
        self.origin, self.model, self.declared = origin, model, declared
        self.seed, self.effort = seed, effort
        self.relevant = origin.relevant(effort)
        self._draws = min(max(_ALL_DRAWS // (len(self.relevant) or 1), _FEWEST_DRAWS), _DRAWS)
        wishes = [it.conditions for it in origin.route.parts]
        wishes += [it.conditions for it in origin.route.soft_goals]
        self._facts = declared.fact_keys.union(origin.catalog.fact_keys, *wishes)
        self.at_stake: set[str] = set()
        self._reads: dict[str, set[str | None]] = defaultdict(set)
        self._known: dict[Hashable, Sequence[tuple[float, State]]] = {}

    def of(self, here: SearchNode, action: ActionSpec) -> Sequence[tuple[float, State]]:
        """Each outcome's chance and effects. They are reused wherever the model reads the same."""
        if (known := self._known.get(self._situation(here, action.name))) is None:
            known = self._draw(here, self.declared.by_name[action.name])
            self._known[self._situation(here, action.name)] = known
            expected = here.evaluate(action)[1]
            self.at_stake.update(
                filter(None, self._reads[action.name]), *(unmet(expected, it) for _, it in known)
            )
        return known

    def _situation(self, here: SearchNode, name: str) -> Hashable:
        reads, changes = self._reads[name], here.changes
        keys = changes.keys() if None in reads else [it for it in reads if it and it in changes]
        return name, len(reads), frozenset((key, changes[key]) for key in keys)

    def _draw(self, here: SearchNode, action: ActionSpec) -> list[tuple[float, State]]:
        self.effort.spend(3 * self._draws)
        state = Recording(here.state, self._reads[action.name])
        rng = _Stratified(f"{self.seed} {action.name}")
        counts: Counter[tuple[tuple[str, Hashable], ...]] = Counter()
        for draw in range(self._draws):
            rng.first = (draw + 0.5) / self._draws
            effects = self.model.sample(state, action, rng)
            if not isinstance(effects, dict):
                effects = checks.mapping(f"transition_model: sample() for {action.name!r}", effects)
            counts[tuple([it for it in effects.items() if it[0] in self._facts])] += 1
        return [(count / self._draws, dict(effects)) for effects, count in counts.items()]

    def success(self, here: SearchNode, action: ActionSpec) -> float:
        """The chance that the expected effects hold afterwards."""
        expected = here.evaluate(action)[1]
        missing = unmet(here.state, expected)
        return sum(
            chance
            for chance, effects in self.of(here, action)
            if all(key in effects for key in missing)
            and all(it == effects.get(key, it) for key, it in expected.items())
        )

    def repriced(self) -> Catalog:
        """The actions, each at the cost of trying until it works: a first guess, for rollouts."""
        catalog = self.origin.catalog
        if any(measure.key == COST for measure in self.origin.route.measures):
            return catalog  # A bound on cost must see the true costs.
        dearer = {}
        for action in self.relevant:
            probe = self.origin.copy()
            probe.apply(action.preconditions)
            try:
                chance = max(self.success(probe, action), 1 / self._draws)
            except (LookupError, ValueError, TypeError, ArithmeticError):
                continue  # The state is made up. A real fault is raised in the search.
            if chance < 1 - 1e-9:
                dearer[action.name] = _scaled(action, 1 / chance)
        return Catalog(dearer.get(it.name, it) for it in catalog) if dearer else catalog


def _scaled(action: ActionSpec, factor: float) -> ActionSpec:
    if callable(action.cost):
        return replace(action, cost=lambda state: action.cost_in(state) * factor)
    return replace(action, cost=float(f"{action.cost * factor:.6g}"))
