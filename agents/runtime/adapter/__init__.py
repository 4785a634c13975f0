"""Bends Faust and aiokafka to whole record batches, which is many times as fast as a message for each record.

Every private name of those two libraries that Skipwise uses is in this package, and is why their versions are pinned.
tests/agents/runtime/test_private_names.py lists the names, and says which one a new version has lost.
"""

from .app import App
from .assignor import PlainAssignor
from .client import MAX_RECORDS, Fetch, RecordBatch
from .consumer import DENIED, MISCONFIGURED
from .table import Table

__all__ = ["DENIED", "MAX_RECORDS", "MISCONFIGURED", "App", "Fetch", "PlainAssignor", "RecordBatch", "Table"]
