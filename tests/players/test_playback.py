"""What is inferred between two looks, in cases that would take a real player minutes."""

import json
from functools import partial
from types import SimpleNamespace

import pytest

from skipwise.players.link import Link
from skipwise.players.mpd import follower as mpd_follower
from skipwise.players.mpd.follower import Follower
from skipwise.players.playback import Playback, Sighting
from skipwise.players.store import Store
from skipwise.players.tracks import make_track, track_id
from skipwise.schemas.players import Connector
from skipwise.schemas.wire import Track

T0 = 1_700_000_000


def seen(at, position, playing=True, seconds=200, speed=1.0):
    return Sighting("1", Track("t", duration_ms=1000 * seconds), T0 + at, position, playing, speed)


def playing(first):
    playback = Playback("ana", 1.0)
    playback.start(first, False, None)
    return playback


@pytest.mark.parametrize(
    ("first", "left_at", "overlap", "outcome"),
    [
        (seen(0, 0), 179, 0, ("skip", 179_000)),
        (seen(0, 0), 181, 0, ("play", 181_000)),
        (seen(0, 0), 900, 0, ("play", 200_000)),
        (seen(0, 0, seconds=60), 50, 10, ("play", 50_000)),  # a crossfade
        (seen(0, 0, seconds=2), 1.5, 0, ("play", 1500)),
        (seen(0, 0, seconds=2), 0.5, 0, ("skip", 500)),
        (seen(0, 0, speed=2.0), 95, 0, ("play", 190_000)),
    ],
)
def test_the_outcome_goes_by_the_position_when_it_was_left(first, left_at, overlap, outcome):
    [ended] = playing(first).end(T0 + left_at, "skip", overlap)
    assert (ended.type, ended.played_ms, ended.at.timestamp()) == (*outcome, T0)


def test_a_pause_is_neither_heard_nor_a_seek():
    playback = playing(seen(0, 0))
    assert playback.update(seen(30, 30, playing=False)) + playback.update(seen(4000, 30)) == []
    [ended] = playback.end(T0 + 4010, "skip")
    assert (ended.type, ended.played_ms) == ("skip", 40_000)


def test_going_back_to_the_start_is_a_seek_unless_the_track_was_over():
    assert playing(seen(0, 0)).is_same(seen(150, 0))
    assert not playing(seen(0, 0)).is_same(seen(200.1, 0.1))
    assert playing(seen(0, 0)).is_same(seen(195, 60))


@pytest.mark.parametrize("seconds", ["nan", "inf", "-1", "0", "1e99", "long", None])
def test_a_length_that_is_none_is_left_out(seconds):
    assert make_track("a", title="A", artists=[], seconds=seconds).duration_ms is None


def test_long_names_keep_ids_of_their_own():
    ids = {track_id("x" * 600 + ending) for ending in "ab"}
    assert [len(each) for each in ids] == [512, 512]


class Statuses:
    """Stands in for MPD's client, since the real one shows this state for under a millisecond."""

    def __init__(self, *looks):
        self._looks = iter(looks)
        self.command_list_ok_begin = self.status = self.currentsong = lambda: None

    def command_list_end(self):
        key, elapsed = next(self._looks)
        status = {"state": "play", "song": "0", "songid": str(key), "nextsongid": str(key + 1), "elapsed": str(elapsed)}
        return status, {"id": str(key), "file": f"{key}.flac", "duration": "200"}


def test_the_last_tracks_id_with_the_next_ones_position_is_no_replay(tmp_path, monkeypatch):
    store = Store(tmp_path / "mpd.db")
    follower, client = Follower(Link(Connector(listener="ana"), store)), Statuses((1, 0), (1, 0), (2, 0))
    for seconds in (0, 199.9, 200):
        monkeypatch.setattr(mpd_follower, "time", SimpleNamespace(time=partial(float, T0 + seconds)))
        follower.look(client)
    events = [json.loads(body) for _, _, body in store.unsent(9)]
    assert [f"{each['type']} {each['track']}" for each in events] == ["start 1.flac", "play 1.flac", "start 2.flac"]
