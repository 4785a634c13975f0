"""Readers of listening logs."""

from .log import Log
from .read import read_log
from .summary import Summary

__all__ = ["Log", "Summary", "read_log"]
