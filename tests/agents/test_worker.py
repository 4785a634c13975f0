"""One worker process on the real broker, from outside. The tests share it, each with listeners of its own."""

import itertools
import json
import subprocess
import sys
import threading
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np
import psutil
import pytest
from commands import expire, finish, read, send, start, until, where
from workers import START_SECONDS, WorkerProcess, await_rest

from skipwise.cli.main import main
from skipwise.models.rows import key_of
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.internal import CountDeltas, Snapshot, pack, unpack
from skipwise.schemas.settings import Batches
from skipwise.schemas.worker import Hosting
from skipwise.streams.connection import producer
from skipwise.streams.dead_letters import read_dead_letters
from skipwise.streams.model_store import list_models
from skipwise.streams.topics import (
    BATCH,
    CHANGELOGS,
    EVENTS,
    LISTENERS,
    RECOMMENDATIONS,
    TRACKS,
    partition_of,
)

BATCH_EVENTS = 200
DAYS = (datetime(2010, 1, 1, tzinfo=UTC) + timedelta(2 * n) for n in itertools.count())


@pytest.fixture(scope="module")
def cluster(broker):
    return Cluster(brokers=broker.address, prefix=f"test-{uuid.uuid4().hex[:8]}.")


@pytest.fixture(scope="module", autouse=True)
def worker(cluster, tmp_path_factory):
    settings = Hosting(session_timeout=4, log_format="json"), Batches(batch_events=BATCH_EVENTS)
    with WorkerProcess(cluster, tmp_path_factory.mktemp("worker") / "data", *settings) as process:
        yield process


def event(listener, name, at="2009-05-04T10:00:00Z", **fields):
    value = {"id": name, "listener": listener, "track": f"song-{name}", "type": "play", "at": at} | fields
    return listener.encode(), msgspec.json.encode(value)


def answers(cluster, listener):
    return [json.loads(record.value) for record in read(cluster, RECOMMENDATIONS) if record.key == listener.encode()]


def ask(cluster, listener="asker", **fields):
    """Sends one event, and returns its recommendation."""
    name = uuid.uuid4().hex
    send(cluster, EVENTS, [event(listener, name, **{"track": "song-0"} | fields)])
    return until(lambda: next((answer for answer in answers(cluster, listener) if answer["after"] == name), None))


def a_day_of_events(cluster):
    """Enough for a run, then the next day's first. Returns the model's entry, and the boundary that was due."""
    day, known = next(DAYS), len(list_models(cluster)[0])
    times = [day + timedelta(seconds=60 * n) for n in range(BATCH_EVENTS)] + [day + timedelta(days=1, seconds=1)] * 9
    kinds = itertools.cycle(["play", "play", "skip"])
    records = [
        event(f"crowd-{n % 3}", f"{day:%j}-{n}", at, track=f"song-{n % 40}", type=next(kinds))
        for n, at in enumerate(times)
    ]
    send(cluster, EVENTS, records)
    boundary = (day + timedelta(1)).timestamp() * 1000
    due = until(lambda: [each for each in list_models(cluster)[0][known:] if each.boundary >= boundary], START_SECONDS)
    return due[0], boundary


def test_a_plain_client_gets_a_list_for_each_play_skip_and_stop(cluster):
    script = Path(__file__).with_name("plain_client.py")
    lines = subprocess.check_output([sys.executable, script, cluster.brokers, cluster.prefix], timeout=60).splitlines()
    found = [json.loads(line) for line in lines]
    assert [answer["after"] for answer in found] == ["e-0", "e-2", "e-4"]
    assert len({answer["id"] for answer in found}) == 3
    last = found[-1]
    assert (last["listener"], last["policy"]) == ("ana", "skipwise")
    assert 0 <= last["attention"] <= 1
    assert len({pick["track"] for pick in last["tracks"]}) == 10
    assert all(pick.keys() == {"track", "score", "reason"} for pick in last["tracks"])


