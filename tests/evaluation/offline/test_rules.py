"""Baselines' lists obey the rules and filters that the core's do."""

import dataclasses
from datetime import UTC, datetime, timedelta
from random import Random

import numpy as np
import pytest

from skipwise.evaluation.offline.core import run_core
from skipwise.evaluation.offline.history import history_of
from skipwise.evaluation.offline.lists import Lister
from skipwise.evaluation.offline.rulebook import Rulebook
from skipwise.schemas.settings import Batches, Rules, Settings
from skipwise.schemas.wire import Event, Listener, Track
from skipwise.streams.logs import read_log


@pytest.fixture(scope="module")
def story(write_log):
    """Tracks a to f are numbered 0 to 5. Ben plays them all; Ana plays a, skips b, plays c and a, and later d."""
    plays = [("ben", track, "play", minute) for minute, track in enumerate("abcdef")]
    plays += [("ana", "a", "play", 10), ("ana", "b", "skip", 11), ("ana", "c", "like", 12), ("ana", "c", "play", 13)]
    plays += [("ana", "a", "play", 14), ("ana", "d", "play", 75)]
    start = datetime(2020, 1, 1, tzinfo=UTC)
    events = [
        Event(str(minute), listener, track, kind, start + timedelta(minutes=minute), "X" if track in "de" else track)
        for listener, track, kind, minute in plays
    ]
    log = read_log(write_log(events))
    return log, history_of(log.events, Batches())


def test_history_leaves_likes_out_and_ends_a_session_after_an_hour(story):
    _, story = story
    assert story.row[6:].tolist() == [6, 7, 9, 10, 11]
    assert story.previous[6:].tolist() == [-1, 6, 7, 8, -1]
    assert story.new[6:].tolist() == [True, True, True, False, True]


@pytest.mark.parametrize(
    ("rules", "event", "listed"),
    [
        ({}, 8, "def"),
        ({}, 9, "acd"),  # looping, which frees what was played but not what was skipped
        ({}, 10, "abc"),
        ({"allow_repeats": True}, 8, "abc"),
        ({"per_artist": 1}, 8, "dfe"),
        ({"discoveries": 0.3}, 10, "abe"),
        ({"blocked_tracks": ("a",), "blocked_artists": ("X",)}, 10, "bcf"),
    ],
)
def test_baselines_are_held_to_the_rules(story, rules, event, listed):
    rankers = [lambda _: np.int32([[0, 1, -1]]), lambda _: np.int32([[1, 2, 3, 4, 5]])]
    lists = Lister(Rulebook(*story, Rules(tracks=3, **rules)), rankers)(np.array([event]))
    assert "".join(story[1].names[track] for track in lists.ruled[0]) == listed
    assert "blocked_tracks" in rules or lists.free.tolist() == [[0, 1, 2]]


@pytest.fixture(scope="module")
def fussy(write_log):
    """Listeners who skip early and late, like, dislike and set filters, on twelve tracks of which two come out late."""
    draw, at, events = Random(0), datetime(2020, 1, 1, tzinfo=UTC), []
    tracks = [
        Track(f"t{n}", f"artist {n % 3}", duration_ms=100_000 if n % 2 else None, tags=["odd" if n % 2 else "even"])
        for n in range(12)
    ]
    tracks[0].released = tracks[1].released = at + timedelta(days=2)
    for number in range(1500):
        at += timedelta(minutes=90 if draw.random() < 0.02 else 2)
        [kind] = draw.choices(["play", "skip", "stop", "like", "dislike"], [15, 75, 2, 6, 2])
        track, listener = draw.choice(tracks), draw.choice(["ana", "ben", "cy"])
        played, served = draw.choice([None, 5000, 5000, 60_000, 95_000, 300_000]), draw.choice([None, "a list"])
        events.append(Event(str(number), listener, track.track, kind, at, played_ms=played, recommendation=served))
    listeners = [
        Listener("ana", blocked_tracks=["t4"], blocked_artists=["Artist 2"], exclude_tags=["Odd"]),
        Listener("ben", require_tags=["odd"]),
    ]
    return dataclasses.replace(read_log(write_log(events)), tracks=tracks, listeners=listeners)


@pytest.mark.parametrize(
    "rules", [{}, {"artist_skips": 2, "per_artist": 2}, {"allow_repeats": True, "discoveries": 0.2}]
)
def test_a_baseline_that_ranks_as_the_core_does_gets_the_cores_lists(fussy, rules):
    """The lists are long enough for every track, so the baseline is also offered those that the core left out."""
    settings, found = Settings(rules=Rules(tracks=12, explore=0, **rules)), []
    history = history_of(fussy.events, settings.batches)
    run_core(fussy, history, settings, found.append, lambda share: None)
    [core] = found
    rankers = [lambda events: core.free[events], lambda events: np.tile(np.arange(12, dtype="i4"), (len(events), 1))]
    lists = Lister(Rulebook(fussy, history, settings.rules), rankers)(core.events)
    # After our picks the core lays a radio out by artist, so only what its list holds must be the same.
    ours = Rulebook(fussy, history, settings.rules).events.ours
    before = history.previous[core.events]
    own = ~ours[core.events] & ~ours[before] & (before >= 0) & (history.previous[before] >= 0)
    assert own.mean() > 0.15
    np.testing.assert_array_equal(lists.ruled[own], core.ruled[own])
    np.testing.assert_array_equal(np.sort(lists.ruled), np.sort(core.ruled))
    assert (core.ruled != core.free).any(axis=1).mean() > 0.05
