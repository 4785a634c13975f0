import json

import pytest

AT = 1_700_000_001
MBID = "11111111-2222-3333-4444-555555555555"


def times(got):
    return [at.timestamp() for at in got.each("at")]


def spotify(reason, second=30, **fields):
    return {
        "ts": f"2024-03-01T10:05:{second:02}Z",
        "ms_played": 1500,
        "master_metadata_track_name": "Song",
        "master_metadata_album_artist_name": "Band",
        "spotify_track_uri": "spotify:track:1",
        "spotify_episode_uri": None,
        "reason_end": reason,
        "skipped": None,
    } | fields


def scrobble(at, **fields):
    return {"artist": {"#text": "Band"}, "name": "Song", "mbid": "", "date": {"uts": str(at)}} | fields


def listen(at, **info):
    return {"listened_at": at, "track_metadata": {"artist_name": "Band", "track_name": "Song", "additional_info": info}}


def test_spotify_reasons_decide_and_its_times_are_ends(read):
    reasons = ["trackdone", "fwdbtn", "backbtn", "endplay", "logout", "unexpected-exit", None]
    rows = [spotify(reason, second) for second, reason in enumerate(reasons, 10)]
    rows[4]["skipped"] = True
    got = read(rows)
    assert got.each("type") == ["play", "skip", "skip", "skip", "stop", "stop", "stop"]
    assert got.log.events["labelled"].to_list() == [True] * 4 + [False] * 3
    assert got.events[0].at.isoformat() == "2024-03-01T10:05:08.500000+00:00"
    assert got.each("listener", "track", "played_ms")[0] == ("me", "spotify:track:1", 1500)
    assert got.summary.skips == "true"


def test_spotify_podcasts_and_empty_rows_are_counted(read):
    empty = dict.fromkeys(["master_metadata_track_name", "master_metadata_album_artist_name", "spotify_track_uri"])
    podcast = spotify("trackdone", **empty, spotify_episode_uri="spotify:episode:1")
    got = read([podcast, spotify("trackdone", **empty), spotify("trackdone", ms_played=0)], listener_name="ana")
    assert got.summary.left_out == {"podcast or audiobook": 1, "no track and no title": 1}
    assert got.each("listener", "played_ms") == [("ana", 0)]


def test_spotify_basic_keeps_short_plays_and_infers_no_skip(read, write):
    row = {"endTime": "2024-03-01 10:05", "artistName": "Band", "trackName": "Song"}
    write([{"endTime": "2024-03-01 11:00", "podcastName": "P", "episodeName": "E", "msPlayed": 9}], "data/podcast.json")
    write({"playlists": []}, "data/Playlist1.json")
    got = read(write([row | {"msPlayed": 200_000}, row | {"msPlayed": 4000}], "data/music.json").parent)
    assert [(f"{at:%T}", kind) for at, kind in got.each("at", "type")] == [("10:01:40", "play"), ("10:04:56", "stop")]
    assert (got.summary.skips, got.summary.left_out) == ("absent", {"podcast or audiobook": 1})
    assert len(got.summary.ignored_files) == 1


def test_two_formats_over_the_same_time_are_warned_of(read, write):
    basic = {"artistName": "Band", "trackName": "Song", "msPlayed": 1500}
    write([basic | {"endTime": "2024-03-01 10:05"}, basic | {"endTime": "2024-03-01 10:09"}], "data/basic.json")
    got = read(write([spotify("trackdone")], "data/extended.json").parent)
    assert got.summary.skips == "mixed"
    assert "count twice" in got.summary.lines()[-1]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda page: {"recenttracks": page},
        lambda page: [page],
        lambda page: json.dumps([{"recenttracks": page}]),
        lambda page: json.dumps({"recenttracks": page}),
    ],
)
def test_lastfm_api(read, wrap):
    playing = {"artist": {"#text": "Band"}, "name": "Now", "@attr": {"nowplaying": "true"}}
    tracks = [playing, scrobble(AT + 200, mbid=MBID), scrobble(AT, artist={"name": "Other"}), scrobble(7)]
    got = read(wrap({"track": tracks, "@attr": {"user": "ana"}}))
    assert got.each("listener", "track") == [("ana", "Other — Song"), ("ana", MBID)]
    assert [cause[:10] for cause in got.summary.left_out] == ["dated 1970", "now playin"]


def test_lastfm_api_gives_a_single_track_bare(read):
    assert times(read({"recenttracks": {"track": scrobble(AT), "@attr": {"user": "ana"}}})) == [AT]


def test_lastfm_eight_columns(read):
    header = "uts,utc_time,artist,artist_mbid,album,album_mbid,track,track_mbid\n"
    rows = f'"{AT}","14 Nov 2023, 22:13","A, B","","","","Say ""Hi""",""\n"{AT + 5}","","C","","","","D","{MBID}"\n'
    assert read(header + rows).each("track", "title") == [('A, B — Say "Hi"', 'Say "Hi"'), (MBID, "D")]
    assert read(rows).events == read(header + rows).events


def test_lastfm_four_columns(read):
    got = read('A,,Now,\n#1 Band,#2,"B, C",20 Oct 2021 19:07\nA,,D,20 Oct 2021 19:07\nA,,E,01 Jan 1970 00:00\n')
    assert sorted(got.each("track")) == ["#1 Band — B, C", "A — D"]
    assert times(got) == [1_634_756_820] * 2
    assert (got.summary.skips, list(got.summary.left_out.values())) == ("absent", [1, 1])


@pytest.mark.parametrize(
    "wrap", [list, lambda rows: {"payload": {"listens": rows}}, lambda rows: "\n".join(map(json.dumps, rows))]
)
def test_listenbrainz_lengths_are_used(read, wrap):
    rows = [listen(AT, duration_ms=300_000), listen(AT + 200, duration=210, recording_mbid=MBID), listen(AT + 400)]
    got = read(wrap(rows))
    assert got.each("track", "type", "duration_ms")[:2] == [(MBID, "skip", 300_000), (MBID, "play", 210_000)]


@pytest.mark.parametrize("header", ["\ufeff", "#AUDIOSCROBBLER/1.1\n#TZ/UNKNOWN\n#ARTIST\t#ALBUM\t#TITLE\n"])
def test_rockbox(read, header):
    text = f'{header}Band\tLP\t12" Mix\t1\t237\tL\t{AT}\t\nBand\t\tSong\t\t100\tS\t{AT + 300}\t{MBID}\n'
    got = read(text)
    assert got.each("track", "type", "duration_ms") == [('Band — 12" Mix', "play", 237_000), (MBID, "skip", 100_000)]
    assert times(got) == [AT, AT + 300]
    assert times(read(text, timezone="Europe/Berlin")) == [AT - 3600, AT - 3300]


def test_spotify_says_which_tracks_were_started_by_hand(read):
    reasons = ["clickrow", "playbtn", "backbtn", "fwdbtn", "trackdone", "appload", None]
    got = read([spotify("trackdone", second, reason_start=reason) for second, reason in enumerate(reasons)])
    assert got.each("chosen") == [True] * 3 + [False] * 4
