"""Drives the rules as a LangGraph graph.

The three nodes are `planner`, `executor` and `observer`. Each is a generator over a `Run`,
and `drive` runs it with or without an event loop.
"""
