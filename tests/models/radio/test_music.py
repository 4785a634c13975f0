"""Lists go by song and by every credit, follow albums, and leave out what does not suit a radio."""

import itertools
from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from listening import listed

from skipwise import Event, Recommender, Track
from skipwise.models.listeners import preferences
from skipwise.models.listeners.preferences import Blocks

AUGUST, DECEMBER = datetime(2021, 8, 10, tzinfo=UTC), datetime(2021, 12, 10, tzinfo=UTC)
ARTISTS = [f"Artist {letter}" for letter in "ABCDEFGHIJ"] + ["Simon & Garfunkel", "Simon"]
ENDINGS = ["", " - 2011 Remaster", " (Live)", " - Radio Edit"]


class Station:
    def __init__(self, tracks, now=AUGUST, **settings):
        self.recommender, self.now, self._ids = Recommender(**{"explore": 0} | settings), now, itertools.count()
        for track in tracks:
            self.recommender.put_track(track)

    def send(self, track, kind="play", **fields):
        self.now += timedelta(minutes=3)
        return self.recommender.hear(Event(str(next(self._ids)), "ana", track, kind, self.now, **fields))

    def next(self, **query):
        return listed(self.recommender.next("ana", at=self.now, **query))


def songs(count=60):
    return [Track(f"s{n}", ARTISTS[n % 10], f"Song {n}", 200_000) for n in range(count)]


def library(draw):
    """Tracks, and for each its song and its artists."""
    tracks, truth = [], {}
    for song in range(70):
        main = draw.choice(ARTISTS)
        for version in range(draw.choice([1, 1, 2, 4])):
            guests = draw.sample([artist for artist in ARTISTS if artist != main], draw.choice([0, 0, 1, 2]))
            title, credit = f"Song {song}{ENDINGS[version]}", draw.choice([" feat. ", " ft. ", "; ", None])
            track = Track(f"{song}/{version}", (credit or " and ").join([main, *guests]), title)
            track.artists, track.duration_ms = None if credit else [main, *guests], draw.randrange(180_000, 220_000)
            track.tags, track.priority = draw.sample(["a", "b", "c", "d"], 2), draw.random() < 0.1
            tracks.append(track)
            truth[track.track] = song, {main, *guests}
    return tracks, truth


@pytest.mark.parametrize("seed", range(10))
def test_no_block_or_dislike_is_broken_under_another_credit_or_version_and_no_list_has_a_song_twice(seed):
    draw = Random(seed)
    tracks, truth = library(draw)
    names, by_name = list(truth), {track.track: track for track in tracks}
    settings = {"blocked_tracks": draw.sample(names, seed % 3), "blocked_artists": draw.sample(ARTISTS, seed % 2)}
    late = draw.sample(tracks, 20)  # these are blocked or disliked before the catalogue knows what they are
    rules = {"per_artist": draw.choice([0, 1]), "release_share": draw.choice([0, 0.5]), "explore": 0.5}
    station = Station([track for track in tracks if track not in late], allow_repeats=seed > 7, **rules, **settings)

    def draw_filters():
        return {
            "blocked_tracks": draw.sample(names, draw.choice([0, 5, 40])),
            "blocked_artists": draw.sample(ARTISTS, draw.choice([0, 1, 4])),
            "any_tags": draw.sample(["a", "b", "c", "unknown"], draw.choice([0, 0, 2])),
            "min_duration_ms": draw.choice([None, None, 190_000]),
            "max_duration_ms": draw.choice([None, None, 210_000]),
        }

    def check(found, count, *filters):
        barred = {truth[name][0] for each in filters for name in (*each["blocked_tracks"], *disliked)}
        passing = {name for name in names if truth[name][0] not in barred}
        for each in filters:
            least, most = each.get("min_duration_ms") or 0, each.get("max_duration_ms") or 10**9
            passing = {name for name in passing if not truth[name][1] & {*each["blocked_artists"]}}
            passing = {name for name in passing if least <= by_name[name].duration_ms <= most}
            passing = {name for name in passing if {*by_name[name].tags} & {*(each.get("any_tags") or "abcd")}}
        assert {*found} <= passing
        assert len({truth[name][0] for name in found}) == len(found) == min(count, len({truth[n][0] for n in passing}))

    disliked = {track.track for track in late[:3]}
    station.recommender.put_listener({"listener": "ana"} | (profile := draw_filters()))
    for name in disliked:
        station.send(name, "dislike")
    station.next()
    for track in late:
        station.recommender.put_track(track)
    for step in range(1, 60):
        if step % 20 == 0:
            station.recommender.put_listener({"listener": "ana"} | (profile := draw_filters()))
        name, kind = draw.choice(names), draw.choice(["play", "play", "skip", "like", "dislike", "ask", "ask"])
        if kind == "ask":
            count, query = draw.choice([3, 30, 100]), draw_filters()
            seeds = draw.choice([{}, {"seed_tracks": [name]}, {"seed_artists": [min(truth[name][1])]}])
            check(
                station.next(count=count, playlist=draw.random() < 0.3, **query, **seeds),
                count,
                settings,
                profile,
                query,
            )
        elif kind in ("like", "dislike"):
            station.send(name, kind)
            disliked = disliked - {name} if kind == "like" else disliked | {name}
        else:
            check(listed(station.send(name, kind, recommendation=draw.choice([None, "ours"]))), 10, settings, profile)