def test_bad_records_are_dead_lettered_and_stall_nothing(cluster, worker):
    key, good = event("ben", "good")
    bad = [
        (key, b"\xff\xfe not json", "not JSON"),
        (key, b"", "not JSON"),
        (key, b"[1, 2]", "Expected `object`"),
        (*event("ben", "typed", track=7), "Expected `str`, got `int` - at `$.track`"),
        (*event("ben", "kind", type="dance"), "Invalid enum value 'dance'"),
        (key, good[:-1] + b', "played_ms": NaN}', "not JSON"),
        (key, None, "tombstone"),
        (key, good[:-1] + b', "x": ' + b"[" * 7000 + b"]" * 7000 + b"}", "nested too deeply"),
        (key, good[:-1] + b', "x": "' + b"x" * 900_000 + b'"}', "the limit is 16,384"),
        (*event("ben", "unset", "1970-01-01T00:00:00Z"), "before 1990"),
        (*event("ben", "future", "2099-01-01T00:00:00Z"), "in the future"),
        (*event("ben", "naive", "2009-05-04T10:00:00"), "timezone"),
        (key, b'{"listener": "ben", "type": "forget"}', "Invalid enum value 'forget'"),
    ]
    home, known = partition_of(key, 8), len(read_dead_letters(cluster))
    send(cluster, EVENTS, [record[:2] for record in bad], partition=home)
    send(cluster, TRACKS, [(b"t-bad", b'{"track": "t-bad", "duration_ms": -1}')])
    send(cluster, LISTENERS, [(key, b'{"listener": "ben", "age": "old"}')])
    ask(cluster, "ben")
    await_rest(cluster)

    letters = read_dead_letters(cluster)[known:]
    assert len(letters) == len(bad) + 2
    in_order = sorted(
        (each for each in letters if (each.topic, each.partition) == (EVENTS.name(cluster), home)),
        key=lambda each: each.offset,
    )
    for letter, (sent_key, value, cause) in zip(in_order, bad, strict=True):
        assert cause in letter.cause
        assert (letter.key, letter.value) == (sent_key, value and value[:16_385])
        assert letter.truncated == (len(value or b"") > 16_385)
    others = " ".join(letter.cause for letter in letters if letter not in in_order)
    assert all(cause in others for cause in ("$.duration_ms", "$.age"))
    assert len(answers(cluster, "ben")) == 1
    until(lambda: "refused, and kept as dead letters; the first: " in worker.child.output())


def test_a_steady_trickle_of_events_does_not_keep_the_other_topics_unread(cluster):
    done = threading.Event()

    def trickle():
        with producer(cluster, linger_ms=0) as client:
            while not done.wait(0.02):
                key, value = event("dripper", uuid.uuid4().hex, type="touch")
                client.send(EVENTS.name(cluster), value, key)

    thread = threading.Thread(target=trickle)
    thread.start()
    try:
        until(lambda: any(record.key == b"dripper" for record in read(cluster, EVENTS)))
        send(cluster, TRACKS, [(b"t-amid", b"not json")])
        assert until(lambda: [letter for letter in read_dead_letters(cluster) if letter.key == b"t-amid"])
    finally:
        done.set()
        thread.join()


@pytest.mark.long
def test_a_run_starts_at_its_boundary_while_most_partitions_are_idle(cluster):
    entry, boundary = a_day_of_events(cluster)
    assert entry.boundary == boundary
    assert entry.figures["events"] >= BATCH_EVENTS
    until(lambda: ask(cluster)["model"] == entry.number)


def test_a_transactional_producer_does_not_hold_the_clock_back(cluster):
    with producer(cluster, transactional_id=f"{cluster.prefix}player") as client:
        client.init_transactions()
        client.begin_transaction()
        for partition in range(8):
            name = next(name for n in itertools.count() if partition_of((name := f"tx-{n}").encode(), 8) == partition)
            client.send(EVENTS.name(cluster), *reversed(event(name, "in a transaction")))
        client.commit_transaction()
    entry, boundary = a_day_of_events(cluster)
    assert entry.boundary == boundary


def test_a_retired_track_is_not_offered(cluster):
    a_day_of_events(cluster)
    retired = ask(cluster, "fay")["tracks"][0]["track"]
    send(cluster, TRACKS, [(retired.encode(), None)])
    await_rest(cluster)
    assert retired not in [pick["track"] for pick in ask(cluster, "gus")["tracks"]]


def test_parameters_that_are_not_finite_are_not_published(cluster, capsys):
    a_day_of_events(cluster)
    await_rest(cluster)
    records = (unpack(record.value, CountDeltas | Snapshot) for record in read(cluster, BATCH))
    snapshot = [record for record in records if isinstance(record, Snapshot)][-1]
    spoilt = {name: array * np.nan if array.dtype.kind == "f" else array for name, array in snapshot.parameters.items()}
    snapshot = msgspec.structs.replace(snapshot, number=snapshot.number + 1, parameters=spoilt)
    send(cluster, BATCH, [(None, pack(snapshot))])
    entry, _ = a_day_of_events(cluster)
    assert "not finite" in entry.refused
    answer = until(lambda: (answer := ask(cluster))["model"] == entry.number and answer)
    assert all(0 < pick["score"] <= 1 for pick in answer["tracks"][:3])
    assert main(["models", "list", *where(cluster)]) == 0
    assert "kept the previous parameters" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.long
