"""A mapping says how a service's own records become ours. It reads a file and a topic alike.

A topic has no end to look ahead to, and may hand a record over twice. So each row is read alone: nothing is inferred
from its neighbours, and its event is the same in any batch and in any file.
"""

from .events import MappedEvents
from .file import Mapping, read_mapping
from .tracks import MappedTracks

__all__ = ["MappedEvents", "MappedTracks", "Mapping", "read_mapping"]
