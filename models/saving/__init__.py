"""A loop as the records of a saved state, and back."""
