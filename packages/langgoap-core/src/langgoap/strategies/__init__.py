"""Ways to plan. Each is built on the one exact planner."""

from langgoap.strategies.anytime import AnytimePlanningStrategy
from langgoap.strategies.astar import AStarStrategy
from langgoap.strategies.base import PlanningStrategy
from langgoap.strategies.csp import CSPRefinementStrategy
from langgoap.strategies.mcts import MCTSStrategy
from langgoap.strategies.repair import RepairStrategy
from langgoap.strategies.router import StrategyRouter
from langgoap.strategies.transitions import TransitionModel
from langgoap.strategies.utility import UtilityStrategy

__all__ = [
    "AStarStrategy",
    "AnytimePlanningStrategy",
    "CSPRefinementStrategy",
    "MCTSStrategy",
    "PlanningStrategy",
    "RepairStrategy",
    "StrategyRouter",
    "TransitionModel",
    "UtilityStrategy",
]
