"""Best-first searches over the states of a task."""
