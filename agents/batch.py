"""The batch agent: gathers counts, sessions and snapshots, and is the single writer of models."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from faust import StreamT

from ..models.training.batch_run import Job, Trained
from ..schemas.internal import unpack
from ..streams.connection import client_options
from ..streams.topics import BATCH
from .runtime.adapter import App, RecordBatch
from .runtime.assignment import Assignment
from .runtime.batch_state import BatchState
from .runtime.home import through
from .runtime.inbox import Record
from .runtime.training_process import LINGER_SECONDS, TrainingFailed, TrainingProcess
from .runtime.turns import in_turns
from .runtime.worker import Worker

QUIET_SECONDS = 2
TRAINING_ATTEMPTS = 2

log = logging.getLogger(__name__)


def declare(app: App, worker: Worker) -> None:
    @app.agent(app.raw_topic(BATCH))
    async def batch(stream: StreamT[Any]) -> None:
        async for assignment, [records] in worker.fetches(stream):
            with assignment.failing():
                assert assignment.batch
                receive(assignment.batch, assignment.batch.lease.unapplied(records))

    worker.background.append(publish_models)


def receive(state: BatchState, records: RecordBatch) -> None:
    for message in records:
        record: Record = unpack(message.value or b"", Record)
        state.core.receive(record)
        state.inbox.add(message.offset, message.serialized_value_size, record)
        state.inbox.through[record.partition] = max(through(message), state.inbox.through.get(record.partition, 0))
        state.heard[record.partition] = time.monotonic()
    state.news.set()


async def publish_models(assignment: Assignment) -> None:
    """Plans, trains and publishes each batch run as it falls due, while `receive` goes on."""
    if (state := await assignment.restore_batch()) is None:
        return
    services = assignment.services
    events = [TopicPartition(services.events_topic, number) for number in range(services.cluster.partitions)]
    started = time.time()
    # A client of its own: on the group's, a question would wait behind the long poll.
    async with AIOKafkaConsumer(**client_options(services.cluster), isolation_level="read_committed") as reader:
        while True:
            job = state.core.plan(await _next_boundary(state, services.training, reader, events, started))
            model = await in_turns(state.core.publishing(job, await _train(services.training, job)))
            await state.publish(model)
            if model.refused:
                log.warning("model %d keeps previous parameters: %s", model.number, model.refused)
            log.info("published model %d, with %d new events", model.number, len(model.counts))


async def _next_boundary(
    state: BatchState, training: TrainingProcess, reader: AIOKafkaConsumer, events: list[TopicPartition], started: float
) -> int:
    """Waits until a batch run is due."""
    since, waited = time.monotonic(), state.core.waiting
    while True:
        state.news.clear()
        busy = state.core.waiting - waited >= state.core.settings.batches.batch_events / 10
        if busy or time.monotonic() - since > LINGER_SECONDS:
            since, waited = time.monotonic(), state.core.waiting
        if busy:
            await training.prepare()
        last_run = state.entries[-1].published / 1000 if state.entries else started
        overdue = time.time() - last_run > state.core.settings.batches.batch_hours * 3600
        # With every partition idle the clock is at its latest: if no run is due then, none is.
        used = time.thread_time()
        possible = state.core.due(range(len(events)), overdue) is not None
        used = time.thread_time() - used
        if possible:
            idle = _idle(state, await reader.end_offsets(events))
            if (boundary := state.core.due(idle, overdue)) is not None:
                return boundary
        await asyncio.sleep(max(0.02, 50 * used))  # the answer costs more as the inbox grows
        with suppress(TimeoutError):
            await asyncio.wait_for(state.news.wait(), 1)


def _idle(state: BatchState, ends: dict[TopicPartition, int]) -> list[int]:
    """The partitions whose every event has come through to here."""
    unheard = {tp.partition: end - state.inbox.through.get(tp.partition, 0) for tp, end in ends.items()}
    # A transactional producer ends with a marker, which nobody will ever hear of.
    quiet = [time.monotonic() - heard > QUIET_SECONDS for heard in state.heard]
    return [number for number, count in unheard.items() if count <= (1 if quiet[number] else 0)]


async def _train(training: TrainingProcess, job: Job) -> Trained:
    """Training that keeps failing must not hold up the counts, or the answers."""
    cause = ""
    for _ in range(TRAINING_ATTEMPTS):
        try:
            return await training.train(job)
        except TrainingFailed as error:
            log.error("%s", cause := str(error))
    previous = {name: runs[-1] for name, runs in job.earlier.items()}
    return Trained(previous, job.attention, job.optimiser, {}, [cause])
