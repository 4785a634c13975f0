"""A Faust app whose agents take record batches, and which leaves offsets to its owner."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any, NamedTuple, cast

import faust
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, StreamT

from ....schemas.cluster import Cluster
from ....schemas.worker import Hosting
from ....streams.outbox import new_producer
from ....streams.topics import Topic
from .assignor import Assignor
from .client import Fetch
from .consumer import Consumer, Owner
from .recovery import TableManager
from .table import Table

KEEP_ALIVE_SECONDS = 0.5


class _Delivery(NamedTuple):
    fetch: Fetch
    taken: asyncio.Future[None]


class App(faust.App):
    owner: Owner
    mundane_level = "debug"

    def __init__(self, cluster: Cluster, hosting: Hosting, group: str = "", assignor: type = Assignor) -> None:
        """By default, a worker's."""
        self.cluster = cluster
        self.group = group or cluster.group
        self.hosting = hosting
        # Faust lets a recovery run on after its partitions were revoked. It must not claim, fetch or serve.
        self.assigned = asyncio.Event()
        self._inboxes: dict[str, asyncio.Queue[Any]] = {}  # by topic, the queue of the agent that reads it
        super().__init__(
            self.group,
            broker="kafka://",  # the clients take their addresses from `cluster`
            broker_session_timeout=hosting.session_timeout,
            datadir=hosting.data_dir,
            tabledir=".",
            PartitionAssignor=assignor,
            Table=Table,
            TableManager=TableManager,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )

    async def run(self) -> None:
        """Returns only by raising what made one of Faust's services crash."""
        starting = asyncio.create_task(self.start())  # it returns after the first recovery
        starting.add_done_callback(
            lambda _: starting.cancelled() or not (error := starting.exception()) or self._crash(error)
        )
        stopped = asyncio.create_task(self.wait_until_stopped())
        while not (await asyncio.wait([stopped], timeout=KEEP_ALIVE_SECONDS))[0]:
            try:
                if self._member.connected:
                    await self._member.ask(lambda client: client.keep_alive())
            except KafkaError as error:
                self.owner.on_kafka_error(error)
        raise self.crash_reason or RuntimeError("Faust has stopped")

    def raw_topic(self, *topics: Topic | str, **options: Any) -> Any:
        names = (topic if isinstance(topic, str) else topic.name(self.cluster) for topic in topics)
        return self.topic(*names, key_serializer="raw", value_serializer="raw", acks=False, **options)

    async def fetches(self, stream: StreamT[Any]) -> AsyncIterator[Fetch]:
        """What an agent's stream brings, less anything that was fetched before the last rebalance."""
        source = cast(Any, stream)
        self._inboxes |= dict.fromkeys(source.channel.topics, source.channel.queue)
        async for value in source:
            if not isinstance(value, _Delivery):
                if source.current_event.message.generation_id == self.consumer_generation_id:
                    yield value
            elif not value.taken.cancelled():
                value.taken.set_result(None)
                yield value.fetch

    async def deliver(self, fetch: Fetch) -> None:
        """Gives an agent records that another client has fetched, and waits until it takes them up. If the caller is
        cancelled before that, it never does."""
        delivery = _Delivery(fetch, asyncio.get_running_loop().create_future())
        self._inboxes[fetch[0][0].topic].put_nowait(delivery)
        await delivery.taken

    def standbys(self, changelog: str) -> set[int]:
        """The partitions of a table that the group wants this worker to keep copies of."""
        return cast(Assignor, self.assignor).standbys(changelog)

    @property
    def sender(self) -> AIOKafkaProducer:
        return cast(_Producer, self.producer)._ensure_producer()

    async def commit_offsets(self, offsets: Mapping[TP, int]) -> None:
        await self._member.ask(lambda client: client.commit(_for_client(offsets)))

    async def committed_offsets(self, partitions: Iterable[TP]) -> dict[TP, int]:
        """0 where the group has none."""
        found = await self._member.ask(lambda client: client.commits([TopicPartition(*tp) for tp in partitions]))
        return {TP(*tp): offset for tp, offset in found.items()}

    async def offset_ranges(self, partitions: Iterable[TP]) -> dict[TP, range]:
        """From each partition's first offset to its end."""
        found = await self._member.ask(lambda client: client.ranges([TopicPartition(*tp) for tp in partitions]))
        return {TP(*tp): offsets for tp, offsets in found.items()}

    async def read_from(self, offsets: Mapping[TP, int]) -> None:
        """Until the next rebalance only these partitions are read. The owner is told when retention passes one."""
        await self._member.ask(lambda client: client.read_from(_for_client(offsets)))

    def rejoin(self) -> None:
        """Starts a rebalance, after which every table is claimed and recovered afresh."""
        self._member.ask(lambda client: client.rejoin())

    async def leave(self) -> None:
        """Leaves the group, so that the others need not wait for the session to time out. A static member stays."""
        await self._member.ask(lambda client: client.leave())

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        if self.assigned.is_set():
            self.owner.on_recovered()

    @property
    def _member(self) -> Consumer:
        return cast(Consumer, self.consumer)

    def _new_transport(self) -> Any:
        return _Transport(self.conf.broker, self)

    _new_producer_transport = _new_transport


def _for_client(offsets: Mapping[TP, int]) -> dict[TopicPartition, int]:
    return {TopicPartition(*tp): offset for tp, offset in offsets.items()}


class _Producer(driver.Producer):
    mundane_level = "debug"

    def _new_producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        return new_producer(cast(App, self.app).cluster)


class _Transport(driver.Transport):
    Consumer = Consumer
    Producer = _Producer
