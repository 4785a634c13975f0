"""The tracks and listeners topics as workers see them: each key's newest valid record, in any partition."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..models.listeners.cache import MemoryTable
from ..schemas.cluster import Cluster
from ..schemas.errors import BadRecord
from ..schemas.internal import pack, unpack
from ..schemas.parsing import parse_listener, usable_track
from .disk_table import DiskTable
from .reader import Records, open_reader
from .routing import Source, supersedes
from .topics import TRACKS, Topic


class PublicRecord(NamedTuple):
    source: Source
    value: bytes | None  # None for a tombstone


class PublicCopy:
    def __init__(self, topic: Topic, table: DiskTable | MemoryTable) -> None:
        self._topic, self._table = topic, table

    def __iter__(self) -> Iterator[tuple[bytes, PublicRecord]]:
        return ((key, unpack(held, PublicRecord)) for key, held in self._table.in_order())

    def get(self, key: bytes) -> PublicRecord | None:
        return unpack(held, PublicRecord) if (held := self._table(key)) else None

    def add(self, records: Records) -> None:
        newest: dict[bytes, PublicRecord] = {}
        for record in records:
            if not record.key:
                continue
            try:
                value = record.value if record.value is None else self._usable(record.key, record.value)
            except BadRecord:
                continue  # it is among the dead letters
            source, held = Source.of(record), newest.get(record.key) or self.get(record.key)
            if not held or supersedes(source.stamp, held.source.stamp):
                newest[record.key] = PublicRecord(source, value)
        self._table.apply({key: pack(record) for key, record in newest.items()})

    def _usable(self, key: bytes, value: bytes) -> bytes | None:
        if self._topic is TRACKS:
            return usable_track(key, value)[1]
        parse_listener(key, value)
        return value


async def newest_values(cluster: Cluster, topic: Topic, keys: Collection[bytes]) -> dict[bytes, PublicRecord]:
    """Of those among the keys that the topic has. It reads the whole topic, unless there are no keys."""
    copy = PublicCopy(topic, MemoryTable())
    if wanted := set(keys):
        async with open_reader(cluster) as reader:
            async for records in reader.whole(topic):
                copy.add([record for record in records if record.key in wanted])
    return dict(copy)
