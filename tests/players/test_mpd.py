"""A real MPD plays generated files for a scripted listener, with a real worker behind the connector."""

import os
import signal
import socket
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from commands import finish, start, until
from mpd import CommandError
from music_servers import GENRES, SECONDS, Connector, Mpd, await_events, events_of, file_of, write_song
from serving import of

from skipwise.players.mpd import server as mpd_server
from skipwise.schemas.players import Mpd as MpdSettings

SEED = file_of("Dusk Trio", 3)
SHORT = [f"Short/{number}.flac" for number in (1, 2)]


@pytest.fixture(scope="module", autouse=True)
def short_songs(music):
    for file in SHORT:
        write_song(music / file, 4, [("ARTIST", "Brief"), ("TITLE", file), ("GENRE", "Interlude")])


@pytest.fixture
def mpd(tmp_path, music):
    with Mpd(tmp_path, music) as server:
        yield server


class Session:
    """A new listener with a connector."""

    def __init__(self, api, mpd, folder, *flags, **variables):
        self.name, self._api, self._mpd, self._seen = uuid.uuid4().hex[:8], api, mpd, 0
        words = "mpd", "--mpd", mpd.address, "--url", api.url, "--listener", self.name, *flags
        self.connector = Connector(folder, *words, **{"SKIPWISE_TOKEN": api.token_for(self.name)} | variables)

    def expect(self, *wanted):
        """The next events are exactly these, each as "type track" with "chosen" or "ours" after it."""
        events = await_events(self._api.cluster, self.name, self._seen + len(wanted))[self._seen :]
        marks = [" chosen" * each.get("chosen", False) + " ours" * ("recommendation" in each) for each in events]
        assert [f"{each['type']} {each['track']}{mark}" for each, mark in zip(events, marks, strict=True)] == [*wanted]
        self._seen += len(events)
        return events

    def picks(self, instead_of=(), own=0, count=3):
        """Waits until picks, none of them an entry of `instead_of`, follow so many of the listener's `own` tracks."""
        old = {song["id"] for song in instead_of}

        def found():
            upcoming = self._mpd.upcoming()[own:]
            return len(upcoming) == count and old.isdisjoint(song["id"] for song in upcoming) and upcoming

        return until(found)


@pytest.fixture
def listening(api, mpd, tmp_path):
    @contextmanager
    def connect(*flags, **variables):
        session = Session(api, mpd, tmp_path, *flags, **variables)
        with session.connector:
            session.connector.await_line("the library has")
            yield session

    return connect


def files(songs):
    return [song["file"] for song in songs]


def entry(api, track):
    return api("GET", f"/v1/tracks/{quote(track, safe='')}")


def test_a_new_library_gives_a_radio_in_the_seeds_genre(api, mpd, listening):
    with listening() as session:
        assert entry(api, SEED).body == {
            "track": SEED,
            "artist": "Dusk Trio",
            "title": "Cinders",
            "duration_ms": 1000 * SECONDS,
            "released": "1999-01-01T00:00:00Z",
            "tags": ["Jazz", "library:mpd"],
            "album": "Dusk Trio I",
            "track_number": 3,
            "path": SEED,
        }
        assert mpd.playlistinfo() == [], "a queue that is not playing is the listener's to fill"
        mpd.put_on(SEED)
        heard = []
        for _ in range(14):
            session.picks()
            playing = mpd.status()["songid"]
            mpd.seekcur(SECONDS - 0.5)
            until(lambda: mpd.status()["songid"] != playing)  # noqa: B023
            heard.append(mpd.currentsong())
    assert [song["genre"] for song in heard] == ["Jazz"] * 14
    assert len({SEED, *files(heard)}) == 15
    assert len({song["artist"] for song in heard}) >= 3


