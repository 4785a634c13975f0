"""A real Supysonic, and a mock for what only Navidrome does, with a real worker behind the connector."""

import json
import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from commands import until
from music_servers import GENRES, Connector, await_events, events_of, write_song
from navidrome import PASSWORD, Navidrome, song
from serving import event, of

from skipwise.players.faults import Fault
from skipwise.players.subsonic import server as subsonic_server
from skipwise.schemas.players import Subsonic
from skipwise.streams.broker import free_port
from skipwise.streams.child import Child

DISCOVERIES = "Skipwise discoveries"


class Supysonic:
    def __init__(self, folder, music):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        (folder / "supysonic.conf").write_text(
            f"[base]\ndatabase_uri = sqlite:///{folder}/db\n[webapp]\ncache_dir = {folder}/cache\n"
            f"[daemon]\nsocket = {folder}/daemon\n"
        )
        env = os.environ | {"HOME": str(folder)}
        for words in (
            ["user", "add", "ana", "--password", PASSWORD],
            ["folder", "add", "music", music],
            ["folder", "scan", "--foreground"],
        ):
            subprocess.run([sys.executable, "-m", "supysonic.cli", *words], cwd=folder, env=env, check=True)
        serve = [sys.executable, "-m", "waitress", f"--listen=127.0.0.1:{port}", "--call"]
        self.child = Child(["env", "-C", folder, *serve, "supysonic.web:create_application"], folder / "log", env)
        until(lambda: "Serving on" in self.child.output() or not self.child.running)

    def __call__(self, method, **parameters):
        query = urlencode({"u": "ana", "p": PASSWORD, "c": "test", "f": "json"} | parameters, doseq=True)
        with urlopen(f"{self.url}/rest/{method}.view?{query}") as response:
            reply = json.load(response)["subsonic-response"]
        assert reply["status"] == "ok", reply
        return reply

    def playlists(self):
        """By id, with their songs."""
        listed = self("getPlaylists")["playlists"].get("playlist", [])
        return {each["id"]: {"entry": []} | self("getPlaylist", id=each["id"])["playlist"] for each in listed}


@pytest.fixture(scope="module")
def supysonic(tmp_path_factory, music):
    write_song(music / "no tags.flac")
    server = Supysonic(tmp_path_factory.mktemp("supysonic"), music)
    yield server
    server.child.stop(0)


@pytest.fixture
def navidrome():
    with Navidrome() as server:
        yield server


@pytest.fixture
def listener():
    return uuid.uuid4().hex[:8]


@pytest.fixture
def connect(api, tmp_path, listener):
    def connector(server, *flags, password=PASSWORD):
        words = ["--server", server.url, "--user", "ana", "--url", api.url, "--listener", listener]
        words += ["--poll-seconds", "0.1", "--library-name", type(server).__name__]
        secrets = {"SKIPWISE_TOKEN": api.token_for(listener), "SKIPWISE_SUBSONIC_PASSWORD": password}
        return Connector(tmp_path, "subsonic", *words, *flags, **secrets)

    return connector


def told(events):
    return [f"{each['type']} {each['track']}" for each in events]


def test_supysonic_gets_its_playlists_and_keeps_the_users_own(api, supysonic, connect, listener):
    songs = supysonic("search3", query="", songCount=500)["searchResult3"]["song"]
    by_artist = {
        name: [each["id"] for each in songs if each["artist"] == name] for name in {s["artist"] for s in songs}
    }
    supysonic("createPlaylist", name=DISCOVERIES, songId=by_artist["Forge"])
    [(own, untouched)] = supysonic.playlists().items()
    supysonic("star", id=(starred := by_artist["Dusk Trio"][0]))
    supysonic("setRating", id=(hated := by_artist["Larkspur"][0]), rating=1)
    heard, now = [], datetime.now(UTC)
    for day, genre in enumerate(["Jazz", "Metal"] * 3):  # as a scrobbler would send them
        for place, key in enumerate(key for name in GENRES[genre] for key in by_artist[name][:4]):
            heard.append(event(listener, key, at=now - timedelta(days=9 - day, minutes=-2 * place)))
    assert api("POST", "/v1/events", heard).status == 202
    api.get(f"{of(listener)}/next?after={heard[-1]['id']}")
    with connect(supysonic) as connector:
        ratings = await_events(api.cluster, listener, len(heard) + 2)[len(heard) :]
        assert sorted(told(ratings)) == [f"dislike {hated}", f"like {starred}"]
        assert connector.lines("1 of the tracks have no artist")

        def ours():
            found = {each["name"]: each for key, each in supysonic.playlists().items() if key != own}
            return len(found) >= 3 and all(each["entry"] for each in found.values()) and found

        supysonic("unstar", id=starred)
        connector.await_line("unrate: Dusk Trio")
        playlists = until(ours)
        mixes = {name.partition(": ")[2]: each["entry"] for name, each in playlists.items() if name != DISCOVERIES}
        assert mixes.keys() == {"Jazz", "Metal"}
        assert all(sum(each.get("genre") == genre for each in mix) >= 20 for genre, mix in mixes.items())
        unwanted = playlists[DISCOVERIES]["entry"][0]["id"]
        supysonic("setRating", id=unwanted, rating=1)
        until(
            lambda: (
                unwanted not in [each["id"] for each in supysonic.playlists()[playlists[DISCOVERIES]["id"]]["entry"]]
            )
        )
        discoveries = {each["id"] for each in until(ours)[DISCOVERIES]["entry"]}
        assert len(discoveries) >= 20 and discoveries.isdisjoint({hated, *(each["track"] for each in heard)})
        with urlopen(
            f"{supysonic.url}/rest/stream.view?" + urlencode({"u": "ana", "p": PASSWORD, "c": "t", "id": hated})
        ):
            connector.await_line("this server gives no positions")
    assert (supysonic.playlists()[own]["name"], supysonic.playlists()[own].get("comment")) == (DISCOVERIES, None)
    assert [each["id"] for each in supysonic.playlists()[own]["entry"]] == [each["id"] for each in untouched["entry"]]


