"""The events of a run, and the tracers that receive them."""

from langgoap.tracing.tracers import LoggingTracer, MultiTracer, NullTracer, PlanningTracer

__all__ = ["LoggingTracer", "MultiTracer", "NullTracer", "PlanningTracer"]
