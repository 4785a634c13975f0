"""How a scrobbler's names are matched, and what is inferred from its times."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from skipwise.agents.web.scrobbles.inference import listened, playing_now
from skipwise.agents.web.scrobbles.matching import match, stated_track
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.schemas.listenbrainz import TrackMetadata
from skipwise.schemas.web import Session, Step
from skipwise.schemas.wire import Track
from skipwise.streams.logs.identity import track_names

MBID = "0b5ba1d5-5f5f-4a0e-9c0e-3f1f3c2a7b11"
NOON = datetime(2024, 5, 4, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def catalogue():
    catalogue = Catalogue()
    for track in [
        Track("Low — Words", "Low", "Words"),  # scrobbled before the library came
        Track("words", "Low", "Words", 345_000, album="I Could Live in Hope"),
        Track("words-best", "Low", "Words", 346_000, album="Best Of"),
        Track("words-live", "Low", "Words (Live)", 360_000),
        Track("cover", "Lowell", "Words"),
        Track("intro", "Low", "Intro", 60_000, album="First"),
        Track("duet", "Ann & Bo", "Don't Go", artists=["Ann", "Bo"]),
        Track("joga", "Björk", "Jóga", song="stated"),
        Track("gone", "Low", "Gone"),
        Track(MBID, "Other", "Spelling"),
    ]:
        catalogue.put(track)
    catalogue.retire("gone")
    return catalogue


@pytest.mark.parametrize(
    ("artist", "title", "album", "info", "expected"),
    [
        ("low", "WORDS", None, {"duration": 345}, "words"),
        ("Low", "Words", "Best of", {"duration": 345}, "words-best"),
        ("Low", "Words (Live)", None, {}, "words-live"),
        ("Low feat. Guest", "Words - 2011 Remaster", "I Could Live in Hope", {}, "words"),
        ("Ann & Bo", "Don’t Go", None, {}, "duet"),
        ("Ann • Bo", "Don't Go", None, {"artist_names": ["Ann", "Bo"]}, "duet"),
        ("Bjork", "Joga", None, {}, "joga"),
        ("Low", "Words", None, {"recording_mbid": MBID.upper()}, MBID),
        ("Low", "Words", "Best Of", {"recording_mbid": MBID.replace("0", "1")}, "words-best"),
        ("Low", "Intro", "Second", {}, "Low — Intro"),
        ("Low", "Intro", None, {"duration_ms": 200_000}, "Low — Intro"),
        ("Low", "Word", None, {"recording_mbid": "", "duration": "nan", "artist_names": 3}, "Low — Word"),
        ("Low", "Gone", None, {}, "Low — Gone"),
    ],
)
def test_a_listen_finds_its_track(catalogue, artist, title, album, info, expected):
    assert match(catalogue, stated_track(TrackMetadata(artist, title, album, info))) == expected


@pytest.mark.parametrize(("artist", "title"), [("A — B", "Jo\u0301ga"), ("Low", "la" * 400)])
def test_a_new_track_gets_the_id_that_it_would_in_a_log(artist, title):
    assert [stated_track(TrackMetadata(artist, title)).track] == list(
        track_names(pl.Series([artist]), pl.Series([title]))
    )


def session(story):
    """'a:play@0 b:start@200' has seconds from noon. Tracks last 200 seconds, and `x` has no known length."""
    words = [word.replace("@", ":").split(":") for word in story.split()]
    steps = [Step(track, kind, NOON + timedelta(seconds=int(at)), None, None) for track, kind, at in words]
    return Session("ana", "", "", 1, steps, [], {name: Track(name, duration_ms=200_000) for name in "ab"})


@pytest.mark.parametrize(
    ("story", "track", "seconds", "expected"),
    [
        ("a:start@0", "b", 20, "a:skip b:start"),
        ("a:start@0", "b", 170, "a:skip b:start"),
        ("a:start@0", "b", 199, "b:start"),  # its listen is on its way
        ("x:start@0", "b", 20, "x:skip b:start"),
        ("x:start@0", "b", 90, "b:start"),
        ("a:start@0", "a", 900, ""),  # resumed
        ("a:start@0", "a", 9000, "a:start"),
        ("a:play@0", "a", 180, ""),  # its listen was sent half-way
        ("a:play@0", "a", 200, "a:start"),  # on repeat
        ("a:play@0", "b", 120, "b:start"),
        ("a:play@0 a:start@600", "b", 680, "b:start"),  # the rest of it, after a pause
    ],
)
def test_what_follows_from_playing_now(story, track, seconds, expected):
    events = playing_now(session(story), Track(track), NOON + timedelta(seconds=seconds))
    assert " ".join(f"{each.track}:{each.type}" for each in events) == expected
    assert all((each.at, each.played_ms) == (NOON, 1000 * seconds) for each in events if each.type == "skip")


@pytest.mark.parametrize(
    ("story", "seconds", "played_ms", "expected"),
    [
        ("a:start@0", 0, None, ["play"]),
        ("a:start@0", 0, 195_000, ["play"]),
        ("a:start@0", 0, 110_000, ["skip"]),
        ("a:skip@0 b:start@120", 0, None, []),
        ("a:skip@0 b:start@120", 121, None, []),
        ("a:skip@0 b:play@5", 205, None, ["play"]),
        ("a:skip@0 b:skip@5 a:start@10", 10, None, ["play"]),
    ],
)
def test_what_follows_from_a_listen(story, seconds, played_ms, expected):
    events = listened(session(story), Track("a", duration_ms=200_000), NOON + timedelta(seconds=seconds), played_ms)
    assert [each.type for each in events] == expected
