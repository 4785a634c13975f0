"""All that a worker holds between two rebalances. A rebalance drops it whole, and the tables make the next."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any

from aiokafka.errors import CommitFailedError
from faust.types import TP

from ...streams.outbox import Outbox
from ...streams.topics import BATCH
from .adapter import Fetch, RecordBatch
from .answer_writer import AnswerWriter
from .batch_state import BatchState
from .forwarder import Forwarder
from .home import Home
from .lease import Lease
from .outputs import Outputs
from .positions import find_positions, resume_erasures
from .services import Services

# Seconds between two checkpoints, and those over which one's partitions are spread so that no answer waits for all.
WHEN_QUIET, WHEN_BUSY = (1.0, 0.3), (3.5, 2.0)
BUSY = 0.15  # of a core


class Assignment:
    def __init__(self, services: Services, on_error: Callable[["Assignment", BaseException], None]) -> None:
        cluster = services.cluster
        self.services = services
        self.outputs = outputs = Outputs(Outbox(services.app.sender), AnswerWriter(cluster))
        self.homes: dict[int, Home] = {}
        self.batch: BatchState | None = None
        self.serving = False
        self.saving_since: float | None = None  # when the checkpoint under way began
        self._on_error = partial(on_error, self)
        sessions, attention, batch = (store.shards for store in services.stores)
        self._home_leases = {
            number: Lease(cluster, str(number), [sessions[number], attention[number]], outputs, services.guard)
            for number in sorted(sessions)
        }
        self._batch_lease = Lease(cluster, "batch", [batch[0]]) if batch else None
        self._batch_input = TP(BATCH.name(cluster), 0)
        self._inputs: dict[TP, Lease] = {}
        self._committed: dict[TP, int] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def leases(self) -> list[Lease]:
        return [*self._home_leases.values(), *filter(None, [self._batch_lease])]

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Runs work until it ends or the assignment does."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    async def claim(self) -> dict[TP, int]:
        marks = await asyncio.gather(*(self.spawn(lease.claim()) for lease in self.leases))
        return {tp: offset for mark in marks for tp, offset in mark.items()}

    async def open(self) -> None:
        """Builds the agents' state on the recovered tables, and opens the input where they left off."""
        services = self.services
        self.spawn(self.outputs.answers.watch())
        if not all(lease.resume() for lease in self.leases):
            raise TimeoutError("recovery stopped short of the changelog's end")
        forwarder = Forwarder(services, self.outputs.outbox, self.spawn, self.events_positions)
        self.homes = {
            number: Home(services, lease, self.outputs, forwarder) for number, lease in self._home_leases.items()
        }
        self._inputs = {tp: lease for tp in services.app.consumer.assignment() if (lease := self._lease_of(tp))}
        expired = await find_positions(services, self._inputs)
        await resume_erasures(services, self.homes, expired)
        others = self._inputs.keys() - self.events_positions()
        await services.app.read_from({tp: self._inputs[tp].positions.get(tp, 0) for tp in others})
        if self._batch_lease:
            services.app.consumer.pause_partitions([self._batch_input])
        self.serving = True

    async def restore_batch(self) -> BatchState | None:
        """None if another worker runs the batch agent. It takes seconds, which only that agent's input waits for."""
        if self._batch_lease:
            state = BatchState(self.services, self._batch_lease)
            await state.restore()
            self.batch = state
            self.services.app.consumer.resume_partitions([self._batch_input])
        return self.batch

    def unapplied(self, fetch: Fetch) -> Iterator[tuple[Home, RecordBatch]]:
        """Each home's records that its tables do not hold yet. They count as applied from then on."""
        for records in fetch:
            home = self.homes.get(records[0].partition % self.services.cluster.partitions)
            if self.serving and home and (fresh := home.lease.unapplied(records)):
                yield home, fresh

    @contextmanager
    def failing(self) -> Iterator[None]:
        """For an agent's work. Left to itself, Faust would restart a failed agent and go on without its records."""
        try:
            yield
        except Exception as error:
            self._on_error(error)

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """For an agent's work under the guard."""
        async with self.services.guard:
            with self.failing():
                yield

    def events_positions(self) -> dict[TP, int]:
        events = self.services.events_topic
        return {tp: lease.positions.get(tp, 0) for tp, lease in self._inputs.items() if tp.topic == events}

    async def keep_saving(self, on_saved: Callable[[], None]) -> None:
        while True:
            started, used = time.monotonic(), time.process_time()
            await asyncio.sleep(WHEN_QUIET[0])
            busy = time.process_time() - used > (time.monotonic() - started) * BUSY
            between, spread = WHEN_BUSY if busy else WHEN_QUIET
            await asyncio.sleep(between - WHEN_QUIET[0])  # a listener's state is written once, however often it changed
            self.saving_since = time.monotonic()
            await self.checkpoint(spread)
            self.saving_since = None
            on_saved()

    async def checkpoint(self, spread: float = 0) -> None:
        """Outputs, then state, then offsets."""
        holders = [*self.homes.values(), *filter(None, [self.batch])]
        turns = (_after(spread * n / len(holders), holder) for n, holder in enumerate(holders))
        await asyncio.gather(*map(self.spawn, turns))
        saved = {tp: lease.saved[tp] for tp, lease in self._inputs.items() if tp in lease.saved}
        if saved != self._committed:
            # The tables hold the positions too, so a commit that a rebalance refuses costs nothing.
            with suppress(CommitFailedError):
                await self.services.app.commit_offsets(saved)
                self._committed = saved

    def close(self) -> Iterable[Coroutine[Any, Any, None]]:
        """Stops all work at once. What it returns closes the connections, which can take long."""
        self.serving = False
        self.outputs.close()
        for task in self._tasks:
            task.cancel()
        return [lease.close() for lease in self.leases]

    def _lease_of(self, tp: TP) -> Lease | None:
        """Whose tables hold the position of an input. A changelog is none."""
        if any(tp.topic == store.topic for store in self.services.stores):
            return None
        if tp == self._batch_input:
            return self._batch_lease
        return self._home_leases.get(tp.partition % self.services.cluster.partitions)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        # After `close`, errors are ignored. Before it, only a client that was cut short cancels work.
        if error := TimeoutError("a Kafka client was cut short") if task.cancelled() else task.exception():
            self._on_error(error)


async def _after(seconds: float, holder: Home | BatchState) -> None:
    await asyncio.sleep(seconds)
    await holder.checkpoint()
