"""An earlier release fills topics, tables and models, and crashes. Today's code takes over.

One fixture plays the whole upgrade and notes what each release answers; the tests compare the notes.
"""

import json
import os
import random
import signal
from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from commands import until
from kafka.partitioner.default import murmur2
from releases import COMMITS, TODAY, released
from serving import new_cluster, of

from skipwise.streams.connection import admin, consumer, producer
from skipwise.streams.lag import committed_offsets
from skipwise.streams.records import read_spans, whole_topic

START = datetime(2024, 5, 1, tzinfo=UTC)
PARTITIONS = 2
TRACKS = [f"t-{number}" for number in range(48)]
REGULARS = [f"regular-{number}" for number in range(24)]
WATCHED = [*REGULARS[:6], "devoted"]
# Today's sources read more of a session's neighbours than the first release's, so the same weights give scores a little
# apart. `test_learnt_weights` shows that other weights differ by far more.
SAME_SCORE = 0.02
WAIT_SECONDS = 300


def session(listener, day, tracks, skipped=lambda track: False, minutes=3.0, hour=1):
    start = START + timedelta(days=day, hours=hour)
    return [
        {
            "id": f"{listener}.{day}.{place}",
            "listener": listener,
            "track": track,
            "type": "skip" if skipped(track) else "play",
            "at": (start + timedelta(minutes=minutes * place)).isoformat(),
            "artist": f"Artist {int(track[2:]) // 6}",
            "title": f"Title of {track}",
        }
        for place, track in enumerate(tracks)
    ]


def day_of_listening(day, listeners=REGULARS):
    """Everyone keeps to an order of their own, and most skip the later tracks of the catalogue."""
    draw, events = random.Random(day), []
    for listener in listeners:
        order = random.Random(listener).sample(TRACKS, 24)
        events += session(listener, day, order, lambda track: draw.random() < (0.9 if int(track[2:]) > 30 else 0.1))
    return sorted(events, key=lambda event: event["at"])


def devotion(day, count):
    """One listener, whose early events are long past the first release's window of 1,024 ids."""
    tracks = [TRACKS[place % 40] for place in range(count)]
    return session("devoted", day, tracks, lambda track: int(track[2:]) % 4 > 0, minutes=0.5)


class Service:
    """The outside of a pipeline. It remembers every event that it has sent."""

    def __init__(self, cluster):
        self.cluster, self.sent = cluster, {}

    def put(self, topic, records):
        with producer(self.cluster) as client:
            name = self.cluster.prefix + topic
            for delivery in [
                client.send(name, value and json.dumps(value).encode(), k.encode()) for k, value in records
            ]:
                delivery.get(60)

    def send(self, events):
        self.sent |= {event["id"]: event for event in events}
        self.put("events", [(event["listener"], event) for event in events])

    def answers(self):
        """How often each event has been answered."""
        with consumer(self.cluster, fetch_max_wait_ms=20, check_crcs=False) as client:
            records = read_spans(client, whole_topic(client, self.cluster.prefix + "recommendations"))
            return Counter(json.loads(record.value)["after"] for record in records)

    def uncommitted(self):
        """The topics between the agents that hold records past the group's offsets."""
        topics = [self.cluster.prefix + topic for topic in ("events", "positives", "rewards", "batch")]
        with consumer(self.cluster) as client, admin(self.cluster) as group:
            commits = committed_offsets(group, self.cluster.group)
            spans = {key: span for topic in topics for key, span in whole_topic(client, topic).items()}
        return {key.topic for key, (_, end) in spans.items() if commits.get(key, 0) < end}

    def rest(self, worker):
        until(lambda: not worker.running or not self.uncommitted(), WAIT_SECONDS)
        assert worker.running

    def play_slowly(self, api, events):
        """Waits for each event's weight, so that what follows does not depend on timing."""
        for event in events:
            self.send([event])
            path = f"{of(event['listener'])}/session?after={event['id']}"
            until(lambda path=path: (got := api("GET", path)).status == 200 and got.body["steps"][-1]["weight"])

    def crash_in_mid_flow(self, worker):
        """Leaves records of the worker's own format unread in every topic between its agents."""
        for attempt in range(50):
            self.send(day_of_listening(2, [f"passer-{attempt}"]))
            until(lambda: len(self.uncommitted()) != 1)
            os.kill(worker.pid, signal.SIGSTOP)
            if len(self.uncommitted()) == 4:
                return worker.stop(0)
            os.kill(worker.pid, signal.SIGCONT)
        pytest.fail("a checkpoint came before every crash")


