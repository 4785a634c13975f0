"""The HTTP side of a worker and its dashboard."""
