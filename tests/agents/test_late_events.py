"""Backfills and offline plays from an outside producer. The tests share a worker."""

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from commands import read, until
from outside import produce
from serving import of
from workers import await_rest

from skipwise.models.listeners.history import CAPACITY, DROPPED
from skipwise.streams.dead_letters import read_dead_letters
from skipwise.streams.routing import LEARN_ONLY
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS

NOON = datetime(2012, 3, 4, 12, tzinfo=UTC)
DAY = 24 * 60


def play(listener, minutes, type="play", **fields):
    at, track = NOON + timedelta(minutes=minutes), f"t-{minutes % 101}"
    return {"id": f"e{minutes}", "listener": listener, "track": track, "type": type, "at": at, **fields}


def send(pipeline, events, **more):
    """Returns once a last touch has been applied, and all before it."""
    listener = events[0]["listener"]
    last = play(listener, -1000 * DAY, "touch", id=f"last-{random.random()}")
    produce(pipeline.cluster, EVENTS, [(listener, event, more) for event in [*events, last]])
    until(lambda: pipeline.http("GET", f"{of(listener)}/session?after={last['id']}").status == 200, 300)
    await_rest(pipeline.cluster)


def answers(pipeline, listener):
    records = read(pipeline.cluster, RECOMMENDATIONS)
    return [json.loads(record.value) for record in records if record.key == listener.encode()]


def steps(pipeline, listener):
    return pipeline.http.get(f"{of(listener)}/session")["steps"]


@pytest.mark.parametrize("order", ["sorted", "reversed", "shuffled"])
def test_a_backfill_after_a_live_event_is_applied_whole_and_once(pipeline, order):
    older = [play(order, minutes, "play" if minutes % 5 else "skip") for minutes in range(-1500, 0)]
    sent = {"sorted": older, "reversed": older[::-1], "shuffled": random.Random(1).sample(older, len(older))}[order]
    send(pipeline, [play(order, 0), *sent, *older])
    assert Counter(answer["after"] for answer in answers(pipeline, order)) == Counter(f"e{n}" for n in range(-1500, 1))
    summary = pipeline.http.get(f"{of(order)}/summary")
    assert (summary["plays"], summary["skips"]) == (1201, 300)
    shown = [step["track"] for step in steps(pipeline, order)]
    assert len(shown) >= 50 and shown == [event["track"] for event in [*older, play(order, 0)]][-len(shown) :]


def test_offline_plays_from_yesterday_leave_the_live_session_alone(pipeline):
    send(pipeline, [play("ana", 3 * n) for n in range(3)])
    live, attention = steps(pipeline, "ana"), pipeline.http.get(f"{of('ana')}/next")["attention"]
    send(pipeline, [play("ana", 3 * n - DAY) for n in range(50)])
    assert len(live) == 3 and steps(pipeline, "ana") == live
    assert pipeline.http.get(f"{of('ana')}/next")["attention"] == attention
    yesterday = [answer["attention"] for answer in answers(pipeline, "ana")[3:]]
    assert yesterday[0] == 1 > attention > 0.2 > yesterday[-1]
    assert pipeline.http.get(f"{of('ana')}/summary")["plays"] == 53


def test_long_tracks_stay_in_one_session(pipeline):
    send(pipeline, [play("ben", 90 * n, duration_ms=90 * 60_000) for n in range(3)])
    assert len(steps(pipeline, "ben")) == 3


def test_an_event_older_than_a_full_history_is_a_dead_letter(pipeline):
    events = [play("cy", minutes) for minutes in range(CAPACITY + 1)]
    send(pipeline, events, headers=[LEARN_ONLY])
    send(pipeline, [play("cy", -1), events[DROPPED], events[DROPPED - 1]])
    letters = [letter for letter in read_dead_letters(pipeline.cluster) if letter.key == b"cy"]
    assert [json.loads(letter.value)["id"] for letter in letters] == ["e-1", f"e{DROPPED - 1}"]
    assert all(letter.cause.startswith("too old") for letter in letters)
    assert answers(pipeline, "cy") == []
    until(lambda: "too old" in pipeline.child.output())
