"""What every worker reads in full, outside the group: the catalogue and the models."""

import logging
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition

from ...models.shared import Shared
from ...schemas.cluster import Cluster
from ...schemas.errors import BadRecord
from ...schemas.parsing import parse_track
from ...streams.connection import client_options
from ...streams.model_store import ModelGone, ModelIndex
from ...streams.topics import TRACKS

log = logging.getLogger(__name__)


class TrackFollower:
    """Entering it reads all that the tracks topic holds."""

    def __init__(self, cluster: Cluster, shared: Shared) -> None:
        self._catalogue = shared.catalogue
        self._partitions = [TopicPartition(TRACKS.name(cluster), n) for n in range(TRACKS.partition_count(cluster))]
        self._reader = AIOKafkaConsumer(
            **client_options(cluster), auto_offset_reset="earliest", isolation_level="read_committed"
        )

    async def __aenter__(self) -> "TrackFollower":
        await self._reader.start()
        self._reader.assign(self._partitions)
        for tp, end in (await self._reader.end_offsets(self._partitions)).items():
            while await self._reader.position(tp) < end:
                await self._read(0.05)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._reader.stop()

    async def follow(self) -> None:
        while True:
            await self._read(10)

    async def _read(self, seconds: float) -> None:
        for run in (await self._reader.getmany(timeout_ms=int(seconds * 1000), max_records=2000)).values():
            for record in run:
                with suppress(BadRecord):  # the partition's owner writes the dead letter
                    if record.value is None and record.key:
                        self._catalogue.retire(record.key.decode(errors="replace"))
                    else:
                        self._catalogue.put(parse_track(record.key, record.value))


class ModelFollower:
    """Takes up each model, and the pin, between two runs of events."""

    def __init__(self, index: ModelIndex, shared: Shared) -> None:
        self._index = index
        self._shared = shared
        self._pin = None

    async def follow(self) -> None:
        while True:
            await self._index.refresh(10)
            await self.take_up()

    async def take_up(self) -> None:
        try:
            for entry in self._index.chain(self._shared.latest):
                self._shared.take_up(await self._index.read(entry))
                log.debug("took up model %d", entry.number)
            if (pin := self._index.pin) != self._pin:
                self._shared.pin(await self._index.read(pin) if pin else None)
                self._pin = pin
                log.info(f"pinned model {pin.number}" if pin else "resumed the latest model")
        except ModelGone as error:
            log.warning("%s; the index will name a newer one", error)