def await_model(api, number):
    until(lambda: api.get("/v1/overview")["model"] == number, WAIT_SECONDS)


def scores(api):
    ranked = {name: api("POST", f"{of(name)}/rank", {"tracks": TRACKS}).body["tracks"] for name in WATCHED}
    return {(name, pick["track"]): pick["score"] for name, picks in ranked.items() for pick in picks}


def steps(api, listener):
    return api.get(f"{of(listener)}/session")["steps"]


def look(api):
    return SimpleNamespace(
        scores=scores(api),
        steps={name: steps(api, name) for name in [*WATCHED, "erased"]},
        tracks={name: api("GET", f"/v1/tracks/{name}")[:2] for name in ("t-3", "t-40", "listed", "retired")},
    )


def twins():
    """Listeners of one partition, who will do the same: before the upgrade, across it, and after it."""
    names = (f"twin-{number}" for number in range(100))
    return [name for name in names if (murmur2(name.encode()) & 0x7FFFFFFF) % PARTITIONS == 0][:3]


def learn(old, service, data_dir):
    """Two models, and then a day that no model holds yet, long enough for a partition to save its own weights."""
    with old.worker(data_dir) as (worker, api):
        listed = {"track": "listed", "artist": "Low", "title": "Words", "duration_ms": 345000, "class": "catalogue"}
        listed["released"] = "1994-02-18T00:00:00Z"
        service.put("tracks", [("listed", listed), ("retired", {"track": "retired"}), ("retired", None)])
        profiles = [{"listener": name, "gender": "f", "age": 31, "country": "Portugal"} for name in WATCHED + twins()]
        service.put("listeners", [(profile["listener"], profile) for profile in profiles])
        service.put("events", [("broken", {"id": "no listener"})])
        for day in range(3):
            service.send(day_of_listening(day) + (devotion(day, 200) if day < 2 else []))
            service.rest(worker)
            await_model(api, day)
        service.send(devotion(2, 1500) + session("erased", 2, TRACKS[:5]))
        assert old.json("forget", "erased", "--wait", WAIT_SECONDS)["erased"]
        service.rest(worker)
        worker.stop(60)


@pytest.fixture(scope="module", params=COMMITS)
def seen(broker, tmp_path_factory, request):
    cluster, folder = new_cluster(broker), tmp_path_factory.mktemp("upgrade")
    settings = {"brokers": cluster.brokers, "prefix": cluster.prefix, "partitions": PARTITIONS, "batch_events": 400}
    old, new = (release.with_settings(**settings, session_timeout=6) for release in (released(request.param), TODAY))
    service, seen = Service(cluster), SimpleNamespace()
    whole, halved, later = (session(name, 2, TRACKS[:10]) for name in twins())
    learn(old, service, folder / "kept")

    # The reference is the old release after a restart of its own. Under a pin, nothing is learnt meanwhile.
    with old.worker(folder / "kept") as (worker, api):
        await_model(api, 2)
        seen.old = look(api)
        old.run("models", "rollback", 1)
        await_model(api, 1)
        seen.old_pinned = look(api)
        service.play_slowly(api, whole + halved[:5])
        seen.whole_session = steps(api, twins()[0])
        service.rest(worker)
        service.crash_in_mid_flow(worker)
    seen.old_models, seen.old_letters = old.json("models", "list"), old.json("dead-letters")

    with new.worker(folder / "kept") as (worker, api):
        service.rest(worker)
        await_model(api, 1)
        seen.new_pinned = look(api)
        seen.new_models, seen.new_letters = new.json("models", "list"), new.json("dead-letters")
        service.play_slowly(api, halved[5:] + later)
        seen.later_session = steps(api, twins()[2])
        seen.halved_session = steps(api, twins()[1])
        service.rest(worker)
        worker.stop(60)
    new.run("models", "resume")

    # With no files, a worker reads changelogs that both releases have written to.
    with new.worker(folder / "empty") as (worker, api):
        await_model(api, 2)
        seen.new = look(api)
        seen.answered_before_copy = service.answers()
        service.send([event for event in service.sent.values() if event["listener"] != "erased"])
        service.rest(worker)
        seen.answered_after_copy, seen.after_copy = service.answers(), look(api)
        service.send(session("devoted", -1, TRACKS)[::-1])
        service.rest(worker)
        seen.after_backfill, seen.last_letters = steps(api, "devoted"), new.json("dead-letters")
        service.send(day_of_listening(3))
        service.rest(worker)
        seen.counted = len(service.sent)
        service.send(day_of_listening(4))  # moves the clock past all of those
        service.rest(worker)

        def reached_day_4():
            seen.models = new.json("models", "list")["models"]
            return seen.models[-1]["boundary"].startswith("2024-05-05")

        until(reached_day_4, WAIT_SECONDS)
        await_model(api, seen.models[-1]["number"])
    seen.sent, seen.answered = service.sent, service.answers()
    return seen


