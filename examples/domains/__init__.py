"""Small sets of tools that the examples share."""
