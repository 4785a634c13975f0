"""The aiokafka consumer that is a worker's member of the group. It lives on a thread of its own."""

import asyncio
import time
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.consumer.fetcher import OffsetResetStrategy

from ....schemas.cluster import Cluster
from ....schemas.worker import Hosting
from ....streams.connection import client_options
from ....streams.routing import METADATA_MS
from ..data_dir import instance_id

MAX_RECORDS = 1000  # of one partition, that are decoded at once
POLL_MS = 250
QUIET_SECONDS, QUIET_POLL_MS = 5, 1000  # after so long with no record, polls are longer; a record ends one at once

T = TypeVar("T")
RecordBatch = list[ConsumerRecord[bytes, bytes]]  # consecutive records of one partition
Fetch = list[RecordBatch]  # of one topic


class Client(AIOKafkaConsumer):
    def __init__(self, cluster: Cluster, group: str, hosting: Hosting, assignor: Any) -> None:
        session_ms = int(hosting.session_timeout * 1000)
        super().__init__(
            **client_options(cluster),
            group_id=group,
            group_instance_id=instance_id(Path(hosting.data_dir)) if hosting.static_membership else None,
            partition_assignment_strategy=cast(Any, [assignor]),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            # A partition whose buffer runs dry waits for the request in flight, so that must be short.
            fetch_max_wait_ms=POLL_MS,
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=session_ms,
            heartbeat_interval_ms=500,
            max_poll_interval_ms=int(hosting.hang_timeout * 1000),
            metadata_max_age_ms=METADATA_MS,
        )
        self.started = False
        self._assignor = assignor
        self._wanted: list[TopicPartition] = []
        self._stirred = time.monotonic()  # when a record last came, or the assignment changed
        self._positioned: Any = None  # the assignment for which `read_from` was called

    async def start(self) -> None:
        await super().start()
        fetcher: Any = self._fetcher
        plan = fetcher._get_actions_per_node
        fetcher._get_actions_per_node = lambda assignment: self._plan(plan, assignment)
        self.started = True

    async def keep_alive(self) -> None:
        """Counts as a poll. aiokafka leaves the group for good when nobody polls, as in a worker with no partitions,
        and tells only a poller why it cannot join."""
        if (coordinating := self._group._coordination_task).done():  # no rebalance can bring it back
            raise RuntimeError("the client has stopped taking part in its group") from coordinating.exception()
        self._group.check_errors()
        if self.assignment() and self._assignor.outdated(self._client.cluster, self.subscription()):
            self._group.request_rejoin()
        with self._subscription.fetch_context():
            pass

    async def rejoin(self) -> None:
        self._group.request_rejoin()

    async def leave(self) -> None:
        await self._group.close()

    async def commits(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        found = await self._group.fetch_committed_offsets(partitions)
        return {tp: max(found[tp].offset, 0) if tp in found else 0 for tp in partitions}

    async def ranges(self, partitions: list[TopicPartition]) -> dict[TopicPartition, range]:
        starts, ends = await asyncio.gather(self.beginning_offsets(partitions), self.end_offsets(partitions))
        return {tp: range(starts[tp], ends[tp]) for tp in partitions}

    async def read_from(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._positioned = cast(Any, self._subscription.subscription).assignment
        self._reset_positions(silently=False)
        self.pause(*self.assignment() - offsets.keys())
        for tp, offset in offsets.items():
            self.seek(tp, offset)

    async def record_batches(self, wanted: list[TopicPartition]) -> dict[TopicPartition, RecordBatch]:
        batches = await self.getmany(*wanted, timeout_ms=self._poll_ms, max_records=MAX_RECORDS)
        if batches or wanted != self._wanted:
            self._wanted = wanted
            self._stir()
        if sum(map(len, batches.values())) == MAX_RECORDS:
            # The client empties one partition's buffer before the next. With a backlog, each must get its turn.
            for tp in wanted:
                if tp not in batches:
                    batches |= await self.getmany(tp, max_records=MAX_RECORDS)
        return batches

    @property
    def _group(self) -> Any:
        return self._coordinator

    @property
    def _poll_ms(self) -> int:
        return QUIET_POLL_MS if time.monotonic() - self._stirred > QUIET_SECONDS else POLL_MS

    def _stir(self) -> None:
        self._stirred = time.monotonic()

    def _reset_positions(self, silently: bool) -> None:
        """Whether a position that a partition does not hold moves to its first record, or is an error."""
        strategy = OffsetResetStrategy.EARLIEST if silently else OffsetResetStrategy.NONE
        cast(Any, self._fetcher)._default_reset_strategy = strategy

    def _plan(self, plan: Callable[[Any], Any], assignment: Any) -> Any:
        """Runs before each round of fetches."""
        self._reset_positions(silently=assignment is not self._positioned)
        if assignment is not self._positioned:
            self._stir()
        cast(Any, self._fetcher)._fetch_max_wait_ms = self._poll_ms
        return plan(assignment)


def _noticing_breaks(send: Callable[..., T]) -> Callable[..., T]:
    """uvloop answers a write to a broken socket with a RuntimeError, which the client takes as fatal. A connection
    that knows itself closed raises an error that is retried instead."""

    @wraps(send)
    def checked(connection: AIOKafkaConnection, *args: Any, **options: Any) -> T:
        if connection._writer and connection._writer.is_closing():
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
        return send(connection, *args, **options)

    return checked


AIOKafkaConnection.send = _noticing_breaks(AIOKafkaConnection.send)
AIOKafkaConnection._send_sasl_token = _noticing_breaks(AIOKafkaConnection._send_sasl_token)
