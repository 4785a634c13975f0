"""A warm start from `learn`, and the manual's steps for moving a live pipeline to more partitions."""

import asyncio
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgspec
import pytest
from commands import finish, read, start, until, where
from histories import PEOPLE, day_of, refusal, run, write_log
from lives import LISTENERS as LIVES
from lives import QUICK_MODELS, life, live
from msgspec.structs import replace
from outside import produce
from restored import backed_up, counts_in, counts_of, loaded_lists, served_lists, serving
from workers import START_SECONDS, await_rest

from skipwise import Event, Recommender
from skipwise.agents.state.restore import restore
from skipwise.cli.main import main
from skipwise.schemas.settings import Batches
from skipwise.streams.connection import admin
from skipwise.streams.lag import describe_group
from skipwise.streams.layout import prepare_topics
from skipwise.streams.model_store import list_models
from skipwise.streams.saved import StateFile
from skipwise.streams.topics import DEAD_LETTERS, EVENTS, LISTENERS, RECOMMENDATIONS, TRACKS, ensure_topics

HISTORY = day_of(0) + day_of(1)


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learnt")
    log = write_log(folder / "log.jsonl", HISTORY)
    assert main(["learn", str(log), "--output", str(folder / "state"), "--batch-events", "400"]) == 0
    return folder / "state"


def send(cluster, events):
    produce(cluster, EVENTS, [(event.listener, event) for event in events], partitioner="murmur2_random")


def answered(cluster):
    return {(each["listener"], each["after"]) for each in (json.loads(r.value) for r in read(cluster, RECOMMENDATIONS))}


@contextmanager
def live_traffic(cluster, first_day):
    """Gives the list of the events that have been sent so far."""
    sent, stop = [], threading.Event()

    def keep_sending():
        for events in map(day_of, itertools.count(first_day)):
            for first in range(0, len(events), 60):
                if stop.wait(0.4):
                    return
                send(cluster, events[first : first + 60])
                sent.extend(events[first : first + 60])

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(keep_sending)
        try:
            yield sent
        finally:
            stop.set()
    sending.result()


def test_a_warm_start_gives_the_librarys_lists_on_16_partitions(cluster, learnt, tmp_path, capsys):
    cluster = replace(cluster, partitions=16)
    summary, _ = run(capsys, "restore", learnt, "--partitions", 16, *where(cluster))
    assert (summary["listeners"], summary["model"]) == (len(PEOPLE), 2)
    with serving(cluster, tmp_path / "data") as worker:
        assert served_lists(worker, PEOPLE) == loaded_lists(learnt, HISTORY)
        log = write_log(tmp_path / "log.jsonl", day_of(2))
        run(capsys, "replay", log, "--learn-only", "--no-pace", "--partitions", 16, *where(cluster))
        send(cluster, HISTORY + day_of(3, PEOPLE[:1]))
        await_rest(cluster)
        assert answered(cluster) == {(event.listener, event.id) for event in day_of(3, PEOPLE[:1])}
        backed_up(cluster, tmp_path / "state")
        assert counts_in(tmp_path / "state", PEOPLE) == counts_of(HISTORY + day_of(2) + day_of(3, PEOPLE[:1]))
        assert "already holds state" in refusal(capsys, "restore", learnt, *where(cluster))
        assert "workers are running" in refusal(capsys, "restore", learnt, "--replace", *where(cluster))


@pytest.mark.long
def test_a_live_pipeline_moves_from_3_to_5_partitions(cluster, learnt, tmp_path, capsys):
    before, after, batches = replace(cluster, partitions=3), replace(cluster, partitions=5), Batches(batch_events=900)
    run(capsys, "restore", learnt, "--partitions", 3, *where(cluster))
    with serving(before, tmp_path / "data", batches) as worker:
        assert served_lists(worker, PEOPLE) == loaded_lists(learnt, HISTORY)
        with live_traffic(cluster, 2) as sent:
            until(lambda: list_models(before)[0][-1].number > 2, 200)
            saved, _ = run(capsys, "backup", tmp_path / "moving", *where(cluster))
            time.sleep(2)  # so that the workers apply events that the backup lacks
            assert worker.stop() == 0
            with admin(cluster) as client:
                until(lambda: not describe_group(client, cluster.group)[1])
            summary, _ = run(capsys, "restore", tmp_path / "moving", "--replace", "--partitions", 5, *where(cluster))
            time.sleep(2)  # and so that producers use the new partitions before the old ones have been read
    records = read(cluster, EVENTS)
    held = [record.value for record in records if record.offset < saved["offsets"].get(str(record.partition), 0)]
    held = [msgspec.json.decode(value, type=Event) for value in held]
    assert (saved["inexact"], summary["resumed"]) == (0, True)
    assert 0 < len(held) < len(sent)
    assert counts_in(tmp_path / "moving", PEOPLE) == counts_of(HISTORY + held)

    with serving(after, tmp_path / "data", batches):
        await_rest(after, 200)
        assert backed_up(after, tmp_path / "moved").partitions == 5
    assert counts_in(tmp_path / "moved", PEOPLE) == counts_of(HISTORY + sent)
    assert answered(cluster) == {(event.listener, event.id) for event in sent}
    assert not read(cluster, DEAD_LETTERS)


