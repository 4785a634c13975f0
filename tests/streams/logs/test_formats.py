import json

import polars as pl
import pytest

from skipwise.schemas.errors import SkipwiseError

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


def test_a_spotify_play_ended_by_hand_near_its_end_is_no_skip(read):
    plays = [("fwdbtn", 179_000), ("fwdbtn", 180_000), ("trackdone", 200_000), ("endplay", 9000), ("logout", 199_000)]
    got = read([spotify(why, ms_played=ms, ts=AT + 300 * row) for row, (why, ms) in enumerate(plays)])
    assert got.each("type") == ["skip", "play", "play", "skip", "stop"]
    assert got.each("duration_ms") == [None] + [200_000] * 4


def test_the_rest_of_a_resumed_track_is_not_its_length(read):
    rows = [spotify("trackdone", 10, ms_played=40_000, reason_start="appload"), spotify("fwdbtn", 59, ms_played=39_000)]
    assert read(rows).each("type") == ["play", "skip"]


@pytest.mark.parametrize(
    ("offline", "stamp", "start"),
    [(True, AT, AT), (True, AT * 1000, AT), (False, AT, AT + 899), (True, 1, AT + 899), (True, AT + 9000, AT + 899)],
)
def test_an_offline_start_is_used_if_it_can_be_true(read, offline, stamp, start):
    row = spotify("trackdone", ts=AT + 900, ms_played=1000, offline=offline, offline_timestamp=stamp)
    assert times(read([row])) == [start]


def test_spotify_rows_within_a_minute_keep_their_order_either_way(read):
    ends = [("10:01", 60_000), ("10:05", 2000), ("10:05", 9000), ("10:06", 100_000), ("10:09", 5000)]
    rows = [
        {"endTime": f"2024-03-01 {end}", "artistName": "Band", "trackName": str(number), "msPlayed": played}
        for number, (end, played) in enumerate(ends)
    ]
    assert read(rows).each("title") == read(rows[::-1]).each("title") == list("01234")


def test_overlapping_replies_of_recently_played(read, write):
    def item(name, end, seconds):
        track = {"uri": f"spotify:track:{name}", "name": name, "artists": [{"name": "Band"}], "duration_ms": seconds}
        return {"track": track | {"duration_ms": seconds * 1000}, "played_at": AT + end, "context": None}

    items = [item("c", 550, 300), item("b", 250, 200), item("a", 200, 200)]
    write({"items": items[1:], "cursors": {"after": "1"}}, "replies/1.json")
    got = read(write({"items": items[:2]}, "replies/2.json").parent)
    assert got.each("artist", "title", "type", "played_ms") == [
        ("Band", "a", "play", None),
        ("Band", "b", "skip", 50_000),
        ("Band", "c", "play", 300_000),
    ]
    assert times(got) == [AT, AT + 200, AT + 250]


@pytest.mark.parametrize("column", ["played_at", "timestamp"])
def test_lengths_show_whether_a_tables_times_are_starts_or_ends(read, column):
    def table(times):
        rows = zip(times, [100, 300, 200, 400], strict=True)
        return f"{column},track_id,seconds\n" + "".join(f"{AT + at},{length:022},{length}\n" for at, length in rows)

    starts, ends = [0, 100, 400, 600], [100, 400, 600, 1000]
    assert times(read(table(starts))) == times(got := read(table(ends))) == [AT + start for start in starts]
    assert "ends of plays, as the tracks' lengths show" in got.summary.notes[0]
    assert times(read(table(ends), columns=f"at={column}")) == [AT + end for end in ends]


def test_only_the_listens_imported_from_spotify_are_ends(read):
    imported = {"music_service": "spotify.com", "submission_client": "ListenBrainz Archive Importer"}
    web_player = imported | {"submission_client": "BrainzPlayer"}
    got = read([listen(AT + 40, ms_played=40_000, duration=200, **imported), listen(AT + 9000, **web_player)])
    assert times(got) == [AT, AT + 9000]
    assert got.events[0].type == "skip"


def test_rockbox_l_is_a_skip_if_the_next_track_came_early(read):
    rows = [(200, "L", 0), (200, "L", 120), (200, "S", 320), (200, "L", 330)]
    got = read("".join(f"Band\t\tSong\t\t{length}\t{rating}\t{AT + at}\t\n" for length, rating, at in rows))
    assert got.each("type", "played_ms") == [("skip", 120_000), ("play", 200_000), ("skip", 10_000), ("stop", None)]


def test_rockbox_headings_are_no_header(read):
    headings = "#ARTIST\t#ALBUM\t#TITLE\t#TRACKNUM\t#LENGTH\t#RATING\t#TIMESTAMP\t#MUSICBRAINZ_TRACKID\n"
    assert read(f"{headings}Band\t\tSong\t\t100\tS\t{AT}\t\n").each("type", "duration_ms") == [("skip", 100_000)]


def test_apple_pauses_and_scrubs_are_parts_of_one_play(read):
    rows = [
        ("a", "PLAYBACK_MANUALLY_PAUSED", 0, 50),
        ("a", "SCRUB_BEGIN", 400, 20),
        ("a", "SCRUB_END", 420, -7),
        ("a", "NATURAL_END_OF_TRACK", 421, 100),
        ("b", "MANUALLY_SELECTED_PLAYBACK_OF_A_DIFF_ITEM", 521, 5),
        ("c", "TRACK_SKIPPED_FORWARDS", 526, 190),
        ("d", "FAILED_TO_LOAD", 716, 0),
        ("e", "PLAYBACK_MANUALLY_PAUSED", 717, 30),
    ]
    header = "Container Artist Name,Song Name,End Reason Type,Event Start Timestamp,Event Type,"
    header += "Play Duration Milliseconds,Media Duration In Milliseconds\n"
    got = read(header + "".join(f"Band,{song},{why},{AT + at},PLAY_END,{s}000,200000\n" for song, why, at, s in rows))
    assert got.each("track", "type", "played_ms", "chosen") == [
        ("Band — a", "play", 170_000, False),
        ("Band — b", "skip", 5000, False),
        ("Band — c", "play", 190_000, True),
        ("Band — e", "stop", 30_000, False),
    ]
    assert times(got)[0] == AT


