"""What a listener hears when our first pick plays on, and when they skip, like and dislike."""

from datetime import timedelta
from itertools import pairwise

import pytest
from listening import Player, artist_of, artists_of, by, history, listed, tracks_of

from skipwise import Track


def test_a_day_follows_the_track_that_began_it_and_not_the_usual_playlist(player):
    for genre in (1, 2, 3, 4):
        artist = artists_of(genre)[genre]
        player.tomorrow()
        first = player.radio(f"{artist}/3", 10)
        assert 2 <= by(artist, first) <= 8, first
        assert sum(artist_of(track) in artists_of(genre) for track in first) >= 8, first


def repeats(player):
    days = []
    for artist in artists_of(0)[:4]:
        player.tomorrow()
        days.append(player.radio(f"{artist}/0", 20))
        assert len(set(days[-1])) == 20
    return sum(len({*before} & {*day}) for before, day in pairwise(days)) / 60


def test_fatigue_keeps_a_day_from_repeating_the_last(player):
    tired = repeats(player)
    assert tired <= 0.3
    assert repeats(Player(fatigue_hours=0)) > tired + 0.1


def test_without_focus_the_seed_counts_for_less(player):
    assert by("g3a3", Player(focus=0).radio("g3a3/3", 10)) < by("g3a3", player.radio("g3a3/3", 10))


@pytest.mark.parametrize("led_by", [None, "a list of ours"])
def test_four_quick_skips_take_an_artist_out_of_the_session_until_a_like_or_the_next_day(player, led_by):
    for track in tracks_of("g0a1")[:4]:
        answer = player.send(track, "skip", played_ms=2000, recommendation=led_by)
    assert (len(answer.tracks), by("g0a1", listed(answer))) == (10, 0)
    assert by("g0a1", listed(player.next(seed_artists=["g0a1"])))
    player.tomorrow()
    assert by("g0a1", listed(player.send("g0a1/5", chosen=True)))


def test_likes_bring_an_artist_to_a_new_listener_at_once(player):
    assert by("g4a2", listed(player.next("ben"))) <= 1
    for track in tracks_of("g4a2")[:5]:
        assert player.send(track, "like", "ben") is None
    answer = player.next("ben")
    assert by("g4a2", listed(answer)) >= 4
    assert all((pick.reason == "liked") == (pick.track in tracks_of("g4a2")[:5]) for pick in answer.tracks)


def test_a_dislike_bars_its_track_until_a_like_and_lowers_its_artist(player):
    def score():
        return player.recommender.rank("ana", ["g0a0/9", "g0a1/9"]).tracks

    before = {pick.track: pick.score for pick in score()}
    assert player.send("g0a0/5", "dislike") is None
    assert {pick.track: pick.score for pick in score()}["g0a0/9"] < before["g0a0/9"] / 2
    player.now += timedelta(days=400)
    assert "g0a0/5" not in listed(player.send("g0a0/4")) + listed(player.next(count=100, seed_artists=["g0a0"]))
    player.send("g0a0/5", "like")
    assert "g0a0/5" in listed(player.next(count=100))


def test_a_skip_near_the_end_is_no_rejection():
    def after_skips(played_ms):
        player = Player()
        for track in tracks_of("g0a1")[:3]:
            player.send(track, "skip", played_ms=played_ms, duration_ms=200_000, recommendation="ours")
        return by("g0a1", listed(player.next(count=30, seed_tracks=["g0a1/0"])))

    assert after_skips(2000) < after_skips(120_000) < after_skips(198_000)


def test_a_track_started_by_hand_shows_that_somebody_is_there(player):
    for track in tracks_of("g0a0") + tracks_of("g0a1"):
        answer = player.send(track)
    assert answer.attention < 0.95
    assert player.send("g1a0/0", chosen=True).attention == 1


def test_days_later_the_last_session_bars_nothing(player):
    session = [track for artist in artists_of(0) for track in tracks_of(artist)]
    for track in session:
        player.send(track)
    assert not {*session} & {*listed(player.next())}
    assert len({*session} & {*listed(player.next(at=player.now + timedelta(days=5)))}) >= 5


def test_your_order_is_said_only_of_what_the_listener_played_right_after(player):
    followed = {(first.track, second.track) for first, second in pairwise(history())}
    claims = [
        (track, pick.track)
        for track in tracks_of("g0a0") + tracks_of("g1a1")
        for pick in player.send(track).tracks
        if pick.reason == "your-order"
    ]
    assert claims
    assert {*claims} <= followed


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_priority_releases_by_a_new_artist_lead_their_share_of_lists(share):
    player = Player(release_share=share)
    for number in range(5):
        player.recommender.put_track(Track(f"new/{number}", "new", released=player.now, priority=True))
    firsts = [player.send(event.track).tracks[0] for event in history(days=8, seed=1)]
    promoted = [pick for pick in firsts if artist_of(pick.track) == "new"]
    assert share <= len(promoted) / len(firsts) <= share + 0.1
    assert {pick.reason for pick in promoted} == {"new-release"}
