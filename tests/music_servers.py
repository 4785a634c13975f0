"""Generated music, a real MPD that plays it, and connectors as users run them."""

import json
import os
import subprocess
from contextlib import contextmanager

import mpd
from commands import SKIPWISE, read, until
from serving import program

from skipwise.streams.broker import free_port
from skipwise.streams.child import Child
from skipwise.streams.topics import EVENTS

GENRES = {
    "Jazz": ["Blue Herons", "Café Müller", "Dusk Trio", "Eastside Five"],
    "Metal": ["Forge", "Granite Choir", "Hexbane", "Iron Orchard"],
    "Folk": ["Juniper Lane", "Kettle & Drum", "Larkspur", "Millpond"],
}
WORDS = ["Amber", "Bridges", "Cinders", "Driftwood", "Echoes", "Fables", "Glass", "Harbour"]
SECONDS = 90


def write_song(path, seconds=SECONDS, tags=()):
    """A silent FLAC file. `tags` are pairs, so that one may occur twice."""
    path.parent.mkdir(parents=True, exist_ok=True)
    comments = [word for name, value in tags for word in ("--add-comment", f"{name}={value}")]
    silence = ["-D", "-r", "8000", "-c", "1", "-n", "-b", "16", "--comment", "", *comments]
    subprocess.run([program("sox"), *silence, path, "trim", "0", str(seconds)], check=True)


def file_of(artist, number):
    genre = next(genre for genre, artists in GENRES.items() if artist in artists)
    return f"{genre}/{artist}/{number} {WORDS[number - 1]}.flac"


def write_library(folder):
    for genre, artists in GENRES.items():
        for artist in artists:
            for number, word in enumerate(WORDS, 1):
                tags = {"ARTIST": artist, "TITLE": word, "ALBUM": f"{artist} I", "GENRE": genre, "DATE": "1999-05-04"}
                write_song(folder / file_of(artist, number), tags=[*tags.items(), ("TRACKNUMBER", f"{number}/8")])
    return folder


class Mpd:
    """Its methods are the commands of python-mpd2, each on a connection of its own."""

    def __init__(self, folder, music, password=""):
        self.music, self.port, self._password = music, free_port(), password
        self.address, self._config = f"127.0.0.1:{self.port}", folder / "mpd.conf"
        files = "".join(f'{name}_file "{folder / name}"\n' for name in ("db", "state", "sticker"))
        self._config.write_text(
            f'music_directory "{music}"\n{files}bind_to_address "127.0.0.1"\nport "{self.port}"\n'
            'zeroconf_enabled "no"\naudio_output {\ntype "null"\nname "null"\nmixer_type "null"\n}\n'
            + (f'password "{password}@read,add,control,admin"\n' if password else "")
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.child.stop(0)

    def __getattr__(self, command):
        def call(*arguments):
            with self.connected() as client:
                return getattr(client, command)(*arguments)

        return call

    @contextmanager
    def connected(self):
        client = mpd.MPDClient()
        client.timeout = 30
        client.connect("127.0.0.1", self.port)
        try:
            if self._password:
                client.password(self._password)
            yield client
        finally:
            client.disconnect()

    def start(self):
        def scanned():
            assert self.child.running, self.child.output()
            try:
                return "updating_db" not in self.status()
            except ConnectionError:
                return False

        self.child = Child([program("mpd"), "--no-daemon", "--stderr", self._config], self._config.with_suffix(".log"))
        until(scanned)

    def upcoming(self):
        """The songs after the current one."""
        with self.connected() as client:
            client.command_list_ok_begin()
            client.status()
            client.playlistinfo()
            status, queue = client.command_list_end()
        return queue[int(status.get("song", -1)) + 1 :]

    def put_on(self, *files):
        """Replaces the queue and plays it, as one step."""
        with self.connected() as client:
            client.command_list_ok_begin()
            client.clear()
            for file in files:
                client.add(file)
            client.play(0)
            client.command_list_end()


class Connector:
    def __init__(self, folder, *words, **variables):
        self._command = [SKIPWISE, "connect", *map(str, words)]
        self._log, self._env = folder / "connector.log", os.environ | {"XDG_STATE_HOME": str(folder)} | variables

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        running = self.child.running
        self.child.stop(10)
        print(self._log.read_text())  # which pytest shows if the test fails
        assert failure or (running and self.child.wait() == 0 and "Traceback" not in self._log.read_text())

    def start(self):
        self.child = Child(self._command, self._log, self._env)

    def lines(self, text):
        assert self.child.running, self.child.output()
        return [line for line in self.child.output().splitlines() if text in line]

    def await_line(self, text, count=1):
        return until(lambda: len(found := self.lines(text)) >= count and found)[-1]


def events_of(cluster, listener):
    """As they are in Kafka, less copies."""
    events = (json.loads(record.value) for record in read(cluster, EVENTS))
    return list({each["id"]: each for each in events if each["listener"] == listener}.values())


def await_events(cluster, listener, count):
    return until(lambda: len(events := events_of(cluster, listener)) >= count and events)
