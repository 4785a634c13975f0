"""Other files of the kinds that samples/ has one of, and what an error may propose."""

import gzip
import json
import shlex
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from skipwise.schemas.errors import SkipwiseError
from skipwise.streams.logs import text

START = datetime(2024, 3, 14, 20, 0, 7, tzinfo=UTC)
SONGS = [(f"Song {n}", f"The Band {n // 2}", 101 + 37 * n) for n in range(6)]


def plays(count=30):
    """Title, artist, start and end of songs that are played whole, in no order."""
    draw, at = Random(0), START
    for _ in range(count):
        title, artist, seconds = draw.choice(SONGS)
        yield title, artist, at, (at := at + timedelta(seconds=seconds))


def clock(got):
    return [f"{at:%R}" for at in got.each("at")]


@pytest.mark.parametrize("ends", [False, True])
def test_repeats_show_whether_times_are_starts_or_ends(read, ends):
    got = read("song,artist,timestamp\n" + "".join(f"{t},{a},{times[ends]:%FT%T}\n" for t, a, *times in plays()))
    assert got.each("at")[1:] == [start for _, _, start, _ in plays()][1:]
    assert "skip" not in got.each("type")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("shown", "utc"),
    [
        ("01:58 02:30 02:58 02:01 02:30 03:02", "23:58 00:30 00:58 01:01 01:30 02:02"),
        ("01:54 01:58 02:02 02:06 09:00", "23:54 23:58 00:02 00:06 08:00"),
        ("00:10 02:52 02:56 03:00", "22:10 01:52 01:56 02:00"),
    ],
)
def test_the_hour_that_autumn_repeats(read, shown, utc, step):
    rows = [f"{user},t{n},2023-10-29 {at}:10\n" for n, at in enumerate(shown.split()) for user in ("ana", "bo")]
    got = read("user,track,at\n" + "".join(rows[::step]), timezone="Europe/Berlin")
    assert clock(got)[::2] == clock(got)[1::2] == utc.split()


def test_each_row_has_its_own_zone_unless_its_time_states_one(read):
    rows = ["12:00:07,america/new_york", "12:01:07,UTC-05:30", "18:02:07Z,Asia/Tokyo", "20:03:07,", "12:04:07,Mars"]
    content = "track,time,Time Zone\n" + "".join(f"t,2024-03-14 {row}\n" for row in rows)
    got = read(content, timezone="Europe/Berlin")
    assert clock(got) == ["16:00", "17:31", "18:02", "19:03"]
    assert "the zone 'Mars' is unknown" in got.bad[6]
    assert set(got.each("id")) < set(read(content, timezone="Europe/Berlin", columns="zone=").each("id"))
    assert clock(read("track,utc_time,tz\nt,2024-03-14 12:00:07,Asia/Tokyo\n")) == ["12:00"]


@pytest.mark.parametrize(
    "artists", [["A", "B"], '["A", "B"]', [{"name": "A"}, {"name": "B"}], "[{'name': 'A'}, {'name': 'B'}]"]
)
def test_lists_of_artists(read, artists):
    columns = "artist=artists" if isinstance(artists[0], dict) else ""
    got = read([{"title": "T", "artists": artists, "at": 1_700_000_001}], columns=columns)
    assert got.each("track", "artist", "artists") == [("A — T", "A", ["A", "B"])]
    assert read([{"title": "T", "artist": "[spunge]", "at": 1_700_000_001}]).each("artist") == ["[spunge]"]


def test_letter_case_counts_in_ids_alone(read):
    rows = ["BAND,song,", "Band,Song,", "Band,Other,", "band,OTHER,t1", "X,Y,Ab", "X,Z,aB"]
    got = read("artist,title,track_id,at\n" + "".join(f"{row},170000000{n}\n" for n, row in enumerate(rows)))
    assert got.each("track") == ["BAND — song", "BAND — song", "t1", "t1", "Ab", "aB"]


def test_a_single_is_its_albums_track_and_two_intros_are_two(read):
    rows = ["Hit,Single", "Hit,Album", "Intro,Album", "Intro,ALBUM", "Intro,Next"]
    got = read("artist,title,album,at\n" + "".join(f"A,{row},170000000{n}\n" for n, row in enumerate(rows)))
    assert got.each("track") == ["A — Hit", "A — Hit", "A — Intro", "A — Intro", "A — Intro (Next)"]


def test_a_play_is_kept_whatever_its_album_is(read):
    rows = [{"album": "L", "track_number": "3/12"}, {"album": ["x"], "track_number": "A1"}]
    got = read([{"track": "t", "at": 1_700_000_001} | row for row in rows])
    assert got.each("album", "track_number") == [("L", 3), (None, None)]
    assert read("track,at,album\nt,1700000001\n").each("track") == ["t"]


