"""Faust's fast path: one message for each fetched run of a partition. Every private name of Faust and aiokafka
that Skipwise relies on is in this file."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from typing import Any, Protocol, TypeVar, cast

import faust
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, StreamT

from ..schemas.cluster import Cluster
from ..streams.connection import client_options
from ..streams.outbox import new_producer

RUN_RECORDS = 1000  # bounds how long one partition keeps the others waiting
POLL_MS = 100

T = TypeVar("T")
Run = list[ConsumerRecord[bytes, bytes]]


class Owner(Protocol):
    """What the fast path asks of the program that it feeds."""

    async def claim(self) -> Mapping[TP, int]:
        """Takes the tables over before they are recovered, and returns the offset after each one's last record."""
        ...

    async def has_room(self) -> bool:
        """Whether to fetch input now. Agents never wait, so this is the only back pressure."""
        ...

    def on_recovered(self) -> None: ...


class App(faust.App):
    """A Faust app whose agents take runs, and commit their offsets themselves."""

    owner: Owner
    mundane_level = "debug"

    def __init__(self, cluster: Cluster, group: str, session_timeout: float, **settings: Any) -> None:
        self.cluster = cluster
        # Faust lets a recovery run on after its partitions were revoked. It must not claim, fetch or serve.
        self.assigned = asyncio.Event()
        super().__init__(
            group,
            broker="kafka://",  # the clients below take their addresses from `cluster`
            broker_session_timeout=session_timeout,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            **settings,
        )

    async def run(self) -> None:
        """Returns only by raising what made one of Faust's services crash."""
        starting = asyncio.create_task(self.start())  # it returns after the first recovery
        starting.add_done_callback(
            lambda _: starting.cancelled() or not (error := starting.exception()) or self._crash(error)
        )
        await self.wait_until_stopped()
        raise self.crash_reason or RuntimeError("Faust has stopped")

    def raw_topic(self, *names: str, **options: Any) -> Any:
        return self.topic(*names, key_serializer="raw", value_serializer="raw", acks=False, **options)

    async def runs(self, stream: StreamT[Any]) -> AsyncIterator[Run]:
        async for event in cast(Any, stream).events():
            if event.message.generation_id == self.consumer_generation_id:
                yield cast(Run, event.message.value)

    @property
    def sender(self) -> AIOKafkaProducer:
        return cast(_Producer, self.producer)._ensure_producer()

    async def commit_offsets(self, offsets: Mapping[TP, int]) -> None:
        await self._reader.ask(lambda client: client.commit({TopicPartition(*tp): at for tp, at in offsets.items()}))

    async def end_offsets(self, partitions: Iterable[TP]) -> dict[TP, int]:
        ends = await self._reader.ask(lambda client: client.end_offsets([TopicPartition(*tp) for tp in partitions]))
        return {TP(*tp): end for tp, end in ends.items()}

    def rejoin(self) -> None:
        """Starts a rebalance, after which every table is claimed and recovered afresh."""
        thread = self._reader._thread
        thread.thread_loop.call_soon_threadsafe(cast(Any, thread._ensure_consumer())._coordinator.request_rejoin)

    async def leave(self) -> None:
        """Leaves the group, so that the others need not wait for the session to time out."""
        await self._reader.ask(lambda client: cast(Any, client)._coordinator.close())

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        if self.assigned.is_set():
            self.owner.on_recovered()

    @property
    def _reader(self) -> "_Consumer":
        return cast(_Consumer, self.consumer)

    def _new_transport(self) -> Any:
        return _Transport(self.conf.broker, self)

    _new_producer_transport = _new_transport


class _Consumer(driver.Consumer):
    mundane_level = "debug"
    _fetch: asyncio.Future[dict[TopicPartition, Run]] | None = None

    def ask(self, call: Callable[[AIOKafkaConsumer], Coroutine[Any, Any, T]]) -> asyncio.Future[T]:
        """Runs a call of the Kafka client on the thread that Faust keeps it on."""
        coroutine = call(self._thread._ensure_consumer())
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._thread.thread_loop))

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Any]]:
        # Faust clears its queues once more after it has resumed the input. What was fetched in between would be
        # lost, so input stays unread until the owner, told that recovery is over, has room for it.
        app = cast(App, self.app)
        while cast(Any, app.tables).changelog_queue.qsize():
            await asyncio.sleep(0)
        serving = await app.owner.has_room()
        wanted = [tp for tp in self._get_active_partitions() if serving != self._is_changelog_tp(tp)]
        if not (wanted and self.flow_active and app.assigned.is_set()):
            await asyncio.sleep(0.02)
            return
        generation = app.consumer_generation_id
        fetch = self._fetch = self.ask(lambda client: _fetch_runs(client, [TopicPartition(*tp) for tp in wanted]))
        await asyncio.wait([fetch])
        if fetch.cancelled():
            return
        for tp, run in fetch.result().items():
            if self.flow_active and generation == app.consumer_generation_id:
                message: ConsumerMessage = self._to_message(TP(*tp), run[-1])
                message.value = cast(bytes, run)
                yield message.tp, message

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        cast(App, self.app).assigned.clear()
        if self._fetch:
            self._fetch.cancel()  # or it would outlast the rebalance, and swallow records of the next assignment
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await super().on_partitions_assigned(assigned, generation_id)
        cast(App, self.app).assigned.set()

    async def highwaters(self, *partitions: TP) -> Mapping[TP, int]:
        # Recovery waits for the record just before the highwater, which must not be a transaction's marker.
        app = cast(App, self.app)
        await app.assigned.wait()
        return await app.owner.claim() if partitions else {}

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check reads its own commits, which there are none of."""

    def _new_consumer_thread(self) -> "_ConsumerThread":
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)


async def _fetch_runs(client: AIOKafkaConsumer, wanted: list[TopicPartition]) -> dict[TopicPartition, Run]:
    runs = await client.getmany(*wanted, timeout_ms=POLL_MS, max_records=RUN_RECORDS)
    if sum(map(len, runs.values())) == RUN_RECORDS:
        # The client empties one partition's buffer before the next. With a backlog, each must get its turn.
        for tp in wanted:
            if tp not in runs:
                runs |= await client.getmany(tp, max_records=RUN_RECORDS)
    return runs


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    mundane_level = "debug"

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        app = cast(App, self.app)
        session_ms = int(app.conf.broker_session_timeout * 1000)
        return AIOKafkaConsumer(
            **client_options(app.cluster),
            group_id=app.conf.id,
            partition_assignment_strategy=cast(Any, [app.assignor]),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            # A partition whose buffer runs dry waits for the request in flight, so that must be short.
            fetch_max_wait_ms=POLL_MS,
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=session_ms,
            heartbeat_interval_ms=500,
        )


class _Producer(driver.Producer):
    mundane_level = "debug"

    def _new_producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        return new_producer(cast(App, self.app).cluster)


class _Transport(driver.Transport):
    Consumer = _Consumer
    Producer = _Producer
