"""LangGOAP as a Deep Agents sub-agent."""

from langgoap_deepagents.subagent import create_goap_subagent

__all__ = ["create_goap_subagent"]
