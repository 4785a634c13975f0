"""Policies: each scores candidates and learns from rewards."""
