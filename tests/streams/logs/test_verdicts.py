from datetime import UTC, datetime

import pytest

from skipwise.schemas.errors import SkipwiseError


def test_under_nine_tenths_of_the_length_is_a_skip(read, lastfm):
    got = read(lastfm([("a", 200)] * 3 + [("a", 180), ("a", 179), ("a", 0), ("a", 0)]))
    assert got.each("type") == ["play"] * 4 + ["skip", "skip", "stop"]
    assert got.each("played_ms") == [200_000] * 3 + [180_000, 179_000, 0, None]
    assert got.log.events["labelled"].to_list() == [True] * 6 + [False]
    assert got.summary.skips == "inferred"


def test_over_an_hour_of_silence_ends_the_session_and_a_shorter_pause_is_hidden(read, lastfm):
    got = read(lastfm([("a", 200)] * 3 + [("a", 3600), ("a", 3601), ("a", 0)]))
    assert got.each("type", "played_ms")[3:] == [("play", 200_000), ("stop", None), ("stop", None)]


@pytest.mark.parametrize(
    ("gaps", "length"),
    [
        ([100, 100, 150, 210, 220], 150),
        ([100, 100, 100, 150, 160, 210, 220, 230, 240, 250], 100),
        ([29, 29, 29, 29, 30, 300, 1200, 1201, 1201], 300),
    ],
)
def test_the_length_is_the_commonest_gap_or_the_median_of_few(read, lastfm, gaps, length):
    assert set(read(lastfm([("a", gap) for gap in [*gaps, 0]])).each("duration_ms")) == {length * 1000}


def test_a_rare_track_takes_the_median_of_all_lengths_and_is_not_labelled(read, lastfm):
    plays = [("a", 100)] * 8 + [("b", 300)] * 3 + [("c", 400)] * 3 + [("rare", 200), ("rare", 280), ("a", 0)]
    got = read(lastfm(plays))
    assert got.each("type", "duration_ms")[-3:-1] == [("skip", 300_000), ("play", 300_000)]
    assert got.log.events["labelled"].to_list() == [True] * 14 + [False] * 3
    assert "2 plays and skips rest on a guess" in got.summary.lines()[-1]


def test_listeners_share_lengths_but_not_gaps(read, lastfm):
    got = read(lastfm([("a", 200)] * 4) + lastfm([("a", 50), ("a", 0)], "bo", 1_200_000_011))
    assert got.each("listener", "type")[:4] == [("ana", "play"), ("bo", "skip"), ("bo", "stop"), ("ana", "play")]
    assert got.each("at") == sorted(got.each("at"))


def test_rows_that_share_a_time_keep_their_order_whichever_way_the_file_runs(read, lastfm):
    text = lastfm([("x", 200), ("c", 0), ("a", 0), ("b", 200), ("y", 0)])
    forwards = "".join(reversed(text.splitlines(keepends=True)))
    assert read(text).each("track") == read(forwards).each("track") == ["x", "c", "a", "b", "y"]


@pytest.mark.parametrize(
    "lengths", ["track,duration_ms\na,400000\n", "artist\ttitle\tseconds\nBand\tSong a\t6:40\n"], ids=["id", "name"]
)
def test_true_lengths_replace_estimates(read, write, lastfm, lengths):
    got = read(lastfm([("a", 200)] * 3 + [("b", 100)] * 4), lengths=str(write(lengths, "lengths")))
    assert got.each("type", "duration_ms")[2:4] == [("skip", 400_000), ("play", 100_000)]


def test_a_bad_length_is_named(read, write, lastfm):
    with pytest.raises(SkipwiseError, match="lengths, line 3: duration_ms 'long' is not a length"):
        read(lastfm([("a", 0)]), lengths=str(write("track,duration_ms\na,1\nb,long\n", "lengths")))


@pytest.mark.parametrize(("pattern", "rows"), [("%F %H:%M", 8), ("%FT%TZ", 100)])
def test_minutes_show_no_skips(read, pattern, rows):
    starts = [1_200_000_000 + 240 * row - 180 * (row > 5) for row in range(rows)]
    got = read("track,at\n" + "".join(f"a,{datetime.fromtimestamp(start, UTC):{pattern}}\n" for start in starts))
    assert got.summary.types == {"play": rows - 1, "stop": 1}
    assert not got.log.events["labelled"].any()
    assert "minute precision" in got.summary.lines()[0]


def test_skips_too_short_to_have_been_scrobbled_are_marked(read, write, lastfm):
    plays = [("a", 99), ("a", 100), ("long", 239), ("long", 240), ("a", 0)]
    got = read(lastfm(plays), lengths=str(write("track,seconds\na,200\nlong,900\n", "lengths")))
    assert got.each("type") == ["skip"] * 4 + ["stop"]
    assert got.log.events["too_short"].to_list() == [True, False, True, False, False]
