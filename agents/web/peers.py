"""Workers talk through Kafka, so any of them can answer for any listener without knowing another's address.

Every worker reads every question, and the one that owns the listener's partition replies. Each also publishes the
totals of its partitions, so that every dashboard shows the whole pipeline and the counts outlive a worker.
"""

import asyncio
import logging
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, cast

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from ...schemas.cluster import Cluster
from ...schemas.internal import pack, unpack
from ...schemas.web import Problem, Question, Reply, Totals
from ...streams.connection import client_options, in_words
from ...streams.outbox import Headers
from ...streams.topics import MAX_INTERNAL_BYTES, PEERS, TOTALS, Topic, partition_of
from ..metrics.meter import read_totals
from .guards import Refused
from .load import Load

WAIT_SECONDS = 5
PIECE_BYTES = 512 * 1024  # a longer message, such as an export, goes as several records
_MORE = ("more", b"1")  # the header of each but the last

logger = logging.getLogger(__name__)


class Peers:
    def __init__(
        self,
        cluster: Cluster,
        owns: Callable[[int], bool],
        answer: Callable[[int, Question], Awaitable[Reply]],
        load: Load,
    ) -> None:
        self.heard = time.time()  # when Kafka last delivered a record
        self._load = load
        self.totals: dict[int, Totals] = {}  # by partition, the newest known
        self.progressed: dict[int, float] = {}  # by partition, when its newest totals were sent
        self._cluster, self._owns, self._answer = cluster, owns, answer
        self._peers, self._totals = (TopicPartition(topic.name(cluster), 0) for topic in (PEERS, TOTALS))
        options = client_options(cluster)
        self._producer = AIOKafkaProducer(
            acks="all", request_timeout_ms=WAIT_SECONDS * 1000, max_request_size=MAX_INTERNAL_BYTES, **options
        )
        self._consumer = AIOKafkaConsumer(enable_auto_commit=False, auto_offset_reset="earliest", **options)
        self._waiting: dict[bytes, asyncio.Future[Reply]] = {}
        self._pieces: dict[bytes, list[bytes]] = {}  # by key, of messages whose end has yet to come
        self._replies: Counter[int] = Counter()  # seen from each partition's owner, to any worker
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    def of_outsider(cls, cluster: Cluster) -> "Peers":
        """For a command, which asks and is never asked."""
        return cls(cluster, lambda _: False, cast(Any, None), Load(0))

    async def start(self) -> None:
        """Returns once the totals so far are known, since this worker's counts are added to them."""
        await asyncio.gather(self._producer.start(), self._consumer.start())
        self._consumer.assign([self._peers, self._totals])
        ends = await self._consumer.end_offsets([self._peers, self._totals])
        self._consumer.seek(self._peers, ends[self._peers])
        while await self._consumer.position(self._totals) < ends[self._totals]:
            await self._read()
        self.spawn(self._listen())

    async def stop(self) -> None:
        """Sends what is queued, unless the broker is gone."""
        await asyncio.sleep(0)  # lets the last totals reach the producer
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(
            [asyncio.create_task(client.stop()) for client in (self._consumer, self._producer)], timeout=1
        )

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs work in the background until it ends or this stops."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    @asynccontextmanager
    async def confirmed(self) -> AsyncIterator[AIOKafkaProducer]:
        """Lends the producer, whose sends end once every in-sync replica has the record, for a limited time."""
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                yield self._producer
        except (KafkaError, TimeoutError) as error:
            raise Refused(503, f"Kafka did not confirm it ({in_words(error)}): send it again") from None

    async def send(self, topic: Topic, records: Iterable[tuple[bytes, bytes | None]], headers: Headers = ()) -> None:
        name, partitions = topic.name(self._cluster), topic.partition_count(self._cluster)
        async with self.confirmed() as producer:
            sent = [
                await producer.send(name, value, key, partition_of(key, partitions), headers=list(headers))
                for key, value in records
            ]
            await asyncio.gather(*sent)

    async def ask(self, question: Question, partition: int | None = None) -> Reply:
        """Asks the owner of the partition, which by default is the listener's."""
        if partition is None:
            partition = partition_of(question.listener.encode(), self._cluster.partitions)
        if self._owns(partition):
            return await self._answer(partition, question)
        ticket, replies = b"%s@%d" % (uuid.uuid4().hex.encode(), partition), self._replies[partition]
        self._waiting[ticket] = reply = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self._send_message(b"%d %s" % (partition, ticket), pack(question))
                return await reply
        except TimeoutError:
            if self._replies[partition] > replies:  # the owner is there, and still on earlier questions
                raise Refused(429, "the workers are behind with their requests: try again, or add workers") from None
            raise Refused(503, f"no worker serves partition {partition} just now: try again") from None
        finally:
            del self._waiting[ticket]
            self._pieces.pop(b"reply " + ticket, None)

    async def body_of(self, question: Question) -> bytes:
        """The owner's JSON answer. Its refusal becomes this worker's."""
        reply = await self.ask(question)
        if reply.status != 200:
            raise Refused(reply.status, msgspec.json.decode(reply.body, type=Problem).error)
        return reply.body

    def share(self, totals: dict[int, Totals]) -> None:
        """Totals are cumulative, so a record that is lost is made good by the next."""
        self.totals |= totals
        self.spawn(
            self._tell(self.send(TOTALS, [(b"%d" % partition, pack(value)) for partition, value in totals.items()]))
        )

    async def _send_message(self, key: bytes, message: bytes) -> None:
        *pieces, last = (message[start : start + PIECE_BYTES] for start in range(0, len(message), PIECE_BYTES))
        if pieces:
            await self.send(PEERS, [(key, piece) for piece in pieces], [_MORE])
        await self.send(PEERS, [(key, last)])

    async def _tell(self, sending: Awaitable[None]) -> None:
        try:
            await sending
        except Refused as refusal:
            logger.debug("cannot write to the other workers: %s", refusal)

    async def _listen(self) -> None:
        while True:
            try:
                await self._read()
            except Exception as error:
                logger.warning("cannot read from the other workers: %r", error)
                await asyncio.sleep(1)

    async def _read(self) -> None:
        fetched: dict[TopicPartition, list[Any]] = await self._consumer.getmany(timeout_ms=1000)
        self.heard = time.time() if fetched else self.heard
        for key, record in {record.key: record for record in fetched.get(self._totals, ())}.items():
            partition, totals = int(key), read_totals(record.value)
            self.progressed[partition] = record.timestamp / 1000
            if partition not in self.totals or totals.number >= self.totals[partition].number:
                self.totals[partition] = totals
        for record in fetched.get(self._peers, ()):
            self._receive(record.key, record.value, _MORE in record.headers)

    def _receive(self, key: bytes, value: bytes, more: bool) -> None:
        """The key says who a record is for, so that the others need not decode it."""
        to, ticket = key.split()
        pieces = [*self._pieces.pop(key, ()), value]
        if to == b"reply":
            self._replies[int(ticket.partition(b"@")[2])] += 1
        reply = self._waiting.get(ticket) if to == b"reply" else None
        if not (reply or (to != b"reply" and self._owns(int(to)))):
            return
        if more:
            self._pieces[key] = pieces
        elif not reply:
            self.spawn(self._reply(int(to), ticket, unpack(b"".join(pieces), Question)))
        elif not reply.done():
            reply.set_result(unpack(b"".join(pieces), Reply))

    async def _reply(self, partition: int, ticket: bytes, question: Question) -> None:
        async def send(reply: Reply) -> None:
            await self._tell(self._send_message(b"reply " + ticket, pack(reply)))

        try:
            with self._load.admit():
                await send(await self._answer(partition, question))
        except Refused as refusal:
            await send(Reply.of(refusal.status, Problem(str(refusal))))
        except Exception:
            logger.exception("a question from another worker failed")
            await send(Reply.of(500, Problem("the listener's worker failed on this request: see its log")))