def test_what_the_listener_does_arrives_as_exactly_those_events(api, mpd, listening):
    first, second = SHORT
    own, other = file_of("Forge", 1), file_of("Larkspur", 2)
    with listening() as session:
        mpd.put_on(first, second, SEED, own, other)
        *_, play, _, _, _ = session.expect(
            *(f"start {first} chosen", f"play {first} chosen", f"start {second}", f"play {second}", f"start {SEED}")
        )
        assert play["duration_ms"] == 4000 and play["played_ms"] > 3000
        mpd.pause(1)
        mpd.pause(0)
        mpd.seekcur(40)
        session.expect(f"touch {SEED}")
        for volume in (60, 50, 40):  # one turn of the knob
            mpd.setvol(volume)
        session.expect(f"touch {SEED}")
        mpd.next()
        skip, _ = session.expect(f"skip {SEED}", f"start {own}")
        assert skip["played_ms"] < 39_000, "what a seek passed over was not heard"
        mpd.play(2)
        session.expect(f"skip {own}", f"start {SEED} chosen")
        mpd.stop()
        session.expect(f"stop {SEED} chosen")
        mpd.play(4)
        session.expect(f"start {other} chosen")
        until(lambda: {song["genre"] for song in session.picks()} == {"Folk"})
        pick = mpd.upcoming()[0]["file"]
        mpd.next()
        session.expect(f"skip {other} chosen", f"start {pick} ours")
        mpd.clear()
        session.expect(f"stop {pick} ours")
    path = f"{of(session.name)}/summary"
    until(lambda: [api.get(path)[count] for count in ("plays", "skips")] == [2, 3])


def test_a_track_on_repeat_is_played_each_time_and_gets_no_picks(mpd, listening):
    with listening() as session:
        mpd.repeat(1)
        mpd.put_on(short := SHORT[0])
        session.expect(f"start {short} chosen", f"play {short} chosen", f"start {short}")
        assert files(mpd.playlistinfo()) == [short]


@pytest.mark.parametrize("skips", [0, 4])
def test_four_skips_take_an_artist_out_of_the_queue(mpd, listening, skips):
    """Without the skips, the same radio comes back to them."""
    with listening("--picks", "12") as session:
        mpd.put_on(*(file_of("Forge", number) for number in range(1, skips + 1)), last := file_of("Hexbane", 1))
        picks = session.picks(own=skips, count=12)
        assert "Forge" in {song["artist"] for song in picks}
        for left in reversed(range(skips)):
            mpd.next()
            picks = session.picks(picks, own=left, count=12)
        assert mpd.currentsong()["file"] == last
        until(lambda: ("Forge" in {song["artist"] for song in session.picks(count=12)}) != bool(skips))
        for _ in range(skips):
            mpd.next()
            picks = session.picks(picks, count=12)
            assert "Forge" not in {song["artist"] for song in picks}


def test_quick_skips_never_empty_the_queue_or_count_as_choices(api, mpd, listening):
    with listening() as session:
        mpd.put_on(SEED)
        for count in range(1, 13):
            until(mpd.upcoming)
            time.sleep(0.01 * count)  # so that the skips fall at different points of a replacement
            mpd.next()
            session.connector.await_line("skip: ", count)
            assert mpd.status()["state"] == "play"
        events = await_events(api.cluster, session.name, 25)
    assert [each["type"] for each in events] == ["start", *["skip", "start"] * 12]
    assert all("recommendation" in each and "chosen" not in each for each in events[2:])


def test_the_listeners_own_tracks_are_never_touched(mpd, listening):
    with listening() as session:
        mpd.put_on(SEED)
        picks = session.picks()
        own = [mpd.addid(picks[0]["file"]), mpd.addid(file_of("Forge", 2))]  # the first is also a pick
        until(lambda: [song["id"] for song in mpd.upcoming()[:2]] == own)
        picks = session.picks(picks, own=2)
        mpd.moveid(picks[2]["id"], 1)  # to play it next, which makes it theirs
        own.insert(0, picks[2]["id"])
        session.picks(own=3)
        mpd.deleteid(picks[0]["id"])
        rest = session.picks(picks[:1], own=3)
        mpd.next()
        assert picks[0]["file"] not in files(session.picks(rest, own=2))
        assert [song["id"] for song in mpd.playlistinfo()[1:4]] == own


