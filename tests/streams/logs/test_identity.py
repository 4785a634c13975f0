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


def test_a_song_takes_its_id_only_if_it_has_just_one(read):
    rows = [("one", "t1"), ("one", ""), ("two", "t2"), ("two", "t3"), ("two", "")]
    got = read("artist,title,track_id,at\n" + "".join(f"Band,{title},{id_},1200000001\n" for title, id_ in rows))
    assert got.each("track") == ["t1", "t1", "t2", "t3", "Band — two"]


def test_a_play_that_a_later_export_has_found_an_id_for_counts_once(read, write):
    write("artist,title,track_id,at\nBand,Song,,1200000001\n", "exports/1.csv")
    later = write("artist,title,track_id,at\nBand,Song,t1,1200000001\n", "exports/2.csv")
    assert read(later.parent).each("track") == ["t1"]


def test_a_name_with_one_spelling_keeps_it_since_stored_state_has_it(read):
    got = read([{"user": "Zoe\u0308", "artist": "Band", "title": "Low\u00a0Tide", "at": 1_200_000_001}])
    assert got.each("listener", "track", "title") == [("Zoe\u0308", "Band — Low\u00a0Tide", "Low Tide")]


def test_a_column_with_a_less_usual_name_does_not_change_the_id(read):
    got = read("account_id,performer,title,at\nana,Band,Song,1200000001\n")
    assert got.each("listener", "track") == [("ana", "Band — Song")]
    assert got.each("id") == read("title,at\nSong,1200000001\n").each("id")


def test_a_format_with_no_stored_ids_tidies_names_first(read):
    header = "timeMs,artist,track\n1200000001000,"
    assert read(header + "Zoe\u0308,Low\u00a0Tide\n").events == read(header + "Zo\u00eb,Low Tide\n").events
