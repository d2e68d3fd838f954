"""The three nodes of the graph. Each is a generator over a `Run`."""
