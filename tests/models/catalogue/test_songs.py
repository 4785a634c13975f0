"""Who is credited, which tracks are one song, and in which order an album runs."""

from datetime import UTC, date, datetime
from random import Random

import msgspec
import pytest

from skipwise.models.catalogue import albums
from skipwise.models.catalogue.export import export_tracks, import_catalogue
from skipwise.models.catalogue.naming import credits_of
from skipwise.models.catalogue.songs import same_song
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.schemas.settings import Rules
from skipwise.schemas.wire import Event, Track


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"artist": "A feat. B"}, ["A", "B"]),
        ({"artist": "A Ft. B; C featuring D"}, ["A", "B", "C", "D"]),
        ({"artist": "A (feat. B)"}, ["A", "B"]),
        ({"artist": "A;a"}, ["a"]),
        ({"artist": "Simon & Garfunkel"}, ["Simon & Garfunkel"]),
        ({"artist": "Tyler, The Creator"}, ["Tyler, The Creator"]),
        ({"artist": "Little Feat & Friends"}, ["Little Feat & Friends"]),
        ({"artist": "Daft Punk"}, ["Daft Punk"]),
        ({"artist": "A", "title": "Song (feat. B) - Live"}, ["A", "B"]),
        ({"artist": "A", "title": "Song ft. B - Live"}, ["A", "B"]),
        ({"artist": "A", "title": "Song (feat. B, C & D)"}, ["A", "B, C & D", "B", "C", "D"]),
        ({"artist": "A", "title": "Song (with B)"}, ["A", "B"]),
        ({"artist": "A", "title": "Stuck Here (With You)"}, ["A"]),
        ({"artist": "A & B feat. C", "artists": ["A", "B"]}, ["A", "B"]),
    ],
)
def test_credits(fields, names):
    assert list(credits_of(Track("t", **fields)).values()) == names


def are_one(first, second):
    catalogue = Catalogue()
    one, other = (catalogue.table[catalogue.put(track)] for track in (first, second))
    assert same_song(one, other) == same_song(other, one)
    return same_song(one, other)


@pytest.mark.parametrize(
    ("title", "seconds", "other", "other_seconds", "same"),
    [
        ("Low Tide", 200, "LOW TIDE", 203, True),
        ("Low Tide", None, "Low Tide - 2011 Remaster", 200, True),
        ("Low Tide (Remastered 2009)", 200, "Low Tide (Live)", 310, True),
        ("Low Tide - Radio Edit", 199, "Low Tide - Original Version", 338, True),
        ("Low Tide", 200, "Low Tide (feat. B) [Finch Remix] - Live at the Depot", 260, True),
        ("Don't Go", 200, 'Don’t Go (From "Salt Year")', 200, True),
        ("Prelude", 120, "Prelude - 2011 Remaster", 121, True),
        ("Low Tide", 200, "Low Tide", 420, False),
        ("Low Tide", 200, "Low Tide (Live)", 2400, False),
        ("Low Tide", 200, "Low Tide (Reprise)", 200, False),
        ("Low Tide (Part 1)", 200, "Low Tide (Part 2)", 200, False),
        ("Low Tide (Pt. 1 - Live)", 200, "Low Tide (Pt. 2 - Live)", 200, False),
        ("Sea Suite - I. Allegro", 200, "Sea Suite - II. Andante", 200, False),
        ("Sea Suite - Live and Let Live Again", 200, "Sea Suite - Harbour", 200, False),
        ("Prelude", 48, "Prelude", 312, False),
        ("Prelude in C Major", 120, "Prelude in C Major", 135, False),
        ("Intro", None, "Intro", None, False),
        ("Study in C#", 200, "Study in C", 200, False),
        ("दिल", 200, "दाल", 200, False),
        ("(Live)", 200, "(Demo)", 200, False),
    ],
)
def test_versions_of_a_song(title, seconds, other, other_seconds, same):
    first = Track("a", "Harbour Mice", title, seconds and 1000 * seconds)
    assert are_one(first, Track("b", "harbour mice feat. B", other, other_seconds and 1000 * other_seconds)) == same


def test_a_cover_is_another_song_unless_the_catalogue_says_otherwise():
    assert not are_one(Track("a", "A", "Low Tide"), Track("b", "B feat. A", "Low Tide"))
    assert not are_one(Track("a", None, "Low Tide"), Track("b", None, "Low Tide"))
    assert are_one(Track("a", "A", "Low Tide", 1000, song="s"), Track("b", "B", "Maré", 900_000, song="s"))
    assert not are_one(Track("a", "A", "Low Tide", song="s"), Track("b", "A", "Low Tide", song="t"))