def test_a_pin_holds_across_new_models_and_a_restart_until_resume(cluster, worker, capsys):
    pinned, _ = a_day_of_events(cluster)
    a_day_of_events(cluster)
    assert main(["models", "rollback", str(pinned.number), *where(cluster)]) == 0
    until(lambda: ask(cluster)["model"] == pinned.number)
    worker.restart()
    latest, _ = a_day_of_events(cluster)
    assert ask(cluster)["model"] == pinned.number
    capsys.readouterr()
    assert main(["models", "list", "--json", *where(cluster)]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert (listed["pinned"], listed["models"][-1]["number"]) == (pinned.number, latest.number)
    assert main(["models", "resume", *where(cluster)]) == 0
    until(lambda: ask(cluster)["model"] == latest.number)
    assert main(["models", "rollback", "999", *where(cluster)]) == 1
    assert "there is no model 999" in capsys.readouterr().err


def test_an_erased_listener_stays_erased(cluster, worker, capsys):
    def traces(listener):
        marker = b"%016x" % key_of(listener)
        latest = {record.key: record.value for topic in (*CHANGELOGS, LISTENERS) for record in read(cluster, topic)}
        keys = [key for key, value in latest.items() if value and (marker in key or key == listener.encode())]
        return keys + [path.name for path in worker.folder.rglob("*.sqlite*") if marker in path.read_bytes()]

    send(cluster, LISTENERS, [(b"hal", b'{"listener": "hal", "age": 40}')])
    send(
        cluster,
        EVENTS,
        [event(name, str(n), track=f"song-{n % 9}") for n in range(150) for name in ("hal", "ida", "jo")],
    )
    await_rest(cluster)
    assert len(traces("hal")) >= 6
    assert main(["forget", "hal", *where(cluster)]) == 0
    assert "hal is erased" in capsys.readouterr().out
    await_rest(cluster)
    assert traces("hal") == []

    # Erased while events wait, with no worker there, and by one that must read both again after a crash.
    send(cluster, EVENTS, [event("ida", "unsaved")])
    children = psutil.Process(worker.pid).children()
    psutil.Process(worker.pid).kill()
    assert children
    until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    worker.kill()
    send(cluster, EVENTS, [event("ida", "waiting")])
    assert main(["forget", "ida", "--wait", "0", "--json", *where(cluster)]) == 0
    assert json.loads(capsys.readouterr().out) == {"listener": "ida", "erased": False}
    worker.start()
    worker.await_serving()
    await_rest(cluster)
    assert traces("hal") == traces("ida") == []
    assert traces("jo")


@pytest.mark.long
def test_only_the_training_process_has_torch(cluster, worker):
    a_day_of_events(cluster)
    [child] = (process := psutil.Process(worker.pid)).children()
    assert [any("libtorch" in area.path for area in each.memory_maps()) for each in (process, child)] == [False, True]
    until(lambda: child.nice() > process.nice())


def test_a_second_worker_on_the_same_directory_is_refused(cluster, worker):
    result = finish(start("worker", "--data-dir", worker.folder, cluster=cluster))
    assert (result.returncode, result.stderr) == (
        1,
        f"skipwise: another worker uses {worker.folder}: give each its own --data-dir\n",
    )


def test_logs_are_json_lines(worker):
    lines = [json.loads(line) for line in worker.child.output().splitlines()]
    assert "serving partitions [0, 1, 2, 3, 4, 5, 6, 7] and the batch agent" in [line["message"] for line in lines]
    assert not [line for line in lines if line["level"] == "info" and "Recovery" in line["message"]]  # Faust's own


def test_a_record_of_an_unknown_format_version_stops_the_worker_with_the_cause(cluster, worker):
    await_rest(cluster)
    send(cluster, BATCH, [(None, b"\x63from a later release")])
    try:
        status, last_line = worker.await_end()
    finally:
        expire(cluster, BATCH)
        worker.restart()
    assert status == 1
    assert "format version 99, and this release reads" in last_line
