"""Ways to plan."""