def test_stickers_are_ratings(mpd, listening):
    loved, liked, hated = (file_of("Millpond", number) for number in (1, 2, 3))
    mpd.sticker_set("song", loved, "rating", 10)
    mpd.sticker_set("song", liked, "rating", "lots")
    with listening("--play") as session:
        until(lambda: mpd.status()["state"] == "play")
        session.expect(f"like {loved}", f"start {mpd.currentsong()['file']} ours")
        mpd.sticker_set("song", liked, "like", 2)
        session.expect(f"like {liked}")
        mpd.sticker_set("song", hated, "rating", 2)
        session.expect(f"dislike {hated}")
        mpd.sticker_set("song", loved, "rating", 6)
        session.expect(f"unrate {loved}")
        mpd.sticker_delete("song", hated, "rating")
        session.expect(f"unrate {hated}")
        unwanted = session.picks()[1]["file"]
        mpd.sticker_set("song", unwanted, "like", 0)
        until(lambda: unwanted not in files(session.picks()))


def test_the_catalogue_follows_the_library_whatever_is_in_it(api, mpd, music, listening):
    untagged, odd = "New/07 no tags.flac", 'New/"Odd" \\ 50% #1? \x1b[31m/' + "/".join(["ü" * 100] * 6) + ".flac"
    with listening() as session:
        write_song(music / untagged)
        tags = [("ARTIST", "A"), ("ARTIST", "B"), ("TITLE", "t" * 2000), ("GENRE", "Dub; Ska"), ("DATE", "soon")]
        write_song(music / odd, tags=[*tags, ("TRACKNUMBER", "9" * 9)])
        mpd.update()
        session.connector.await_line("sent 2, retired 0")
        assert len(session.connector.lines("1 of the tracks have no artist, such as 07 no tags")) == 1
        mpd.put_on(odd)
        [started] = await_events(api.cluster, session.name, 1)
        held = entry(api, started["track"]).body
        assert (held["artists"], held["tags"], held["path"]) == (["A", "B"], ["Dub", "Ska", "library:mpd"], odd)
        mpd.clear()
        for file in (untagged, odd):
            (music / file).unlink()
        mpd.update()
        session.connector.await_line("sent 0, retired 2")
        until(lambda: entry(api, untagged).status == 404)


def test_a_library_is_read_in_pages(mpd, monkeypatch):
    monkeypatch.setattr(mpd_server, "PAGE", 7)
    with mpd_server.Server(MpdSettings(mpd.address)).connected() as client:
        read = [file for file, _ in mpd_server.read_library(client)]
    assert sorted(read) == sorted(song["file"] for song in mpd.listall() if "file" in song)
    assert len(read) == 8 * sum(map(len, GENRES.values())) + len(SHORT)


def test_only_what_mpd_can_play_is_picked(api, mpd, listening):
    elsewhere = [
        {"track": f"spotify:{n}", "artist": "Dusk Trio", "title": f"B{n}", "tags": ["Jazz"]} for n in range(99)
    ]
    assert api("POST", "/v1/tracks", elsewhere).status == 202
    until(lambda: entry(api, "spotify:98").status == 200)
    with listening() as session:
        mpd.put_on(SEED)
        assert {song["genre"] for song in session.picks()} == {"Jazz"}


def test_a_stream_gets_one_line_and_no_events(mpd, music, listening):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=music)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        with listening() as session:
            mpd.put_on(f"http://127.0.0.1:{web.server_port}/{quote(SEED)}", own := file_of("Forge", 1))
            session.connector.await_line("a stream")
            mpd.next()
            session.expect(f"start {own}")
            assert len(session.connector.lines("a stream")) == 1
        web.shutdown()


def test_it_outlives_restarts_of_mpd_and_of_itself(mpd, listening):
    with listening() as session:
        mpd.put_on(first := file_of("Forge", 1))
        session.picks()
        mpd.put_on(SEED, own := file_of("Forge", 2))  # so that ids differ after the restart
        session.expect(f"start {first} chosen", f"skip {first} chosen", f"start {SEED} chosen")
        until(lambda: session.picks(own=1)[0]["genre"] == "Jazz")
        mpd.child.stop(30)
        session.connector.await_line("cannot follow MPD")
        mpd.start()
        session.connector.await_line("can follow MPD again")
        session.connector.child.stop(0)
        session.connector.start()
        session.connector.await_line("following MPD")
        picks = session.picks(own=1)
        mpd.next()
        session.expect(f"skip {SEED} chosen", f"start {own}")
        session.picks(picks)  # they are still known to be ours
        session.connector.child.stop(0)
        mpd.next()
        session.connector.start()
        session.expect(f"stop {own}", f"start {mpd.currentsong()['file']} ours")


