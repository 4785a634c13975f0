"""Keeps the copies of other workers' partitions up to date, so that taking one over reads next to nothing.

A copy is either a standby, which the group asks for, or a partition that this worker has lately lost and may get back.
Both follow their changelogs, which is also how erasures reach them.
"""

import asyncio
import logging

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from ...streams.connection import client_options
from .adapter import MAX_RECORDS
from .services import Services
from .tables import DamagedCopy, Shard

POLL_MS = 200

log = logging.getLogger(__name__)


class StandbyFollower:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._copies: dict[TopicPartition, Shard] = {}

    async def follow(self) -> None:
        while True:
            if self._wanted():
                try:
                    await self._follow_copies()
                except (KafkaError, DamagedCopy) as error:
                    log.warning("the standby copies are behind, and will catch up: %r", error)
            await asyncio.sleep(1)

    async def _follow_copies(self) -> None:
        """Until there are none."""
        options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest", "fetch_max_wait_ms": POLL_MS}
        reader = AIOKafkaConsumer(**client_options(self._services.cluster), **options)
        self._copies = {}
        try:
            await reader.start()
            while wanted := self._wanted():
                if wanted != self._copies:
                    self._copies = wanted
                    reader.assign(list(wanted))
                    for tp, shard in wanted.items():
                        reader.seek(tp, shard.offset + 1)
                for tp, records in (await reader.getmany(timeout_ms=POLL_MS, max_records=MAX_RECORDS)).items():
                    if (shard := self._copies[tp]).is_open:  # a rebalance closes it, and may make it this worker's own
                        await shard.append(records)
                await self._note_lag(reader)
        finally:
            await asyncio.wait([asyncio.ensure_future(reader.stop())])  # which may end as cancelled, and this must not

    async def _note_lag(self, reader: AIOKafkaConsumer) -> None:
        for tp, shard in self._copies.items():
            if (end := reader.last_stable_offset(tp)) is not None:
                shard.behind = max(0, end - await reader.position(tp))

    def _wanted(self) -> dict[TopicPartition, Shard]:
        app, stores = self._services.app, self._services.stores
        if app.assigned.is_set():  # before that, nobody knows which copies are wanted
            for store in stores:
                store.keep_copies(app.standbys(store.topic), app.hosting.keep_seconds)
        return {TopicPartition(*shard.tp): shard for store in stores for shard in store.copies.values()}
