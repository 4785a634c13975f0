import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from msgspec.structs import replace

from skipwise.models.catalogue import releases
from skipwise.models.catalogue.export import export_catalogue, export_tracks, import_catalogue
from skipwise.models.catalogue.tracks import Catalogue, milliseconds
from skipwise.models.pausing import at_once
from skipwise.models.rows import COUNT, PLAY, key_of
from skipwise.schemas.errors import BadRecord
from skipwise.schemas.settings import Rules
from skipwise.schemas.wire import Event, Track

START = datetime(2020, 1, 1, tzinfo=UTC)
ARTISTS, TAGS = [f"Artist {n}" for n in range(7)], [f"tag {n}" for n in range(12)]


def change(catalogue, expected, draw, tracks=300):
    """Puts or retires one track, in the catalogue and in a plain dict."""
    name = f"t-{draw.randrange(tracks)}"
    if draw.random() < 0.2:
        catalogue.retire(name)
        expected.pop(name, None)
        return
    expected[name] = Track(
        name,
        draw.choice([None, *ARTISTS]),
        "é" * draw.randrange(40) or None,
        released=draw.choice([None, START + timedelta(draw.randrange(200))]),
        priority=draw.random() < 0.1,
        tags=draw.sample(TAGS, draw.randrange(6)) or None,
        vector=draw.choice([None, [draw.randrange(-9, 9) / 10 for _ in range(draw.choice([3, 4]))]]),
    )
    catalogue.put(expected[name])


def changed(seed, changes=3000):
    catalogue, expected, draw = Catalogue(), {}, random.Random(seed)
    for _ in range(changes):
        change(catalogue, expected, draw)
    return catalogue, expected, draw


def check(catalogue, expected):
    def offered(rows):
        return sorted(catalogue.names[row] for row in rows.tolist() if catalogue.table["offered"][row])

    assert offered(np.arange(len(catalogue))) == sorted(expected)
    assert {name: catalogue.describe(name) for name in expected} == expected
    for artist in ARTISTS:
        rows = catalogue.by_artist.members_of(catalogue.find_artist(artist.upper()))
        assert offered(rows) == sorted(t.track for t in expected.values() if t.artist == artist)
    for tag in TAGS:
        rows = catalogue.tags.index.members_of(catalogue.tags.find(tag.upper()))
        assert offered(rows) == sorted(t.track for t in expected.values() if tag in (t.tags or ()))


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_it_holds_what_was_put_last(seed):
    check(*changed(seed)[:2])


def test_changing_the_same_tracks_takes_no_more_room():
    catalogue, expected, draw = changed(0)
    before = len(catalogue.entries.blobs._bytes), catalogue.tags.index._free[0]
    for _ in range(10_000):
        change(catalogue, expected, draw)
    assert len(catalogue.entries.blobs._bytes) < 1.3 * before[0] and catalogue.tags.index._free[0] < 1.6 * before[1]


def test_launches_are_the_newest_releases_so_far_and_the_priority_tracks(monkeypatch):
    monkeypatch.setattr(releases, "_SPARE", 8)
    monkeypatch.setattr(releases, "LAUNCHES", 5)
    monkeypatch.setattr(releases, "PRIORITIES", 4)
    catalogue, expected, draw = Catalogue(), {}, random.Random(1)
    for _ in range(1500):
        change(catalogue, expected, draw)
        day = START + timedelta(draw.randrange(150, 210))
        for at in (day, day - timedelta(milliseconds=1), day + timedelta(1)):
            out = [t for t in expected.values() if not t.released or t.released <= at]
            out.sort(key=lambda t: (milliseconds(t.released) if t.released else 0, catalogue.rows[t.track]))
            wanted = [t.track for t in out if t.released][-5:] + [t.track for t in out if t.priority][-4:]
            assert [catalogue.names[row] for row in catalogue.launches(milliseconds(at))] == [*dict.fromkeys(wanted)]


def test_an_import_is_exact_and_goes_on_alike(monkeypatch):
    monkeypatch.setattr("skipwise.models.catalogue.export._ROWS", 37)
    catalogue, expected, draw = changed(4)
    counts = np.zeros(200, COUNT)
    counts["track"] = [key_of(f"t-{draw.randrange(60)}") for _ in counts]
    counts["before"][1:, 0], counts["kind"], counts["influence"], counts["heard"] = counts["track"][:-1], PLAY, 1, 1
    at_once(catalogue.statistics.fold(catalogue, counts, 5))
    copy = Catalogue()
    import_catalogue(copy, export_catalogue(catalogue))
    check(copy, expected)
    assert copy.statistics.popular.tolist() == catalogue.statistics.popular.tolist() != []
    for each in (catalogue, copy):
        draw = random.Random(5)
        for _ in range(500):
            change(each, {}, draw, tracks=400)
        at_once(each.statistics.fold(each, counts, 6))
    assert list(export_catalogue(copy)) == list(export_catalogue(catalogue))
    assert copy.launches().tolist() == catalogue.launches().tolist()