def test_a_worker_that_hangs_holds_up_no_look_at_mpd(api, mpd, listening):
    with listening() as session:
        mpd.put_on(SEED)
        picks = files(session.picks())
        os.kill(api.child.pid, signal.SIGSTOP)
        try:
            for count in range(1, 7):
                until(mpd.upcoming, 20)
                mpd.next()
                session.connector.await_line("skip: ", count)
        finally:
            os.kill(api.child.pid, signal.SIGCONT)
        events = await_events(api.cluster, session.name, 13)
    assert [each["track"] for each in events if each["type"] == "skip"][:4] == [SEED, *picks]


def test_a_wrong_password_or_token_gets_one_line(api, music, tmp_path):
    with Mpd(tmp_path, music, "open sesame") as mpd:
        with Session(api, mpd, tmp_path, SKIPWISE_MPD_PASSWORD="hunter2").connector as connector:
            assert "incorrect password; check SKIPWISE_MPD_PASSWORD" in connector.await_line("cannot follow MPD")
            assert len(connector.lines("")) == 1 and not connector.lines("hunter2")
        session = Session(api, mpd, tmp_path, SKIPWISE_MPD_PASSWORD="open sesame", SKIPWISE_TOKEN="x" * 20)
        with session.connector as connector:
            mpd.put_on(SEED)
            connector.await_line("Skipwise needs a valid token")
            assert events_of(api.cluster, session.name) == []


@pytest.mark.parametrize("reply", [b"OK MPD 0.23.5\nvolume: 1\nsta", b"HTTP/1.1 400 Bad\r\n\r\n", b"OK MPD 1\n\xff\n"])
def test_a_reply_that_is_cut_short_or_foreign_gets_one_line(api, tmp_path, reply):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with Connector(tmp_path, "mpd", "--mpd", f"127.0.0.1:{server.getsockname()[1]}", "--url", api.url) as connector:
            for _ in range(3):
                with server.accept()[0] as client:
                    client.sendall(reply)
                    client.shutdown(socket.SHUT_WR)
                    while client.recv(1000):
                        pass
            assert len(connector.lines("")) == len(connector.lines("cannot follow MPD")) == 1


def test_a_second_connector_is_refused(api, mpd, tmp_path, listening):
    with listening() as session:
        words = "--mpd", mpd.address, "--url", api.url, "--listener", session.name
        second = finish(start("connect", "mpd", *words, "--state-dir", tmp_path / "skipwise"))
    assert (second.returncode, second.stderr.count("\n")) == (1, 1) and "running already" in second.stderr


@pytest.mark.parametrize("mode", ["consume", "random"])
def test_the_radio_goes_on_in_other_modes(api, mpd, listening, mode):
    def waiting():
        return {song["id"] for song in mpd.playlistinfo()} - played

    with listening() as session:
        getattr(mpd, mode)(1)
        mpd.put_on(SEED)
        played, before = set(), set()
        for count in range(1, 6):
            played.add(mpd.status()["songid"])
            before = until(lambda: len(now := waiting()) == 3 and now.isdisjoint(before) and now)  # noqa: B023
            mpd.next()
            session.connector.await_line("skip: ", count)
        events = await_events(api.cluster, session.name, 11)
    assert [each["type"] for each in events] == ["start", *["skip", "start"] * 5]
    assert all("recommendation" in each and "chosen" not in each for each in events[2:])


def test_a_skip_over_a_file_that_cannot_be_played_is_no_choice(mpd, music, listening):
    first, broken, after = "Broken/long.flac", "Broken/gone.flac", file_of("Forge", 1)
    write_song(music / first, 900)  # more than MPD's buffer holds, or it may give this one up for the next one's fault
    write_song(music / broken)
    mpd.update()
    until(lambda: mpd.find("file", broken) and "updating_db" not in mpd.status())
    (music / broken).unlink()
    with listening() as session:
        mpd.put_on(first, broken, after)
        session.expect(f"start {first} chosen")
        with suppress(CommandError):
            mpd.next()
        session.expect(f"skip {first} chosen", f"start {after}")
    (music / first).unlink()
