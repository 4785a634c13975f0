"""The batch agent: the single writer of models."""

import asyncio
import logging
import time
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition

from ..models.steps.batch import Batch
from ..models.training.batch_run import Job, Trained
from ..schemas.cluster import Cluster
from ..schemas.internal import unpack
from ..schemas.settings import Settings
from ..schemas.worker import Entry
from ..streams.connection import client_options
from ..streams.model_store import ModelIndex, retire_models, write_model
from ..streams.outbox import Outbox
from ..streams.topics import EVENTS
from .runtime.adapter import Run
from .runtime.inbox import Inbox, Record
from .runtime.lease import Lease
from .runtime.partition import through
from .runtime.tables import Changes
from .runtime.training_process import Trainer, TrainerDied

QUIET_SECONDS = 2
TRAINING_ATTEMPTS = 2

log = logging.getLogger(__name__)


class BatchAgent:
    def __init__(self, cluster: Cluster, settings: Settings, lease: Lease, trainer: Trainer) -> None:
        self.lease = lease
        self.core = Batch(settings, cluster.partitions)
        self._cluster = cluster
        self._trainer = trainer
        self._inbox = Inbox(lease.shards[0])
        self._entries: list[Entry] = []
        self._news = asyncio.Event()
        self._heard = [time.monotonic()] * cluster.partitions

    async def restore(self) -> None:
        """The lease has fenced the previous writer, so the index is final."""
        await self._trainer.start()
        async with ModelIndex(self._cluster) as index:
            await index.catch_up()
            self._entries = list(index.entries.values())
            for entry in index.chain():
                model = await index.read(entry)
                self.core.restore(model)
                self._inbox.release(model)
        for record in self._inbox.stored():
            self.core.receive(record)

    def take(self, run: Run) -> None:
        for message in self.lease.unapplied(run):
            record: Record = unpack(message.value or b"", Record)
            self.core.receive(record)
            self._inbox.add(message.offset, message.serialized_value_size, record)
            self._inbox.through[record.partition] = max(through(message), self._inbox.through.get(record.partition, 0))
            self._heard[record.partition] = time.monotonic()
        self._news.set()

    async def run(self) -> None:
        started = time.time()
        # A client of its own: on the group's, a question would wait behind the long poll.
        async with AIOKafkaConsumer(**client_options(self._cluster), isolation_level="read_committed") as reader:
            while True:
                self._news.clear()
                last_run = self._entries[-1].published / 1000 if self._entries else started
                overdue = time.time() - last_run > self.core.settings.batches.batch_hours * 3600
                # With every partition idle the clock is at its latest: if no run is due then, none is.
                used = time.thread_time()
                possible = self.core.due(range(self._cluster.partitions), overdue) is not None
                used = time.thread_time() - used
                if possible and (boundary := self.core.due(await self._idle(reader), overdue)) is not None:
                    await self._run_batch(boundary)
                    continue
                await asyncio.sleep(max(0.02, 50 * used))  # the answer costs more as the inbox grows
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), 1)

    async def checkpoint(self) -> None:
        await self.lease.checkpoint(lambda: [self._inbox.changes()])

    async def _idle(self, reader: AIOKafkaConsumer) -> list[int]:
        """The partitions whose every event has come through to here."""
        topic = EVENTS.name(self._cluster)
        ends = await reader.end_offsets([TopicPartition(topic, number) for number in range(self._cluster.partitions)])
        unheard = {tp.partition: end - self._inbox.through.get(tp.partition, 0) for tp, end in ends.items()}
        # A transactional producer ends with a marker, which nobody will ever hear of.
        quiet = [time.monotonic() - heard > QUIET_SECONDS for heard in self._heard]
        return [number for number, count in unheard.items() if count <= (1 if quiet[number] else 0)]

    async def _run_batch(self, boundary: int) -> None:
        job = self.core.plan(boundary)
        model = self.core.publish(job, await self._train(job))

        async def publish(outbox: Outbox) -> None:
            entry = await write_model(outbox, self._cluster, model)
            self._entries = retire_models(outbox, self._cluster, [*self._entries, entry])

        def collect() -> list[Changes]:
            self._inbox.release(model)  # in the model's own transaction, and no earlier one
            return [self._inbox.changes()]

        await self.lease.checkpoint(collect, publish)
        if model.refused:
            log.warning("model %d keeps previous parameters: %s", model.number, model.refused)
        log.info("published model %d, with %d new events", model.number, len(model.counts))

    async def _train(self, job: Job) -> Trained:
        """Training that keeps failing must not hold up the counts, or the answers."""
        cause = ""
        for _ in range(TRAINING_ATTEMPTS):
            try:
                return await self._trainer.train(job)
            except TrainerDied as error:
                log.error("%s", cause := str(error))
        previous = {name: runs[-1] for name, runs in job.earlier.items()}
        return Trained(previous, job.attention, job.optimiser, {}, [cause])
