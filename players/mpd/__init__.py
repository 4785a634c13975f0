"""Follows an MPD server, and keeps its queue filled."""
