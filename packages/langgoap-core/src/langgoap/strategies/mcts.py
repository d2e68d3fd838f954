"""The best expected cost, in a world where actions may not do as planned."""

from contextlib import suppress
from dataclasses import dataclass, replace

from langgoap.model import checks
from langgoap.model.plan import Plan
from langgoap.planning.effort import MILLISECOND, Effort, Exhausted
from langgoap.planning.replay import Replay, best_of
from langgoap.strategies.astar import AStarStrategy
from langgoap.strategies.base import Query, Strategy
from langgoap.strategies.outcomes import OutcomeDistributions
from langgoap.strategies.search_node import SearchNode
from langgoap.strategies.transitions import (
    ExpectedCatalog,
    TransitionModel,
    check_model,
    expected_catalog,
)
from langgoap.strategies.tree import Tree
from langgoap.strategies.trim import trimmed

_LEAST_WORK, _MOST_WORK = 200 * MILLISECOND, 5_000 * MILLISECOND


@dataclass(frozen=True, kw_only=True)
class MCTSStrategy(Strategy):
    """Monte Carlo tree search for the least expected cost, with retries, detours and dead ends.

    The plan is the best policy's path while each step does as expected. After a miss, the run
    replans. A goal's objectives still rank ahead of cost.

    Attributes:
        transition_model: The world to plan for; the graph's unless given. With neither, nothing
            is uncertain, and the plan is the cheapest.
        iterations: The most trials. They get about a millisecond's worth of work each, on average.
        seed: One seed gives one plan.
        failure_cost: What it costs to be left with no way to the goal. Unless given, 100 times
            the cost of all the actions that the goal may need.
    """

    transition_model: TransitionModel | None = None
    iterations: int = 1000
    seed: int = 0
    failure_cost: float | None = None

    def __post_init__(self) -> None:
        check_model(self.transition_model)
        checks.count("MCTSStrategy: iterations", self.iterations, least=1)
        checks.instance("MCTSStrategy: seed", self.seed, int)
        if self.failure_cost is not None:
            checks.amount("MCTSStrategy: failure_cost", self.failure_cost)

    def _solve(self, query: Query) -> Plan | None:
        given, model = query.catalog, self.transition_model
        catalog = expected_catalog(given, model) if model else given
        query = query._replace(catalog=catalog)
        found: list[tuple[float, Replay]] = []
        if isinstance(catalog, ExpectedCatalog):
            origins = SearchNode.origins(query)
            for origin, effort in zip(origins, Effort().split(len(origins)), strict=True):
                with suppress(Exhausted):
                    distributions = OutcomeDistributions(
                        origin, model or catalog.model, catalog.declared, self.seed, effort
                    )
                    found += self._search(distributions)
        if not found:
            best = query.ask(AStarStrategy())
        elif any(replay.route.ranking for _, replay in found):
            best = best_of([replay for _, replay in found]).to_plan()
        else:
            best = min(found, key=lambda it: it[0])[1].to_plan()
        return best and replace(best, actions=[given.by_name[it] for it in best.action_names])

    def _search(self, distributions: OutcomeDistributions) -> list[tuple[float, Replay]]:
        """The best plan on one route, if it has one, with its expected cost."""
        tree, origin, effort = (
            Tree(distributions, self.failure_cost),
            distributions.origin,
            distributions.effort,
        )
        if tree.root.rollout is None:
            return []
        best = None
        if not origin.route.ranking:
            with effort.at_most(min(_LEAST_WORK + self.iterations * MILLISECOND, _MOST_WORK)):
                for _ in range(self.iterations):
                    tree.trial()
                    if tree.complete:
                        break
            with effort.at_most(_MOST_WORK):
                if (steps := tree.best_steps()) != tree.root.rollout:
                    best = origin.judged(trimmed(origin, steps, effort, tree.price))
        best = best or origin.judged(tree.root.rollout)
        return [(tree.root.value, best)] if best else []