def apart(first, second):
    assert first.scores.keys() == second.scores.keys()
    return max(abs(score - second.scores[key]) for key, score in first.scores.items())


def test_learnt_weights(seen):
    """Scores rest on the weights, the track statistics, and the listener's history and profile."""
    assert apart(seen.old, seen.old_pinned) > 5 * SAME_SCORE, "two sets of weights must be told apart"
    assert apart(seen.old_pinned, seen.new_pinned) < SAME_SCORE
    assert apart(seen.old, seen.new) < SAME_SCORE


def test_histories_and_an_erasure(seen):
    assert all(len(seen.old.steps[name]) >= 24 for name in WATCHED)
    assert seen.old.steps["erased"] == []
    for found in (seen.new_pinned, seen.new):
        for name, expected in seen.old.steps.items():
            assert len(found.steps[name]) == len(expected)
            for step, before in zip(found.steps[name], expected, strict=True):
                assert {key: step[key] for key in before} == pytest.approx(before, abs=1e-3)


def test_a_session_goes_on_across_the_upgrade(seen):
    """What was weighed before it stays, and what follows is weighed as if the whole streak had come after it."""
    sessions = seen.whole_session, seen.halved_session, seen.later_session
    before, halved, after = ([step["attention"] for step in steps] for steps in sessions)
    assert halved == pytest.approx(before[:5] + after[5:], abs=SAME_SCORE)
    assert after[5] < after[1] - 0.2


def test_the_catalogue(seen):
    assert [status for status, _ in seen.old.tracks.values()] == [200, 200, 200, 404]
    for found in (seen.new_pinned, seen.new):
        for name, (status, track) in seen.old.tracks.items():
            assert found.tracks[name][0] == status
            # The first release showed a track's first event as its release date. Only a stated date is shown now.
            stated = {key: value for key, value in track.items() if key != "released" or name == "listed"}
            assert status == 404 or found.tracks[name][1].items() >= stated.items()


def test_models_the_pin_and_dead_letters(seen):
    assert seen.new_models["pinned"] == seen.old_models["pinned"] == 1
    for model, before in zip(seen.new_models["models"], seen.old_models["models"], strict=True):
        assert model.items() >= before.items()
    assert seen.new_letters.items() >= seen.old_letters.items()


def test_it_goes_on_answering_and_training(seen):
    assert seen.answered.keys() == seen.sent.keys()
    assert [model["number"] for model in seen.models] == list(range(1, len(seen.models) + 1))
    assert len(seen.models) > 2 and not any(model["refused"] for model in seen.models)


def test_nothing_is_lost_or_counted_twice(seen):
    assert seen.answered_after_copy == seen.answered_before_copy
    assert seen.after_copy.steps == seen.new.steps
    assert apart(seen.after_copy, seen.new) == 0
    assert sum(model["figures"]["events"] for model in seen.models) == seen.counted


def test_a_backfill_from_before_the_known_ids_is_applied(seen):
    assert [seen.answered[event["id"]] for event in session("devoted", -1, TRACKS)] == [1] * len(TRACKS)
    assert seen.after_backfill == seen.new.steps["devoted"]
    assert seen.last_letters == seen.new_letters
