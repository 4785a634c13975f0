"""Simulated listeners who play what they are recommended, skip what they dislike, and drift away.

>>> audience = Audience(World(seed=1))
>>> for _ in range(100):
...     for play in audience.step():
...         audience.hear(recommend(play.event))  # doctest: +SKIP
"""

import heapq
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple

from ...schemas.wire import Event, Recommendation
from .attention import AttentionModel, decay
from .world import ALBUM, World

START = datetime(2010, 1, 1, tzinfo=UTC)
STEP_SECONDS = 180
BREAK_HOURS = (1.5, 12.0)  # longer than the hour of silence that ends a session


class Play(NamedTuple):
    """An event, and the truth behind it that no recommender sees."""

    event: Event
    attentive: bool
    liked: bool
    relevance: float


@dataclass(slots=True)
class _State:
    random: Random
    events: int = 0
    left: int = 0  # tracks until the session ends
    streak: int = 0
    present: bool = True
    row: int = 0  # of the last track that the listener chose
    skipped: bool = False
    offer: Recommendation | None = None


class Audience:
    """The listeners of a world, over time. The same seed and the same recommendations give the same events.

    A listener plays the first track of the newest list that they have heard, once. With none at hand, or when
    attentive with chance `own_choice`, they put on music of their own: albums by artists they tend to like.
    """

    def __init__(
        self,
        world: World,
        seed: int = 0,
        attention: AttentionModel = decay,
        own_choice: float = 0.1,
        start: datetime = START,
        session_tracks: float = 40,  # on average
    ) -> None:
        self.world = world
        self._attention = attention
        self._own_choice = own_choice
        self._start = start
        self._session_tracks = session_tracks
        self._clock = 0.0
        self._states = [_State(Random(f"{seed} {listener.listener}")) for listener in world.listeners]
        self._due = sorted((state.random.uniform(0, 4 * 3600), row) for row, state in enumerate(self._states))

    def hear(self, recommendation: Recommendation) -> None:
        """Hands a list to its listener. Lists for anybody else are ignored."""
        row = self.world.listener_rows.get(recommendation.listener)
        if row is not None and recommendation.tracks:
            self._states[row].offer = recommendation

    def step(self) -> list[Play]:
        """The next three minutes in which anybody listens: at least one event, and at most one for each listener."""
        self._clock = max(self._clock + STEP_SECONDS, self._due[0][0])
        ready = []
        while self._due and self._due[0][0] <= self._clock:
            ready.append(heapq.heappop(self._due))
        return [self._play(row, second) for second, row in ready]

    def history(self, events: int) -> list[Event]:
        """A log of the listeners left to themselves, in time order."""
        log: list[Event] = []
        while len(log) < events:
            log.extend(play.event for play in self.step())
        return sorted(log, key=lambda event: event.at)[:events]

    def _play(self, row: int, second: float) -> Play:
        listener, state = self.world.listeners[row].listener, self._states[row]
        random = state.random
        opening = state.left == 0
        if opening:
            state.left = 2 + int(random.expovariate(1 / self._session_tracks))
            state.streak, state.present = 0, True
        state.present = random.random() < self._attention(state.streak, state.present)
        offer, state.offer = state.offer, None
        if offer is None or opening or (state.present and random.random() < self._own_choice):
            offer, state.row = None, self._choose(listener, state, opening)
        name = offer.tracks[0].track if offer else self.world.tracks[state.row].track
        track = self.world.tracks[self.world.track_rows[name]] if name in self.world.track_rows else None

        relevance = self.world.relevance(listener, name)
        liked = random.random() < relevance
        state.skipped = state.present and not liked
        duration = (track and track.duration_ms) or 1000 * STEP_SECONDS
        played = random.randrange(5_000, 60_000) if state.skipped else duration
        state.streak = 0 if state.skipped else state.streak + 1
        state.events += 1
        state.left -= 1
        pause = 0.0 if state.left else 3600 * random.uniform(*BREAK_HOURS)
        heapq.heappush(self._due, (second + played / 1000 + pause, row))
        event = Event(
            id=f"{listener}:{state.events}",
            listener=listener,
            track=name,
            type="skip" if state.skipped else "play",
            at=self._start + timedelta(seconds=round(second)),
            artist=track and track.artist,
            title=track and track.title,
            played_ms=played,
            duration_ms=duration,
            recommendation=offer and offer.id,
        )
        return Play(event, state.present, liked, relevance)

    def _choose(self, listener: str, state: _State, opening: bool) -> int:
        tracks, following = self.world.tracks, state.row + 1
        bored = state.skipped and state.random.random() < 0.5
        if not opening and not bored and following % ALBUM and following < len(tracks):
            return following
        browsed = [state.random.randrange(0, len(tracks), ALBUM) for _ in range(3)]
        return max(browsed, key=lambda row: self.world.relevance(listener, tracks[row].track))
