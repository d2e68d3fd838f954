"""The life of a step in a graph: it is admitted, called and recorded, as the rules say."""
