"""Lower bounds on what a plan costs, and quick plans that may meet them."""
