"""Reads a service's own topic by a mapping."""