def test_two_movements_of_one_name_and_length_are_two():
    first, last = (Track(str(n), "A", "Allegro", 200_000, album="Sonatas", track_number=n) for n in (1, 4))
    assert not are_one(first, last)


@pytest.mark.parametrize("value", [2019, "2019", "2019-01", "2019-01-01", date(2019, 1, 1), "2019-01-01T00:00:00Z"])
def test_a_release_may_be_a_date_or_a_year(value):
    decoded = msgspec.json.decode(msgspec.json.encode({"track": "t", "released": value}), type=Track)
    assert decoded.released == Track("t", released=value).released == datetime(2019, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("value", [0, 20190517, True, "May", "2019-13", "2019-05-17T00:00:00", [2019], 10**30])
def test_any_other_release_is_refused(value):
    with pytest.raises(msgspec.ValidationError, match="`released` is not a year, a date or a time"):
        msgspec.convert({"track": "t", "released": value}, Track)


def test_a_track_reads_back_as_it_was_put():
    catalogue, more = Catalogue(), {"disc_number": 2, "track_number": 11, "song": "s", "path": "/m/ü.flac"}
    tracks = [
        Track("a", "A & B", "T", 1000, artists=["A", "B", "Not Shown"], album="Salt Year", album_artist="V", **more),
        Track("b", "A", "U", album="SALT YEAR", album_artist="V"),
    ]
    for track in tracks:
        catalogue.put(track)
    assert [catalogue.describe(name) for name in "ab"] == tracks
    catalogue.put(Track("c", artists=["A", "B"]))
    assert catalogue.describe("c").artist == "A, B"
    assert catalogue.search("b")[0] == ["B"]


def test_events_fill_in_what_a_track_lacks_and_change_nothing():
    catalogue, at = Catalogue(), datetime(2020, 1, 1, tzinfo=UTC)
    catalogue.put(Track("t", "A", tags=["folk"]))
    catalogue.sight(Event("1", "ana", "t", "play", at, "Other", "T"))
    catalogue.sight(Event("2", "ana", "t", "play", at, duration_ms=9000, album="Salt Year", track_number=4))
    catalogue.sight(Event("3", "ana", "t", "play", at, duration_ms=1000, album="Best Of", track_number=1))
    assert catalogue.describe("t") == Track("t", "A", "T", 9000, tags=["folk"], album="Salt Year", track_number=4)


def order_after(catalogue, row):
    found = [row]
    while (row := int(catalogue.albums.following[row])) != found[0]:
        found.append(row)
    return found


@pytest.mark.parametrize("seed", range(4))
def test_albums_stay_in_order_as_tracks_move_and_in_a_copy(seed):
    draw, catalogue, places = Random(seed), Catalogue(), {}
    for _ in range(400):
        artist, album = draw.choice(["A", "A feat. B", "B"]), draw.choice([None, "One", "Two"])
        disc, number = draw.choice([None, 1, 2]), draw.choice([None, *range(1, 6)])
        row = catalogue.put(Track(str(draw.randrange(60)), artist, album=album, disc_number=disc, track_number=number))
        places[row] = (artist[0], album), (disc or 0, number or 0, row)
    copy = Catalogue(Rules(blocked_artists=("b",)))
    import_catalogue(copy, export_tracks(catalogue), exact=False)
    for album in {album for album, _ in places.values() if album[1]}:
        rows = [place[2] for each, place in sorted(places.values(), key=lambda it: it[1]) if each == album]
        assert order_after(catalogue, rows[0]) == order_after(copy, rows[0]) == rows
    for name, row in catalogue.rows.items():
        assert copy.describe(name) == catalogue.describe(name)
        assert copy.table["offered"][row] == (copy.describe(name).artist == "A")


def test_an_album_of_thousands_orders_only_its_first_tracks():
    catalogue = Catalogue()
    for number in range(albums.MAX_TRACKS + 2):
        catalogue.put(Track(str(number), "A", album="Unknown Album"))
    catalogue.put(Track(str(albums.MAX_TRACKS), "A"))
    assert order_after(catalogue, 0) == list(range(albums.MAX_TRACKS))
