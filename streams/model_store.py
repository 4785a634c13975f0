"""Models in Kafka: checksummed chunks in one compacted topic, and their index in another.

The batch agent writes both in one transaction, so a reader sees all of a model or none of it.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Self

import xxhash
from aiokafka import AIOKafkaConsumer, TopicPartition

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.internal import Model, pack, unpack
from ..schemas.worker import Entry
from .connection import client_options, explained
from .follower import end_offset
from .outbox import Outbox, new_producer
from .topics import MODEL_CHUNKS, MODELS, require_topic

CHUNK_BYTES = 900_000
KEPT_MODELS = 30  # at least; older ones stay for as long as one of these builds on them
INDEX_POLL_MS, CHUNK_POLL_MS = 1000, 200  # a seek waits for the poll in flight
PATIENCE_SECONDS = 2  # for chunks that do not come, before asking whether they are there at all
PIN = b"pin"


class ModelGone(SkipwiseError):
    """The model was retired, and compacted away, after the index was read."""


class ModelIndex:
    """Follows the published models and the pin. Entering it reads all that is there."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.entries: dict[int, Entry] = {}  # by number, oldest first
        self.pin: Entry | None = None
        self._tp = TopicPartition(MODELS.name(cluster), 0)
        self._chunks: AIOKafkaConsumer | None = None
        self._next_chunk = -1
        self._clients = AsyncExitStack()

    async def __aenter__(self) -> Self:
        try:
            self._index = await self._open(self._tp, INDEX_POLL_MS)
            await self._read_to((await self._index.end_offsets([self._tp]))[self._tp])
        except BaseException:
            await self._clients.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._clients.aclose()

    @property
    def latest(self) -> Entry | None:
        return next(reversed(self.entries.values()), None)

    async def refresh(self, seconds: float) -> None:
        """Returns as soon as there is news, or after so many seconds."""
        for record in (await self._index.getmany(timeout_ms=int(seconds * 1000))).get(self._tp, []):
            entry = unpack(record.value, Entry) if record.value is not None else None
            if record.key == PIN:
                self.pin = entry
            elif entry:
                self.entries[entry.number] = entry
            elif record.key:
                self.entries.pop(int(record.key), None)

    async def catch_up(self) -> None:
        """For the writer: also waits out a pin that is still being written, which hides the models after it."""
        await self._read_to(await end_offset(self.cluster, self._tp))

    async def _read_to(self, end: int) -> None:
        while await self._index.position(self._tp) < end:
            await self.refresh(0.02)

    def chain(self, held: int = 0) -> list[Entry]:
        """What a reader that holds this model must take up, in order, to hold the latest."""
        newer = [entry for entry in self.entries.values() if entry.number > held]
        return newer[max((at for at, entry in enumerate(newer) if entry.whole), default=0) :]

    async def read(self, entry: Entry) -> Model:
        tp = TopicPartition(MODEL_CHUNKS.name(self.cluster), 0)
        reader = self._chunks = self._chunks or await self._open(tp, CHUNK_POLL_MS)
        reader.resume(tp)
        if not 0 <= self._next_chunk <= entry.offset <= self._next_chunk + 1:  # or only a marker lies between
            reader.seek(tp, entry.offset)
        self._next_chunk = -1
        chunks: list[bytes] = []
        patience = time.monotonic() + PATIENCE_SECONDS
        while await reader.position(tp) < entry.end:
            fetched = await reader.getmany(timeout_ms=100, max_records=entry.chunks - len(chunks))
            # The chunks may lie behind a pin that is still being written.
            if not fetched and time.monotonic() > patience and await end_offset(self.cluster, tp) < entry.end:
                break
            for record in fetched.get(tp, []):
                if entry.offset <= record.offset < entry.end and record.key == _chunk_key(entry.key, len(chunks)):
                    chunks.append(record.value or b"")
        reader.pause(tp)  # or it would poll until the next model
        if len(chunks) < entry.chunks:
            raise await self._missing(entry)
        self._next_chunk = entry.end
        data = b"".join(chunks)
        if xxhash.xxh3_64_intdigest(data) != entry.checksum:
            raise SkipwiseError(f"model {entry.number} in {tp.topic} fails its checksum: use another --prefix")
        return unpack(data, Model)

    async def _missing(self, entry: Entry) -> SkipwiseError:
        chunks, index = MODEL_CHUNKS.name(self.cluster), self._tp.topic
        await self._read_to((await self._index.end_offsets([self._tp]))[self._tp])
        if entry not in (self.pin, *self.entries.values()):
            return ModelGone(f"model {entry.number} is no longer in {chunks}")
        return SkipwiseError(
            f"{index} names model {entry.number}, but {chunks} has lost it: restore a backup, or stop the workers and "
            f"delete {index} too, which keeps the listeners' histories and starts the models and track counts afresh"
        )

    async def _open(self, tp: TopicPartition, poll_ms: int) -> AIOKafkaConsumer:
        reader = AIOKafkaConsumer(
            **client_options(self.cluster),
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=poll_ms,
        )
        self._clients.push_async_callback(reader.stop)
        await reader.start()
        reader.assign([tp])
        return reader


