"""What the core's rules and filters read of a log, gathered once for all baselines."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...models.candidates.feedback import QUICK
from ...models.catalogue.table import label_key
from ...models.catalogue.tracks import Catalogue
from ...models.listeners.history import FINISHED, FULL
from ...models.listeners.preferences import NONE, FilterKeys
from ...models.steps.sessions import USUAL_DURATION_MS
from ...schemas.settings import Rules
from ...schemas.wire import Track
from ...streams.logs import Log
from .history import History


class Tracks(NamedTuple):
    artist: np.ndarray  # 0 if unknown
    offered: np.ndarray
    released: np.ndarray  # milliseconds; the least int64 if it has no date


class Events(NamedTuple):
    listener: np.ndarray
    track: np.ndarray
    at: np.ndarray
    previous: np.ndarray
    ordinal: np.ndarray
    rejected: np.ndarray  # skipped, and not just before its end
    quick: np.ndarray  # skipped early enough to count against its artist
    ours: np.ndarray  # it came from a served list


class Ratings(NamedTuple):
    """Likes and dislikes, in time order."""

    before: np.ndarray  # the history's next event
    listener: np.ndarray  # -1 for one who has no event there
    track: np.ndarray  # likewise
    artist: np.ndarray
    liked: np.ndarray


class Rulebook:
    def __init__(self, log: Log, history: History, rules: Rules) -> None:
        self.rules, self._catalogue = rules, Catalogue(rules)
        for track in log.tracks:
            self._catalogue.put(track)
        self._rows = np.array(
            [self._catalogue.adopt(Track(*n)) for n in zip(history.names, history.artists, strict=True)], int
        )
        table = self._catalogue.table[self._rows]
        released = np.where(table["dated"], table["released"], np.iinfo(np.int64).min)
        self.tracks = Tracks(table["artist_row"].copy(), table["offered"].copy(), released)

        h, share = history, self._shares(log, history)
        ours = np.zeros(len(h.at), bool)
        if "recommendation" in log.events.columns:
            ours = log.events["recommendation"].is_not_null().to_numpy()[h.row]
        rejected, quick = (h.skipped & (share < limit * FULL) for limit in (FINISHED, QUICK))
        self.events = Events(h.listener, h.track, h.at, h.previous, h.ordinal, rejected, quick, ours)

        firsts = h.row[np.unique(h.listener, return_index=True)[1]]
        numbers = {name: number for number, name in enumerate(log.events["listener"].gather(firsts))}
        self.ratings = self._ratings(log, history, numbers)
        filters = {numbers[each.listener]: FilterKeys.of(each) for each in log.listeners if each.listener in numbers}
        self._filters = {listener: keys for listener, keys in filters.items() if keys != NONE.filters}
        self._keys, self._artists = table["key"], table["artist"]
        self._tags: dict[int, list[int]] = {}  # by tag: the tracks that have it
        for number, row in enumerate(self._rows.tolist() if self._filters else ()):
            for tag in self._catalogue.tags.of(row):
                self._tags.setdefault(label_key(tag), []).append(number)

    def filtered(self, events: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        """`ranked`, with -1 for each track that the filters of the listener's profile bar."""
        listeners = self.events.listener[events]
        for listener in self._filters.keys() & set(listeners.tolist()):
            filters, tracks = self._filters[listener], ranked[listeners == listener]
            barred = np.isin(self._keys[tracks], filters.blocked) | np.isin(-self._artists[tracks], filters.blocked)
            for tags, required in ((filters.required_tags, True), (filters.excluded_tags, False)):
                for tag in tags:
                    barred |= np.isin(tracks, self._tags.get(tag, []), invert=required)
            ranked[listeners == listener] = np.where(barred, -1, tracks)
        return ranked

    def _shares(self, log: Log, history: History) -> np.ndarray:
        """How much of each event's track was played, as the sessions step reckons it."""
        played, stated = (
            log.events[name].fill_null(0).to_numpy()[history.row] for name in ("played_ms", "duration_ms")
        )
        listed = np.array([self._catalogue.duration_ms(row) for row in self._rows.tolist()], np.int64)
        at_debut = stated[np.unique(history.track, return_index=True)[1]]
        duration = np.where(stated > 0, stated, np.where(listed > 0, listed, at_debut)[history.track])
        share = FULL * played.astype(np.int64) // np.where(duration > 0, duration, USUAL_DURATION_MS)
        return np.minimum(share, np.where(duration > 0, FULL, FULL * 3 // 4))

    def _ratings(self, log: Log, history: History, listeners: dict[str, int]) -> Ratings:
        rated = log.events.with_row_index("row").filter(pl.col("type").is_in(["like", "dislike"]))
        tracks = {name: number for number, name in enumerate(history.names)}
        rows = [self._catalogue.adopt(Track(*names)) for names in rated.select("track", "artist").iter_rows()]
        return Ratings(
            before=history.row.searchsorted(rated["row"].to_numpy().astype(np.int32)),
            listener=np.array([listeners.get(name, -1) for name in rated["listener"]], np.int32),
            track=np.array([tracks.get(name, -1) for name in rated["track"]], np.int32),
            artist=self._catalogue.table["artist_row"][rows],
            liked=(rated["type"] == "like").to_numpy().copy(),
        )
