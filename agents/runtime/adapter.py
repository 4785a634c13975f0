"""Faust's fast path: each message holds whole fetched runs of partitions. Every private name of Faust and aiokafka
that Skipwise relies on is in this file."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar, cast

import faust
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.conn import AIOKafkaConnection, CloseReason
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, StreamT

from ...schemas.cluster import Cluster
from ...streams.connection import client_options
from ...streams.outbox import new_producer
from ...streams.topics import EVENTS

RUN_RECORDS = 1000  # bounds how long one partition keeps the others waiting
POLL_MS = 100
TRICKLE_RECORDS = 50  # a fetch of fewer events than this is of a live stream, not of a backlog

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
                for run in event.message.value:
                    yield run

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

    def ask(self, call: Callable[["_Client"], Coroutine[Any, Any, T]]) -> asyncio.Future[T]:
        """Runs a call of the Kafka client on the thread that Faust keeps it on."""
        coroutine = call(cast(_Client, self._thread._ensure_consumer()))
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
        fetch = self._fetch = self.ask(lambda client: client.runs([TopicPartition(*tp) for tp in wanted]))
        await asyncio.wait([fetch])
        if fetch.cancelled():
            return
        for runs in _messages(fetch.result().values(), EVENTS.name(app.cluster)):
            if self.flow_active and generation == app.consumer_generation_id:
                last = runs[-1][-1]
                message: ConsumerMessage = self._to_message(TP(last.topic, last.partition), last)
                message.value = cast(bytes, runs)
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
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon, thread_loop=uvloop.new_event_loop())


def _messages(runs: Iterable[Run], events: str) -> list[list[Run]]:
    """Short runs of events go first and as one, so that their answers leave in one request."""
    short, others = [], []
    for run in runs:
        (short if run[0].topic == events and len(run) < TRICKLE_RECORDS else others).append(run)
    return [short] * bool(short) + [[run] for run in others]


class _Client(AIOKafkaConsumer):
    """A fetch request costs both sides in proportion to the partitions that it lists, with news or without. So while
    events trickle in, only one request in each `POLL_MS` lists the other topics."""

    def __init__(self, events: str, **options: Any) -> None:
        super().__init__(**options)
        self._events_topic = events
        self._trickle = False
        self._listed_all = 0.0

    async def start(self) -> None:
        await super().start()
        fetcher: Any = self._fetcher
        plan = fetcher._get_actions_per_node
        fetcher._get_actions_per_node = lambda assignment: self._plan(plan, assignment)

    async def runs(self, wanted: list[TopicPartition]) -> dict[TopicPartition, Run]:
        runs = await self.getmany(*wanted, timeout_ms=POLL_MS, max_records=RUN_RECORDS)
        self._trickle = (
            0 < sum(len(run) for tp, run in runs.items() if tp.topic == self._events_topic) < TRICKLE_RECORDS
        )
        if sum(map(len, runs.values())) == RUN_RECORDS:
            # The client empties one partition's buffer before the next. With a backlog, each must get its turn.
            for tp in wanted:
                if tp not in runs:
                    runs |= await self.getmany(tp, max_records=RUN_RECORDS)
        return runs

    def _plan(self, plan: Callable[[Any], Any], assignment: Any) -> Any:
        if self._trickle and time.monotonic() - self._listed_all < POLL_MS / 1000:
            events = [tp for tp in assignment.tps if tp.topic == self._events_topic]
            return plan(SimpleNamespace(tps=events, state_value=assignment.state_value))
        requests, *_ = actions = plan(assignment)
        if requests:
            self._listed_all = time.monotonic()
        return actions


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    mundane_level = "debug"

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        app = cast(App, self.app)
        session_ms = int(app.conf.broker_session_timeout * 1000)
        return _Client(
            EVENTS.name(app.cluster),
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


def _noticing_breaks(send: Callable[..., T]) -> Callable[..., T]:
    """uvloop answers a write to a broken socket with a RuntimeError, which the client takes as fatal. A connection
    that knows itself closed raises an error that is retried instead."""

    def checked(connection: AIOKafkaConnection, *args: Any, **options: Any) -> T:
        if connection._writer and connection._writer.is_closing():
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
        return send(connection, *args, **options)

    return checked


for _method in ("send", "_send_sasl_token"):
    setattr(AIOKafkaConnection, _method, _noticing_breaks(getattr(AIOKafkaConnection, _method)))