@pytest.mark.parametrize(
    ("channel", "title", "names"),
    [
        ("OakRelayVEVO", "Night Bus (Official Audio)", ("Oak Relay", "Night Bus")),
        ("mcvaleVEVO", "Night Bus", ("MC Vale", "Night Bus")),
        ("Oak Relay Official", "Oak Relay - Night Bus [Lyric Video]", ("Oak Relay", "Night Bus")),
        ("Big Label", "Oak Relay - Night Bus (Official Music Video)", ("Oak Relay", "Night Bus")),
        ("Oak Relay", "Night Bus - Live", ("Oak Relay", "Night Bus - Live")),
        ("Oak Relay - Topic", "Oak Relay - Part 2", ("Oak Relay", "Oak Relay - Part 2")),
    ],
)
def test_youtubes_channels(read, channel, title, names):
    url, time = "https://music.youtube.com/watch?v=", "2024-03-14T20:00:07Z"
    rows = enumerate([("MC Vale - Topic", "First"), (channel, title)])
    watched = [{"title": f"Watched {t}", "titleUrl": f"{url}{n}", "subtitles": [{"name": c}]} for n, (c, t) in rows]
    got = read([{"header": "YouTube Music", "time": time} | row for row in watched])
    assert dict(zip(got.each("track"), got.each("artist", "title"), strict=True))["youtube:1"] == names


def test_listenbrainz_ratings_find_a_track_by_its_msid(read, write):
    listen = {
        "listened_at": 1_700_000_001,
        "track_metadata": {"artist_name": "A", "track_name": "T", "recording_msid": "m"},
    }
    write(json.dumps(listen), "export/listens/1.jsonl")
    ratings = [
        {"recording_msid": "m", "recording_mbid": None, "score": score, "created": 1_700_000_100} for score in (1, 0)
    ]
    got = read(write("\n".join(map(json.dumps, ratings)), "export/feedback.jsonl").parent)
    assert got.each("track", "type") == [("A — T", "stop"), ("A — T", "like"), ("A — T", "unrate")]


def test_a_file_with_no_header_is_read_by_its_values_despite_a_title_and_a_slip(read):
    rows = [f'{a},"{(end - start).seconds * 1000:,}",{end:%FT%T},{t}\n' for t, a, start, end in plays()]
    got = read("".join(["My plays,,,\n", *rows, "The Band 0,oops,2024-03-15T10:00:01,Song 0\n"]))
    assert got.each("title", "artist", "at") == [play[:3] for play in plays()]
    assert "read as --columns time=3,artist=1,title=4,duration_ms=2" in got.summary.notes[0]


def refusal(read, content):
    with pytest.raises(SkipwiseError) as raised:
        read(content)
    return str(raised.value)


def follow(read, content):
    [mapping] = shlex.split(refusal(read, content).split("add --columns ")[1])
    return read(content, columns=mapping)


def test_a_row_for_each_start_and_each_end_is_one_play(read):
    rows = "".join(
        f"ana,{t},track_started,{start:%FT%T}\nana,{t},track_ended,{end:%FT%T}\n" for t, _, start, end in plays()
    )
    for got in (follow(read, "who,what,kind,when\n" + rows), read("user,song,event,timestamp\n" + rows)):
        assert (got.each("title"), set(got.each("type"))) == ([title for title, *_ in plays()], {"play"})
        assert got.each("at")[1:] == [start for _, _, start, _ in plays()][1:]


def test_a_proposal_tells_the_time_played_from_the_length_and_leaves_ends_to_be_found(read):
    heard = [
        (title, artist, end, (end - start).seconds * 1000 - n % 2)
        for n, (title, artist, start, end) in enumerate(plays())
    ]
    rows = "".join(f"{t},{a},{end:%FT%T},{ms},true\n" for t, a, end, ms in heard)
    got = follow(read, "what,band,when,length in ms,is user\n" + rows)
    assert got.each("listener", "played_ms") == [("me", ms) for *_, ms in heard]
    assert got.each("at")[0] == START


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Track Name,Last Played Date,Is User Initiated\nA - T,1700000001000,true\n", "Apple Music Play Activity.csv"),
        ("Track Description,Date Played,Hours,Play Count\nA - T,20240314,20,2\n", "Apple Music Play Activity.csv"),
        ({"tracks": [{"artist": "A", "album": "L", "track": "T", "uri": "spotify:track:1"}] * 2}, "StreamingHistory"),
        ("Track Name,Artist,Added At\nT,A,2024-03-14T20:00:07Z\n", "needs the time of each play"),
        (
            "what,kind,when\nT,play,2024-03-14T20:00:07Z\nT,pause,2024-03-14T20:01:07Z\n",
            "'kind' has several kinds of row",
        ),
        ("colour,when\nred,2024-03-14T20:00:07Z\n", "needs the time of each play and a track"),
        ("2024-03-14T20:00:07Z,Low Tide,Harbour Mice\n2024-03-14T20:04:07Z,Tin Roof,Copper Finch\n", "no header"),
        ("".join(f"{start:%FT%T},{t},{a},Ana {n % 2}\n" for n, (t, a, start, _) in enumerate(plays())), "no header"),
    ],
    ids=range(8),
)
def test_nothing_is_proposed_that_the_values_do_not_bear_out(read, content, cause):
    message = refusal(read, content)
    assert cause in message and "add --columns" not in message


@pytest.mark.parametrize("blank", [b"\n", b",,\r\n"])
def test_endless_empty_lines_are_refused_early(read, monkeypatch, blank):
    monkeypatch.setattr(text, "MAX_BLANK", 100_000)
    start = b"track,at\nt,1700000001\n"
    assert len(read(start + blank * 50_000).events) == 1
    assert "has over 100,000 empty lines" in refusal(read, gzip.compress(start + blank * 2_000_000))
