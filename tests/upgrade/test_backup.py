"""`backup` of a pipeline that the first release runs, whose tables do not name their listeners."""

import pytest
from commands import expire, read, until, where
from histories import PEOPLE, day_of, run
from msgspec.structs import replace
from outside import produce
from releases import released
from restored import backed_up, counts_in, counts_of, serving
from serving import of
from workers import await_rest

from skipwise.models.rows import key_of
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, SESSIONS_TABLE

RECENT, (*ABSENT, ERASED) = PEOPLE[:10], PEOPLE[10:]


def send(cluster, events):
    produce(cluster, EVENTS, [(event.listener, event) for event in events], partitioner="murmur2_random")
    await_rest(cluster, 300)


def sessions(api):
    steps = {name: api.get(f"{of(name)}/session")["steps"] for name in PEOPLE}
    return {name: [(step["track"], step["type"], step["attention"]) for step in own] for name, own in steps.items()}


@pytest.mark.long
def test_it_is_restored_on_more_partitions_though_retention_has_removed_most_names(cluster, tmp_path, capsys):
    source, target = replace(cluster, partitions=2), replace(cluster, prefix=cluster.prefix + "new.", partitions=6)
    old = released("0.1").with_settings(brokers=source.brokers, prefix=source.prefix, partitions=2, batch_events=400)
    history = day_of(0) + day_of(1) + day_of(2, RECENT)
    with old.worker(tmp_path / "old") as (_, api):
        send(source, day_of(0) + day_of(1))
        expire(source, EVENTS)
        send(source, day_of(2, RECENT))
        until(lambda: api.get("/v1/overview")["model"], 300)
        saved, said = run(capsys, "backup", tmp_path / "state", *where(source))
        before = sessions(api)
    assert (saved["partitions"], saved["listeners"], saved["unnamed"], saved["inexact"]) == (2, 40, 30, 0)
    assert saved["model"] and "No topic has the ids of 30 listeners" in said
    assert counts_in(tmp_path / "state", PEOPLE) == counts_of(history)

    run(capsys, "restore", tmp_path / "state", "--partitions", 6, *where(target))
    with serving(target, tmp_path / "new") as worker:
        assert sessions(worker.http) == before and all(before.values())
        send(target, history + (returning := day_of(3, ABSENT[:5])))
        assert len(read(target, RECOMMENDATIONS)) == len(returning)
        assert run(capsys, "forget", ERASED, "--partitions", 6, "--wait", 200, *where(target))[0]["erased"]
        await_rest(target)
        report = backed_up(target, tmp_path / "again")
    table = {(record.partition, record.key): record.value for record in read(target, SESSIONS_TABLE)}
    traces = {place: value for place, value in table.items() if b"%016x" % key_of(ERASED) in place[1]}
    assert len({partition for partition, _ in traces}) == 3 and not any(traces.values())
    assert (report.listeners, report.unnamed) == (39, 0)  # the history that was sent again has named everyone
    tracks, listeners = counts_of(history + returning)
    del listeners[ERASED]
    assert counts_in(tmp_path / "again", PEOPLE) == (tracks, listeners)
