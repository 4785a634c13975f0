"""What a worker finds when it starts, and what it says when it cannot work."""

import json
import os
import sqlite3
import time
from datetime import UTC, datetime, timedelta

import pytest
from commands import read, until
from msgspec.structs import replace
from outside import produce
from serving import Client, event, of
from workers import START_SECONDS, ForkedWorker, await_rest

from skipwise.schemas.cluster import Cluster
from skipwise.schemas.settings import Batches
from skipwise.schemas.web import Web
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import Broker, free_port
from skipwise.streams.connection import admin
from skipwise.streams.model_store import list_models
from skipwise.streams.topics import (
    EVENTS,
    MODEL_CHUNKS,
    MODELS,
    RECOMMENDATIONS,
    SESSIONS_TABLE,
    ensure_topics,
    partition_of,
)


def listen(cluster, listener, count, start=datetime(2012, 3, 4, tzinfo=UTC)):
    """Each track is new, and plays for a minute. Returns their ids once the worker has saved them."""
    tracks = [f"{listener}-{n}" for n in range(count)]
    events = [event(listener, track, at=start + timedelta(minutes=n), artist="Low") for n, track in enumerate(tracks)]
    produce(cluster, EVENTS, [(listener, each) for each in events], partitioner="murmur2")
    await_rest(cluster)
    return tracks


def steps(http, listener):
    return [step["track"] for step in http.get(f"{of(listener)}/session")["steps"]]


def delete(cluster, topic):
    with admin(cluster) as client:
        client.delete_topics([topic.name(cluster)])
        until(lambda: topic.name(cluster) not in client.list_topics())


