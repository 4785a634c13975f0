"""The sole right to write one partition of the tables, and the checkpoint that uses it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.types import TP

from ...schemas.cluster import Cluster
from ...schemas.internal import pack, unpack
from ...streams.outbox import Outbox, new_producer
from ...streams.topics import SESSIONS_TABLE
from .adapter import RecordBatch
from .guard import Guard
from .outputs import Outputs
from .tables import Shard, TableWrites

# No key of the core starts with this byte, which UTF-8 never holds.
OWN_KEYS = b"\xff"
_CLAIM = OWN_KEYS + b"claim"
MAX_READS = 256  # a question loads its listener, and only a checkpoint evicts listeners
POSITIONS = OWN_KEYS + b"positions"


class LeaseLost(KafkaError):
    """A transaction has failed, most often because another worker has claimed the partition."""


class Lease:
    """A transactional producer under the partition's name. Kafka refuses the writes of all its earlier holders."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        shards: Sequence[Shard],
        outputs: Outputs | None = None,
        guard: Guard | None = None,
    ) -> None:
        """The batch agent's has neither: it writes only in its transactions, and its steps never pause."""
        self.shards = shards
        self.partition = shards[0].tp.partition
        self.positions: dict[TP, int] = {}  # by input, the offset after the last record applied
        self.saved: dict[TP, int] = {}  # the positions that the tables hold, and that are safe to commit
        self._guard = guard or nullcontext()
        self._outputs = outputs
        self._producer = new_producer(cluster, f"{cluster.group}-{name}")
        self._outbox = Outbox(self._producer)
        self._turn = asyncio.Lock()
        self._unfinished = False
        self._mark_seconds, self._marked = SESSIONS_TABLE.roll_seconds(cluster), time.monotonic()
        self.reads = 0  # questions answered since the last checkpoint

    @property
    def writing(self) -> bool:
        return self._turn.locked()

    def position(self, topic: str) -> int:
        return self.positions.get(TP(topic, self.partition), 0)

    async def claim(self) -> dict[TP, int]:
        """Fences the earlier holders, then marks the end of each changelog, up to which it must be recovered."""
        await self._producer.start()
        await self._write({shard: {_CLAIM: pack(None)} for shard in self.shards})
        return {shard.tp: self._offset(shard) + 1 for shard in self.shards}

    def resume(self) -> bool:
        """Reads the positions, and says whether recovery did reach the marks."""
        for shard in self.shards:
            shard.check()
        self.positions = read_positions(self.shards[0].get(POSITIONS), self.partition)
        self.saved = dict(self.positions)
        return all(shard.offset >= self._offset(shard) for shard in self.shards)

    def unapplied(self, records: RecordBatch) -> RecordBatch:
        """Those that the tables do not hold yet. The caller must apply them before it awaits, or hold the guard."""
        tp = TP(records[0].topic, records[0].partition)
        position = self.positions.get(tp, 0)
        self.positions[tp] = max(position, records[-1].offset + 1)
        return records if records[0].offset >= position else [each for each in records if each.offset >= position]

    async def checkpoint(
        self, collect: Callable[[], Sequence[TableWrites]], also: Callable[[Outbox], Awaitable[None]] | None = None
    ) -> None:
        """Saves what `collect` returns for each shard, and whatever `also` writes, all or nothing."""
        async with self._turn:
            if self._unfinished:
                raise LeaseLost("the changes of an earlier checkpoint were not saved")
            for shard in self.shards:
                shard.check()
            # Even a quiet changelog is marked now and then: it lets Kafka compact, and shows copies to be up to date.
            marking = time.monotonic() - self._marked > self._mark_seconds
            if self.positions == self.saved and not (also or marking) and self.reads < MAX_READS:
                return
            self._unfinished, self.reads = True, 0
            # 1. Take the state and the positions at one instant.
            async with self._guard:
                positions = dict(self.positions)
                changes = dict(zip(self.shards, collect(), strict=True))
            changes[self.shards[0]] = {**changes[self.shards[0]], POSITIONS: pack_positions(positions, self.partition)}
            if marking:
                self._marked = time.monotonic()
                changes = {shard: {**changed, _CLAIM: pack(None)} for shard, changed in changes.items()}
            changes = {shard: changed for shard, changed in changes.items() if changed}
            for shard, changed in changes.items():
                shard.unsaved = changed
            # 2. Wait for the outputs: once the state is saved, nothing would make them again.
            if self._outputs:
                await self._outputs.flush()
            # 3. Write the changelogs in one transaction.
            await self._write(changes, also)
            # 4. Only then the local copies, which must never be ahead.
            for shard, changed in changes.items():
                await shard.save(changed, self._offset(shard))
                shard.unsaved = {}
            self.saved, self._unfinished = positions, False

    async def close(self) -> None:
        self._outbox.close()
        await self._producer.stop()

    async def _write(
        self, changes: Mapping[Shard, TableWrites], also: Callable[[Outbox], Awaitable[None]] | None = None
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


def pack_positions(positions: Mapping[TP, int], home: int) -> bytes:
    """The stored name of an input is its topic, and its partition if that came when the topic grew."""
    return pack(
        {tp.topic if tp.partition == home else f"{tp.topic}/{tp.partition}": at for tp, at in positions.items()}
    )


def read_positions(stored: bytes | None, home: int) -> dict[TP, int]:
    named = ((name.partition("/"), at) for name, at in unpack(stored, dict[str, int]).items()) if stored else ()
    return {TP(topic, int(partition or home)): at for (topic, _, partition), at in named}


async def _unless_fenced(step: Awaitable[None]) -> None:
    try:
        await step
    except AssertionError as error:  # how aiokafka reports a step of a producer that has already failed
        raise LeaseLost(str(error)) from None
