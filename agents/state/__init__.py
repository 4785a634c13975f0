"""A pipeline's topics as a saved state, and back. These run outside any worker."""
