"""Which steps wait for which, and when each runs."""

from langgoap.scheduling.ordering import dependencies
from langgoap.scheduling.project import Schedule, over_capacity
from langgoap.scheduling.timing import schedule

__all__ = ["Schedule", "dependencies", "over_capacity", "schedule"]
