"""Restarts and failovers that read no changelog again. `skipwise_recovered_records_total` counts what is read."""

from contextlib import ExitStack

import pytest
from commands import grow, send, until, where
from msgspec import json
from msgspec.structs import replace
from serving import Client, event, of
from workers import ForkedWorker, await_rest

from skipwise.cli.main import main
from skipwise.models.rows import key_of
from skipwise.schemas.web import Web
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import free_port
from skipwise.streams.topics import EVENTS

LISTENERS = [f"listener-{number}" for number in range(200)]
FEW = 40  # each claim of a table writes one record, and reads it back
WAIT_SECONDS = 120


@pytest.fixture
def cluster(cluster):
    return replace(cluster, partitions=4)


@pytest.fixture
def start(cluster, tmp_path):
    def start_worker(name, **hosting):
        web = Web(web_port=free_port(), web_rate=10_000)
        worker = stack.enter_context(ForkedWorker(cluster, tmp_path / name, Hosting(**hosting), web))
        worker.http = Client(web.web_port)
        return worker

    with ExitStack() as stack:
        yield start_worker


def await_metric(worker, name, value):
    until(lambda: worker.http.ready() and worker.http.metric(f"skipwise_{name}") == value, WAIT_SECONDS)


def recovered(worker):
    return worker.http.metric("skipwise_recovered_records_total")


def play(cluster, track):
    send(cluster, EVENTS, [(name.encode(), json.encode(event(name, track))) for name in LISTENERS])
    await_rest(cluster, WAIT_SECONDS)


def histories(worker):
    return {tuple(step["track"] for step in worker.http.get(f"{of(name)}/session")["steps"]) for name in LISTENERS[:20]}


def holds(worker, listener):
    marker = b"%016x" % key_of(listener)
    return any(marker in path.read_bytes() for path in worker.folder.rglob("*.sqlite*"))


def test_a_standby_takes_over_from_its_copy_and_erasures_reach_it(cluster, start):
    first, second = (start(name, standbys=1, keep_seconds=0, session_timeout=6) for name in "ab")
    for worker in (first, second):
        await_metric(worker, "partitions", 2)
        await_metric(worker, "standby_partitions", 2)
    play(cluster, "one")
    until(lambda: holds(first, LISTENERS[-1]) and holds(second, LISTENERS[-1]))
    assert main(["forget", LISTENERS[-1], *where(cluster), "--partitions", "4"]) == 0
    until(lambda: not holds(first, LISTENERS[-1]) and not holds(second, LISTENERS[-1]))
    until(lambda: all(holds(second, name) for name in LISTENERS[-20:-1]))
    await_metric(second, "standby_lag", 0)

    before = recovered(second)
    first.kill()
    await_metric(second, "partitions", 4)
    assert recovered(second) - before < FEW
    play(cluster, "two")
    assert histories(second) == {("one", "two")}


@pytest.mark.long
def test_a_lost_partitions_files_are_kept_erased_and_used_again(cluster, start):
    first = start("a", session_timeout=6)
    play(cluster, "one")
    second = start("b", session_timeout=6)
    await_metric(first, "partitions", 2)
    await_metric(second, "partitions", 2)
    assert recovered(second) > len(LISTENERS) / 2, "a worker with no files reads the changelogs"
    play(cluster, "two")
    moved = next(name for name in reversed(LISTENERS) if holds(second, name))
    assert holds(first, moved)
    assert main(["forget", moved, *where(cluster), "--partitions", "4"]) == 0
    until(lambda: not holds(first, moved))
    await_metric(first, "standby_lag", 0)

    before = recovered(first)
    assert second.stop() == 0
    await_metric(first, "partitions", 4)
    assert recovered(first) - before < FEW
    assert histories(first) == {("one", "two")}


@pytest.mark.long
def test_a_rolling_restart_of_static_members_moves_nothing_and_growth_is_still_noticed(cluster, start):
    workers = [start(name, static_membership=True, session_timeout=120, keep_seconds=0) for name in "ab"]
    for worker in workers:
        await_metric(worker, "partitions", 2)
    play(cluster, "one")

    def assignments(worker):
        return [line.partition("serving")[2] for line in worker.child.output().splitlines() if "serving part" in line]

    for worker, other in (workers, workers[::-1]):
        own, others = assignments(worker)[-1], assignments(other)
        worker.restart()
        await_metric(worker, "partitions", 2)
        assert (assignments(worker), assignments(other)) == ([own], others)
        assert recovered(worker) < FEW
    play(cluster, "two")
    assert histories(workers[0]) == {("one", "two")}

    # Neither process made the assignment, so neither has the leader's duty to watch the topics.
    grow(cluster, [EVENTS], 6)
    late = event(LISTENERS[0], "three")
    send(cluster, EVENTS, [(LISTENERS[0].encode(), json.encode(late))], partition=5)
    path = f"{of(LISTENERS[0])}/session?after={late['id']}"
    until(lambda: workers[0].http("GET", path).status == 200, WAIT_SECONDS)