def test_a_fold_in_pieces_counts_as_a_whole_one_does_though_tracks_get_artists_at_its_pauses(monkeypatch):
    draw, counts = random.Random(0), np.zeros(200, COUNT)
    counts["track"] = [key_of(f"t-{draw.randrange(30)}") for _ in counts]
    counts["before"][1:, 0], counts["kind"], counts["influence"], counts["heard"] = counts["track"][:-1], PLAY, 1, 1
    whole, pieces = Catalogue(), Catalogue()
    at_once(whole.statistics.fold(whole, counts, 5))
    monkeypatch.setattr("skipwise.models.catalogue.counting.FOLDED_AT_ONCE", 7)
    for pause, _ in enumerate(pieces.statistics.fold(pieces, counts, 5)):
        pieces.put(Track(f"t-{pause}", f"Artist {pause}"))
    assert pause > 20
    for name in ("counts", "followers", "neighbours", "embedding"):
        assert np.array_equal(*(getattr(each.statistics, name)[np.arange(len(whole))] for each in (whole, pieces)))
    assert pieces.statistics.artist_tracks.values["weight"][1:].any()
    assert not pieces.statistics.artist_tracks.values["weight"][0].any()  # which every artist without plays reads


def test_an_export_amid_changes_is_right_once_they_are_applied_again(monkeypatch):
    monkeypatch.setattr("skipwise.models.catalogue.export._ROWS", 37)
    catalogue, expected, _ = changed(6)
    pieces, draw, copy = [], random.Random(7), Catalogue()
    for piece in export_tracks(catalogue):
        pieces.append(piece)
        for _ in range(20):
            change(catalogue, expected, draw, tracks=400)
    import_catalogue(copy, pieces, exact=False)
    draw = random.Random(7)
    for _ in range(20 * len(pieces)):
        change(copy, {}, draw, tracks=400)
    check(copy, expected)


def test_an_import_follows_its_own_rules():
    first, second = Catalogue(Rules(blocked_tracks=["a"])), Catalogue(Rules(blocked_artists=["LOW"]))
    for track in (Track("a"), Track("b", "Low"), Track("c")):
        first.put(track)
    import_catalogue(second, export_catalogue(first))
    assert first.table["offered"][:3].tolist() == [0, 1, 1] and second.table["offered"][:3].tolist() == [1, 0, 1]


def test_only_counted_tracks_have_statistics():
    catalogue, counts = changed(0, 500)[0], np.zeros(1, COUNT)
    counts["track"], counts["kind"] = key_of(catalogue.names[100]), PLAY
    at_once(catalogue.statistics.fold(catalogue, counts, 1))
    assert catalogue.statistics.tracks.rows.tolist() == [100]
    assert catalogue.statistics.counts[np.array([99, 100, 101, 10**6])][:, PLAY].tolist() == [0, 1, 0, 0]


def test_a_sighting_is_no_release_date():
    catalogue = Catalogue()
    row = catalogue.sight(Event("e", "ana", "t", "play", START))
    assert catalogue.sight(Event("e", "ana", "t", "play", START + timedelta(1), "Low")) == row
    assert catalogue.describe("t") == Track("t", "Low")
    assert catalogue.details(np.array([row])) == [Track("t", "Low", released=START)]
    assert catalogue.by_artist.members_of(catalogue.find_artist("low")).tolist() == [row]


def test_tags_come_back_as_spelt_and_count_without_case():
    catalogue, track = Catalogue(), Track("t", tags=["Slowcore", "region:PT", "SLOWCORE"])
    row = catalogue.put(track)
    assert catalogue.describe("t") == track and catalogue.describe("t", content=False) == Track("t")
    assert catalogue.tags.of(row) == ["slowcore", "region:pt"]


@pytest.mark.parametrize(
    ("vector", "cause"),
    [([1.0, float("nan")], "not finite"), ([1.0, 1e39], "not finite")],
)
def test_a_bad_vector_is_refused_and_changes_nothing(vector, cause):
    catalogue, track = Catalogue(), Track("a", "Low", vector=[0.1, 0.2])
    catalogue.put(track)
    catalogue.put(replace(track, track="b"))
    for name in ("a", "new"):
        with pytest.raises(BadRecord, match=cause):
            catalogue.put(Track(name, vector=vector))
    assert catalogue.describe("a") == track and list(catalogue.rows) == ["a", "b"]


def test_a_change_of_embedding_model_loses_nothing_and_takes_effect_once_most_tracks_have_it():
    catalogue, lengths = Catalogue(), []
    for name in "abcde":
        catalogue.put(Track(name, vector=[1.0, 2.0, 3.0]))
    for name in "abcde":
        catalogue.put(Track(name, title="New", vector=[4.0, 5.0]))
        lengths.append((catalogue.vectors.used.length, len(catalogue.vectors.used)))
        assert catalogue.describe(name) == Track(name, title="New", vector=[4.0, 5.0])
        assert name == "e" or catalogue.describe("e").vector == [1.0, 2.0, 3.0]
    assert lengths == [(3, 4), (3, 3), (2, 3), (2, 4), (2, 5)]
    assert list(catalogue.vectors.spaces) == [2]


def test_the_ends_of_the_calendar_can_be_described():
    catalogue = Catalogue()
    catalogue.put(Track("t", released=datetime(1, 1, 1, tzinfo=timezone(timedelta(hours=5)))))
    assert catalogue.describe("t").released.year == 1
