"""Readers of listening logs."""

from .log import Log, Stream
from .read import read_log, stream_log
from .summary import Summary

__all__ = ["Log", "Stream", "Summary", "read_log", "stream_log"]
