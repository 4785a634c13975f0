import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import msgspec
import pytest

from skipwise.agents.runtime import track_follower
from skipwise.agents.runtime.catalogue_copy import CatalogueCopy
from skipwise.agents.runtime.guard import Guard
from skipwise.agents.runtime.track_follower import TrackFollower
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.shared import Shared
from skipwise.schemas.errors import BadRecord
from skipwise.schemas.settings import Settings
from skipwise.schemas.wire import Track
from skipwise.streams.connection import producer
from skipwise.streams.topics import TRACKS, ensure_topics

ALBUM = [Track(f"t-{n}", "Oak Relay", f"Part {n}", tags=["Folk"], vector=[n, 0.5]) for n in range(30)]


@pytest.fixture
def topic(cluster, tmp_path, monkeypatch):
    ensure_topics(cluster, [TRACKS])
    monkeypatch.setattr(track_follower, "LEAST_UNSAVED", 1)
    parsed, parse = [], track_follower.usable_track
    monkeypatch.setattr(track_follower, "usable_track", lambda key, value: parsed.append(key) or parse(key, value))

    def send(*tracks, partition=0, at=None):
        """A name alone retires its track."""
        with producer(cluster) as client:
            for track in tracks:
                name, value = (track, None) if isinstance(track, str) else (track.track, msgspec.json.encode(track))
                sent = client.send(TRACKS.name(cluster), value, name.encode(), partition=partition, timestamp_ms=at)
            return SimpleNamespace(key=name.encode(), value=value, partition=partition, offset=sent.get().offset)

    @asynccontextmanager
    async def following(state):
        shared = Shared(Settings())
        async with TrackFollower(cluster, shared, CatalogueCopy(tmp_path, state), Guard(shared)) as follower:
            task = asyncio.create_task(follower.follow())
            yield follower, shared.catalogue
            task.cancel()

    async def start(state):
        parsed.clear()
        async with following(state) as (_, catalogue), asyncio.timeout(60):
            while not (tmp_path / "catalogue.zip").exists():
                await asyncio.sleep(0.05)
        return catalogue, len(parsed)

    return SimpleNamespace(send=send, following=following, start=lambda state=b"1": asyncio.run(start(state)))


async def checked(follower, record):
    await follower.reach([[record]])
    follower.check(record)


def offered(catalogue):
    return [catalogue.describe(name) for name, row in catalogue.rows.items() if catalogue.table["offered"][row]]


def test_a_restart_reads_only_what_is_new(topic):
    topic.send(*ALBUM, "t-0")
    assert topic.start()[1] == 30
    topic.send("t-1", Track("new"))
    topic.send(Track("t-0"), Track("t-2", "An Older Record"), partition=1, at=1000)
    catalogue, parsed = topic.start()
    assert offered(catalogue) == [*ALBUM[2:], Track("new")] and parsed == 1


@pytest.mark.parametrize("stopped", [False, True])
def test_a_restart_right_after_a_load_reads_none_of_it(topic, monkeypatch, caplog, stopped):
    """However recent the last copy is, the next is written when the load ends, or else when the worker stops."""
    monkeypatch.setattr(track_follower, "REST", 10**9)
    monkeypatch.setattr(track_follower, "QUIET_SECONDS", 10**9 if stopped else 0.05)
    caplog.set_level("INFO")

    async def load():
        async with topic.following(b"1") as (follower, catalogue), asyncio.timeout(60):
            for end in (10, 30):
                await asyncio.to_thread(topic.send, *ALBUM[len(catalogue) : end])
                while len(catalogue) < end or not (stopped or f"catalogue's {end} tracks" in caplog.text):
                    await asyncio.sleep(0.02)
            if stopped:
                await follower.save()

    asyncio.run(load())
    catalogue, parsed = topic.start()
    assert (offered(catalogue), parsed) == (ALBUM, 0)


@pytest.mark.parametrize("fault", ["cut", "flipped", "another state"])
def test_a_copy_that_cannot_be_used_is_ignored(topic, tmp_path, caplog, fault):
    topic.send(*ALBUM)
    topic.start()
    data = (tmp_path / "catalogue.zip").read_bytes()
    damaged = {"cut": data[: len(data) // 2], "flipped": data.replace(b"Part 7", b"Part 8")}.get(fault, data)
    (tmp_path / "catalogue.zip").write_bytes(damaged)
    catalogue, parsed = topic.start(b"2" if fault == "another state" else b"1")
    assert offered(catalogue) == ALBUM and parsed == 30 and "cannot use" in caplog.text


def test_vectors_of_another_length_replace_the_old_ones_in_whatever_order_partitions_are_read(topic):
    newer = [msgspec.structs.replace(track, title="Newer", vector=[1.0, 2.0, 3.0]) for track in ALBUM]
    for partition in range(3):
        topic.send(*ALBUM[partition::3], *newer[partition::3], partition=partition)
    topic.send(stray := Track("stray", vector=[1.0]))
    for catalogue, _ in (topic.start(), topic.start()):  # from the topic, and from the copy
        assert {track.track: track for track in offered(catalogue)} == {each.track: each for each in [*newer, stray]}
        assert (catalogue.vectors.used.length, len(catalogue.vectors.used)) == (3, 30)


def test_a_track_is_taken_without_a_vector_that_is_refused(topic):
    async def run():
        async with topic.following(b"1") as (follower, catalogue):
            topic.send(ALBUM[0])
            with pytest.raises(BadRecord, match="vector"):
                await checked(follower, topic.send(Track("t-0", title="Newer", vector=[0.5] * 1536)))
            await checked(follower, topic.send(ALBUM[1]))
            assert offered(catalogue) == [Track("t-0", title="Newer"), ALBUM[1]]

    asyncio.run(run())


def test_a_track_that_makes_the_catalogue_fail_is_refused_and_the_others_are_taken(topic, monkeypatch):
    put = Catalogue.put
    monkeypatch.setattr(Catalogue, "put", lambda self, track: put(self, track) if track.title else 1 / 0)

    async def run():
        async with topic.following(b"1") as (follower, catalogue):
            bad, good = topic.send(Track("fatal")), topic.send(ALBUM[0])
            with pytest.raises(BadRecord, match="ZeroDivisionError"):
                await checked(follower, bad)
            await checked(follower, good)
            assert offered(catalogue) == ALBUM[:1]

    asyncio.run(run())
