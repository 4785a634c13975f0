import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from aiokafka.errors import KafkaError
from faust.types import TP

from skipwise.agents.runtime.lease import OWN_KEYS, Lease
from skipwise.agents.runtime.tables import Shard
from skipwise.schemas.errors import UnknownFormat
from skipwise.streams.connection import consumer
from skipwise.streams.outbox import Outbox, new_producer
from skipwise.streams.records import read_spans, whole_topic
from skipwise.streams.topics import BATCH, BATCH_TABLE, ensure_topics


@pytest.fixture
def holder(cluster, tmp_path):
    ensure_topics(cluster, (BATCH, BATCH_TABLE))

    @asynccontextmanager
    async def hold(name):
        shard = Shard(TP(BATCH_TABLE.name(cluster), 0), tmp_path / f"{name}.sqlite")
        async with new_producer(cluster) as producer:
            outputs = Outbox(producer)
            lease = Lease(cluster, "test", [shard], outputs, asyncio.Lock())
            await lease.claim()
            shard.recover(await asyncio.to_thread(changelog, cluster))
            try:
                yield lease, shard, outputs
            finally:
                await lease.close()

    return hold


def changelog(cluster):
    with consumer(cluster, isolation_level="read_uncommitted") as client:
        spans = whole_topic(client, BATCH_TABLE.name(cluster))
    with consumer(cluster, isolation_level="read_committed", fetch_max_wait_ms=20) as client:
        return list(read_spans(client, spans))


def written(cluster):
    return [(record.key, record.value) for record in changelog(cluster) if not record.key.startswith(OWN_KEYS)]


def records_at(*offsets):
    return [SimpleNamespace(topic="input", partition=0, offset=offset) for offset in offsets]


def test_the_next_holder_resumes_after_the_last_checkpoint(holder):
    async def story():
        async with holder("first") as (lease, _, _):
            lease.unapplied(records_at(0, 1, 2))
            await lease.checkpoint(lambda: [{b"ana": b"3 plays"}])
            lease.unapplied(records_at(3, 4))
            assert lease.saved == {TP("input", 0): 3}
        async with holder("second") as (lease, shard, _):
            assert lease.resume()
            assert shard.get(b"ana") == b"3 plays"
            assert [record.offset for record in lease.unapplied(records_at(1, 2, 3, 4))] == [3, 4]

    asyncio.run(story())


def test_an_earlier_holder_cannot_write(cluster, holder):
    async def story():
        async with holder("paused") as (paused, copy, _), holder("next") as (lease, _, _):
            lease.unapplied(records_at(0))
            await lease.checkpoint(lambda: [{b"ana": b"new"}])
            for offset in range(2):
                paused.unapplied(records_at(offset))
                with pytest.raises(KafkaError):
                    await paused.checkpoint(lambda: [{b"ana": b"stale"}])
            assert paused.saved == {}
            assert b"ana" not in list(copy)

    asyncio.run(story())
    assert written(cluster) == [(b"ana", b"new")]


def test_state_is_not_saved_when_its_outputs_are_lost(cluster, holder):
    async def story():
        async with holder("only") as (lease, _, outputs):
            lease.unapplied(records_at(0))
            outputs.put(BATCH.name(cluster), 0, [(None, b"an output")])
            outputs.close()
            with pytest.raises(ConnectionAbortedError):
                await lease.checkpoint(lambda: [{b"ana": b"1 play"}])

    asyncio.run(story())
    assert written(cluster) == []


def test_a_table_of_another_format_version_is_refused(holder):
    async def story():
        async with holder("only") as (lease, shard, _):
            await shard.save({OWN_KEYS + b"positions": b"\x63later"}, shard.offset)
            with pytest.raises(UnknownFormat, match="format version 99"):
                lease.resume()

    asyncio.run(story())


@pytest.mark.long
def test_a_write_may_take_longer_than_the_clients_default_minute(cluster, holder):
    async def slowly(outbox):
        await outbox.flush()  # the broker's clock starts with the first record
        await asyncio.sleep(75)  # and it looks for expired transactions every ten seconds

    async def story():
        async with holder("only") as (lease, _, _):
            await lease.checkpoint(lambda: [{b"model": b"large"}], slowly)

    asyncio.run(story())
    assert written(cluster) == [(b"model", b"large")]
