"""Every worker reads the whole catalogue, outside the group."""

import asyncio
import logging
import time
from contextlib import nullcontext
from typing import Self

import numpy as np
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from ...models.catalogue.tracks import Catalogue
from ...models.kernels import grown
from ...models.rows import key_of
from ...models.shared import Shared
from ...schemas.cluster import Cluster
from ...schemas.errors import BadRecord
from ...schemas.parsing import parse_track, usable_track
from ...streams.connection import client_options
from ...streams.routing import METADATA_MS, stamp, supersedes
from ...streams.topics import TRACKS
from .adapter import Fetch
from .catalogue_copy import CatalogueCopy, Progress
from .guard import Guard

RECORDS_AT_ONCE = 500  # bounds how long events wait behind a load of tracks
# A copy is due when the records that it lacks are a tenth of the catalogue, within these bounds.
LEAST_UNSAVED, MOST_UNSAVED = 1000, 50_000
QUIET_SECONDS = 0.5  # with no record for so long, a load is over
REST = 9  # during a load, the pause after a copy is so many times as long as the copy took

log = logging.getLogger(__name__)


class TrackFollower:
    """Entering it reads all that the tracks topic holds, and replaces `shared.catalogue`, so nothing may hold that yet.

    A track's newest record wins, in any partition.
    """

    def __init__(self, cluster: Cluster, shared: Shared, copy: CatalogueCopy, guard: Guard) -> None:
        self._shared, self._copy, self._guard = shared, copy, guard
        self._topic = TRACKS.name(cluster)
        self._partitions: list[TopicPartition] = []
        self._progress = Progress({}, np.zeros(0, np.int64))
        self._unsaved, self._saving = 0, asyncio.Lock()
        self._failures: dict[tuple[int, int], str] = {}  # by partition and offset, of valid records
        self._reader = AIOKafkaConsumer(
            **client_options(cluster),
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            metadata_max_age_ms=METADATA_MS,
        )

    async def __aenter__(self) -> Self:
        if found := await asyncio.to_thread(self._copy.read, self._shared.settings.rules):
            self._shared.catalogue, self._progress = found
        await self._reader.start()
        await self._catch_up()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._reader.stop()

    async def follow(self) -> None:
        await asyncio.gather(self._read_on(), self._keep_copy())

    async def save(self) -> None:
        """Writes the copy, if one is due."""
        async with self._saving:
            catalogue, unsaved = self._shared.catalogue, self._unsaved
            if unsaved >= min(max(len(catalogue) // 10, LEAST_UNSAVED), MOST_UNSAVED):
                await self._copy.write(catalogue, self._progress)
                self._unsaved -= unsaved

    async def reach(self, fetch: Fetch) -> None:
        """Waits until these records have been applied."""
        while any(self._progress.positions.get(each[-1].partition, 0) <= each[-1].offset for each in fetch):
            await asyncio.sleep(0.02)

    def check(self, record: ConsumerRecord[bytes, bytes]) -> None:
        """Raises BadRecord if the catalogue has refused a record."""
        if record.value is not None or not record.key:
            parse_track(record.key, record.value)
        if cause := self._failures.get((record.partition, record.offset)):
            raise BadRecord(cause)

    async def _catch_up(self) -> None:
        self._reader.assign([first := TopicPartition(self._topic, 0)])
        await self._reader.position(first)  # which waits for the topic's metadata
        self._assign(self._partition_count())
        for tp, end in (await self._reader.end_offsets(self._partitions)).items():
            while await self._reader.position(tp) < end:
                await self._read(0.05)

    async def _read_on(self) -> None:
        while True:
            await self._read(1)
            if self._partition_count() > len(self._partitions):
                self._assign(self._partition_count())

    async def _keep_copy(self) -> None:
        rested = 0.0
        while True:
            unsaved = self._unsaved
            await asyncio.sleep(QUIET_SECONDS)
            if (began := time.monotonic()) >= rested or self._unsaved == unsaved:
                await self.save()
                rested = max(rested, began + (1 + REST) * (time.monotonic() - began))

    def _partition_count(self) -> int:
        return len(self._reader.partitions_for_topic(self._topic) or ())

    def _position(self, tp: TopicPartition) -> int:
        return self._progress.positions.get(tp.partition, 0)

    def _assign(self, count: int) -> None:
        self._partitions = [TopicPartition(self._topic, number) for number in range(count)]
        self._reader.assign(self._partitions)
        for tp in filter(self._position, self._partitions):
            self._reader.seek(tp, self._position(tp))

    async def _read(self, seconds: float) -> None:
        fetched = await self._reader.getmany(timeout_ms=int(seconds * 1000), max_records=RECORDS_AT_ONCE)
        async with self._guard if fetched else nullcontext(self._shared) as shared:
            for tp, records in fetched.items():
                for record in records:
                    self._take(shared.catalogue, record)
                self._progress.positions[tp.partition] = records[-1].offset + 1
                self._unsaved += len(records)
        await asyncio.sleep(0)  # the reader does not give way while it has records at hand

    def _take(self, catalogue: Catalogue, record: ConsumerRecord[bytes, bytes]) -> None:
        try:
            self._apply(catalogue, record)
        except BadRecord:
            pass  # the partition's owner writes the dead letter
        except MemoryError:
            raise
        except Exception as error:
            place = record.partition, record.offset
            log.exception("%s partition %d, offset %d made the catalogue fail", record.topic, *place)
            self._failures[place] = f"it made the catalogue fail: {error!r:.200}"

    def _apply(self, catalogue: Catalogue, record: ConsumerRecord[bytes, bytes]) -> None:
        if not record.key:
            return
        progress, name = self._progress, record.key.decode(errors="replace")
        row, arriving = catalogue.track_rows.find(key_of(name)), stamp(record.timestamp, record.partition)
        if 0 <= row < len(progress.stamps) and not supersedes(arriving, int(progress.stamps[row])):
            return
        if record.value is None:
            row = catalogue.retire(name)
        else:
            row = catalogue.put(usable_track(record.key, record.value)[0])
        progress.stamps = grown(progress.stamps, row + 1)
        progress.stamps[row] = arriving
