"""LangChain tools as actions."""

from langgoap.tools.adapter import adapter_of, as_action, goapify_tool, may_write_anything

__all__ = ["adapter_of", "as_action", "goapify_tool", "may_write_anything"]
