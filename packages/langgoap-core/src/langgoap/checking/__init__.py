"""Finds mistakes in a list of actions, and what each failure would lead to. Nothing is called."""

from langgoap.checking.api import check
from langgoap.checking.report import CheckReport

__all__ = ["CheckReport", "check"]