async def write_model(outbox: Outbox, cluster: Cluster, model: Model, key: bytes | None = None) -> Entry:
    """Puts a model into the transaction that is open on the outbox."""
    key, data, topic = key or b"%d" % model.number, pack(model), MODEL_CHUNKS.name(cluster)
    offsets = []
    for start in range(0, len(data), CHUNK_BYTES):
        outbox.put(topic, 0, [(_chunk_key(key, len(offsets)), data[start : start + CHUNK_BYTES])])
        await outbox.flush()
        offsets.append(outbox.offsets[TopicPartition(topic, 0)])
    entry = Entry(
        number=model.number,
        boundary=model.boundary,
        published=int(time.time() * 1000),
        whole=model.whole,
        figures=model.figures,
        refused=model.refused,
        key=key,
        offset=offsets[0],
        end=offsets[-1] + 1,
        chunks=len(offsets),
        size=len(data),
        checksum=xxhash.xxh3_64_intdigest(data),
    )
    outbox.put(MODELS.name(cluster), 0, [(key, pack(entry))])
    return entry


def retire_models(outbox: Outbox, cluster: Cluster, entries: Iterable[Entry]) -> list[Entry]:
    """Deletes the models that none of the newest builds on, and returns those that stay."""
    held = list(entries)
    first = max((at for at, entry in enumerate(held[: 1 - KEPT_MODELS]) if entry.whole), default=0)
    for entry in held[:first]:
        outbox.put(MODELS.name(cluster), 0, [(entry.key, None)])
        outbox.put(MODEL_CHUNKS.name(cluster), 0, ((_chunk_key(entry.key, n), None) for n in range(entry.chunks)))
    return held[first:]


def list_models(cluster: Cluster) -> tuple[list[Entry], Entry | None]:
    """The models that are kept, oldest first, and the pinned one."""

    async def read() -> tuple[list[Entry], Entry | None]:
        async with ModelIndex(cluster) as index:
            return list(index.entries.values()), index.pin

    require_topic(cluster, MODELS)
    with explained(cluster):
        return asyncio.run(read())


def pin_model(cluster: Cluster, number: int | None) -> None:
    """Pins a model on every worker; None resumes. The pin is a copy, so it outlives the model's retirement."""

    async def write() -> None:
        async with ModelIndex(cluster) as index, new_producer(cluster, f"{cluster.prefix}pin") as producer:
            if number is not None and number not in index.entries:
                kept = f"{min(index.entries)} to {max(index.entries)} are kept" if index.entries else "there are none"
                raise SkipwiseError(f"there is no model {number}: {kept}")
            model = None if number is None else await index.read(index.entries[number])
            outbox = Outbox(producer)
            async with producer.transaction():
                if model:
                    await write_model(outbox, cluster, model, PIN)
                else:
                    outbox.put(MODELS.name(cluster), 0, [(PIN, None)])
                await outbox.flush()

    require_topic(cluster, MODELS)
    with explained(cluster):
        asyncio.run(write())


def _chunk_key(key: bytes, index: int) -> bytes:
    return b"%s/%d" % (key, index)
