"""The sole right to write one partition of the tables, and the checkpoint that uses it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.types import TP

from ...schemas.cluster import Cluster
from ...schemas.internal import pack, unpack
from ...streams.outbox import Outbox, new_producer
from .adapter import Run
from .tables import Changes, Shard

# No key of the core starts with this byte, which UTF-8 never holds.
OWN_KEYS = b"\xff"
_CLAIM = OWN_KEYS + b"claim"
MAX_READS = 256  # a question loads its listener, and only a checkpoint evicts listeners
_POSITIONS = OWN_KEYS + b"positions"


class LeaseLost(KafkaError):
    """A transaction has failed, most often because another worker has claimed the partition."""


class Lease:
    """A transactional producer under the partition's name. Kafka refuses the writes of all its earlier holders."""

    def __init__(self, cluster: Cluster, name: str, shards: Sequence[Shard], outputs: Outbox) -> None:
        self.shards = shards
        self.partition = shards[0].tp.partition
        self.positions: dict[str, int] = {}  # by input topic, the offset after the last record applied
        self._saved: dict[str, int] = {}
        self._outputs = outputs
        self._producer = new_producer(cluster, f"{cluster.group}-{name}")
        self._outbox = Outbox(self._producer)
        self._turn = asyncio.Lock()
        self._unfinished = False
        self.reads = 0  # questions answered since the last checkpoint

    @property
    def saved(self) -> dict[TP, int]:
        """The input offsets that are safe to commit."""
        return {TP(topic, self.partition): offset for topic, offset in self._saved.items()}

    async def claim(self) -> dict[TP, int]:
        """Fences the earlier holders, then marks the end of each changelog, up to which it must be recovered."""
        await self._producer.start()
        await self._write({shard: {_CLAIM: pack(None)} for shard in self.shards})
        return {shard.tp: self._offset(shard) + 1 for shard in self.shards}

    def resume(self) -> bool:
        """Reads the positions, and says whether recovery did reach the marks."""
        if stored := self.shards[0].get(_POSITIONS):
            self.positions = unpack(stored, dict[str, int])
        self._saved = dict(self.positions)
        return all(shard.offset >= self._offset(shard) for shard in self.shards)

    def unapplied(self, run: Run) -> Run:
        """The records that the tables do not hold yet. The caller must apply them before it next awaits."""
        topic = run[0].topic
        position = self.positions.get(topic, 0)
        self.positions[topic] = max(position, run[-1].offset + 1)
        return run if run[0].offset >= position else [record for record in run if record.offset >= position]

    async def checkpoint(
        self, collect: Callable[[], Sequence[Changes]], also: Callable[[Outbox], Awaitable[None]] | None = None
    ) -> None:
        """Saves what `collect` returns for each shard, and whatever `also` writes, all or nothing."""
        async with self._turn:
            if self._unfinished:
                raise LeaseLost("the changes of an earlier checkpoint were not saved")
            if self.positions == self._saved and not also and self.reads < MAX_READS:
                return
            self._unfinished, self.reads = True, 0
            # 1. Take the state and the positions at one instant.
            positions = dict(self.positions)
            changes = dict(zip(self.shards, collect(), strict=True))
            changes[self.shards[0]] = {**changes[self.shards[0]], _POSITIONS: pack(positions)}
            changes = {shard: changed for shard, changed in changes.items() if changed}
            for shard, changed in changes.items():
                shard.unsaved = changed
            # 2. Wait for the outputs: once the state is saved, nothing would make them again.
            await self._outputs.flush()
            # 3. Write the changelogs in one transaction.
            await self._write(changes, also)
            # 4. Only then the local copies, which must never be ahead.
            for shard, changed in changes.items():
                await shard.save(changed, self._offset(shard))
                shard.unsaved = {}
            self._saved, self._unfinished = positions, False

    async def close(self) -> None:
        self._outbox.close()
        await self._producer.stop()

    async def _write(
        self, changes: Mapping[Shard, Changes], also: Callable[[Outbox], Awaitable[None]] | None = None
    ) -> None:
        # There is no abort: after a failure the lease is given up, and the next claim aborts what it left open.
        await _unless_fenced(self._producer.begin_transaction())
        for shard, changed in changes.items():
            self._outbox.put(*shard.tp, changed.items())
        if also:
            await also(self._outbox)
        await self._outbox.flush()
        await _unless_fenced(self._producer.commit_transaction())

    def _offset(self, shard: Shard) -> int:
        return self._outbox.offsets[TopicPartition(*shard.tp)]


async def _unless_fenced(step: Awaitable[None]) -> None:
    try:
        await step
    except AssertionError as error:  # how aiokafka reports a step of a producer that has already failed
        raise LeaseLost(str(error)) from None
