"""Simulated listeners whose tastes and attention are known."""