@pytest.mark.parametrize("playlist", [False, True])
def test_the_limit_for_an_artist_counts_their_guest_appearances(playlist):
    credits = ["Star", *(f"Star feat. Guest {n}" for n in range(8)), *(f"Host {n} ft. Star" for n in range(8))]
    starred = [Track(f"star{n}", credit, f"Hit {n}") for n, credit in enumerate(credits)]
    found = Station([*starred, *songs()], per_artist=1).next(seed_artists=["Star"], playlist=playlist)
    assert (len(found), sum(name.startswith("star") for name in found)) == (10, 1)


def test_a_credit_that_was_blocked_as_it_is_shown_stays_blocked():
    station = Station([Track("both", "A feat. B"), Track("alone", "A")])
    assert station.next(blocked_artists=["a FEAT. b"]) == ["alone"]
    assert {*station.next(seed_artists=["A feat. B"])} == {"both", "alone"}


def test_a_list_is_full_though_a_few_songs_have_hundreds_of_versions():
    live = [Track(f"{n % 3}/{n}", "Band", f"Jam Song {n % 3} (Live {1970 + n % 50})") for n in range(600)]
    found = Station([*live, *songs(20)]).next(count=20, seed_artists=["Band"])
    assert len({name.partition("/")[0] for name in found}) == 20


def test_a_song_that_was_skipped_or_played_is_out_of_the_session_under_any_id():
    again = [Track(f"again{n}", ARTISTS[n], f"Song {n} - Remastered", 201_000) for n in range(2)]
    station = Station([*songs(12), *again])
    station.send("s0", "skip", played_ms=5000)
    assert {*listed(station.send("s1"))} == {f"s{n}" for n in range(2, 12)}


def test_skips_take_out_a_guest_and_the_tracks_that_they_are_a_guest_on():
    hosted = [Track(f"guest{n}", f"Host {n} feat. Guest", f"Duet {n}", 200_000) for n in range(8)]
    station = Station([*hosted, Track("guest alone", "Guest"), *songs(10)])
    for number in range(3):
        answer = station.send(f"guest{number}", "skip", played_ms=3000)
    assert len(station.next(count=16)) == 16 and "guest alone" in station.next(count=16)
    answer = station.send("guest3", "skip", played_ms=3000)
    assert {*listed(answer)} == {f"s{n}" for n in range(10)}
    station.send("guest7", "like")
    assert any(name.startswith("guest") for name in station.next())


def test_yesterdays_songs_are_tired_under_any_id():
    def radio_after(heard):
        copies = [
            Track(f"{kind}{n}", "Band", f"Song {n}{ending}")
            for n in range(20)
            for kind, ending in (("s", ""), ("r", " (Remaster)"))
        ]
        station = Station(copies, focus=0)
        for number in heard:
            station.send(f"s{number}", recommendation="ours")
        station.now += timedelta(hours=12)
        return [int(name[1:]) for name in station.next(count=10, playlist=True)]

    assert sum(number < 10 for number in radio_after(range(10))) <= 2
    assert sum(number >= 10 for number in radio_after(range(10, 20))) <= 2


def test_the_next_track_of_an_album_leads_before_anybody_has_played_it():
    places = [(disc, number) for disc in (1, 2) for number in range(1, 7)]
    album = [
        Track(f"{d}.{n}", "Band", f"Piece {d}{n}", album="Salt Year", disc_number=d, track_number=n) for d, n in places
    ]
    other = [Track(f"o{n}", "Band", f"Other {n}", album="Glass Coast", track_number=n) for n in range(1, 40)]
    Random(0).shuffle(album)
    station = Station([*other, *album, *songs(200)])
    firsts = [station.send(name).tracks[0] for name in ("1.4", "1.5", "1.6")]
    assert [(pick.track, pick.reason) for pick in firsts] == [(name, "next-on-album") for name in ("1.5", "1.6", "2.1")]


