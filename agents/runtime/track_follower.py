"""Every worker reads the whole catalogue, outside the group."""

from contextlib import suppress
from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from ...models.shared import Shared
from ...schemas.cluster import Cluster
from ...schemas.errors import BadRecord
from ...schemas.parsing import parse_track
from ...streams.connection import client_options
from ...streams.routing import METADATA_MS, stamp, supersedes
from ...streams.topics import TRACKS


class TrackFollower:
    """Entering it reads all that the tracks topic holds. A track's newest record wins, in any partition."""

    def __init__(self, cluster: Cluster, shared: Shared) -> None:
        self._catalogue = shared.catalogue
        self._topic = TRACKS.name(cluster)
        self._partitions = [TopicPartition(self._topic, 0)]
        self._stamps: dict[bytes, int] = {}  # by track, of the record that holds
        self._reader = AIOKafkaConsumer(
            **client_options(cluster),
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            metadata_max_age_ms=METADATA_MS,
        )

    async def __aenter__(self) -> Self:
        await self._reader.start()
        self._reader.assign(self._partitions)
        await self._assign_all()
        for tp, end in (await self._reader.end_offsets(self._partitions)).items():
            while await self._reader.position(tp) < end:
                await self._read(0.05)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._reader.stop()

    async def follow(self) -> None:
        while True:
            await self._read(1)
            await self._assign_all()

    async def _assign_all(self) -> None:
        """Takes up the partitions that the topic has gained."""
        positions = {tp: await self._reader.position(tp) for tp in self._partitions}
        count = len(self._reader.partitions_for_topic(self._topic) or ())
        if count > len(self._partitions):
            self._partitions = [TopicPartition(self._topic, number) for number in range(count)]
            self._reader.assign(self._partitions)
            for tp, position in positions.items():
                self._reader.seek(tp, position)

    async def _read(self, seconds: float) -> None:
        for records in (await self._reader.getmany(timeout_ms=int(seconds * 1000), max_records=2000)).values():
            for record in records:
                with suppress(BadRecord):  # the partition's owner writes the dead letter
                    self._apply(record)

    def _apply(self, record: ConsumerRecord[bytes, bytes]) -> None:
        arriving = stamp(record.timestamp, record.partition)
        if record.key and supersedes(arriving, self._stamps.get(record.key, -1)):
            if record.value is None:
                self._catalogue.retire(record.key.decode(errors="replace"))
            else:
                self._catalogue.put(parse_track(record.key, record.value))
            self._stamps[record.key] = arriving
