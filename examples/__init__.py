"""Runnable examples. README.md is the index."""
