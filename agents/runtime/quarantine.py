"""Finds the one record that makes the core fail, so that it becomes a dead letter and its partition goes on.

A step that has failed may have left the state half changed, so the worker returns to its last checkpoint. It then
takes that step's records one at a time. When one fails alone, it returns once more, and refuses that record.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError

from ...schemas.errors import BadRecord, SkipwiseError
from .adapter import RecordBatch

# More culprits than this, within this time, show a fault of the worker and not of its input.
MAX_CULPRITS, CULPRIT_SECONDS = 20, 600


class RecordFault(Exception):
    """One of these records has caused an error, which is `__cause__`."""

    def __init__(self, records: RecordBatch) -> None:
        first = records[0]
        super().__init__(f"{first.topic} partition {first.partition}, offsets {first.offset} to {records[-1].offset}")
        self.records = records


@contextmanager
def blaming(records: RecordBatch) -> Iterator[None]:
    """For work on these records. An error that names its own cause is not laid to them."""
    try:
        yield
    except (SkipwiseError, KafkaError, OSError, MemoryError):
        raise
    except Exception as error:
        if not records:
            raise
        raise RecordFault(records) from error


class Quarantine:
    def __init__(self) -> None:
        self.culprits: dict[tuple[str, int, int], str] = {}  # the cause, by topic, partition and offset
        self._suspects: dict[tuple[str, int], range] = {}
        self._found: deque[float] = deque(maxlen=MAX_CULPRITS)

    def note(self, fault: RecordFault) -> bool:
        """Returns whether the worker should go on."""
        first, last = fault.records[0], fault.records[-1]
        if first is not last:
            self._suspects[first.topic, first.partition] = range(first.offset, last.offset + 1)
            return True
        self.culprits[first.topic, first.partition, first.offset] = f"it made the worker fail: {fault.__cause__!r:.200}"
        self._found.append(now := time.monotonic())
        return len(self._found) < MAX_CULPRITS or now - self._found[0] > CULPRIT_SECONDS

    def steps(self, records: RecordBatch) -> list[RecordBatch]:
        """The records of one partition, in the groups in which they are to be applied."""
        suspects = self._suspects.get((records[0].topic, records[0].partition), range(0))
        if records[0].offset < suspects.stop and records[-1].offset >= suspects.start:
            return [[record] for record in records]
        return [records]

    def check(self, record: ConsumerRecord[bytes, bytes]) -> None:
        if cause := self.culprits.get((record.topic, record.partition, record.offset)):
            raise BadRecord(cause)
