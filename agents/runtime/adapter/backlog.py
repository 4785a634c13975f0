"""Records that have been fetched, and that no agent has been given yet."""

from collections import defaultdict
from collections.abc import Iterable

from aiokafka import TopicPartition

from .client import MAX_RECORDS, Fetch, RecordBatch

FETCH_RECORDS = 2000  # that an agent takes at once; all else in the worker waits meanwhile


class Backlog:
    """It is handed out a little at a time, so that rewards and counts never queue behind thousands of events."""

    def __init__(self) -> None:
        self._records: dict[TopicPartition, RecordBatch] = {}

    def __bool__(self) -> bool:
        return bool(self._records)

    def has_room(self, tp: TopicPartition) -> bool:
        return len(self._records.get(tp, ())) < MAX_RECORDS

    def add(self, batches: Iterable[tuple[TopicPartition, RecordBatch]]) -> None:
        for tp, records in batches:
            self._records.setdefault(tp, []).extend(records)

    def take(self) -> list[Fetch]:
        """One fetch of each topic, the smallest first. Each holds a like share of every partition, so that they can
        be worked on side by side, and their output leaves in one request."""
        sizes: dict[str, int] = defaultdict(int)
        for tp, records in self._records.items():
            sizes[tp.topic] += len(records)
        fetches: dict[str, Fetch] = {topic: [] for topic in sorted(sizes, key=sizes.__getitem__)}
        for tp, records in list(self._records.items()):
            count = -(-len(records) * FETCH_RECORDS // sizes[tp.topic])
            fetches[tp.topic].append(records[:count])
            del records[:count]
            if not records:
                del self._records[tp]
        return list(fetches.values())
