import json
import re
import shlex
from datetime import UTC, datetime

import pytest

from skipwise.schemas.errors import SkipwiseError

WHEN = datetime(2021, 10, 20, 19, 7, 5, tzinfo=UTC)
AT = "2021-10-20T19:07:05Z"
PLAY = {"who": {"login": "ana"}, "song": {"name": "Song", "by": [{"name": "Band"}]}, "meta": {"began": AT}}


@pytest.mark.parametrize(
    "header",
    ["Performer,Song Title,Date/Time", "artists,name,Date and Time", "Artist Name(s),Song,Timestamp (UTC)"],
)
def test_other_ordinary_names(read, header):
    assert read(f"{header}\nBand,Song,{AT}\n").each("track", "at") == [("Band — Song", WHEN)]


def test_less_usual_names_count_in_a_folder_only_if_nothing_else_does(read, write):
    folder = write(f"name,created_at\nMy playlist,{AT}\n", "data/playlists.csv").parent
    assert read(folder).each("title") == ["My playlist"]
    write(f"title,at\nSong,{AT}\n", "data/plays.csv")
    got = read(folder)
    assert (got.each("title"), len(got.summary.ignored_files)) == (["Song"], 1)


@pytest.mark.parametrize(
    "content",
    [
        [PLAY, PLAY],
        f"{json.dumps(PLAY)}\n" * 2,
        {"page": {"size": 2}, "data": {"plays": [PLAY, PLAY]}},
        "account,interpreter_by,what,began,band\n" + f"ana,x,Song,{AT},Band\n" * 2,
    ],
    ids=["list", "lines", "wrapped", "csv"],
)
def test_the_mapping_that_an_error_proposes_works(read, content):
    with pytest.raises(SkipwiseError) as raised:
        read(content)
    [mapping] = shlex.split(re.split("add --columns ", str(raised.value))[1])
    assert read(content, columns=mapping).each("listener", "track", "at") == [("ana", "Band — Song", WHEN)] * 2


@pytest.mark.parametrize(
    "mapping",
    [
        "at=meta.began,title=song.name,artist=song.by[0].name",
        "at=plays.meta.began,title=plays[].song.name,artist=plays.song.by.0.name",
    ],
)
def test_paths_start_at_the_record_or_at_the_top(read, mapping):
    got = read({"user": "bo", "plays": [PLAY]}, columns=mapping)
    assert got.each("listener", "track") == [("bo", "Band — Song")]


@pytest.mark.parametrize(
    ("dates", "days"),
    [
        (["02/03/2024", "14/03/2024"], ["03-02", "03-14"]),
        (["2/3/24", "3/14/24"], ["02-03", "03-14"]),
        (["02-03-24", "31-03-24"], ["03-02", "03-31"]),
        (["03/03/2024"], ["03-03"]),
        (["02.03.2024"], ["03-02"]),
        (["Thursday, March 14th, 2024 at", "Fri, 15 Mar 2024"], ["03-14", "03-15"]),
    ],
)
def test_one_date_with_one_meaning_settles_the_file(read, dates, days):
    got = read("track;at\n" + "".join(f"a;{date} 8:00 p.m.\n" for date in dates))
    assert [f"{at:%F %R}" for at in got.each("at")] == [f"2024-{day} 20:00" for day in days]


def test_the_date_that_settles_it_may_come_late(read, monkeypatch):
    monkeypatch.setattr("skipwise.streams.logs.documents._ROWS", 2)
    got = read([{"track": "a", "at": f"{day}/03/2024 20:00"} for day in range(5, 14)])
    assert [at.month for at in got.each("at")] == [3] * 9


@pytest.mark.parametrize("dates", [["14/03/2024", "03/14/2024"], ["14/03/24"]], ids=["both", "year-first"])
def test_dates_that_do_not_settle_it_are_refused(read, dates):
    with pytest.raises(SkipwiseError, match="--time-format"):
        read("track,at\n" + "".join(f"a,{date} 20:00\n" for date in dates))
