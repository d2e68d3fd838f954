"""LangGOAP for LangChain agents: a goal interpreter, a planning tool and middleware."""

from langgoap_tools.interpreter import GoalInterpreter

__all__ = ["GoalInterpreter"]
