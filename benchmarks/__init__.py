"""Benchmarks. Run them with `python -m benchmarks [names...] [--tasks DIR]`."""
