"""Stands in for Navidrome 0.63, after `server/subsonic/` and `core/scrobbler/play_tracker.go` in its source.

As there: empty lists are left out of a reply, `playerId` is an entry's place in the list, lengths are whole seconds, a
playing track's position is estimated from its last report, and a playlist's songs are replaced without its name.
"""

import hashlib
import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from music_servers import GENRES, WORDS

PASSWORD = "säfe & sound"


def song(key, artist, title, genre, **more):
    names = {"artist": artist, "artists": [{"id": f"ar-{artist}", "name": artist}], "displayAlbumArtist": artist}
    tags = {"genre": genre, "genres": [{"name": genre}], "moods": [], "explicitStatus": ""}
    return {"id": key, "isDir": False, "title": title, "album": f"{artist} I", "duration": 200} | names | tags | more


class Navidrome(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/music"
        made = (
            song(f"nd-{artist[0]}{number}", artist, word, genre, track=number, year=1999)
            for genre, artists in GENRES.items()
            for artist in artists
            for number, word in enumerate(WORDS, 1)
        )
        self.songs = {each["id"]: each for each in made}
        self.playlists, self.sessions, self.calls = {}, {}, []
        self.garble = None  # a function that changes a reply's bytes after its length has been sent
        self.lock = threading.RLock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def report(self, key, state="playing", seconds=0, player="phone", user="ana"):
        """What a player sends to `reportPlayback`. Returns once two looks at it have been answered."""
        with self.lock:
            before, now = self.sessions.pop(player, None), time.time()
            start = before["start"] if before and before["key"] == key else now - seconds
            if state != "stopped":
                where = {"state": state, "ms": 1000 * seconds, "start": start, "at": now}
                self.sessions[player] = {"key": key, "user": user} | where
            looks = self.calls.count("getNowPlaying")
        deadline = time.monotonic() + 60
        while self.calls.count("getNowPlaying") < looks + 2:
            assert time.monotonic() < deadline, "nobody asks what is playing"
            time.sleep(0.02)

    def answer(self, name, given):
        one = {key: values[0] for key, values in given.items()}
        if one.get("t") != hashlib.md5((PASSWORD + one.get("s", "")).encode()).hexdigest() or one["u"] != "ana":
            return _failed(40, "Wrong username or password")
        with self.lock:
            self.calls.append(name)
            return getattr(self, name)(one, given)

    def search3(self, one, _):
        start = int(one.get("songOffset", 0))
        return {"searchResult3": _list("song", [*self.songs.values()][start : start + int(one.get("songCount", 20))])}

    def getStarred2(self, *_):
        return {"starred2": _list("song", [each for each in self.songs.values() if "starred" in each])}

    def getNowPlaying(self, *_):
        entries, now = [], time.time()
        for player, each in sorted(self.sessions.items(), key=lambda item: -item[1]["start"]):
            length = 1000 * self.songs[each["key"]]["duration"]
            position = each["ms"] + 1000 * (now - each["at"]) * (each["state"] == "playing")
            if position < length + 5000:
                who = {"username": each["user"], "playerId": len(entries) + 1, "playerName": player}
                where = {"state": each["state"], "positionMs": int(min(position, length)), "playbackRate": 1}
                entries.append(self.songs[each["key"]] | who | where | {"minutesAgo": int(now - each["start"]) // 60})
        return {"nowPlaying": _list("entry", entries)}

    def getPlaylists(self, *_):
        shown = [{key: value for key, value in each.items() if key != "songs"} for each in self.playlists.values()]
        return {"playlists": _list("playlist", shown)}

    def createPlaylist(self, one, given):
        key = one.get("playlistId") or uuid.uuid4().hex
        if "playlistId" not in one:
            self.playlists[key] = {"id": key, "name": one["name"], "owner": one["u"]}
        elif self.playlists[key]["owner"] != one["u"]:
            return _failed(50, "User is not authorized for the given operation")
        self.playlists[key]["songs"] = given.get("songId", [])
        return {"playlist": {"id": key, "name": self.playlists[key]["name"]}}

    def updatePlaylist(self, one, _):
        self.playlists[one["playlistId"]] |= {key: one[key] for key in ("name", "comment") if key in one}
        return {}

    def deletePlaylist(self, one, _):
        del self.playlists[one["id"]]
        return {}


def _list(name, items):
    return {name: items} if items else {}


def _failed(code, message):
    return {"status": "failed", "error": {"code": code, "message": message}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        given = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode(), keep_blank_values=True)
        reply = self.server.answer(self.path.removeprefix("/music/rest/").removesuffix(".view"), given)
        about = {"status": "ok", "version": "1.16.1", "type": "navidrome", "openSubsonic": True}
        body = json.dumps({"subsonic-response": about | reply}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write((self.server.garble or bytes)(body))

    def log_message(self, *_):
        pass
