"""An erasure reaches every partition, and outlasts retention. The tests share a worker."""

import pytest
from commands import expire, read, until, where
from outside import produce
from serving import event, of
from workers import await_rest

from skipwise.agents.runtime.notes import hashed
from skipwise.cli.main import main
from skipwise.streams.topics import CHANGELOGS, ERASURES, EVENTS, LISTENERS, POSITIVES, partition_of


def kept(cluster, *topics):
    """The keys that compaction will leave, each with its partition."""
    records = (record for topic in topics for record in read(cluster, topic))
    newest = {(record.topic, record.partition, record.key): record.value for record in records}
    return [(partition, key) for (_, partition, key), value in newest.items() if value is not None]


def traces(cluster, listeners):
    keys = kept(cluster, *CHANGELOGS, LISTENERS)
    return {name for name in listeners for _, key in keys if hashed(name) in key or key == name.encode()}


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
    until(lambda: not kept(cluster, ERASURES))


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
    until(lambda: not kept(cluster, ERASURES) and not traces(cluster, ["gone"]))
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
    until(lambda: not kept(cluster, ERASURES))
    await_rest(cluster)
    assert session(pipeline, name) == ["after"]
    assert set(session(pipeline, "witness")) == {"before"}
    assert pipeline.http.metric('skipwise_dropped_records_total{cause="expired"}') >= 305
