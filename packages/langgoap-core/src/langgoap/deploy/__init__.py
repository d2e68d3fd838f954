"""A folder that the LangGraph server serves."""

from langgoap.deploy.scaffold import scaffold_deployment

__all__ = ["scaffold_deployment"]
