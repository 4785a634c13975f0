import csv
import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest

from skipwise.schemas.errors import SkipwiseError
from skipwise.streams.logs import text

WHEN = datetime(2021, 10, 20, 19, 7, 5, tzinfo=UTC)
AT = "2021-10-20T19:07:05Z"
TITLES = ['12" Mix', "Hello, Goodbye; Zoë", '"Heroes"', "null"]
ROWS = [["User ID", "Artist", "Track Name", "Played At"]] + [["007", "Band", title, AT] for title in TITLES]


def saved(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        saved(ROWS),
        "\ufeff" + saved(ROWS, delimiter=";"),
        saved(ROWS, delimiter="\t"),
        saved(ROWS, delimiter="\t", quoting=csv.QUOTE_ALL),
        saved(ROWS, lineterminator="\r"),
        "sep=,\nMy history,,,\n" + saved([*ROWS[:2], [], [""] * 4, ROWS[0], *ROWS[2:]]),
        saved([[*row[::-1], ""] for row in ROWS]),
        "\n".join("\t".join(row) for row in ROWS),
        [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]],
    ],
    ids=["csv", "semicolons", "tabs", "quoted", "cr", "decorated", "reordered", "raw-tabs", "json"],
)
def test_however_it_was_saved(read, content):
    got = read(content)
    assert got.each("listener", "title", "at") == [("007", title, WHEN) for title in TITLES]
    assert got.summary.rows == 4


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_read_when_named(read, encoding):
    assert read(saved(ROWS).encode(encoding), encoding=encoding).each("title") == TITLES


def test_an_unnamed_encoding_is_reported(read):
    assert "--encoding" in read(saved(ROWS).encode("cp1252")).bad[3]
    with pytest.raises(SkipwiseError, match="--encoding"):
        read(saved(ROWS).encode("utf-16"))
    with pytest.raises(SkipwiseError, match="line 3: the encoding is not UTF-8"):
        read('[\n{"at": 1,\n"title": "ë"}]'.encode("cp1252"))


def test_times_in_every_plain_spelling(read):
    epoch = int(WHEN.timestamp())
    spellings = [AT, epoch, epoch * 1000, epoch * 10**6, epoch * 10**9, f"{epoch}.0", f"{epoch:,}", f"{epoch:.9E}"]
    spellings += ["2021-10-20 19:07:05", "2021-10-20T21:07:05.000+02:00", "2021-10-20 14:07:05 -0500"]
    spellings += ["2021-10-20 19:07:05 UTC", "20 Oct 2021, 19:07:05", "Oct 20, 2021 7:07:05 PM", "20.10.2021 19:07:05"]
    assert read([{"track": "a", "at": at} for at in spellings]).each("at") == [WHEN] * len(spellings)
    assert read("track,date,time\na,2021-10-20,19:07:05\n").each("at") == [WHEN]


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("01/02/2021 19:07", "ambiguous"),
        ("01/02/21 19:07", "ambiguous"),
        ("1.63E+09", "scientific notation"),
        ("44489.79659", "serial date"),
        ("2021-10-20", "time of day"),
        ("2099-01-01T00:00:00Z", "future"),
    ],
)
def test_doubtful_times_are_not_guessed(read, time, cause):
    with pytest.raises(SkipwiseError, match=f"line 2: .*{cause}"):
        read(f"track,at\na,{time}\n")


def test_a_pattern_and_a_zone_settle_a_time(read):
    got = read("track,at\na,20/10/2021 20:07:05\n", time_format="%d/%m/%Y %H:%M:%S", timezone="Europe/Lisbon")
    assert got.each("at") == [WHEN]


def test_columns_are_mapped_by_name_or_number(read):
    rows = f"ana,t1,music,{AT},yes\n"
    expected = [("ana", "t1", WHEN, "skip")]
    named = read("who,what,type,when,cut\n" + rows, columns="listener=who,track=what,at=when,skipped=cut,type=")
    assert named.each("listener", "track", "at", "type") == expected
    assert read(rows, columns="listener=1,track=2,at=4,skipped=5").events == named.events


def test_unknown_headings_do_not_pass_for_a_headerless_format(read):
    with pytest.raises(SkipwiseError, match=r"no column for the time among 'who', .*--columns"):
        read("who,what,how,when\nana,t1,play,2021-10-20 19:07\n")


def test_a_start_and_an_end_give_the_time_played(read):
    got = read(f"track,start_time,end_time,duration_s\na,{AT},2021-10-20T19:07:35Z,200\n")
    assert got.each("type", "played_ms") == [("skip", 30_000)]


