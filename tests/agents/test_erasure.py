"""An erasure reaches every partition, and outlasts retention. The tests share a worker."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from commands import expire, read, until, where
from histories import run, write_log
from msgspec.structs import replace
from outside import produce
from restored import backed_up, serving
from serving import event, of
from workers import await_rest

from skipwise import Event, Recommender
from skipwise.agents.runtime.notes import hashed
from skipwise.cli.main import main
from skipwise.streams.dead_letters import read_dead_letters
from skipwise.streams.erasure import FORGET, ErasureLog
from skipwise.streams.topics import (
    CHANGELOGS,
    ERASURES,
    EVENTS,
    LISTENERS,
    POSITIVES,
    SESSIONS_TABLE,
    TRACKS,
    partition_of,
)


def kept(cluster, *topics):
    """The keys that compaction will leave, each with its partition."""
    records = (record for topic in topics for record in read(cluster, topic))
    newest = {(record.topic, record.partition, record.key): record.value for record in records}
    return [(partition, key) for (_, partition, key), value in newest.items() if value is not None]


def traces(cluster, listeners):
    keys = kept(cluster, *CHANGELOGS, LISTENERS)
    return {name for name in listeners for _, key in keys if hashed(name) in key or key == name.encode()}


def all_closed(cluster):
    return not ErasureLog.read_all(cluster).open


def forget(cluster, listener):
    assert main(["forget", listener, "--wait", "0", "--partitions", "4", *where(cluster)]) == 0


def session(pipeline, listener):
    return [step["track"] for step in pipeline.http.get(f"{of(listener)}/session")["steps"]]


def test_profiles_in_other_partitions_are_erased(pipeline):
    cluster, names = pipeline.cluster, [f"member-{n}" for n in range(40)]
    produce(cluster, LISTENERS, [(name, {"listener": name, "age": 40}) for name in [*names, "stayer"]])
    produce(cluster, EVENTS, [(name, event(name)) for name in names])
    until(lambda: traces(cluster, names) == set(names))
    for name in names:
        assert pipeline.http("DELETE", of(name)).status == 202
    until(lambda: traces(cluster, [*names, "stayer"]) == {"stayer"})
    until(lambda: all_closed(cluster))


def test_what_was_sent_before_an_erasure_goes_and_what_was_sent_after_it_stays(pipeline):
    """With no worker running, so that the request is read before the records from other partitions reach it."""
    cluster, everywhere = pipeline.cluster, [{"partition": number} for number in range(4)]
    assert pipeline.stop() == 0
    for name in ("gone", "back"):
        before = [(key, event(name, "before"), place) for place in everywhere for key in (name, None)]
        produce(cluster, EVENTS, before)
        produce(cluster, LISTENERS, [(name, {"listener": name, "age": 40}, place) for place in everywhere])
        forget(cluster, name)
    produce(cluster, EVENTS, [("back", event("back", "after"), place) for place in everywhere])
    produce(cluster, LISTENERS, [("back", {"listener": "back", "age": 41}, {"partition": partition_of(b"back", 4)})])
    pipeline.restart()
    until(lambda: all_closed(cluster) and not traces(cluster, ["gone"]))
    await_rest(cluster)
    assert (session(pipeline, "gone"), session(pipeline, "back")) == ([], ["after"] * 4)
    assert traces(cluster, ["gone"]) == set()
    assert b"\xffprofile." + hashed("back") in [key for _, key in kept(cluster, *CHANGELOGS)]
    assert pipeline.http.metric('skipwise_dropped_records_total{cause="erased"}') >= 14


@pytest.mark.parametrize("worker", ["stopped", "paused"])
def test_a_request_outlasts_retention_and_what_retention_took_is_reported(pipeline, worker):
    cluster, name = pipeline.cluster, f"leaver-{worker}"
    produce(cluster, EVENTS, [(each, event(each, "before")) for each in (name, "witness")], partitioner="murmur2")
    until(lambda: traces(cluster, [name]))
    await_rest(cluster)
    with pipeline.paused() if worker == "paused" else pipeline.absent():
        # Fills the fetch that a paused worker has in flight, so that it sees none of what follows.
        produce(cluster, EVENTS, [(None, b"filler", {"partition": number}) for number in range(4)])
        forget(cluster, name)
        produce(cluster, EVENTS, [("unread", event("unread")) for _ in range(300)])
        expire(cluster, EVENTS)
        expire(cluster, POSITIVES)
        produce(cluster, EVENTS, [(name, event(name, "after"))], partitioner="murmur2")
    until(lambda: "removed by retention before any worker read them" in pipeline.child.output())
    until(lambda: all_closed(cluster))
    await_rest(cluster)
    assert session(pipeline, name) == ["after"]
    assert set(session(pipeline, "witness")) == {"before"}
    assert pipeline.http.metric('skipwise_dropped_records_total{cause="expired"}') >= 305


def test_no_route_brings_an_erased_listener_back(pipeline, tmp_path, capsys):
    cluster, flags = pipeline.cluster, ["--partitions", 4, *where(pipeline.cluster)]
    ahead = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    events = [event("zoe", "old"), event("zoe", "by a fast clock", at=ahead), event("yan", "kept")]
    profile = {"listener": "zoe", "age": 40}
    produce(cluster, EVENTS, [(each["listener"], each) for each in events])
    produce(cluster, LISTENERS, [("zoe", profile), ("a wrong key", profile)])
    await_rest(cluster)
    [sent] = [record.timestamp for record in read(cluster, LISTENERS) if record.key == b"zoe"]
    assert [letter for letter in read_dead_letters(cluster) if b"zoe" in letter.value]
    backed_up(cluster, tmp_path / "old")
    (profiles := tmp_path / "profiles.csv").write_text("listener,age,country\nzoe,40,Peru\n")
    log = write_log(tmp_path / "log.jsonl", msgspec.convert(events, list[Event]))
    run(capsys, "learn", log, "--profiles", profiles, "--output", tmp_path / "learnt")
    assert run(capsys, "forget", "zoe", *flags)[0]["erased"]
    until(lambda: all_closed(cluster))

    def try_every_route():
        produce(cluster, EVENTS, [(key, each) for each in events for key in (each["listener"], None)])
        run(capsys, "replay", log, "--profiles", profiles, "--no-pace", *flags)
        run(capsys, "dead-letters", "resend", "--force", "--cause", "key", *flags)
        await_rest(cluster)
        assert (session(pipeline, "zoe"), session(pipeline, "yan")) == ([], ["kept"])
        assert not [letter for letter in read_dead_letters(cluster) if b"zoe" in letter.value]

    try_every_route()
    assert not traces(cluster, ["zoe"])
    produce(cluster, LISTENERS, [("zoe", profile, {"timestamp": sent})])  # as a mirror would
    await_rest(cluster)
    assert not [key for _, key in kept(cluster, *CHANGELOGS) if hashed("zoe") in key]
    for state in ("old", "learnt"):
        with pipeline.absent():
            assert run(capsys, "restore", tmp_path / state, "--replace", *flags)[0]["erased"] == 1
        try_every_route()
        until(lambda: not traces(cluster, ["zoe"]))
    backed_up(cluster, tmp_path / "new")
    assert Recommender.load(tmp_path / "new").hear(events[0]) is None


def test_a_request_that_is_read_again_spares_what_came_after_it(pipeline):
    cluster = pipeline.cluster
    forget(cluster, "returner")
    until(lambda: all_closed(cluster))
    [request] = [each for each in read(cluster, EVENTS) if each.key == b"returner" and FORGET in each.headers]
    produce(cluster, EVENTS, [("returner", event("returner", "after"))], partitioner="murmur2")
    again = {"headers": request.headers, "timestamp": request.timestamp, "partition": request.partition}
    produce(cluster, EVENTS, [("returner", request.value, again)])
    await_rest(cluster)
    assert session(pipeline, "returner") == ["after"]


def test_a_resent_letter_does_not_undo_what_came_after_it(pipeline, capsys):
    cluster = pipeline.cluster
    produce(cluster, TRACKS, [("misplaced", {"track": name}) for name in ("retired", "wanted")])
    await_rest(cluster)
    produce(cluster, TRACKS, [("retired", None)])
    assert run(capsys, "dead-letters", "resend", "--cause", "`track`", *where(cluster))[0]["resent"] == 1
    until(lambda: pipeline.http("GET", "/v1/tracks/wanted").status == 200)
    assert pipeline.http("GET", "/v1/tracks/retired").status == 404


def test_kafka_compacts_an_erased_listener_away_though_nothing_else_is_sent(cluster, tmp_path):
    cluster = replace(cluster, partitions=2, topic_config=("max.compaction.lag.ms=1000",))

    def remains():
        records = [record for topic in (LISTENERS, ERASURES, *CHANGELOGS) for record in read(cluster, topic)]
        return {each.topic for each in records if each.value and (b"zoe" in each.value or hashed("zoe") in each.key)}

    with serving(cluster, tmp_path / "data") as worker:
        assert worker.http("PUT", of("zoe"), {"age": 40}).status == 202
        assert worker.http("POST", "/v1/events", event("zoe")).status == 202
        until(lambda: {LISTENERS.name(cluster), SESSIONS_TABLE.name(cluster)} <= remains())
        assert worker.http("DELETE", of("zoe")).status == 202
        until(lambda: not remains(), 200)  # the broker's cleaner runs every 15 seconds
