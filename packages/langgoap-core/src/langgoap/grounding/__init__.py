"""Planning as users call it. Subgoals, conditions and stale results are compiled away here, so
that the planner below sees only plain actions."""

from langgoap.grounding.api import explain, pareto_plans, plan

__all__ = ["explain", "pareto_plans", "plan"]
