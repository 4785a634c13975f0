"""Faust's consumer, made to hand over whole record batches as single messages, and to fetch only when asked."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from functools import lru_cache
from typing import Any, Protocol, TypeVar, cast

import uvloop
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from ....schemas.cluster import Cluster
from ....schemas.worker import Hosting
from .client import Client, Fetch, RecordBatch

MAX_QUEUED = 8  # fetches that wait for an agent before its topics are read no further; Faust would allow 4,096
# Errors that no rebalance mends.
DENIED = (
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
)
MISCONFIGURED = (errors.InvalidSessionTimeoutError, errors.InconsistentGroupProtocolError, errors.InvalidGroupIdError)

T = TypeVar("T")


class Owner(Protocol):
    """What the adapter asks of the program that it feeds."""

    async def claim(self) -> Mapping[TP, int]:
        """Takes the tables over before they are recovered, and returns the offset after each one's last record."""
        ...

    async def has_room(self) -> bool:
        """Whether to fetch input now. Agents never wait for what they send, so this waits for it instead."""
        ...

    def on_recovered(self) -> None: ...

    def on_kafka_error(self, error: KafkaError) -> None:
        """Fetching, recovering or staying in the group has failed. The owner must ask for a rebalance, or stop."""
        ...


class _App(Protocol):
    cluster: Cluster
    group: str
    hosting: Hosting
    owner: Owner
    assigned: asyncio.Event


class Consumer(driver.Consumer):
    mundane_level = "debug"
    _fetch: asyncio.Future[dict[TopicPartition, RecordBatch]] | None = None

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._wanted = lru_cache(1)(self._to_read)

    @property
    def connected(self) -> bool:
        return bool((client := cast(Any, self._thread)._consumer) and client.started)

    def ask(self, call: Callable[[Client], Coroutine[Any, Any, T]]) -> asyncio.Future[T]:
        """Runs a call of the Kafka client on the thread that Faust keeps it on."""
        coroutine = call(cast(Client, self._thread._ensure_consumer()))
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._thread.thread_loop))

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Any]]:
        # Faust clears its queues once more after it has resumed the input. What was fetched in between would be
        # lost, so input stays unread until the owner, told that recovery is over, has room for it.
        app = cast(_App, self.app)
        while cast(Any, self.app.tables).changelog_queue.qsize():
            await asyncio.sleep(0)
        serving = await app.owner.has_room()
        wanted = self._wanted(frozenset(self._get_active_partitions()), serving)
        channels = self.app.topics  # each agent's input, and the changelogs, whose queue is empty by now
        if behind := {name for each in channels if each.queue.qsize() >= MAX_QUEUED for name in each.topics}:
            wanted = [tp for tp in wanted if tp.topic not in behind]
        if not (wanted and self.flow_active and app.assigned.is_set()):
            await asyncio.sleep(0.02)
            return
        generation = self.app.consumer_generation_id
        fetching = self._fetch = self.ask(lambda client: client.record_batches(wanted))
        await asyncio.wait([fetching])
        if fetching.cancelled():
            return
        if isinstance(error := fetching.exception(), KafkaError):
            app.owner.on_kafka_error(error)
            return
        fetches: dict[object, Fetch] = {}
        for tp, records in fetching.result().items():
            fetches.setdefault(tp.topic if serving else tp, []).append(records)
        for fetch in fetches.values():
            if self.flow_active and generation == self.app.consumer_generation_id:
                last = fetch[-1][-1]
                message: ConsumerMessage = self._to_message(TP(last.topic, last.partition), last)
                message.value = cast(bytes, fetch)
                # Faust would drop a message that lies before the group's commit, as a restored state's input does.
                self._read_offset.pop(message.tp, None)
                yield message.tp, message

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        cast(_App, self.app).assigned.clear()
        if self._fetch:
            self._fetch.cancel()  # or it would outlast the rebalance, and swallow records of the next assignment
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await super().on_partitions_assigned(assigned, generation_id)
        cast(_App, self.app).assigned.set()

    async def highwaters(self, *partitions: TP) -> Mapping[TP, int]:
        # Recovery waits for the record just before the highwater, which must not be a transaction's marker.
        app = cast(_App, self.app)
        await app.assigned.wait()
        return await app.owner.claim() if partitions else {}

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check reads its own commits, which there are none of."""

    def verify_recovery_event_path(self, now: float, tp: TP) -> None:
        """Faust's check reports a fault for any recovery that waits a while. The owner watches for a stall."""

    def _to_read(self, active: frozenset[TP], serving: bool) -> list[TopicPartition]:
        """The input, or else the changelogs."""
        return [TopicPartition(*tp) for tp in active if serving != self._is_changelog_tp(tp)]

    def _new_consumer_thread(self) -> "_ConsumerThread":
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon, thread_loop=uvloop.new_event_loop())


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    mundane_level = "debug"

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        app = cast(_App, self.app)
        return Client(app.cluster, app.group, app.hosting, self.app.assignor)
