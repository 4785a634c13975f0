"""A streaming next-track recommender that knows when nobody is listening."""