def test_youtube_keeps_songs_alone_in_any_language(read):
    def entry(title, url="watch?v=abc", **more):
        link = {"titleUrl": f"https://www.youtube.com/{url}", "subtitles": [{"name": "Band - Topic"}]}
        return {"header": "YouTube\u00a0Music", "title": title, "time": AT} | link | more

    songs = [entry("Watched Song"), entry("Song angesehen"), entry("Vous avez regardé Song")]
    others = [
        entry("Searched for x", "results?search_query=x"),
        entry("Watched Shoes", details=[{"name": "Google Ads"}]),
    ]
    others += [entry("Watched Talk", header="YouTube"), entry("Watched https://youtu.be/abc", subtitles=None)]
    got = read(others + songs)
    assert got.each("track", "artist", "title") == [("youtube:abc", "Band", "Song")] * 3
    with pytest.raises(SkipwiseError, match="choose JSON"):
        read("<html><body>Watched Song</body></html>")


def koito():
    aliases = [{"alias": "Other", "is_primary": False}, {"alias": "Song", "is_primary": True}]
    artists = [{"is_primary": name == "Band", "aliases": [{"alias": name}]} for name in ("Guest", "Band")]
    track = {"mbid": None, "duration": 200, "aliases": aliases}
    return {"listened_at": "2023-11-14T22:13:21Z", "track": track, "artists": artists}


@pytest.mark.parametrize(
    ("content", "listener", "length"),
    [
        ({"version": "1", "exported_at": AT, "user": "ana", "listens": [koito()]}, "ana", 200_000),
        ({"list": [{"time": AT, "track": {"artists": ["Band"], "title": "Song", "length": 200}}]}, "me", 200_000),
        ({"username": "ana", "scrobbles": [{"track": "Song", "artist": "Band", "date": AT * 1000}]}, "ana", None),
        (f"Artist;Album;Track;Date#ana\nBand;;Song;{AT}000\n", "ana", None),
        (f"timeHuman,timeMs,artist,track,durationMs,event\nTue,{AT}000,Band,Song,200000,scrobble\n", "me", 200_000),
        ("Band,LP,Song,14 Nov 2023 22:13:21\n", "me", None),
        ("Band,LP,Song,11/14/2023 10:13:21 PM,Band,00:03:20\n", "me", 200_000),
        (f"Band,LP,Song,{AT},{MBID},{MBID},{MBID}\n", "me", None),
    ],
    ids=["koito", "maloja", "lastfmstats-json", "lastfmstats-csv", "pano", "seconds", "scrubbler", "mbids"],
)
def test_scrobblers_exports(read, content, listener, length):
    got = read(content)
    assert (got.each("listener", "track", "duration_ms"), times(got)) == ([(listener, "Band — Song", length)], [AT])


def test_nested_records_in_parquet(read, tmp_path):
    pl.DataFrame([koito()]).write_parquet(tmp_path / "log.parquet")
    assert read(tmp_path / "log.parquet").events == read([koito()]).events


def test_a_like_does_not_cut_a_play_short(read):
    rows = [(0, "scrobble"), (20, "love"), (30, "unlove"), (200, "scrobble")]
    song = {"artist": "Band", "track": "Song", "durationMs": 200_000}
    got = read([song | {"timeMs": (AT + at) * 1000, "event": event} for at, event in rows])
    assert got.each("type") == ["play", "like", "stop"]


def test_yambda_events_of_every_kind(read):
    header = "uid,item_id,timestamp,played_ratio_pct,track_length_seconds,event_type\n"
    got = read(header + "1,7,0,150,100,listen\n1,7,5,,,dislike\n1,7,10,,,undislike\n1,8,150,40,200,listen\n")
    assert got.each("type", "played_ms") == [("play", 150_000), ("dislike", None), ("unrate", None), ("skip", 80_000)]
    assert times(got)[-1] - times(got)[0] == 150


def test_a_session_that_crosses_the_hour_stays_one_and_in_order(read):
    header = "session_id,session_position,track_id_clean,skip_2,date,hour_of_day,hist_user_behavior_reason_start\n"
    got = read(header + "s,2,b,True,2018-07-16,0,fwdbtn\ns,1,a,False,2018-07-15,23,clickrow\n")
    assert got.each("track", "type", "chosen") == [("a", "play", True), ("b", "skip", False)]
    assert times(got)[1] - times(got)[0] == 1


def test_recbole_with_sessions_and_relative_times(read):
    got = read("session_id:token\ttracks_id:token\trating:float\ttimestamp:float\ns\tb\t1\t2.0\ns\ta\t1\t1.0\n")
    assert got.each("listener", "track") == [("s", "a"), ("s", "b")]


def test_placeholders_are_left_out_but_not_songs_with_such_names(read):
    pairs = [
        ("Unknown Artist", "Unknown Track"),
        ("<Untagged>", "<Untagged>"),
        ("Band", "Unknown"),
        ("[unknown]", "Air"),
    ]
    assert read([{"artist": a, "title": t, "at": AT} for a, t in pairs]).each("artist", "title") == pairs[2:]
