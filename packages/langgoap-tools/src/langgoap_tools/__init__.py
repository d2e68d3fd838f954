"""LangGOAP for LangChain agents: a goal interpreter, a planning tool and middleware."""

from langgoap_tools.choice import choose
from langgoap_tools.middleware import GoapMiddleware
from langgoap_tools.requests.interpreter import GoalInterpreter
from langgoap_tools.tool import create_goap_tool
from langgoap_tools.tracer import LangSmithTracer

__all__ = ["GoalInterpreter", "GoapMiddleware", "LangSmithTracer", "choose", "create_goap_tool"]
