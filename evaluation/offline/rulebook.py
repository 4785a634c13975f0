"""What the core's rules and filters read of a log, gathered once for all baselines."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...models.candidates.feedback import QUICK
from ...models.candidates.filters import Stated, allowed, pack_filters
from ...models.catalogue.postings import Postings
from ...models.catalogue.tracks import Catalogue
from ...models.kernels import Rows
from ...models.listeners.history import FINISHED, FULL
from ...models.listeners.preferences import NONE, Blocks, FilterKeys
from ...models.steps.open_starts import USUAL_DURATION_MS
from ...schemas.settings import Rules
from ...schemas.wire import Track
from ...streams.logs import Log
from .history import History


class Tracks(NamedTuple):
    """The catalogue. Baselines number tracks as the history does, and all else here goes by `rows`."""

    rows: np.ndarray
    table: Rows
    credits: Postings
    versions: np.ndarray  # [row]: the next row with the same `song` key, in a ring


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
    row: np.ndarray  # of the track
    liked: np.ndarray


class Rulebook:
    def __init__(self, log: Log, history: History, rules: Rules) -> None:
        self.rules, self._catalogue = rules, Catalogue(rules)
        for track in log.tracks:
            self._catalogue.put(track)
        self._rows = np.array([self._catalogue.adopt(Track(name)) for name in history.names], np.int32)
        self._describe(log.events)

        h, share = history, self._shares(log, history)
        ours = np.zeros(len(h.at), bool)
        if "recommendation" in log.events.columns:
            ours = log.events["recommendation"].is_not_null().to_numpy()[h.row]
        rejected, quick = (h.skipped & (share < limit * FULL) for limit in (FINISHED, QUICK))
        self.events = Events(h.listener, h.track, h.at, h.previous, h.ordinal, rejected, quick, ours)

        firsts = h.row[np.unique(h.listener, return_index=True)[1]]
        numbers = {name: number for number, name in enumerate(log.events["listener"].gather(firsts))}
        self.ratings = self._ratings(log, history, numbers)
        catalogue = self._catalogue
        table = catalogue.table[: len(catalogue)]
        self.tracks = Tracks(self._rows, table, catalogue.by_artist.view, _rings(table["song"]))
        profiles = {numbers[each.listener]: FilterKeys.of(each) for each in log.listeners if each.listener in numbers}
        self._filters = {
            listener: pack_filters(Stated(catalogue, keys, NONE.filters, [Blocks(keys.blocked)]))
            for listener, keys in profiles.items()
            if keys is not NONE.filters
        }
        self._settings = pack_filters(
            Stated(catalogue, NONE.filters, NONE.filters, [Blocks([*catalogue.blocked_tracks])])
        )

    def filtered(self, events: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        """`ranked`, with -1 for each track that the settings or the filters of the listener's profile bar."""
        listeners = self.events.listener[events]
        for listener in self._filters.keys() & set(listeners.tolist()):
            ranked[listeners == listener] = self._passing(self._filters[listener], ranked[listeners == listener])
        return self._passing(self._settings, ranked) if self.rules.blocked_tracks else ranked

    def _passing(self, filters: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        catalogue = self._catalogue
        known = self.tracks.table, self.tracks.credits, catalogue.artist_rows.all_keys, catalogue.tags.index.view
        return np.where(allowed(*known, filters, self._rows[ranked].ravel()).reshape(ranked.shape), ranked, -1)

    def _describe(self, events: pl.DataFrame) -> None:
        """Gives the catalogue what the log says of each track."""
        facts = pl.col(
            name for name in ("artist", "title", "duration_ms", "artists", "album") if name in events.columns
        )
        for row in events.group_by("track", maintain_order=True).agg(facts.drop_nulls().first()).iter_rows(named=True):
            self._catalogue.adopt(Track(**row))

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
        rated = log.events.with_row_index("row").filter(pl.col("type").is_in(["like", "dislike", "unrate"]))
        return Ratings(
            before=history.row.searchsorted(rated["row"].to_numpy().astype(np.int32)),
            listener=np.array([listeners.get(name, -1) for name in rated["listener"]], np.int32),
            row=np.array([self._catalogue.rows[name] for name in rated["track"]], np.int32),
            liked=(rated["type"] != "dislike").to_numpy().copy(),  # either of the others lifts a dislike
        )


def _rings(songs: np.ndarray) -> np.ndarray:
    order = np.argsort(songs, kind="stable")
    ordered, following = songs[order], np.empty(len(songs), np.int32)
    is_last = np.append(ordered[1:] != ordered[:-1], True)
    following[order] = np.where(is_last, order[np.searchsorted(ordered, ordered)], np.roll(order, -1))
    return following
