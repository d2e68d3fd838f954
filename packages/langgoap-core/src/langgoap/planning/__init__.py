"""The exact planner, for plain actions. It loads OR-Tools only when a task needs it."""

from langgoap.planning.explanation import Explanation, explain
from langgoap.planning.explanation.gaps import listed
from langgoap.planning.planner import pareto_plans, plan
from langgoap.planning.replay import build_plan, find_flaw

__all__ = ["Explanation", "build_plan", "explain", "find_flaw", "listed", "pareto_plans", "plan"]
