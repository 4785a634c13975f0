"""Each source adds tracks to the pool, with its evidence for them. retrieval.py calls them."""
