import asyncio
import os
import shutil
import time
from functools import partial
from types import SimpleNamespace

import pytest
from commands import until
from faust.types import TP
from kafka import KafkaAdminClient

from skipwise.agents.runtime import tables
from skipwise.agents.runtime.data_dir import table_folders
from skipwise.agents.runtime.tables import DamagedCopy, Shard, ShardStore
from skipwise.streams import connection
from skipwise.streams.connection import admin
from skipwise.streams.layout import create_topics, read_layout
from skipwise.streams.topics import BATCH_TABLE, CHANGELOGS, LAYOUT, TRACKS

HERE = TP("table", 0)


def test_a_copy_keeps_its_values_and_its_offset(tmp_path):
    shard = Shard(HERE, tmp_path / "0.sqlite")
    assert shard.offset == -1
    asyncio.run(shard.save({b"%04d" % n: b"value %d" % n for n in range(1000)}, 41))
    asyncio.run(shard.save({b"%04d" % n: None for n in range(1, 999)}, 57))
    shard.close()
    shard = Shard(HERE, tmp_path / "0.sqlite")
    assert (list(shard), shard.get(b"0999"), shard.offset) == ([b"0000", b"0999"], b"value 999", 57)
    shard.unsaved = {b"0000": None, b"0001": b"on its way"}
    assert (shard.get(b"0000"), shard.get(b"0001")) == (None, b"on its way")


def test_a_copy_that_may_have_missed_a_tombstone_is_discarded_however_often_it_was_opened(tmp_path, monkeypatch):
    shard, start, held = Shard(HERE, tmp_path / "0.sqlite"), time.time(), []
    asyncio.run(shard.save({b"ana": b"erased since"}, 7))
    for hours in (8, 16, 24):
        shard.close()
        for path in tmp_path.iterdir():
            os.utime(path, (start + 3600 * hours,) * 2)
        monkeypatch.setattr(tables, "time", SimpleNamespace(time=lambda hours=hours: start + 3600 * hours))
        shard = Shard(HERE, tmp_path / "0.sqlite")
        held.append((list(shard), shard.offset))
    assert held == [([b"ana"], 7), ([b"ana"], 7), ([], -1)]


def test_a_standby_that_was_cut_off_for_a_day_does_not_go_on(tmp_path, monkeypatch):
    shard, later = Shard(HERE, tmp_path / "0.sqlite"), time.time() + 24 * 3600
    monkeypatch.setattr(tables, "time", SimpleNamespace(time=lambda: later))
    with pytest.raises(DamagedCopy, match="may have missed an erasure"):
        asyncio.run(shard.append([SimpleNamespace(key=b"k", value=b"v", offset=9, timestamp=1000 * later)]))
    assert not list(tmp_path.iterdir())


def test_a_partition_that_moves_away_leaves_no_file_once_its_time_is_up(tmp_path):
    async def story():
        store = ShardStore(tmp_path, "table")
        await store.on_rebalance({HERE, TP("table", 1), TP("events", 2)}, set(), set())
        await store.shards[0].save({b"ana": b"stays"}, 0)
        await store.shards[1].save({b"ben": b"moves"}, 0)
        await store.on_rebalance({HERE}, set(), set())
        assert dict(store) == {b"ana": b"stays"}
        store.keep_copies(set(), 3600)
        store.keep_copies({1}, 0)
        assert store.copies[1].get(b"ben") == b"moves"
        store.keep_copies(set(), 0)

    asyncio.run(story())
    assert {path.name.split(".")[0] for path in tmp_path.iterdir()} == {"0"}


@pytest.mark.parametrize("topic_ids", [True, False], ids=["with topic ids", "on a broker without"])
def test_a_copy_never_meets_a_new_topic_of_the_same_name(cluster, tmp_path, monkeypatch, topic_ids):
    if not topic_ids:  # the client then speaks as to Kafka 2.7
        monkeypatch.setattr(connection, "KafkaAdminClient", partial(KafkaAdminClient, api_version=(2, 7)))
    create_topics(cluster, (*CHANGELOGS, TRACKS, LAYOUT))
    before = table_folders(tmp_path, cluster)
    (tmp_path / "batch-table.notes").mkdir()
    with admin(cluster) as client:
        client.delete_topics([BATCH_TABLE.name(cluster)])
        until(lambda: BATCH_TABLE.name(cluster) not in client.list_topics())
    create_topics(cluster, CHANGELOGS)
    after = table_folders(tmp_path, cluster)
    assert any(key.startswith(b"id ") for key in read_layout(cluster)) != topic_ids
    assert [after[topic] == before[topic] for topic in CHANGELOGS] == [True, True, False]
    assert [before[topic].exists() for topic in CHANGELOGS] == [True, True, False]
    assert (tmp_path / "batch-table.notes").exists()


@pytest.mark.parametrize("log_left", [False, True], ids=["closed", "crashed"])
@pytest.mark.parametrize("cut", [lambda size: size // 2, lambda size: size - 4096, lambda size: size - 1, lambda _: 50])
def test_a_copy_that_was_cut_short_starts_afresh(tmp_path, cut, log_left):
    shard = Shard(HERE, tmp_path / "0.sqlite")
    asyncio.run(shard.save({b"%04d" % n: b"x" * 6000 for n in range(50)} | {b"gone": None}, 7))
    asyncio.run(shard.save({b"last": b"only in the write-ahead log"}, 8))
    if not log_left:
        shard.close()
    copy = shutil.copytree(tmp_path, tmp_path / "copy") / "0.sqlite"
    assert Shard(HERE, shutil.copytree(copy.parent, tmp_path / "whole") / "0.sqlite").offset == 8
    os.truncate(copy, cut(copy.stat().st_size))
    reopened = Shard(HERE, copy)
    assert (list(reopened), reopened.offset) == ([], -1)
