"""Preconditions and caps for an agent that keeps its own loop."""

from langgoap_tools.middleware.hooks import GoapMiddleware

__all__ = ["GoapMiddleware"]
