"""Pick a strategy from the shape of the problem."""

from collections.abc import Iterable
from dataclasses import dataclass

from langgoap.model import checks
from langgoap.model.action import ActionSpec
from langgoap.model.goal import Goal
from langgoap.model.plan import Plan
from langgoap.model.values import State
from langgoap.planning.effort import Effort
from langgoap.strategies.astar import AStarStrategy
from langgoap.strategies.base import PlanningStrategy, Query, Strategy
from langgoap.strategies.csp import CSPRefinementStrategy
from langgoap.strategies.mcts import MCTSStrategy
from langgoap.strategies.search_node import SearchNode
from langgoap.strategies.transitions import ExpectedCatalog, TransitionModel, check_model


@dataclass(frozen=True, kw_only=True)
class StrategyRouter(Strategy):
    """Hands each problem to the strategy that suits it. The same problem gets the same one.

    Attributes:
        transition_model: With one, here or on the graph, the choice is `MCTSStrategy`.
        max_branching: With a hard bound, or with more useful first steps than this, the choice is
            `CSPRefinementStrategy`. Otherwise it is `AStarStrategy`.
    """

    transition_model: TransitionModel | None = None
    max_branching: int = 50

    def __post_init__(self) -> None:
        check_model(self.transition_model)
        checks.count("StrategyRouter: max_branching", self.max_branching)

    def choose(
        self, start: State, goal: Goal | State, actions: Iterable[ActionSpec]
    ) -> PlanningStrategy:
        """The strategy for a problem. A graph reports it through `on_strategy_chosen`."""
        query = Query.checked(start, goal, actions)
        if self.transition_model or isinstance(query.catalog, ExpectedCatalog):
            return MCTSStrategy(transition_model=self.transition_model)
        if any(bound.hard for part in query.goal.goals for bound in part.bounds):
            return CSPRefinementStrategy()
        branching = max(
            sum(map(origin.can_take, origin.relevant(Effort())))
            for origin in SearchNode.origins(query)
        )
        return CSPRefinementStrategy() if branching > self.max_branching else AStarStrategy()

    def _solve(self, query: Query) -> Plan | None:
        return query.ask(self.choose(query.start, query.goal, query.catalog))
