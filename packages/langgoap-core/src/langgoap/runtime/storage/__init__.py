"""What a run stores, and in which form."""
