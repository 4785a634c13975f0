"""One worker's place in the group: what it holds, and what it does when a rebalance or an error takes that away."""

import asyncio
import faulthandler
import itertools
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from typing import Any

from aiokafka import errors
from faust import StreamT
from faust.types import TP

from ...schemas.errors import SkipwiseError
from ...streams.connection import in_words
from ...streams.model_store import ModelIndex
from .adapter import DENIED, MISCONFIGURED, Fetch
from .assignment import Assignment
from .health import Health, Trouble
from .home import Home
from .quarantine import RecordFault
from .services import Services
from .tables import DamagedCopy

HANDOVER_SECONDS = 3  # for the last checkpoint; without it, the next owner repeats the work since the one before
STALL_SECONDS = 30
EXIT_SECONDS = 60  # for which a worker that needs a restart stays, at most, so that probes and metrics can say why

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.cluster, self.settings, self.app = services.cluster, services.settings, services.app
        self.shared, self.meter = services.shared, services.meter
        self.models = ModelIndex(self.cluster)
        self.health = Health(self.cluster, self.app.hosting.hang_timeout)
        self.background: list[Callable[[Assignment], Coroutine[Any, Any, None]]] = []  # run beside each assignment
        self.assignment: Assignment | None = None
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.outdated = False  # it has ended because the pipeline's settings are no longer its own
        self._tasks: set[asyncio.Task[None]] = set()

    def ready(self) -> bool:
        return bool(self.assignment and self.assignment.serving)

    def trouble(self) -> Trouble | None:
        """What keeps the worker from its work. One that is ready answers questions even while Kafka is away."""
        return self.health.trouble

    def serving(self, partition: int) -> Home | None:
        return self.assignment.homes.get(partition) if self.assignment and self.assignment.serving else None

    async def fetches(self, stream: StreamT[Any]) -> AsyncIterator[tuple[Assignment, Fetch]]:
        """An agent's input. What comes while nothing is served is read again by the partition's next owner."""
        async for fetch in self.app.fetches(stream):
            if self.assignment and self.assignment.serving:
                yield self.assignment, fetch

    async def claim(self) -> Mapping[TP, int]:
        self._drop()
        assignment = self._assign()
        assignment.spawn(_watch_recovery(assignment))
        claim = assignment.spawn(assignment.claim())
        await asyncio.wait([claim])
        if claim.cancelled() or claim.exception():
            await asyncio.Future()  # Faust gives this up at the rebalance that the failure has asked for
        return claim.result()

    def on_recovered(self) -> None:
        if self.assignment is None and not any(store.shards for store in self.services.stores):
            self._assign()  # there are more workers than partitions
        if self.assignment:
            self.assignment.spawn(self._serve(self.assignment))

    def on_kafka_error(self, error: errors.KafkaError) -> None:
        """If retention has passed a position, the next assignment finds out what was removed, and makes up for it."""
        self._on_error(self.assignment, error)

    async def has_room(self) -> bool:
        self.health.polled = time.monotonic()
        if self.assignment:
            await self.assignment.outputs.outbox.room()
        return self.ready()

    async def hand_over(self, *_: Any, **__: Any) -> None:
        """Stops serving, and saves what it can in the time that a rebalance or a shutdown allows."""
        if (assignment := self.assignment) and assignment.serving:
            assignment.serving = False
            self.health.enter("joining")
            await asyncio.wait([assignment.spawn(assignment.checkpoint())], timeout=HANDOVER_SECONDS)
        self._drop()

    async def watch(self) -> None:
        """Ends the process when only a restart can help, even if this thread hangs and so cannot look."""
        hang_seconds, hopeful = self.app.hosting.hang_timeout, time.monotonic()
        for turn in itertools.count():
            faulthandler.dump_traceback_later(hang_seconds + EXIT_SECONDS, file=2, exit=True)
            await self.health.probe_kafka()
            self.health.review(self.assignment.saving_since if self.assignment else None)
            if not ((trouble := self.trouble()) and trouble.needs_restart):
                hopeful = time.monotonic()
            elif time.monotonic() - hopeful > min(hang_seconds, EXIT_SECONDS):
                raise SkipwiseError(f"{trouble.message}: start the worker again")
            if turn % 2:
                self.meter.report_drops()
            await asyncio.sleep(1)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs work that must last as long as the worker does."""

        def on_done(task: asyncio.Task[None]) -> None:
            error = None if task.cancelled() else task.exception()
            if not self.ended.done():  # or it would cut the last checkpoint short
                self.fail(error or RuntimeError(f"{work.__qualname__} has ended"))

        self._keep(work).add_done_callback(on_done)

    def fail(self, error: BaseException) -> None:
        self._drop()
        if not self.ended.done():
            error = self._explained(error)
            self.health.failure = Trouble("failed", f"the worker is stopping: {in_words(error)}", True)
            self.ended.set_exception(error)

    def stop(self, outdated: bool = False) -> None:
        self.outdated = outdated and not self.ended.done()  # a signal wins, whether it comes before or after
        if not self.ended.done():
            self.ended.set_result(None)

    def _assign(self) -> Assignment:
        self.health.enter("recovering")
        self.assignment = Assignment(self.services, self._on_error)
        return self.assignment

    async def _serve(self, assignment: Assignment) -> None:
        await assignment.open()
        self.health.enter(None)
        for task in self.background:
            assignment.spawn(task(assignment))
        batch = " and the batch agent" if self.services.stores[-1].shards else ""
        log.info("serving partitions %s%s", list(assignment.homes), batch)
        await assignment.keep_saving(self.health.saved)

    def _on_error(self, assignment: Assignment | None, error: BaseException) -> None:
        """Either way, nothing that the assignment has done since its last checkpoint will be saved."""
        if assignment is not self.assignment:
            return
        if isinstance(error, RecordFault):
            log.error("a record among %s made the worker fail", error, exc_info=error.__cause__)
            passing = self.services.quarantine.note(error)
        else:
            passing = isinstance(error, errors.KafkaError | TimeoutError | DamagedCopy)
        if not passing or isinstance(error, DENIED + MISCONFIGURED):
            self.fail(error)
            return
        self.health.set_back(error)
        self._drop()
        self.app.rejoin()

    def _explained(self, error: BaseException) -> BaseException:
        if isinstance(error, DENIED):
            return SkipwiseError(
                f"Kafka denies this login what a worker needs ({error}): it must read and write the topics, and use "
                f"the group {self.cluster.group!r} and the transactional ids, that start with {self.cluster.prefix!r}"
            )
        if isinstance(error, errors.InvalidSessionTimeoutError):
            return SkipwiseError(
                f"Kafka refuses a session timeout of {self.app.hosting.session_timeout:g} seconds: set "
                "--session-timeout between the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms"
            )
        return error

    def _drop(self) -> None:
        assignment, self.assignment = self.assignment, None
        if assignment:
            self.health.enter("joining")
            for closing in assignment.close():
                self._keep(closing).add_done_callback(_closed)

    def _keep(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _closed(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.debug("a lease did not close cleanly: %r", error)


async def _watch_recovery(assignment: Assignment) -> None:
    """Faust would wait for ever on a recovery that has stalled."""
    reached = None
    while not assignment.serving:
        offsets = [shard.offset for lease in assignment.leases for shard in lease.shards]
        if offsets == reached:
            raise TimeoutError(f"recovery made no progress in {STALL_SECONDS} seconds")
        reached = offsets
        await asyncio.sleep(STALL_SECONDS)
