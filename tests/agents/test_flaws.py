"""No one record and no passing error stops a worker, and one that cannot go on exits."""

import time
from pathlib import Path

import pytest
from commands import read, until
from extremes import extreme_records, largest
from msgspec import convert
from msgspec.structs import replace
from outside import produce
from restored import backed_up
from serving import Client, event, of
from workers import ForkedWorker, await_rest

from skipwise import Event, Listener, Recommender, Track
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.web import Web
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import Broker, free_port
from skipwise.streams.connection import admin
from skipwise.streams.dead_letters import read_dead_letters
from skipwise.streams.topics import DEAD_LETTERS, EVENTS, LISTENERS, RECOMMENDATIONS, SERVED, TRACKS

FLAWED = [str(Path(__file__).with_name("flawed_worker.py"))]


@pytest.fixture
def worker(cluster, tmp_path):
    cluster, web, hosting = replace(cluster, partitions=1), Web(free_port()), Hosting(hang_timeout=5)
    with ForkedWorker(cluster, tmp_path / "data", hosting, web, command=FLAWED, env={"FLAWS": str(tmp_path)}) as worker:
        worker.cluster, worker.http = cluster, Client(web.web_port)
        yield worker


def played(worker):
    await_rest(worker.cluster, check=lambda: None if worker.child.running else pytest.fail(worker.child.output()))
    until(worker.http.ready)
    return [step["track"] for step in worker.http.get(f"{of('ana')}/session")["steps"]]


def test_a_record_that_breaks_the_core_is_a_dead_letter_and_its_neighbours_count_once(worker):
    events = [event("ana", f"t{n}") for n in range(30)]
    events[7]["title"] = events[19]["artist"] = "fatal"
    produce(worker.cluster, EVENTS, [("ana", each) for each in events])
    profiles = [{"listener": "ana", "blocked_tracks": ["t1"]}, {"listener": "ana", "country": "fatal"}]
    produce(worker.cluster, LISTENERS, [("ana", profile) for profile in profiles])
    assert played(worker) == [f"t{n}" for n in range(30) if n not in (7, 19)]
    causes = {(letter.offset, letter.cause.partition("fail: ")[2]) for letter in read_dead_letters(worker.cluster)}
    assert causes == {(7, "KeyError('sessions')"), (19, "KeyError('relevance')"), (1, "KeyError('profile')")}
    assert worker.http("POST", f"{of('ana')}/rank", {"tracks": ["t1"]}).body["tracks"][0]["reason"] == "unavailable"


def test_errors_of_the_group_and_of_recovery_pass_and_a_cancelled_task_ends_the_worker(worker, tmp_path):
    for flaw in ("recovery", "coordinator"):  # the second brings the recovery about
        (tmp_path / flaw).touch()
    until(lambda: not (tmp_path / "recovery").exists())
    produce(worker.cluster, EVENTS, [("ana", event("ana", "after"))])
    assert played(worker) == ["after"]
    assert all(cause in worker.child.output() for cause in ("an unlisted error", "KafkaTimeoutError"))
    (tmp_path / "standby").touch()
    assert worker.await_end() == (1, "RuntimeError: StandbyFollower.follow has ended")


def test_a_worker_that_only_a_restart_can_help_exits(worker):
    with admin(worker.cluster) as client:
        client.delete_topics([name := SERVED.name(worker.cluster)])
    assert worker.await_end() == (1, f"skipwise: the topic {name} has been deleted: start the worker again")


def test_any_valid_record_is_stored_recovered_backed_up_and_loaded(pipeline, tmp_path):
    cluster, sent = pipeline.cluster, {}
    for kind, topic, key in ((Track, TRACKS, "track"), (Listener, LISTENERS, "listener"), (Event, EVENTS, "listener")):
        sent[kind] = [*extreme_records(kind, 3, 80), largest(kind)]
        produce(cluster, topic, [(record[key], record) for record in sent[kind]], **{"message.max.bytes": 2**23})
    await_rest(cluster)
    assert pipeline.http("PUT", of(sent[Listener][-1]["listener"]), sent[Listener][-1]).status == 202
    pipeline.restart()
    await_rest(cluster)
    assert not read(cluster, DEAD_LETTERS) and "giving up" not in pipeline.child.output()
    backed_up(cluster, tmp_path / "state")
    loaded = Recommender.load(tmp_path / "state")
    assert loaded._loop.profiles == {record["listener"]: convert(record, Listener) for record in sent[Listener]}
    assert {record["track"] for record in sent[Track]} <= set(loaded._loop.catalogue.rows)


@pytest.mark.long
def test_a_recovery_outlasts_an_outage_of_two_minutes(tmp_path):
    with Broker(tmp_path / "broker") as broker:
        cluster = Cluster(brokers=broker.address, partitions=16)
        with ForkedWorker(cluster, tmp_path / "data", web := Web(free_port())) as worker:
            assert worker.stop() == 0
            worker.start()

            def recovering():
                try:
                    return "recovering" in Client(web.web_port)("GET", "/readyz").body.get("error", "")
                except OSError:
                    return False

            until(recovering)
            broker.kill()
            time.sleep(120)
            assert "serving partitions" not in worker.child.output()
            broker.start()
            produce(cluster, EVENTS, [("ana", event("ana"))])
            until(lambda: read(cluster, RECOMMENDATIONS), 200)
