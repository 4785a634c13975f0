"""Readers of listening logs and catalogues."""

from .log import Log, Stream
from .read import read_artist_tags, read_catalogue, read_log, read_mapped_catalogue, stream_log
from .summary import Summary

__all__ = [
    "Log",
    "Stream",
    "Summary",
    "read_artist_tags",
    "read_catalogue",
    "read_log",
    "read_mapped_catalogue",
    "stream_log",
]
