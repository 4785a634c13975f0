"""A small world for tests of the radio: five genres of six artists, and a listener who plays albums within a genre."""

import itertools
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from skipwise import Event, Recommender, Track

GENRES, ARTISTS, TRACKS = 5, 6, 12
START = datetime(2020, 1, 1, 18, tzinfo=UTC)
LENGTH = timedelta(seconds=200)


def artists_of(genre):
    return [f"g{genre}a{number}" for number in range(ARTISTS)]


def tracks_of(artist):
    return [f"{artist}/{number}" for number in range(TRACKS)]


def artist_of(track):
    return track.partition("/")[0]


def listed(answer):
    return [pick.track for pick in answer.tracks]


def by(artist, tracks):
    return sum(artist_of(track) == artist for track in tracks)


ALL_ARTISTS = [artist for genre in range(GENRES) for artist in artists_of(genre)]
ALL_TRACKS = [track for artist in ALL_ARTISTS for track in tracks_of(artist)]


def history(listener="ana", days=40, seed=0):
    """Each evening, parts of four albums of one genre. The first genre is the favourite."""
    random, events = Random(seed), []
    for day in range(days):
        genre = day % GENRES if day % 2 else 0
        artists = random.sample(artists_of(genre), 4)
        tracks = [track for artist in artists for track in tracks_of(artist)[random.randrange(6) :][:7]]
        for place, track in enumerate(tracks):
            at, kind = START + timedelta(days=day) + place * LENGTH, "skip" if random.random() < 0.1 else "play"
            events.append(Event(f"{day}.{place}", listener, track, kind, at, artist_of(track), f"Song {track[-1]}"))
    return events


@cache
def _learnt():
    recommender, folder = Recommender(batch_events=1000, explore=0), TemporaryDirectory()
    for track in ALL_TRACKS:
        recommender.put_track(Track(track, artist_of(track), duration_ms=200_000))
    for event in history():
        recommender.hear(event)
    recommender.save(Path(folder.name, "state"))
    return folder


class Player:
    """A recommender that has learnt `history()`, and a clock that runs as tracks play."""

    def __init__(self, **settings):
        self.recommender = Recommender.load(Path(_learnt().name, "state"), **settings)
        self.now, self._ids = START + timedelta(days=50), itertools.count()

    def send(self, track, kind="play", listener="ana", **fields):
        event = Event(f"sent {next(self._ids)}", listener, track, kind, self.now, **fields)
        self.now += timedelta(milliseconds=fields.get("played_ms", 200_000) * (kind in ("play", "skip")))
        return self.recommender.hear(event)

    def next(self, listener="ana", **query):
        return self.recommender.next(listener, **{"at": self.now} | query)

    def tomorrow(self):
        self.now = (self.now + timedelta(days=1)).replace(hour=8)

    def radio(self, seed, picks):
        """Starts a track by hand, and plays each first pick."""
        answer, played = self.send(seed, chosen=True), []
        for _ in range(picks):
            played.append(answer.tracks[0].track)
            answer = self.send(played[-1], recommendation=answer.id)
        return played