def test_an_interrupted_restore_is_not_served_and_can_be_run_again(cluster, learnt, tmp_path, capsys):
    def interrupt():
        raise InterruptedError

    with StateFile(learnt) as state, pytest.raises(InterruptedError):
        asyncio.run(restore(replace(cluster, partitions=2), state, on_record=interrupt))
    worker = ["worker", "--data-dir", tmp_path / "data", "--partitions", 2]
    for command in (worker, ["backup", tmp_path / "state"]):
        assert "has not finished" in refusal(capsys, *command, *where(cluster))
    run(capsys, "restore", learnt, "--partitions", 3, *where(cluster))
    assert backed_up(cluster, tmp_path / "state").partitions == 3
    assert loaded_lists(tmp_path / "state", HISTORY) == loaded_lists(learnt, HISTORY)


def test_all_that_lasts_of_a_library_passes_through_topics(cluster, tmp_path, capsys):
    recommender = Recommender(**QUICK_MODELS)
    live(recommender, life(5, 350))
    recommender.put_track({"track": "theirs", "title": "Saved"})
    recommender.save(tmp_path / "saved")
    ensure_topics(cluster, (TRACKS,))
    produce(cluster, TRACKS, [("theirs", {"track": "theirs", "title": "Newer"}), ("bad", b"{")])
    assert run(capsys, "restore", tmp_path / "saved", *where(cluster))[0]["superseded"] == 1
    assert backed_up(cluster, tmp_path / "back").inexact == 0
    assert counts_in(tmp_path / "back", LIVES) == counts_in(tmp_path / "saved", LIVES)
    back, names = Recommender.load(tmp_path / "back"), set(recommender._loop.catalogue.rows) - {"theirs"}
    offered = [
        {name for name in names if (c := each._loop.catalogue).table["offered"][c.rows[name]]}
        for each in (back, recommender)
    ]
    assert offered[0] == offered[1] != names
    assert all(back.track(name) == recommender.track(name) for name in offered[0])
    assert back.track("theirs").title == "Newer"


def test_filters_hold_from_the_first_answer_after_a_learnt_state_replaces_a_pipelines(
    cluster, learnt, tmp_path, capsys
):
    cluster, names = replace(cluster, partitions=2), [PEOPLE[0], "in no state"]
    with serving(cluster, tmp_path / "data") as worker:
        produce(cluster, TRACKS, [(f"t{n}", {"track": f"t{n}", "tags": ["clean"]}) for n in range(3)])
        produce(cluster, LISTENERS, [(name, {"listener": name, "require_tags": ["clean"]}) for name in names])
        await_rest(cluster)
        with worker.absent():
            run(capsys, "restore", learnt, "--replace", "--partitions", 2, *where(cluster))
            send(cluster, day_of(2, names))
        await_rest(cluster)
    picks = {pick["track"] for record in read(cluster, RECOMMENDATIONS) for pick in json.loads(record.value)["tracks"]}
    assert picks == {"t0", "t1", "t2"}


def test_a_backup_holds_every_track_through_a_change_of_embedding_model(cluster, tmp_path):
    prepare_topics(cluster)
    for vector in ([1, 2, 3], None, [1, 2, 3, 4]):
        produce(cluster, TRACKS, [(f"t{n}", {"track": f"t{n}", "vector": vector}) for n in range(50)])
    produce(cluster, TRACKS, [("old", {"track": "old", "vector": [1, 2, 3]})])
    produce(cluster, TRACKS, [("odd", b'{"track": "odd", "title": "Kept", "vector": [NaN]}')])
    backed_up(cluster, tmp_path / "state")
    loaded = Recommender.load(tmp_path / "state")
    assert [loaded.track(f"t{n}").vector for n in range(50)] == [[1, 2, 3, 4]] * 50
    assert (loaded.track("old").vector, loaded.track("odd").title) == ([1, 2, 3], "Kept")


def test_a_damaged_state_or_a_missing_pipeline_touches_nothing(cluster, learnt, tmp_path, capsys):
    (tmp_path / "cut").write_bytes(learnt.read_bytes()[:-20])
    assert "cut short" in refusal(capsys, "restore", tmp_path / "cut", *where(cluster))
    assert "there is no pipeline" in refusal(capsys, "backup", tmp_path / "state", *where(cluster))
    with admin(cluster) as client:
        assert not [name for name in client.list_topics() if name.startswith(cluster.prefix)]


@pytest.mark.long
def test_the_demo_starts_from_a_state(cluster, learnt, tmp_path):
    log = write_log(tmp_path / "log.jsonl", day_of(2, PEOPLE[:3]))
    done = finish(start("demo", log, "--state", learnt, "--json", "--web-port", 0, *where(cluster)), START_SECONDS)
    assert done.returncode == 0, done.stderr
    assert {json.loads(record.value)["model"] for record in read(cluster, RECOMMENDATIONS)} == {2}
