"""Catalogues on their own: tables as people have them, iTunes' library, playlists and folders of music."""

import csv
import io
import plistlib
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import openpyxl
import polars as pl
import pytest
from music import write_flac

from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.reading import Reading
from skipwise.schemas.wire import Track
from skipwise.streams.logs import read_catalogue

SAMPLES = Path(__file__).with_name("catalogues")
EXPECTED = list(csv.DictReader((SAMPLES / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.fixture
def tracks(write):
    return lambda content, columns="": read_catalogue(write(content), columns=columns).records


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda row: row["file"])
def test_a_sample_gives_its_values(expected):
    records = read_catalogue(SAMPLES / expected["file"]).records
    [track] = (track for track in records if track.title == expected["title"])
    assert (len(records), track.artist, track.album) == (
        int(expected["tracks"]),
        expected["artist"],
        expected["album"] or None,
    )
    assert ("|".join(sorted(track.tags or ())), str(track.duration_ms or "")) == (
        expected["tags"],
        expected["duration_ms"],
    )
    assert (f"{track.released:%F}"[: len(expected["released"])] if track.released else "") == expected["released"]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.csv")), ids=lambda path: path.name)
def test_a_table_saved_again_gives_the_same_tracks(tracks, path):
    header, *rows = csv.reader(path.read_text().splitlines())
    text, book, sheet, parquet = io.StringIO(), openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    csv.writer(text, delimiter=";").writerows(
        [["My music"], [], [name.upper() for name in header], *rows, [""] * len(header)]
    )
    for row in (header, *rows):
        book.active.append([int(cell) if cell.isdigit() else cell for cell in row])
    book.save(sheet)
    pl.DataFrame(rows, header, orient="row").write_parquet(parquet)
    records = read_catalogue(path).records
    as_json = [dict(zip(header, row, strict=True)) for row in rows]
    for content in ("\ufeff" + text.getvalue(), sheet.getvalue(), parquet.getvalue(), as_json):
        assert tracks(content) == records


def test_printed_tracks_read_back(tracks):
    facts = {
        "class_": "c",
        "category": "d",
        "priority": True,
        "tags": ["folk", "explicit", "region:pt"],
        "vector": [0.5, 1],
    }
    facts |= {
        "artists": ["A", "B"],
        "album": "L",
        "disc_number": 1,
        "track_number": 2,
        "song": "s",
        "album_artist": "V",
    }
    records = [Track("t1", "A & B", "T", 1000, 2019, **facts, path="/m/t.flac"), Track("t2", "C", "U")]
    assert tracks(msgspec.json.Encoder().encode_lines(records)) == records


def test_the_account_names_every_row_and_column_that_was_not_used(write):
    path = write(
        "Title,Artist,BPM,,Year,Label\nLow Tide,A,120,x,2019,L\n,,,y,,\nTin Roof,B,90,z,soon,L\nTotal,,210,,,\n",
        "c.csv",
    )
    assert [line.replace(str(path), "c.csv") for line in read_catalogue(path).lines()] == [
        "Read 1 track from 4 rows.",
        "Left out 1 row: a total.",
        "Left out 2 bad rows:",
        "  c.csv, line 3: it names no track",
        "  c.csv, line 4: released cannot be read: 'soon'",
        "c.csv: columns that were not used: 'BPM', column 4, 'Label'.",
    ]


@pytest.mark.parametrize(
    ("columns", "cells", "facts"),
    [
        (
            "Explicit,Genre,Markets",
            'true,"Folk; Christmas","PT, es"',
            {"tags": ["folk", "christmas", "explicit", "region:pt", "region:es"]},
        ),
        ("explicit,genre,subgenre,mood", "0,R&B/Soul,neo soul,calm", {"tags": ["r&b/soul", "neo soul", "calm"]}),
        ("available_markets", "\"['PT', 'ES']\"", {"tags": ["region:pt", "region:es"]}),
        ("Disc,Track #,Time", "2/2,03/12,3:21", {"disc_number": 2, "track_number": 3, "duration_ms": 201_000}),
        ("Album,Track,Length", "L,3,201", {"album": "L", "track_number": 3, "duration_ms": 201_000}),
        ("duration,year", "201000,2019.0", {"duration_ms": 201_000, "released": 2019}),
        ("release date,duration", "17 May 2019,3.35", {"released": "2019-05-17", "duration_ms": 201_000}),
        ("release date,file", "0000,a/b.mp3", {"path": "a/b.mp3"}),
    ],
)
def test_other_ordinary_columns(tracks, columns, cells, facts):
    assert tracks(f"Artist,Title,{columns}\nA,T,{cells}\n") == [Track("A — T", "A", "T", **facts)]


@pytest.mark.parametrize(
    ("column", "cell", "artist", "artists"),
    [
        ("Artist Name(s)", r"Tyler\, Himself, Mira Vale", "Tyler, Himself, Mira Vale", ["Tyler, Himself", "Mira Vale"]),
        ("Artist Name(s)", "Mira Vale,Oak Relay", "Mira Vale,Oak Relay", ["Mira Vale", "Oak Relay"]),
        ("Artist Name(s)", "Oak, Ash & Elm;Mira Vale", "Oak, Ash & Elm;Mira Vale", None),
        ("Artist Name(s)", "Tyler, The Maker", "Tyler, The Maker", None),
        ("artist", "Oak, Ash & Elm", "Oak, Ash & Elm", None),
        ("artists", "['Mira Vale', 'Oak Relay']", "Mira Vale", ["Mira Vale", "Oak Relay"]),
    ],
)
def test_several_artists(tracks, column, cell, artist, artists):
    [track] = tracks(f'title,{column}\nT,"{cell}"\n')
    assert (track.artist, track.artists) == (artist, artists)


def test_columns_maps_other_names_and_numbers(tracks):
    wanted = [Track("A — T", "A", "T", tags=["folk"])]
    assert tracks("Wer,Was,Stil,Year\nA,T,Folk,x\n", "artist=Wer,title=Was,tags=Stil,released=") == wanted
    assert tracks("A,T,Folk\n", "artist=1,title=2,tags=3") == wanted
    with pytest.raises(SkipwiseError, match=r"no column gives their title.*'Titel'.*--columns title="):
        tracks("Artist,Titel,Album\nA,T,L\n")


def test_tracks_of_one_name_stay_apart_and_a_logs_tracks_find_theirs_by_album(read, write):
    rows = ["Salt Year,1,Prelude,48", "Glass Coast,1,Prelude,312", "Glass Coast,5,Prelude,60", "Salt Year,1,PRELUDE,48"]
    path = write("album,track_no,title,seconds,artist\n" + "".join(f"{row},A\n" for row in rows), "c.csv")
    found = {track.track: track.duration_ms // 1000 for track in read_catalogue(path).records}
    assert found == {"A — Prelude": 48, "A — Prelude (Glass Coast)": 312, "A — Prelude (Glass Coast) (2)": 60}
    log = read("artist,album,title,at\nA,Glass Coast,Prelude,1700000001\n", catalogue=str(path)).log
    assert (len(log.tracks), log.tracks[0].track, log.tracks[0].duration_ms) == (3, "A — Prelude", 312_000)


def test_a_log_with_no_ids_takes_a_catalogues_uris_as_paths(read):
    log = read("artist,title,at\nHarbour Mice,Low Tide,1700000001\n", catalogue=str(SAMPLES / "exportify.csv")).log
    assert (len(log.tracks), log.tracks[0].track, log.tracks[0].path) == (
        3,
        "Harbour Mice — Low Tide",
        "spotify:track:" + 22 * "A",
    )


def test_itunes_library(write):
    song = {
        "Track ID": 7,
        "Name": "T",
        "Artist": "A",
        "Album Artist": "V",
        "Album": "L",
        "Disc Number": 1,
        "Explicit": True,
    }
    song |= {
        "Track Number": 2,
        "Year": 2019,
        "Release Date": datetime(2019, 5, 17, 7),
        "Location": "file:///m/a%20b.m4a",
    }
    library = plistlib.dumps({"Tracks": {"7": song | {"Play Count": 3}, "8": {"Name": "News", "Podcast": True}}})
    got = read_catalogue(path := write(library))
    more = {"album": "L", "disc_number": 1, "track_number": 2, "album_artist": "V", "path": "file:///m/a%20b.m4a"}
    assert got.records == [Track("A — T", "A", "T", released="2019-05-17", tags=["explicit"], **more)]
    assert got.summary.left_out == {"a podcast, book or video": 1} and "'Play Count'" in got.lines()[-1]
    assert read_catalogue(write(library.decode().encode("utf-16")), Reading(encoding="utf-16")).records == got.records
    path.write_bytes(library[:400])
    with pytest.raises(SkipwiseError, match=r"line \d+: not XML"):
        read_catalogue(path)


def test_a_library_is_no_history(read):
    with pytest.raises(SkipwiseError, match="no plays; `skipwise catalogue`"):
        read(SAMPLES / "itunes-library.xml")


def test_playlists(write, tmp_path):
    here = write_flac(tmp_path / "lists/a.flac", title="Low Tide", artist="A", genre="Folk")
    lines = ["a.flac", '#EXTINF:-1 logo="x,y",B - Night - Live', "#EXTALB:L", "http://x/1", r"C:\m\04 C - Tin Roof.mp3"]
    assert read_catalogue(write("\r\n".join(lines), "lists/l.m3u")).records == [
        Track("A — Low Tide", "A", "Low Tide", 200_000, tags=["folk"], path=str(here)),
        Track("B — Night - Live", "B", "Night - Live", album="L", path="http://x/1"),
        Track("C — Tin Roof", "C", "Tin Roof", track_number=4, path=lines[-1]),
    ]


def test_a_folder_of_music(write, tmp_path):
    tags = {"title": "T", "artist": ["A", "B"], "album": "L", "albumartist": "A", "genre": ["Folk", "Rock, Pop"]}
    first = write_flac(tmp_path / "m/A/L/1.FLAC", **tags, date="2019-05-17", tracknumber="3/12", discnumber=1)
    second = write_flac(tmp_path / "m/02 - C - Tin Roof.flac", 90, date="someday")
    for name in ("m/broken.mp3", "m/A/L/cover.jpg", "m/A/L/._1.FLAC"):
        write("not music", name)
    got = read_catalogue(tmp_path / "m")
    more = {"tags": ["folk", "rock", "pop"], "artists": ["A", "B"], "album": "L", "disc_number": 1, "track_number": 3}
    assert got.records == [
        Track("C — Tin Roof", "C", "Tin Roof", 90_000, track_number=2, path=str(second)),
        Track(
            "A — T", "A; B", "T", 200_000, datetime(2019, 5, 17, tzinfo=UTC), **more, album_artist="A", path=str(first)
        ),
    ]
    assert "broken.mp3" in got.summary.bad_rows[0].cause
    assert got.summary.notes == [
        "Files with no title among their tags go by their names: 1.",
        "Passed over other files: 1 .jpg.",
    ]
