"""From a request to a goal: what it may ask for, and how a model reads it."""
