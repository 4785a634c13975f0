"""Readers of listening logs."""