def test_events_keep_their_own_fields(read):
    first = {"id": "e-1", "listener": "ana", "track": "t", "type": "like", "at": AT, "artist": "Band", "payload": {}}
    second = first | {"id": "e-2", "type": "skip", "recommendation": "r-1"}
    got = read("\n".join(map(json.dumps, [first, second, second])))
    assert got.each("id", "track", "type", "recommendation") == [
        ("e-1", "t", "like", None),
        ("e-2", "t", "skip", "r-1"),
    ]


def test_parquet_columns_may_have_any_plain_type(read, tmp_path):
    columns = {"user_id": [7], "item_id": [9.0], "ts": [WHEN.replace(tzinfo=None)], "skipped": [True], "tags": [[1]]}
    pl.DataFrame(columns).write_parquet(tmp_path / "log")
    assert read(tmp_path / "log").each("listener", "track", "at", "type") == [("7", "9", WHEN, "skip")]


def test_bad_tab_rows_are_listed_by_line(read, lastfm):
    good = lastfm([("a", 0)]).encode()
    lines = [b"rubbish\n", good, b"\n", good.replace(b"2008", b"20x8"), good.replace(b"Band", b"\xff"), good[3:]]
    lines += [good[:-1] + b"\tmore\n", good.replace(b"Band", b"B" * 1025), b"x" * (text.MAX_LINE + 1) + b"\n", good]
    got = read(b"".join(lines))
    causes = {1: "found 1", 4: "the time", 5: "UTF-8", 6: "listener", 7: "found 7", 8: "1,024", 9: "line is longer"}
    assert list(got.bad) == list(causes)
    assert all(cause in got.bad[line] for line, cause in causes.items())
    assert len(got.events) == 2


@pytest.mark.parametrize("block", [64, text.BLOCK])
def test_an_open_quote_costs_one_row_and_lines_stay_numbered(read, monkeypatch, block):
    monkeypatch.setattr(text, "BLOCK", block)
    got = read(f'title,at\n"two\nlines",{AT}\n"open,{AT}\n' + f"a,{AT}\n" * 22 + "b,never\n")
    assert got.each("title") == ["two\nlines"] + ["a"] * 22
    assert list(got.bad) == [4, 27]


def test_bad_json_lines_are_listed(read):
    good = {"listener": "ana", "track": "t", "type": "play", "at": AT}
    wrong = [{"type": "dance"}, {"track": ["t"]}, {"played_ms": -1}, {"played_ms": 2**31}, {"listener": "n" * 513}]
    wrong += [dict.fromkeys(["artist", "title"], "\x01" * 1024) | dict.fromkeys(["id", "track"], "\x01" * 512)]
    lines = [json.dumps(good), "{", "[]", "[" * 5000, *(json.dumps(good | change) for change in wrong)]
    assert list(read("\n".join(lines)).bad) == list(range(2, 11))


def test_a_file_that_starts_hopelessly_is_not_read_to_the_end(read):
    with pytest.raises(SkipwiseError, match=r"line 2: type 'x' .*every row"):
        read("track,at,type\n" + f"a,{AT},x\n" * 11_000)


def test_messages_are_safe_on_a_terminal(read):
    lines = read(f"track,at\na,{AT}\nb,\x1b[2J\n").summary.lines()
    assert r"'\x1b[2J'" in lines[2]


@pytest.mark.parametrize(
    "setting", [{"encoding": "rot13"}, {"timezone": "Mars"}, {"time_format": "%Q"}, {"columns": "colour=red"}]
)
def test_a_wrong_setting_is_named(read, setting):
    with pytest.raises(SkipwiseError, match="^--" + next(iter(setting)).replace("_", "-")):
        read("track,at\na,today\n", **setting)


@pytest.mark.parametrize("length", [[1], WHEN - WHEN], ids=["list", "duration"])
def test_other_parquet_types_are_refused(read, tmp_path, length):
    pl.DataFrame({"track": ["a"], "at": [WHEN], "length_ms": [length]}).write_parquet(tmp_path / "log")
    with pytest.raises(SkipwiseError, match="the column 'length_ms' is a"):
        read(tmp_path / "log")


def test_chosen_tracks_and_dislikes(read):
    got = read(f"track,at,type,chosen\na,{AT},play,yes\nb,{AT},dislike,\nc,{AT},play,maybe\n")
    assert got.each("type", "chosen") == [("play", True), ("dislike", False)]
    assert "true or false" in got.bad[4]