def test_tracks_that_no_model_holds_keep_their_names_and_damaged_files_are_rebuilt(pipeline):
    http, tracks = pipeline.http, {name: listen(pipeline.cluster, name, 60) for name in ("ana", "ben", "dee")}
    homes = [partition_of(name.encode(), 4) for name in tracks]
    assert len(set(homes)) == 3
    assert not [path for path in (pipeline.folder, *pipeline.folder.rglob("*")) if path.stat().st_mode & 0o077]
    with pipeline.absent():
        [folder] = pipeline.folder.glob("sessions-table.*")
        _, cut, overwritten = (folder / f"{home}.sqlite" for home in homes)
        for path in (cut, overwritten):
            sqlite3.connect(path).execute("PRAGMA wal_checkpoint(TRUNCATE)").connection.close()
        os.truncate(cut, cut.stat().st_size // 2)
        with overwritten.open("r+b") as file:
            file.seek(4096)  # the root of the entries, which opening the file does not read
            file.write(b"\xa5" * 4096)
    assert all(f"{path} is damaged" in pipeline.child.output() for path in (cut, overwritten))
    for listener, played in tracks.items():
        assert steps(http, listener) == played
    session = http.get(f"{of('ana')}/session")
    assert session["tracks"]["ana-0"]["artist"] == "Low"
    ranked = http("POST", f"{of('eve')}/rank", {"tracks": ["ana-1", "ben-1"]}).body["tracks"]
    assert "unavailable" not in [pick["reason"] for pick in ranked]


def test_a_topic_that_refuses_writes_is_named_until_it_is_mended_and_nothing_is_lost(pipeline):
    cluster, http = pipeline.cluster, pipeline.http

    def limit_answers(size):
        ensure_topics(replace(cluster, topic_config=(f"recommendations:max.message.bytes={size}",)), (RECOMMENDATIONS,))

    limit_answers(100)
    try:
        cause = f"while writing to {RECOMMENDATIONS.name(cluster)}"
        until(lambda: produce(cluster, EVENTS, [("fay", event("fay"))]) or cause in pipeline.child.output())
        until(lambda: f"message size too large {cause}" in http("GET", "/readyz").body.get("error", ""))
        until(lambda: http.metric('skipwise_trouble{cause="saving"}'))
        until(lambda: http.metric('skipwise_setbacks_total{cause="MessageSizeTooLargeError"}') >= 2)
        assert http("GET", "/healthz").status == 200
    finally:
        limit_answers(2**20)
    await_rest(cluster)
    until(http.ready)
    sent, answers = (
        [json.loads(record.value) for record in read(cluster, topic) if record.key == b"fay"]
        for topic in (EVENTS, RECOMMENDATIONS)
    )
    assert {answer["after"] for answer in answers} == {each["id"] for each in sent}


def test_a_spare_that_has_long_been_idle_takes_over(cluster, tmp_path):
    cluster, hosting = replace(cluster, partitions=1), Hosting(session_timeout=3, hang_timeout=2)
    workers = [ForkedWorker(cluster, tmp_path / name, hosting) for name in "ab"]
    with workers[0], workers[1]:

        def held(worker):
            return worker.child.output().rpartition("serving partitions ")[2][:2]

        spare = until(lambda: sorted(map(held, workers)) == ["[0", "[]"] and max(workers, key=held))
        time.sleep(2 * hosting.hang_timeout)
        next(worker for worker in workers if worker is not spare).kill()
        produce(cluster, EVENTS, [("ana", event("ana"))])
        assert until(lambda: read(cluster, RECOMMENDATIONS))


@pytest.mark.long
def test_lost_model_chunks_end_the_worker_with_advice_that_works(cluster, tmp_path):
    cluster, web = replace(cluster, partitions=1), Web(web_port=free_port())

    def names():
        newest = {record.key: record.value for record in read(cluster, SESSIONS_TABLE)}
        return [key for key, value in newest.items() if value and key.startswith(b"\xfftrack.")]

    with ForkedWorker(cluster, tmp_path / "data", Batches(batch_hours=1, batch_events=50), web) as worker:
        played = listen(cluster, "ana", 70)
        until(lambda: list_models(cluster)[0] and "published model 1" in worker.child.output(), START_SECONDS)
        listen(cluster, "ben", 1)
        until(lambda: len(names()) <= 12)  # the table lets go of the names that the model holds
        assert worker.stop() == 0
        delete(cluster, MODEL_CHUNKS)
        worker.start()
        status, line = worker.await_end()
        assert status == 1
        assert f"{MODEL_CHUNKS.name(cluster)} has lost it" in line and f"delete {MODELS.name(cluster)}" in line
        delete(cluster, MODELS)
        worker.restart()
        assert len(steps(Client(web.web_port), "ana")) == len(played)
        listen(cluster, "cy", 70, datetime(2012, 3, 5, tzinfo=UTC))
        until(lambda: "published model 1" in worker.child.output(), START_SECONDS)


def test_a_worker_says_why_it_cannot_work(tmp_path):
    """On a broker of its own, which refuses short sessions, creates no topics, and goes away."""
    rules = {"group.min.session.timeout.ms": "6000", "auto.create.topics.enable": "false"}
    with Broker(tmp_path / "broker", properties=rules) as broker:
        cluster, web = Cluster(brokers=broker.address, partitions=1), Web(web_port=free_port())
        status, line = ForkedWorker(cluster, tmp_path / "hasty", Hosting(session_timeout=2)).await_end()
        assert status == 1
        assert line.startswith("skipwise: Kafka refuses a session timeout of 2 seconds: set --session-timeout")

        with ForkedWorker(cluster, tmp_path / "data", web) as worker:
            http = Client(web.web_port)
            assert http.metric("skipwise_trouble") == 0
            delete(cluster, RECOMMENDATIONS)
            until(lambda: http.metric('skipwise_trouble{cause="topics"}'))
            assert "the topic skipwise.recommendations has been deleted" in worker.child.output()
            assert http("GET", "/healthz").status == 503
            broker.kill()
            until(lambda: f"Kafka at {broker.address} does not answer" in worker.child.output())
            assert http.metric('skipwise_trouble{cause="kafka"}') == 1
