"""`skipwise catalogue`, what a catalogue file may change, and playlists that a player can take."""

import asyncio
import csv
import io
import json
from xml.etree import ElementTree

import msgspec
import pytest
from music import write_flac

from skipwise import Pick, Recommender, SkipwiseError, Track
from skipwise.cli.main import main
from skipwise.cli.playlist_formats import as_csv, as_m3u, as_xspf
from skipwise.streams.connection import producer
from skipwise.streams.logs import read_catalogue
from skipwise.streams.public import newest_values
from skipwise.streams.topics import TRACKS, ensure_topics

HELD = [
    Track(
        "t1", "A", "Low Tide", 201_000, 2019, priority=True, tags=["folk", "explicit", "region:PT"], vector=[1.0, 2.0]
    ),
    Track("t2", "B feat. C", "Tin Roof", artists=["B", "C"], tags=["pop", "explicit"], album="L", priority=True),
]
FILE = "track,genre,explicit,priority,artist\nt1,Rock,,,\nt2,,false,false,D\ngone,Jazz,,,\nnew,Soul,,,\n"
AMENDED = [
    msgspec.structs.replace(HELD[0], tags=["rock", "explicit", "region:PT"]),
    Track("t2", "D", "Tin Roof", tags=["pop"], album="L"),
    Track("new", tags=["soul"]),
]
LOG = "track,artist,title,at,duration_ms\nt1,a,low tide?,1700000001,5000\ngone,X,Y,1700000300,\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "catalogue.csv").write_text(FILE)
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path


def run(capsys, *words):
    status = main(list(map(str, words)))
    out, err = capsys.readouterr()
    assert status == 0, err
    return out, err


def test_print_needs_no_broker(files, capsys):
    out, err = run(capsys, "catalogue", files / "catalogue.csv", "--print", "--columns", "artist=,explicit=")
    assert json.loads(out.splitlines()[0]) == {"track": "t1", "tags": ["rock"]}
    assert "Read 4 tracks" in err and "not used: 'explicit', 'artist'" in err


def test_learning_with_a_catalogue_changes_only_what_it_states(files, capsys):
    recommender = Recommender()
    recommender.put_tracks([*HELD, {"track": "gone"}])
    recommender.retire_track("gone")
    recommender.save(files / "state")
    words = ["--state", files / "state", "--catalogue", files / "catalogue.csv", "--output", files / "next"]
    run(capsys, "learn", files / "log.csv", *words)
    recommender = Recommender.load(files / "next")
    assert [recommender.track(track.track) for track in AMENDED] == AMENDED
    assert {pick.track for pick in recommender.next("new listener").tracks} == {"t1", "t2", "new"}


@pytest.mark.parametrize("command", ["catalogue", "replay"])
def test_the_topic_changes_only_in_what_a_file_states(files, capsys, cluster, command):
    ensure_topics(cluster, [TRACKS])
    with producer(cluster) as client:
        for key, value in [*((track.track, msgspec.json.encode(track)) for track in HELD), ("gone", None)]:
            client.send(TRACKS.name(cluster), value, key.encode()).get()
    words = [files / "log.csv", "--learn-only", "--no-pace", "--catalogue"] if command == "replay" else []
    _, err = run(
        capsys, command, *words, files / "catalogue.csv", "--brokers", cluster.brokers, "--prefix", cluster.prefix
    )
    held = asyncio.run(newest_values(cluster, TRACKS, [b"t1", b"t2", b"new", b"gone"]))
    assert [msgspec.json.decode(held[track.track.encode()].value, type=Track) for track in AMENDED] == AMENDED
    assert held[b"gone"].value is None and "Left out 1 tracks that are retired" in err


def test_a_bad_track_in_bulk_is_named_and_none_is_put():
    recommender = Recommender()
    with pytest.raises(SkipwiseError, match=r"track 1 of the list: .*`released`"):
        recommender.put_tracks([{"track": "a", "title": "A"}, {"track": "b", "released": "soon"}])
    assert recommender.track("a") == Track("a")


def test_a_playlist_from_a_history_and_a_folder_opens_its_files(tmp_path, capsys):
    paths = [write_flac(tmp_path / f"music/{n} é.flac", title=f"Song {n}", artist=f"Band {n % 3}") for n in range(8)]
    (tmp_path / "log.csv").write_text("artist,title,at\nband 0,song 0,1700000001\n")
    words = ["playlist", tmp_path / "log.csv", "--catalogue", tmp_path / "music", "--count", 8, "--format"]
    (tmp_path / "list.m3u").write_text(run(capsys, *words, "m3u")[0])
    tracks = read_catalogue(tmp_path / "list.m3u").records
    assert {(track.title, track.path) for track in tracks} == {(f"Song {n}", str(path)) for n, path in enumerate(paths)}
    assert [row["path"] for row in csv.DictReader(io.StringIO(run(capsys, *words, "csv")[0]))] == [
        t.path for t in tracks
    ]
    found = ElementTree.fromstring(run(capsys, *words, "xspf")[0]).iterfind(".//{*}location")
    assert {each.text for each in found} == {path.as_uri() for path in paths}


PLAYLIST = [
    (Pick(track.track, 1, "follows"), track)
    for track in (
        Track("a", "=cmd()", "One\nhttp://evil\u2028<&>\x00", 1400, path="/m/a\nb #1.flac"),
        Track("spotify:track:1", "B", "Two"),
        Track("c", path="file://localhost/C:/My%20Music/c.mp3"),
        Track("d", path="#1 hits/d.mp3"),
        Track("Band — Re: Stacks", "Band", "Re: Stacks"),
    )
]


def test_names_stay_text_in_m3u():
    assert as_m3u(PLAYLIST).splitlines() == [
        *("#EXTM3U", "#EXTINF:1,=cmd() - One http://evil <&> ", "file:///m/a%0Ab%20%231.flac"),
        *(
            "#EXTINF:-1,B - Two",
            "spotify:track:1",
            "#EXTINF:-1,c",
            "C:/My Music/c.mp3",
            "#EXTINF:-1,d",
            "./#1 hits/d.mp3",
        ),
        *("#EXTINF:-1,Band - Re: Stacks", "Band — Re: Stacks"),
    ]


def test_names_stay_text_in_xspf_and_csv():
    tracks = ElementTree.fromstring(as_xspf(PLAYLIST)).findall("{http://xspf.org/ns/0/}trackList/{*}track")
    assert tracks[0].findtext("{*}title") == "One http://evil <&> "
    assert [track.findtext("{*}location") for track in tracks] == [
        *("file:///m/a%0Ab%20%231.flac", "spotify:track:1", "file://localhost/C:/My%20Music/c.mp3"),
        *("%231%20hits/d.mp3", None),
    ]
    first = next(csv.DictReader(io.StringIO(as_csv(PLAYLIST), newline="")))
    assert (first["artist"], first["title"]) == ("'=cmd()", PLAYLIST[0][1].title)
