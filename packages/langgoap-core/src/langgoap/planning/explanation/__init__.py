"""Why there is no plan, or why the plan is what it is."""

from langgoap.planning.explanation.reasons import Explanation, explain

__all__ = ["Explanation", "explain"]