ODD = [
    *(Track(f"skit{n}", ARTISTS[0], f"Phone Call {n}", 20_000) for n in range(3)),
    *(Track(f"mix{n}", "DJ", f"Night {n}", 7_200_000) for n in range(3)),
    *(Track(f"carol{n}", ARTISTS[0], f"Bells {n}", 200_000, tags=["Folk", "Christmas"]) for n in range(2)),
    Track("carol2", ARTISTS[1], "Last Christmas Again", 200_000),
]


def odd_kinds(names):
    return {kind for kind, count in Counter(name.rstrip("0123456789") for name in names).items() if kind != "s"}


@pytest.mark.parametrize(
    ("query", "now", "kinds"),
    [
        ({"playlist": True}, AUGUST, set()),
        ({"seed_artists": [ARTISTS[0]]}, AUGUST, set()),
        ({"seed_tracks": ["s0"], "max_duration_ms": 300_000}, AUGUST, set()),
        ({"playlist": True}, DECEMBER, {"carol"}),
        ({"seed_tracks": ["carol0"]}, AUGUST, {"carol"}),
        ({"seed_tags": ["christmas"]}, AUGUST, {"carol"}),
        ({"playlist": True, "require_tags": ["christmas"]}, AUGUST, {"carol"}),
        ({"seed_artists": ["DJ"]}, AUGUST, {"mix"}),
        ({"playlist": True, "min_duration_ms": 3_600_000}, AUGUST, {"mix"}),
        ({"playlist": True, "max_duration_ms": 30_000}, AUGUST, {"skit"}),
        ({}, AUGUST, {"skit", "mix", "carol"}),
    ],
)
def test_a_radio_leaves_out_skits_mixes_and_carols_unless_they_are_asked_for(query, now, kinds):
    station = Station([*songs(20), *ODD], now)
    station.send("s5")
    assert odd_kinds(station.next(count=40, **query)) == kinds


def test_our_picks_leave_out_a_skit_that_the_listeners_own_order_keeps():
    station = Station([*songs(20), *ODD])
    for _ in range(3):
        station.now += timedelta(days=1)
        after = [station.send(name) for name in ("s0", "skit0", "s10")]
    assert after[0].tracks[0].track == "skit0"
    station.now += timedelta(days=1)
    assert odd_kinds(listed(station.send("s0", recommendation="ours"))) == set()


def test_a_catalogue_of_mixes_has_a_radio():
    mixes = [Track(f"mix{n}", f"DJ {n}", "Night", 7_200_000) for n in range(30)]
    assert len(Station(mixes).next(playlist=True)) == 10


def test_the_few_tracks_beside_a_huge_blocked_artist_are_all_found():
    tracks = [Track(f"big{n}", "Big", f"Song {n}") for n in range(6000)]
    for place, track in enumerate([*songs(20), Track("nobody's")]):
        tracks.insert(250 * place, track)
    assert sorted(Station(tracks).next(count=30, blocked_artists=["Big"])) == sorted(
        ["nobody's", *(f"s{n}" for n in range(20))]
    )


def test_dislikes_are_not_gone_through_again_for_each_list(monkeypatch):
    station, made, make = Station(songs()), [], Blocks.__init__
    for number in range(50):
        station.send(f"s{number}", "dislike")
    monkeypatch.setattr(Blocks, "__init__", lambda blocks, keys: (made.append(len(keys)), make(blocks, keys))[1])
    station.send("s50")
    station.send("s51")
    assert {*station.next(playlist=True)} == {f"s{n}" for n in range(50, 60)}
    assert made == [50]


def test_the_oldest_ratings_of_each_kind_go_at_their_limit(monkeypatch):
    monkeypatch.setattr(preferences, "MAX_LIKES", 2)
    monkeypatch.setattr(preferences, "MAX_DISLIKES", 3)
    held = preferences.Preferences()
    for at, (track, liked) in enumerate(zip([1, 2, 3, 4, 5, 4, 6, 7, 8], [1, 0, 0, 0, 1, 1, 0, 0, 0], strict=True)):
        held.rate(track, preferences.Rating(bool(liked), at, 0))
    assert {track: rating.liked for track, rating in held.ratings.items()} == {5: 1, 4: 1, 6: 0, 7: 0, 8: 0}
