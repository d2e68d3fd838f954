"""Why there is no plan, or what the plan is."""

from langgoap.planning.explanation.reasons import Explanation, explain

__all__ = ["Explanation", "explain"]
