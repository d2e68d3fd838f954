"""One record for each step, and pure decisions on them. No LangGraph, and no I/O."""
