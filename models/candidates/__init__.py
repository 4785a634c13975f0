"""Finds the candidates for a list, and describes them to a policy."""
