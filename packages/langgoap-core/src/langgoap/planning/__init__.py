"""The exact planner. It loads OR-Tools only when a task needs it."""

from langgoap.planning.explanation import Explanation, explain
from langgoap.planning.planner import pareto_plans, plan
from langgoap.planning.replay import build_plan, find_flaw

__all__ = ["Explanation", "build_plan", "explain", "find_flaw", "pareto_plans", "plan"]
