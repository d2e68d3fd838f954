"""LangChain tools as actions."""

from langgoap.tools.adapter import adapter_of, as_action, first_to_write_anything, goapify_tool

__all__ = ["adapter_of", "as_action", "first_to_write_anything", "goapify_tool"]
