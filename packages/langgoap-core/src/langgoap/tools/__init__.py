"""LangChain tools as actions."""

from langgoap.tools.adapter import adapter_of, as_action, goapify_tool
from langgoap.tools.agent import create_goap_agent

__all__ = ["adapter_of", "as_action", "create_goap_agent", "goapify_tool"]
