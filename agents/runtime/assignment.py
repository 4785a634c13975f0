"""All that a worker holds between two rebalances. A rebalance drops it whole, and the tables make the next."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from aiokafka.errors import CommitFailedError
from faust.types import TP

from ...schemas.errors import SkipwiseError
from ...streams.outbox import Outbox
from ...streams.topics import BATCH, POSITIVES, REWARDS
from ..batch import BatchAgent
from .lease import Lease
from .partition import Partition

if TYPE_CHECKING:
    from .worker import Worker

CHECKPOINT_SECONDS = (1.0, 5.0)  # when there is time to spare, and when there is none

log = logging.getLogger(__name__)


class Assignment:
    def __init__(self, worker: "Worker") -> None:
        self.worker = worker
        self.outbox = Outbox(worker.app.sender, {topic.name(worker.cluster) for topic in (POSITIVES, REWARDS, BATCH)})
        self.partitions: dict[int, Partition] = {}
        self.batch: BatchAgent | None = None
        self.serving = False
        sessions, attention, batch = (table.shards for table in worker.tables)
        self._leases = [
            Lease(worker.cluster, str(number), [sessions[number], attention[number]], self.outbox)
            for number in sorted(sessions)
        ]
        self._batch_leases = [Lease(worker.cluster, "batch", [shard], self.outbox) for shard in batch.values()]
        self._too_old = 0
        self._committed: dict[TP, int] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def leases(self) -> list[Lease]:
        return self._leases + self._batch_leases

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    async def claim(self) -> dict[TP, int]:
        marks = await asyncio.gather(*(self.spawn(lease.claim()) for lease in self.leases))
        return {tp: offset for mark in marks for tp, offset in mark.items()}

    async def serve(self) -> None:
        """Builds the agents' state on the recovered tables, opens the input, and checkpoints from then on."""
        worker = self.worker
        if not all(lease.resume() for lease in self.leases):
            raise TimeoutError("recovery stopped short of the changelog's end")
        await self._check_positions()
        self.partitions = {
            lease.partition: Partition(worker.cluster, worker.shared, lease, self.outbox, worker.meter)
            for lease in self._leases
        }
        for lease in self._batch_leases:
            worker.app.consumer.pause_partitions([own := TP(BATCH.name(worker.cluster), 0)])
            self.spawn(self._run_batch_agent(lease, own))
        self.spawn(self._share_lessons())
        self.serving = True
        worker.on_serving()
        shortest, longest = CHECKPOINT_SECONDS
        while True:
            started, used = time.monotonic(), time.thread_time()
            await asyncio.sleep(shortest)
            if time.thread_time() - used > (time.monotonic() - started) * 0.6:
                await asyncio.sleep(longest - shortest)  # a listener's state is written once, however often it changed
            await self.checkpoint()
            self._report_too_old()

    async def checkpoint(self) -> None:
        """Outputs, then state, then offsets."""
        holders = [*self.partitions.values(), *([self.batch] if self.batch else [])]
        await asyncio.gather(*(self.spawn(self._in_turn(holders, n)) for n in range(len(holders))))
        saved = {tp: offset for lease in self.leases for tp, offset in lease.saved.items()}
        if saved != self._committed:
            # The tables hold the positions too, so a commit that a rebalance refuses costs nothing but a re-read.
            with suppress(CommitFailedError):
                await self.worker.app.commit_offsets(saved)
                self._committed = saved

    def close(self) -> Iterable[Coroutine[Any, Any, None]]:
        """Stops all work at once. What it returns closes the connections, which can take long."""
        self.serving = False
        self.outbox.close()
        for task in self._tasks:
            task.cancel()
        return [lease.close() for lease in self.leases]

    async def _run_batch_agent(self, lease: Lease, own: TP) -> None:
        """Reading the models back takes seconds, which only the batch agent's own input need wait for."""
        worker = self.worker
        batch = BatchAgent(worker.cluster, worker.settings, lease, worker.trainer)
        await batch.restore()
        self.batch = batch
        worker.app.consumer.resume_partitions([own])
        await batch.run()

    def _report_too_old(self) -> None:
        count = sum(partition.sessions.counters["too_old"] for partition in self.partitions.values())
        if count > self._too_old:
            log.warning("events not applied: %d older than their listener's window of ids", count - self._too_old)
        self._too_old = count

    async def _share_lessons(self) -> None:
        """Events bring the snapshots about. On a quiet stream, whose runs go by wall time, this does."""
        while True:
            await asyncio.sleep(self.worker.settings.batches.batch_hours * 3600 / 2)
            for partition in self.partitions.values():
                partition.publish_snapshots()

    async def _in_turn(self, holders: list[Partition | BatchAgent], n: int) -> None:
        if self.serving:
            await asyncio.sleep(0.3 * n / len(holders))  # spread out, so that no answer waits for all of them
        await holders[n].checkpoint()

    async def _check_positions(self) -> None:
        saved = {tp: offset for lease in self.leases for tp, offset in lease.saved.items()}
        for tp, end in (await self.worker.app.end_offsets(saved) if saved else {}).items():
            if saved[tp] > end:
                raise SkipwiseError(
                    f"the tables hold {saved[tp]:,} records of {tp.topic}, partition {tp.partition}, which has only "
                    f"{end:,}: if that topic was deleted, delete the others too, or use another --prefix"
                )

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.worker.on_error(self, error)
