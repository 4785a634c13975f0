"""One worker's place in the group: what it holds, and what it does when a rebalance or an error takes that away."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from aiokafka.errors import KafkaError, TopicAuthorizationFailedError, TransactionalIdAuthorizationFailed
from faust.types import TP

from ...models.shared import Shared
from ...schemas.cluster import Cluster
from ...schemas.errors import SkipwiseError
from ...schemas.settings import Settings
from ...streams.model_store import ModelIndex
from ..metrics.meter import Meter
from .adapter import App
from .assignment import Assignment
from .partition import Partition
from .tables import Table
from .training_process import Trainer

HANDOVER_SECONDS = 3  # for the last checkpoint; without it, the next owner repeats the work since the one before
STALL_SECONDS = 30
_DENIED = (TopicAuthorizationFailedError, TransactionalIdAuthorizationFailed)

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, cluster: Cluster, settings: Settings, app: App, tables: Sequence[Table]) -> None:
        self.cluster = cluster
        self.group = cluster.group
        self.settings = settings
        self.app = app
        self.tables = tables
        self.shared = Shared(settings)
        self.models = ModelIndex(cluster)
        self.trainer = Trainer()
        self.meter = Meter(self.shared)
        self.assignment: Assignment | None = None
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._closing: set[asyncio.Task[None]] = set()

    def ready(self) -> bool:
        return bool(self.assignment and self.assignment.serving)

    def serving(self, partition: int) -> Partition | None:
        return self.assignment.partitions.get(partition) if self.assignment and self.assignment.serving else None

    async def claim(self) -> Mapping[TP, int]:
        self._drop()
        self.assignment = assignment = Assignment(self)
        assignment.spawn(self._watch_recovery(assignment))
        claim = assignment.spawn(assignment.claim())
        await asyncio.wait([claim])
        if claim.cancelled() or claim.exception():
            await asyncio.Future()  # Faust gives this up at the rebalance that the failure has asked for
        return claim.result()

    def on_recovered(self) -> None:
        if self.assignment is None and not any(table.shards for table in self.tables):
            self.assignment = Assignment(self)  # there are more workers than partitions
        if self.assignment:
            self.assignment.spawn(self.assignment.serve())

    def on_serving(self) -> None:
        assert self.assignment
        batch = " and the batch agent" if self.tables[-1].shards else ""
        log.info("serving partitions %s%s", list(self.assignment.partitions), batch)

    async def has_room(self) -> bool:
        if self.assignment:
            await self.assignment.outbox.room()
        return self.ready()

    async def hand_over(self, *_: Any, **__: Any) -> None:
        """Stops serving, and saves what it can in the time that a rebalance or a shutdown allows."""
        if (assignment := self.assignment) and assignment.serving:
            assignment.serving = False
            await asyncio.wait([assignment.spawn(assignment.checkpoint())], timeout=HANDOVER_SECONDS)
        self._drop()

    def on_error(self, assignment: Assignment, error: BaseException) -> None:
        """Either way, nothing that the assignment has done since its last checkpoint will be saved."""
        if assignment is not self.assignment:
            return
        if isinstance(error, _DENIED):
            error = SkipwiseError(
                f"Kafka denies this login what a worker needs ({error}): it must read and write the topics, and use "
                f"the group and the transactional ids, that start with {self.cluster.prefix!r}"
            )
        if not isinstance(error, KafkaError | TimeoutError):
            self.fail(error)
            return
        log.warning("giving up the partitions, to claim and recover them again: %r", error)
        self._drop()
        self.app.rejoin()

    def fail(self, error: BaseException) -> None:
        self._drop()
        if not self.ended.done():
            self.ended.set_exception(error)

    def stop(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)

    def _drop(self) -> None:
        assignment, self.assignment = self.assignment, None
        for closing in assignment.close() if assignment else ():
            task = asyncio.create_task(closing)
            self._closing.add(task)
            task.add_done_callback(self._closed)

    def _closed(self, task: asyncio.Task[None]) -> None:
        self._closing.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.debug("a lease did not close cleanly: %r", error)

    async def _watch_recovery(self, assignment: Assignment) -> None:
        """Faust would wait for ever on a recovery that has stalled."""
        reached = None
        while not assignment.serving:
            offsets = [shard.offset for lease in assignment.leases for shard in lease.shards]
            if offsets == reached:
                raise TimeoutError(f"recovery made no progress in {STALL_SECONDS} seconds")
            reached = offsets
            await asyncio.sleep(STALL_SECONDS)
