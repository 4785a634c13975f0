import unicodedata

import polars as pl

PLAYS = [("a", 200), ("b", 0), ("b", 0), ("c", 30), ("a", 200)]


def test_ids_are_fixed_for_good(read):
    """Were they to change, replaying a log after an upgrade would count everything twice."""
    got = read("listener,track,at\n" + "ana,t-4,2009-05-04T23:08:57Z\n" * 2)
    assert got.each("id") == ["e945ae02df7589fb", "80bb4ca74ec4876f"]


def test_identical_rows_and_repeated_times_have_their_own_ids(read, lastfm):
    assert len(set(read(lastfm(PLAYS) + lastfm(PLAYS, "bo")).each("id"))) == 10


def test_a_longer_export_keeps_the_ids(read, lastfm):
    longer = read(lastfm([("z", 100), *PLAYS, ("b", 0)], start=1_199_999_901))
    assert longer.each("id")[1:-1] == read(lastfm(PLAYS)).each("id")


def test_parquet_gives_the_same_events_as_text(read, write, lastfm, tmp_path):
    names = ["userid", "timestamp", "artist_mbid", "artist", "track_mbid", "track"]
    table = pl.read_csv(lastfm(PLAYS).encode(), separator="\t", has_header=False, new_columns=names)
    table.with_columns(pl.col("timestamp").str.to_datetime(time_zone="UTC")).write_parquet(tmp_path / "[log].parquet")
    assert read(tmp_path / "[log].parquet").events == read(lastfm(PLAYS)).events


def test_batches_cut_the_same_events(read, lastfm):
    got = read(lastfm(PLAYS))
    assert list(got.log.batches(2, limit=3)) == [got.events[:2], got.events[2:3]]
    assert list(got.log.batches(2, limit=0)) == []


def test_overlapping_exports_count_each_play_once(read, write, lastfm):
    write(lastfm(PLAYS[:3]), "exports/old.tsv")
    got = read(write(lastfm(PLAYS), "exports/new.tsv").parent)
    assert got.events == read(lastfm(PLAYS)).events
    assert list(got.summary.left_out.values()) == [3]


def test_tracks_with_no_id_are_named_by_artist_and_title(read):
    pairs = [("A — B", "C"), ("A", "B — C"), ("Zoë", "x"), (unicodedata.normalize("NFD", "Zoë"), "x")]
    pairs += [("A", "y" * 900 + "1"), ("A", "y" * 900 + "2")]
    got = read([{"artist": artist, "title": title, "at": 1_200_000_000} for artist, title in pairs])
    assert got.each("track")[:4] == ["A —— B — C", "A — B — C", "Zoë — x", "Zoë — x"]
    assert got.summary.tracks == 5
    assert got.each("artist", "title") == [*pairs[:3], pairs[2], *pairs[4:]]
