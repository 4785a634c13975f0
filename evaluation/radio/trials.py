"""Tries a recommender as a listener would: starts a track by hand and lets it play on, skips an artist, likes one."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

import polars as pl

from ...models.steps.loop import Loop
from ...schemas.wire import Event, EventType, Query, Recommendation
from .measures import AHEAD, SKIPS, Measures, measure

TRACK = timedelta(seconds=210)
LIKES = 5
LEAST_TRACKS = 3  # that a listener has had by an artist, for the artist to be a seed
_COLUMNS = ["listener", "at", "track", "artist", "type", "chosen"]


@dataclass
class Trials:
    """`loop` has learnt the log whose events are `log`. The trials come after its end, and teach it too."""

    loop: Loop
    log: pl.DataFrame
    random: Random
    played: list[Event] = field(default_factory=list)  # the days of listening
    _sent: int = 0

    def run(self, listeners: int, days: int, picks: int) -> tuple[Measures, Measures]:
        """What the busiest listeners did in the log, and what the recommender does for them."""
        names = pl.col("listener", "track", "artist", "type").cast(pl.String)
        log = self.log.with_columns(names).filter(pl.col("type").is_in(["play", "skip", "stop"]))
        log = (log if "chosen" in log.columns else log.with_columns(chosen=False)).select(_COLUMNS)
        busiest = log.group_by("listener").len().sort("len", "listener", descending=True)["listener"][:listeners]
        log = log.filter(pl.col("listener").is_in(busiest.implode()))
        known = {listener: _discographies(log.filter(listener=listener)) for listener in busiest}
        start = datetime.fromtimestamp(self.loop.latest / 1000, UTC).replace(hour=8, minute=0, second=0, microsecond=0)
        start += timedelta(days=2)
        seeds = {listener: self._draw(artists, LEAST_TRACKS, days) for listener, artists in known.items()}
        for day in range(days):
            for listener, artists in seeds.items():
                if day < len(artists):
                    self._listen(listener, self.random.choice(artists[day]), start + timedelta(days=day), picks)
        own = pl.DataFrame(
            [[getattr(event, name) for name in _COLUMNS] for event in self.played], log.schema, orient="row"
        )
        ours = measure(pl.concat([log.with_columns(scored=False), own.with_columns(scored=True)]))
        self._try_feedback(ours, known, start + timedelta(days=days), days)
        return measure(log.with_columns(scored=True)), ours

    def _try_feedback(self, ours: Measures, known: dict[str, list[list[str]]], start: datetime, days: int) -> None:
        skips, likes = [], []
        for listener, artists in known.items():
            for day, tracks in enumerate(self._draw(artists, SKIPS + 1, days)):
                skips.append(self._skip(listener, tracks, start + timedelta(days=day), named=day % 2 == 0))
            for day, tracks in enumerate(self._draw(artists, LIKES, days)):
                likes.append(self._like(f"{listener}, new {day}", tracks, start + timedelta(days=day)))
        if skips:
            places = [sum(theirs) for theirs in skips]
            ours.skipped_artist_first = sum(any(theirs[:1]) for theirs in skips) / len(skips)
            ours.skipped_artist_places, ours.skipped_artist_most = sum(places) / len(places), max(places)
        if likes:
            places = [sum(theirs) for theirs in likes]
            ours.liked_artist_places, ours.liked_artist_fewest = sum(places) / len(places), min(places)

    def _listen(self, listener: str, seed: str, at: datetime, picks: int) -> None:
        event = self._event(listener, seed, "play", at, chosen=True)
        for _ in range(picks + 1):
            self.played.append(event)
            [answer] = self.loop.feed([event]).recommendations()
            if not answer.tracks:
                return
            event = self._event(listener, answer.tracks[0].track, "play", event.at + TRACK, answer.id)

    def _skip(self, listener: str, tracks: list[str], at: datetime, named: bool) -> list[bool]:
        """With `named`, the skipped tracks count as our picks."""
        events = [
            self._event(listener, track, "skip", at + timedelta(seconds=3 * i), "earlier" if named else None)
            for i, track in enumerate(self.random.sample(tracks, SKIPS))
        ]
        return self._by_artist(self.loop.feed(events).recommendations()[-1], tracks[0])

    def _like(self, listener: str, tracks: list[str], at: datetime) -> list[bool]:
        self.loop.feed([self._event(listener, track, "like", at) for track in self.random.sample(tracks, LIKES)])
        return self._by_artist(self.loop.partition_of(listener).relevance.next(listener, Query(at=at)), tracks[0])

    def _by_artist(self, answer: Recommendation, track: str) -> list[bool]:
        describe = self.loop.catalogue.describe
        return [describe(pick.track).artist == describe(track).artist for pick in answer.tracks[:AHEAD]]

    def _draw(self, artists: list[list[str]], least: int, count: int) -> list[list[str]]:
        enough = [tracks for tracks in artists if len(tracks) >= least]
        return self.random.sample(enough, min(count, len(enough)))

    def _event(
        self, listener: str, track: str, kind: EventType, at: datetime, led_by: str | None = None, chosen: bool = False
    ) -> Event:
        self._sent += 1
        known, played_ms = self.loop.catalogue.describe(track), 3000 if kind == "skip" else None
        return Event(
            f"trial {self._sent}", listener, track, kind, at, known.artist, known.title, played_ms, None, led_by, chosen
        )


def _discographies(plays: pl.DataFrame) -> list[list[str]]:
    """The tracks that a listener has had, by artist."""
    tracks = plays.drop_nulls("artist").unique("track", keep="first", maintain_order=True)
    return tracks.group_by("artist", maintain_order=True).agg("track")["track"].to_list()
