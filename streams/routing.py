"""What a record says of where it came from, and which of two records for one key is the newer."""

from typing import NamedTuple

from aiokafka import ConsumerRecord

# On an event: learn from it, and send no recommendation.
LEARN_ONLY = ("skipwise-learn-only", b"1")
# On a request to merge a listener into another, and on the parts of their data: see models/steps/merging.py.
MERGE = ("skipwise-merge", b"1")
# On a record that a worker has copied to its listener's home partition.
FROM = "skipwise-from"
METADATA_MS = 5000  # how soon a worker notices that a topic has grown

_PARTITION_BITS = 20
_LATEST_MS = 2 ** (63 - _PARTITION_BITS) - 1  # in the year 2248; a producer that counts microseconds is far past it


class Source(NamedTuple):
    """Where a producer put a record, and its Kafka timestamp there."""

    partition: int
    offset: int
    timestamp: int

    @classmethod
    def of(cls, record: ConsumerRecord[bytes, bytes]) -> "Source":
        return cls(record.partition, record.offset, record.timestamp)

    @classmethod
    def of_copy(cls, record: ConsumerRecord[bytes, bytes], state_id: bytes) -> "Source | None":
        """None unless this pipeline's workers made the record: the offsets of another's mean nothing here."""
        for name, value in record.headers:
            if name == FROM and value and value.startswith(state_id):
                numbers = value.split()[1:]
                if len(numbers) == len(cls._fields) and all(n.isdigit() and len(n) < 20 for n in numbers):
                    return cls(*map(int, numbers))
        return None

    @property
    def stamp(self) -> int:
        return stamp(self.timestamp, self.partition)

    def precedes(self, at: int) -> bool:
        """Whether the record was sent before this time, as far as its producer has said."""
        return 0 < self.timestamp < at

    def header(self, state_id: bytes) -> tuple[str, bytes]:
        return FROM, b"%s %d %d %d" % (state_id, self.partition, self.offset, max(self.timestamp, 0))


def stamp(timestamp: int, partition: int) -> int:
    """All that `supersedes` needs to know of a record, in 63 bits."""
    return min(max(timestamp, 0), _LATEST_MS) << _PARTITION_BITS | partition


def supersedes(arriving: int, held: int) -> bool:
    """Within a partition the later record wins, as it does in compaction. Between two, the later timestamp does."""
    return arriving > held or (arriving - held) % (1 << _PARTITION_BITS) == 0
