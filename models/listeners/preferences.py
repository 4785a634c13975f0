"""What a listener has said outright: their likes and dislikes, and the filters of their profile."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from ...schemas.internal import pack, unpack
from ...schemas.wire import Filters, Listener
from ..catalogue.table import label_key
from ..rows import key_of
from .cache import ListenerCache, ListenerWrites, Load, Writes, table_key

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue

MAX_LIKES, MAX_DISLIKES = 1000, 20_000  # past these, the oldest go
MAX_UNRATED = 1000


class Rating(msgspec.Struct, array_like=True, gc=False):
    liked: bool
    at: int  # event time, in milliseconds
    serial: int  # how many entries the listener's history has before it, dropped ones too


class FilterKeys(msgspec.Struct, array_like=True, frozen=True):
    blocked: list[int] = []  # tracks and, negated, artists
    required_tags: list[int] = []
    excluded_tags: list[int] = []
    any_tags: list[int] = []
    min_duration_ms: int | None = None
    max_duration_ms: int | None = None

    @classmethod
    def of(cls, filters: Listener | Filters) -> "FilterKeys":
        artists = (-key for key in map(label_key, filters.blocked_artists) if key)
        tags = ([*map(label_key, names)] for names in (filters.require_tags, filters.exclude_tags, filters.any_tags))
        blocked, (required, excluded, some) = [*map(key_of, filters.blocked_tracks), *artists], tags
        keys = cls(blocked, required, excluded, some, filters.min_duration_ms, filters.max_duration_ms)
        return NONE.filters if keys == NONE.filters else keys

    def blocking(self, keys: list[int]) -> "FilterKeys":
        return msgspec.structs.replace(self, blocked=self.blocked + keys)


class Blocks:
    """Blocked tracks and artists as the filters take them. A listener may have thousands, so they are kept so."""

    def __init__(self, keys: Sequence[int]) -> None:
        """The keys are as in `FilterKeys.blocked`."""
        blocked = np.array(keys, np.int64)
        self.artists, self._tracks = np.sort(-blocked[blocked < 0]), blocked[blocked > 0]
        self._songs, self._as_of = self._tracks[:0], (-1, -1)

    def songs(self, catalogue: "Catalogue") -> np.ndarray:
        """For each track that the catalogue has, the high half of its `song` above its row; sorted."""
        changed, found = self._as_of
        incomplete = len(self._songs) < len(self._tracks)
        if len(self._tracks) and (
            changed != catalogue.songs_changed or (incomplete and found != catalogue.songs_found)
        ):
            self._as_of = catalogue.songs_changed, catalogue.songs_found
            rows = catalogue.track_rows.find_all(self._tracks)
            rows = rows[(rows >= 0) & (catalogue.table["named"][rows] > 0)]
            self._songs = np.sort(catalogue.table["song"][rows] >> 32 << 32 | rows)
        return self._songs


class Preferences(msgspec.Struct, array_like=True, dict=True):
    filters: FilterKeys = msgspec.field(default_factory=FilterKeys)
    ratings: dict[int, Rating] = {}  # by track key, in the order of time
    unrated: dict[int, int] = {}  # by track key, when a rating was last taken back
    artists: list[int] = []  # the keys of those that their profile names

    @cached_property
    def blocks(self) -> Blocks:
        """Those of the profile, and the dislikes. `PreferenceStore.edit` drops it."""
        return Blocks(self.filters.blocked + [key for key, rating in self.ratings.items() if not rating.liked])

    @cached_property
    def _counts(self) -> Counter[bool]:
        """Of the ratings, by `liked`."""
        return Counter(rating.liked for rating in self.ratings.values())

    def drop_blocks(self) -> None:
        with suppress(AttributeError):
            del self.blocks

    def rate(self, track: int, rating: Rating) -> None:
        """Of a track's likes, dislikes and unrates the latest in event time holds, in whatever order they arrive."""
        if not self._clear(track, rating.at):
            return
        self._counts[rating.liked] += 1
        latest = next(reversed(self.ratings.values()), rating)
        self.ratings[track] = rating
        if rating.at < latest.at:
            self.ratings = dict(sorted(self.ratings.items(), key=lambda item: item[1].at))
        while self._counts[rating.liked] > (MAX_LIKES if rating.liked else MAX_DISLIKES):
            del self.ratings[next(key for key, other in self.ratings.items() if other.liked == rating.liked)]
            self._counts[rating.liked] -= 1

    def unrate(self, track: int, at: int) -> None:
        if self._clear(track, at):
            self.unrated[track] = at
            if len(self.unrated) > MAX_UNRATED:
                del self.unrated[next(iter(self.unrated))]

    def _clear(self, track: int, at: int) -> bool:
        """Removes what the listener has said of a track, unless they said it after `at`."""
        known = self.ratings.get(track)
        if at < (known.at if known else self.unrated.get(track, 0)):
            return False
        self.unrated.pop(track, None)
        if known:
            self._counts[known.liked] -= 1
            del self.ratings[track]
        return True


NONE = Preferences()  # shared by the many listeners who have stated none


class PreferenceStore:
    """One partition's. Each cached state is a list of one, so that NONE can be replaced by the first change."""

    def __init__(self, load: Load) -> None:
        self.cache = ListenerCache(load, self._read, self._write)
        self._load = load

    def get(self, listener: int) -> Preferences:
        return self.cache.get(listener)[0]

    def edit(self, listener: int) -> Preferences:
        state = self.cache.get(listener)
        state[0] = Preferences() if state[0] is NONE else state[0]
        state[0].drop_blocks()
        self.cache.changed(listener)
        return state[0]

    def forget(self, listener: int) -> None:
        self.cache.erase(listener, [table_key(listener, b"preferences")], [NONE])

    def changes(self) -> ListenerWrites:
        return self.cache.changes()

    def _read(self, listener: int) -> list[Preferences]:
        stored = self._load(table_key(listener, b"preferences"))
        return [NONE if stored is None else unpack(stored, Preferences)]

    def _write(self, listener: int, state: list[Preferences]) -> Writes:
        return {table_key(listener, b"preferences"): None if state[0] == NONE else pack(state[0])}
