"""Radios, related artists and mixes in a world of eight styles, whose listeners play two of them on shuffle."""

import itertools
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import groupby
from random import Random

import pytest
from listening import artist_of, listed

from skipwise import Event, Recommender, SkipwiseError, Track

STYLES, ARTISTS, TRACKS, LISTENERS = 8, 24, 10, 120
START, LENGTH = datetime(2020, 1, 1, tzinfo=UTC), timedelta(seconds=200)
NOW, IDS = START + timedelta(days=30, hours=8), itertools.count()


def style_of(name):
    return int(name[1])


def styles_of(listener):
    return listener % STYLES, (listener + 1 + listener // STYLES % (STYLES - 1)) % STYLES


def artists(answer):
    return [artist_of(track) for track in listed(answer)]


def play(recommender, listener, track, at, kind="play", **fields):
    return recommender.hear(Event(str(next(IDS)), listener, track, kind, at, artist_of(track), **fields))


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    """Lower numbers are the better-loved tracks."""
    draw, recommender = Random(0), Recommender(batch_events=2000, explore=0)
    for day, listener in itertools.product(range(6), range(LISTENERS)):
        for place in range(20):
            artist = f"s{draw.choice(styles_of(listener))}a{draw.randrange(ARTISTS)}"
            track, at = f"{artist}/{min(draw.randrange(TRACKS), draw.randrange(TRACKS))}", START + timedelta(day)
            play(recommender, f"l{listener}", track, at + place * LENGTH, chosen=place % 3 == 0)
    play(recommender, "l0", "s0a0/0", START + timedelta(7))
    recommender.save(path := tmp_path_factory.mktemp("related") / "state")
    return path


@pytest.fixture
def music(state):
    return Recommender.load(state)


def test_related_artists_share_listeners_though_nobody_plays_them_in_a_row(music):
    for style in range(STYLES):
        related = music.similar_artists(f"S{style}A3", 15)
        assert [style_of(each.artist) for each in related] == [style] * 15
        assert [each.score for each in related] == sorted((each.score for each in related), reverse=True)
        assert f"s{style}a3" not in {each.artist for each in related} and 0.3 < related[-1].score <= 1
    with pytest.raises(SkipwiseError, match="'Nobody'"):
        music.similar_artists("Nobody")


@pytest.mark.parametrize("listener", ["new", "l0", "l5"])
@pytest.mark.parametrize("playlist", [False, True])
def test_a_radio_is_mostly_related_artists_and_their_better_loved_tracks(music, listener, playlist):
    answer = music.next(listener, count=30, seed_artists=["s0a3"], playlist=playlist, at=NOW)
    played = artists(answer)
    assert 3 <= played.count("s0a3") <= 10 and len({*played}) >= 12
    assert {*map(style_of, played)} == {0} and len([*groupby(played)]) == 30
    assert sum(int(track[-1]) for track in listed(answer)) / 30 < 2.8  # at random, 4.5
    scores = [pick.score for pick in answer.tracks]
    assert scores == sorted(scores, reverse=True) and scores[9] > 0.01


@pytest.mark.parametrize("seeded", [True, False])
def test_a_long_radio_does_not_drift_and_is_like_one_asked_for_whole(music, seeded):
    seeds, played = {"seed_artists": ["s4a1"]}, []
    whole = artists(music.next("l0", count=30, at=NOW, **seeds))
    answer = music.next("l0", count=1, at=NOW, **seeds) if seeded else play(music, "l0", "s4a1/0", NOW, chosen=True)
    for place in range(1, 121):
        played.append(answer.tracks[0].track)
        answer = play(music, "l0", played[-1], NOW + place * LENGTH, recommendation=answer.id)
        answer = music.next("l0", count=1, **seeds) if seeded else answer
    names = [*map(artist_of, played)]
    assert len({*played}) == 120 and max(len([*run]) for _, run in groupby(names)) <= 2
    assert {*map(style_of, names[1:])} == {4}
    assert (Counter(whole) & Counter(names[:30])).total() >= 24


def test_seeds_likes_and_a_profiles_artists_lead_beyond_themselves(music):
    three = ["s1a0", "s2a0", "s3a0"]
    for artist in three:
        play(music, "liker", f"{artist}/0", NOW, "like")
    music.put_listener({"listener": "stater", "artists": [*three, "Nobody"]})
    for answer in (
        music.next("new", count=30, seed_artists=three),
        *(music.next(who, count=30) for who in ("liker", "stater")),
    ):
        played = artists(answer)
        assert all(2 <= played.count(artist) <= 7 for artist in three) and len({*played}) >= 12
        assert all(7 <= count <= 13 for count in Counter(map(style_of, played)).values())


def test_a_profiles_artists_give_way_to_listening(music):
    for listener in ("l0", "new"):
        music.put_listener({"listener": listener, "artists": ["s5a0"]})
    known, new = (artists(music.next(who, count=30, playlist=True, at=NOW)) for who in ("l0", "new"))
    assert {*map(style_of, new)} == {5} and sum(style_of(artist) == 5 for artist in known) <= 6


def test_an_unseeded_playlist_covers_the_listeners_tastes(music):
    played = artists(music.next("l1", count=20, playlist=True, at=NOW))
    counts = Counter(map(style_of, played))
    assert len({*played}) >= 15 and counts.keys() == {*styles_of(1)} and min(counts.values()) >= 5


@pytest.mark.parametrize("share", [0.3, 1])
def test_discoveries_are_unheard_and_to_the_listeners_taste(music, share):
    loop = music._loop
    heard = {loop.catalogue.names[row] for row in loop.partition_of("l1").relevance.history("l1")["track"]}
    answer = music.next("l1", count=30, discoveries=share, at=NOW)
    new = [artist_of(track) for track in listed(answer) if track not in heard]
    assert len(new) >= 30 * share and len({*new}) >= 12 * share and {*map(style_of, new)} <= {*styles_of(1)}


def test_a_query_overrides_focus_and_the_limit_for_an_artist(music):
    def of_seed(**query):
        return artists(music.next("new", count=30, seed_artists=["s0a3"], **query)).count("s0a3")

    assert of_seed(per_artist=1) == 1 < of_seed(focus=0.4) < of_seed() < of_seed(focus=3)


def test_asking_again_gives_other_tracks_until_something_is_played(music):
    first, second = (listed(music.next("l0", count=20, seed_artists=["s0a3"], at=NOW)) for _ in range(2))
    assert not {*first} & {*second} and {*map(style_of, second)} == {0}
    play(music, "l0", first[0], NOW, recommendation="ours")
    assert len({*first} & {*listed(music.next("l0", count=20, seed_artists=["s0a3"]))}) >= 10


def test_with_few_related_artists_left_it_widens_before_it_turns_to_the_charts():
    recommender = Recommender()
    for ring, tags in enumerate([["a"], ["a", "b"], ["b", "c"], ["c", "d"], ["x"]]):
        for artist, number in itertools.product(range(2 if ring < 4 else 200), range(3)):
            recommender.put_track(Track(f"s{ring}a{artist}/{number}", f"s{ring}a{artist}", tags=tags))
    rings = [*map(style_of, artists(recommender.next("new", count=20, seed_artists=["s0a0"])))]
    assert {*rings} == {0, 1, 2, 3} and max(rings[:9]) == 1


@pytest.mark.parametrize("related", [0, 2, 14])
def test_a_prolific_artist_with_hardly_anyone_related_does_not_play_alone(related):
    recommender = Recommender()
    recommender.put_tracks(Track(f"s0a0/{n}", "s0a0", tags=["a"]) for n in range(300))
    recommender.put_tracks(Track(f"s0a1/{n}", "s0a1", tags=["a"]) for n in range(related))
    recommender.put_tracks(Track(f"s1a{n % 100}/{n}", f"s1a{n % 100}", tags=["b"]) for n in range(900))
    played = artists(recommender.next("new", count=30, seed_artists=["s0a0"]))
    assert 3 <= played.count("s0a0") <= (10 if related < 12 else 16) and played.count("s0a1") == related
    assert max(len([*run]) for _, run in groupby(played)) <= (1 if related < 12 else 2)


def test_similar_tracks_are_mostly_by_others_and_within_all_filters(music):
    found = artists(music.similar("s2a2/0"))
    assert len(found) == 10 and found.count("s2a2") <= 3 and {*map(style_of, found)} == {2}
    first, second, third = [*dict.fromkeys(track for track in listed(music.similar("s2a2/0")) if "s2a2/" not in track)][
        :3
    ]
    music.put_listener({"listener": "picky", "blocked_artists": [artist_of(first)]})
    play(music, "picky", second, NOW, "dislike")
    left = listed(music.similar("s2a2/0", 30, "picky", blocked_tracks=[third]))
    assert len(left) == 30 and not {second, third} & {*left} and artist_of(first) not in map(artist_of, left)
    with pytest.raises(SkipwiseError, match="exclude_tag"):
        music.similar("s2a2/0", exclude_tag=["x"])


def test_mixes_are_the_sides_of_a_taste_and_steady_for_a_day(music, tmp_path):
    play(music, "l1", "s7a0/0", NOW)
    mixes = music.mixes("l1", 2)
    assert sorted(({*map(style_of, [*mix.artists, *listed(mix)])} for mix in mixes), key=min) == [{1}, {2}]
    assert all(len({*listed(mix)}) == 25 and mix.artists[0] in mix.name for mix in mixes)
    for place, track in enumerate(listed(mixes[0]) + [f"s7a{number}/1" for number in range(ARTISTS)] * 3, 1):
        play(music, "l1", track, NOW + place * LENGTH)
    music.save(tmp_path / "state")
    assert music.mixes("l1", 2) == mixes
    assert [*map(listed, Recommender.load(tmp_path / "state").mixes("l1", 2))] == [*map(listed, mixes)]
    play(music, "l1", disliked := listed(mixes[1])[0], NOW + 99 * LENGTH, "dislike")
    assert disliked not in listed(music.mixes("l1", 2)[1])
    play(music, "l1", "s7a0/0", NOW + timedelta(days=1))
    assert 7 in {style_of(mix.artists[0]) for mix in music.mixes("l1", 3)}
    assert music.mixes("nobody") == []


def test_one_listeners_shuffle_never_beats_a_genre_and_a_tag_of_all_says_nothing():
    draw, recommender = Random(0), Recommender(batch_events=200)
    names = [f"s{style}a{artist}/{number}" for style in range(5) for artist in range(5) for number in range(8)]
    for name in names:
        genre = [f"genre {style_of(name)}"] * (style_of(name) < 4)
        recommender.put_track(Track(name, artist_of(name), tags=[*genre, "library:home"]))
    assert recommender.similar_artists("s4a0") == []
    for number in range(900):
        play(recommender, "me", draw.choice(names), START + timedelta(number // 30) + number % 30 * LENGTH)
    assert {each.artist for each in recommender.similar_artists("s1a0", 4)} == {f"s1a{n}" for n in range(1, 5)}
    assert {
        *map(style_of, artists(recommender.next("me", count=30, seed_artists=["s1a0"], at=NOW + timedelta(9))))
    } == {1}
    assert {"Genre 0", "Genre 1", "Genre 2", "Genre 3"} <= {mix.name for mix in recommender.mixes("me", 5)}


def test_a_loop_counts_as_one_play_of_each_account(music):
    for account, number in itertools.product(range(5), range(500)):
        play(music, f"account {account}", "s9a0/0" if number % 2 else "s0a0/0", NOW + number * LENGTH)
    play(music, "l0", "s0a0/1", NOW + timedelta(days=2))
    statistics, rows = music._loop.catalogue.statistics, music._loop.catalogue.rows
    assert 0 < statistics.totals["fans"][rows["s9a0/0"]] <= 5
    assert statistics.followers[rows["s0a0/0"]]["weight"].max() <= 5
    assert "s9a0" not in artists(music.next("new", count=30, seed_tracks=["s0a0/0"]))