def test_the_password_itself_goes_to_another_machine_only_when_allowed(supysonic, monkeypatch):
    monkeypatch.setattr(subsonic_server, "is_private", lambda url: False)
    monkeypatch.setattr(subsonic_server, "PAGE", 40)
    settings = Subsonic(supysonic.url, "ana", PASSWORD)
    with pytest.raises(Fault, match="needs the password itself: use https:// in --server or"):
        subsonic_server.Server(settings, cleartext=False).songs()
    assert len(subsonic_server.Server(settings, cleartext=True).songs()) == 97


@pytest.mark.parametrize("server", ["supysonic", "navidrome"])
def test_a_wrong_password_gets_one_line(request, connect, server):
    with connect(request.getfixturevalue(server), password="hunter2") as connector:
        connector.await_line("refuses the login: check --user and SKIPWISE_SUBSONIC_PASSWORD")
        assert len(connector.lines("")) == 1 and not connector.lines("hunter2")


def test_navidromes_positions_become_plays_skips_and_seeks(api, navidrome, connect, listener):
    with connect(navidrome):
        navidrome.report("nd-F1", user="ben", player="kitchen")
        navidrome.report("nd-B1", "starting")
        navidrome.report("nd-B1", "paused", 1)
        navidrome.report("nd-B1", "playing", 1)
        navidrome.report("nd-B1", "playing", 195)
        navidrome.report("nd-B2")
        navidrome.report("nd-F2", user="ben", player="kitchen")  # which changes the place of ana's entry
        navidrome.report("nd-B3")
        navidrome.report("nd-B3", "paused")
        navidrome.report("nd-C1", player="desk")
        navidrome.report("nd-C1", "stopped", player="desk")
        navidrome.report("nd-B3", "stopped")
        events = await_events(api.cluster, listener, 9)
    assert told(events) == [
        *("start nd-B1", "touch nd-B1", "play nd-B1", "start nd-B2", "skip nd-B2", "start nd-B3"),
        *("start nd-C1", "stop nd-C1", "stop nd-B3"),
    ]
    assert [each["track"] for each in events if each.get("chosen")] == ["nd-B1", "nd-B1"]


def test_navidromes_credits_stars_and_odd_songs_are_read(api, navidrome, connect, listener):
    artists = [{"name": "Ann"}, {"name": "Bo"}]
    odd = [
        song(
            "duet", "Ann & Bo", "Two", "Pop", artists=artists, explicitStatus="explicit", moods=["Calm"], userRating=5
        ),
        song(7, "[Unknown Artist]", 1999, "", duration=0, starred="2020-02-03T04:05:06.123456789Z"),
        {"title": "a song with no id"},
    ]
    navidrome.songs |= dict(enumerate(odd))
    with connect(navidrome) as connector:
        events = await_events(api.cluster, listener, 2)
        connector.await_line("wrote ")
        assert len(connector.lines("an entry of search3 is left out")) == 1
    assert told(events) == ["like 7", "like duet"] and events[0]["at"].startswith("2020-02-03T04:05:06")
    duet, untagged = api.get("/v1/tracks/duet"), api.get("/v1/tracks/7")
    assert (duet["artist"], duet["artists"]) == ("Ann & Bo", ["Ann", "Bo"])
    assert duet["tags"] == ["Pop", "Calm", "explicit", "library:Navidrome"]
    assert (untagged["title"], untagged.get("artist")) == ("1999", None)


@pytest.mark.parametrize(
    ("garble", "line"),
    [(lambda body: body[:20], "was cut short"), (lambda body: b"<" * len(body), "is not Subsonic's JSON")],
)
def test_a_bad_reply_gets_one_line_and_the_connector_goes_on(api, navidrome, connect, listener, garble, line):
    navidrome.garble = garble
    with connect(navidrome) as connector:
        until(lambda: len(navidrome.calls) >= 3)
        assert len(connector.lines("")) == len(connector.lines(line)) == 1
        navidrome.garble = None
        connector.await_line("can read the library again")
        navidrome.report("nd-B1")
        assert told(await_events(api.cluster, listener, 1)) == ["start nd-B1"]


def test_only_a_playlist_with_its_own_mark_is_changed(api, navidrome, connect, listener, tmp_path):
    with connect(navidrome, "--no-follow", "--mixes", "0") as connector:
        connector.await_line("wrote ")
    [made] = navidrome.playlists.values()
    others = {"copy": made | {"id": "copy", "songs": []}, "bens": made | {"id": "bens", "owner": "ben", "songs": []}}
    navidrome.playlists = json.loads(json.dumps(others | navidrome.playlists))
    for file in (tmp_path / "skipwise").iterdir():  # the mark is enough to find ours again
        file.unlink()
    with connect(navidrome, "--no-follow", "--mixes", "0") as connector:
        connector.await_line("wrote ")
        assert navidrome.playlists.keys() == {*others, made["id"]}
        kept = navidrome.playlists[made["id"]] = made | {"comment": ""}
        others[made["id"]] = dict(kept)
        navidrome.songs[made["songs"][0]]["userRating"] = 1
        connector.await_line("wrote ", 2)
    assert len(navidrome.playlists) == 4 and others.items() <= navidrome.playlists.items()
    assert "getNowPlaying" not in navidrome.calls and len(events_of(api.cluster, listener)) == 1
