"""The tracks, and what all listeners together have shown about them."""
