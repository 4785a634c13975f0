"""`next` with a query, and `similar`."""

from collections import Counter
from datetime import timedelta
from itertools import pairwise
from random import Random

import pytest
from listening import ALL_ARTISTS, ALL_TRACKS, Player, artist_of, artists_of, by, history, listed

from skipwise import SkipwiseError, Track

TAGS = ["calm", "live", "explicit", "region:PT"]


@pytest.mark.parametrize("count", [1, 37, 100])
@pytest.mark.parametrize("playlist", [False, True])
def test_a_list_has_as_many_different_tracks_as_were_asked_for(player, count, playlist):
    tracks = listed(player.next(count=count, playlist=playlist))
    assert len({*tracks}) == len(tracks) == count


@pytest.mark.parametrize("listener", ["ana", "nobody yet"])
@pytest.mark.parametrize("seeds", [{"seed_artists": ["G3A1"]}, {"seed_tracks": ["g3a1/4", "g3a1/5"]}])
def test_seeds_decide_what_a_list_sounds_like(player, listener, seeds):
    tracks = listed(player.next(listener, count=20, playlist=True, **seeds))
    assert by("g3a1", tracks) >= 4
    assert sum(artist_of(track) in artists_of(3) for track in tracks) >= 14
    assert not {*seeds.get("seed_tracks", [])} & {*tracks}
    assert sum(artist_of(first) == artist_of(second) for first, second in pairwise(tracks)) <= 4


def test_a_playlist_keeps_the_limit_for_an_artist():
    tracks = listed(Player(per_artist=2).next(count=20, playlist=True, seed_artists=["g0a0"]))
    assert max(Counter(map(artist_of, tracks)).values()) == 2


def test_a_playlist_holds_a_song_once_though_it_has_two_ids(player):
    for number in range(12):
        player.recommender.put_track(Track(f"g0a0/{number}", "g0a0", f"Song {number // 2}"))
    tracks = listed(player.next(count=30, playlist=True, seed_tracks=["g0a0/0"]))
    titles = [player.recommender.track(track).title for track in tracks if artist_of(track) == "g0a0"]
    assert (len(tracks), sorted(titles)) == (30, [f"Song {number}" for number in range(1, 6)])


def test_seeds_that_the_catalogue_lacks_are_named(player):
    assert player.next(seed_artists=["g0a0", "Nobody"]).unknown_seeds == ["Nobody"]
    with pytest.raises(SkipwiseError, match="'Nobody'"):
        player.next(seed_artists=["Nobody"])


def test_asking_teaches_nothing():
    asked, left_alone = Player(), Player()
    for event in history(days=3, seed=5):
        asked.next(count=15, playlist=True, seed_artists=["g2a2"])
        asked.recommender.similar("g1a1/1")
        asked.recommender.rank("ana", ["g4a0/0", "g4a0/1"])
        assert asked.send(event.track, event.type) == left_alone.send(event.track, event.type)


def test_similar_tracks_are_those_played_near_it(player):
    tracks = listed(player.recommender.similar("g2a0/5", count=15))
    assert len(tracks) == 15
    assert "g2a0/5" not in tracks
    assert sum(artist_of(track) in artists_of(2) for track in tracks) >= 13


@pytest.mark.parametrize("seed", range(12))
def test_no_filter_dislike_or_release_date_is_broken_and_a_list_is_short_only_when_no_more_pass(seed):
    random = Random(seed)
    rules = {"per_artist": random.choice([0, 2]), "discoveries": random.choice([0, 0.3]), "explore": 0.5}
    player = Player(release_share=random.choice([0, 0.5]), **rules)
    tags = {track: {tag for tag in TAGS if random.random() < 0.4} for track in ALL_TRACKS}
    released = {track: player.now + timedelta(hours=random.uniform(-3, 3)) for track in random.sample(ALL_TRACKS, 90)}
    for track in ALL_TRACKS:
        spelt, priority = [tag.upper() for tag in tags[track]], random.random() < 0.1
        entry = Track(track, artist_of(track), released=released.get(track), priority=priority, tags=spelt)
        player.recommender.put_track(entry)

    def draw_filters():
        return {
            "blocked_tracks": random.sample(ALL_TRACKS, random.choice([0, 20, 200])),
            "blocked_artists": random.sample(ALL_ARTISTS, random.choice([0, 2, 15])),
            "require_tags": random.sample(TAGS, random.choice([0, 0, 1, 2])),
            "exclude_tags": random.sample(TAGS, random.choice([0, 0, 1])),
        }

    def check(answer, count, at, *filters):
        passing = {track for track in ALL_TRACKS if track not in disliked and released.get(track, at) <= at}
        for each in filters:
            passing -= {*each["blocked_tracks"]}
            passing = {track for track in passing if artist_of(track) not in each["blocked_artists"]}
            passing = {track for track in passing if tags[track] >= {*each["require_tags"]}}
            passing = {track for track in passing if not tags[track] & {*each["exclude_tags"]}}
        assert {*listed(answer)} <= passing
        assert len({*listed(answer)}) == len(answer.tracks) == min(count, len(passing))
        offered.extend(listed(answer)[:2])

    disliked, offered = set(), ["g0a0/0"]
    for step in range(80):
        if step % 20 == 0:
            player.recommender.put_listener({"listener": "ana"} | (profile := draw_filters()))
        track, kind = random.choice(offered), random.choice(["play", "play", "skip", "like", "dislike", "ask", "ask"])
        if kind == "ask":
            count, query = random.choice([3, 30, 100]), draw_filters()
            seeds = random.choice([{}, {"seed_tracks": [track]}, {"seed_artists": [artist_of(track)]}])
            answer = player.next(count=count, playlist=random.random() < 0.3, **query, **seeds)
            check(answer, count, player.now, profile, query)
        elif kind in ("like", "dislike"):
            player.send(track, kind)
            disliked = disliked - {track} if kind == "like" else disliked | {track}
            player.now += timedelta(seconds=1)
        else:
            at = player.now
            check(player.send(track, kind, recommendation=random.choice([None, "ours"])), 10, at, profile)
