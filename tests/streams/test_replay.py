import asyncio
import json
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from commands import publish, read, until, where
from kafka.errors import KafkaConnectionError

from skipwise.cli.main import main
from skipwise.schemas.parsing import parse_event
from skipwise.schemas.settings import Batches
from skipwise.streams.connection import consumer
from skipwise.streams.logs import read_log
from skipwise.streams.pace import Pace, horizon
from skipwise.streams.replay import replay
from skipwise.streams.topics import EVENTS, LISTENERS, TRACKS, ensure_topics, partition_of

START = datetime(2009, 5, 1, tzinfo=UTC)
DAY_MS = 86_400_000
DAILY = Batches(batch_events=20)


@pytest.fixture
def log(tmp_path):
    """Last.fm's layout: five listeners, newest first, and one event an hour for ten days."""
    rows = [
        f"user_{hour % 5}\t{START + timedelta(hours=hour):%Y-%m-%dT%H:%M:%SZ}\t\tLow\t\tSong {hour % 7}\n"
        for hour in sorted(range(240), key=lambda hour: (hour % 5, -hour))
    ]
    path = tmp_path / "log.tsv"
    path.write_text("".join(rows))
    return path


def day(number):
    return int(START.timestamp() * 1000) + number * DAY_MS


@asynccontextmanager
async def idle_worker(cluster):
    """A member of the workers' group that publishes nothing by itself."""
    ensure_topics(cluster)
    with consumer(cluster, group_id=cluster.group) as client:
        client.partitions_for_topic(EVENTS.name(cluster))  # metadata that comes during the join can hang it
        client.subscribe([EVENTS.name(cluster)])
        until(lambda: [client.poll(100), client.assignment()][1])
        yield client


def test_the_catalogue_is_sent_with_the_names_that_the_log_knows(cluster, log):
    tags = log.with_name("tags.csv")
    tags.write_text("artist,tag\nLow,slowcore\n")
    assert main(["replay", str(log), "--catalogue", str(tags), "--no-pace", *where(cluster)]) == 0
    tracks = [json.loads(record.value) for record in read(cluster, TRACKS)]
    assert sorted((t["title"], t["tags"]) for t in tracks) == [(f"Song {n}", ["slowcore"]) for n in range(7)]


def test_events_arrive_keyed_in_time_order_with_stable_ids_and_todays_timestamp(cluster, log, capsys):
    profiles = log.with_name("profiles.tsv")
    profiles.write_text("#id\tgender\tage\tcountry\tregistered\nuser_1\tf\t31\tPortugal\tAug 13, 2006\n")
    before = time.time()
    assert main(["replay", str(log), "--profiles", str(profiles), "--json", *where(cluster)]) == 0
    assert main(["replay", str(log), "--limit", "30", "--no-pace", *where(cluster)]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out.splitlines()[0])["events"] == 240
    assert err.count("No worker is running") == 1

    records = read(cluster, EVENTS)
    events = [parse_event(record.key, record.value, time.time()) for record in records]
    assert (len(events), len({event.id for event in events})) == (270, 240)
    assert all(r.partition == partition_of(r.key, 8) and r.timestamp >= int(before * 1000) for r in records)
    hours = [(event.at - START) // timedelta(hours=1) for event in events if event.listener == "user_1"]
    assert hours == [*range(1, 240, 5), *range(1, 30, 5)]
    assert [(r.key, json.loads(r.value)["country"]) for r in read(cluster, LISTENERS)] == [(b"user_1", "Portugal")]


def test_at_a_speed_no_event_leaves_before_its_time(cluster, log):
    main(["replay", str(log), "--limit", "11", "--speed", "36000", *where(cluster)])
    sent = sorted(record.timestamp for record in read(cluster, EVENTS))
    assert len(sent) == 11
    assert sent[-1] - sent[0] >= 500  # ten hours make a second, less whatever delayed the first


@pytest.mark.parametrize(
    ("published", "needed", "allowed"), [(0, 20, 48), (day(3), 20, 120), (0, 30, 96), (day(8), 20, 240)]
)
def test_the_horizon_is_the_second_boundary_after_the_model(published, needed, allowed):
    times = day(0) + np.arange(240) * 3_600_000
    assert horizon(times, published, 2, Batches(batch_events=needed)) == allowed


def test_a_paced_replay_follows_the_models_and_runs_out_when_the_workers_leave(cluster, log):
    sent = []

    async def settles_at(count):
        async with asyncio.timeout(30):
            while len(sent) < count:
                await asyncio.sleep(0.05)
        await asyncio.sleep(0.3)
        assert len(sent) == count

    async def run():
        async with idle_worker(cluster):
            task = asyncio.create_task(replay(cluster, read_log(log), batches=DAILY, on_sent=sent.extend))
            await settles_at(48)
            await publish(cluster, 1, day(1))
            await settles_at(72)
            await publish(cluster, 2, day(3))  # two runs coalesced
            await settles_at(120)
        return await asyncio.wait_for(task, 30)

    assert asyncio.run(run()) == len(read(cluster, EVENTS)) == 240


def test_workers_that_never_publish_cannot_hold_a_replay(cluster):
    notes = []

    async def run():
        times = day(0) + np.arange(240) * 3_600_000
        async with idle_worker(cluster), Pace(cluster, times, DAILY, notes.append, patience=0.2) as pace:
            return await pace.allowance(0), await asyncio.wait_for(pace.allowance(48), 30)

    assert asyncio.run(run()) == (48, 240)
    assert "--batch-events" in notes[0]


def test_the_pace_holds_through_a_short_outage_and_not_a_long_one(cluster, monkeypatch):
    def refuse(*_):
        raise KafkaConnectionError

    async def run():
        times = day(0) + np.arange(240) * 3_600_000
        async with idle_worker(cluster), Pace(cluster, times, DAILY, print) as pace:
            monkeypatch.setattr("skipwise.streams.pace.describe_group", refuse)
            monkeypatch.setattr("skipwise.streams.pace.OUTAGE_SECONDS", 0.5)
            assert await pace.allowance(0) == 48
            with pytest.raises(KafkaConnectionError):
                await pace.allowance(48)

    asyncio.run(run())


def test_a_missing_file_is_one_line(cluster, capsys):
    assert main(["replay", "nowhere.tsv", *where(cluster)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "nowhere.tsv" in line
