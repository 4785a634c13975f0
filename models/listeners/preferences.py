"""What a listener has said outright: their likes and dislikes, and the filters of their profile."""

from itertools import islice

import msgspec

from ...schemas.internal import pack, unpack
from ...schemas.wire import Listener, Query
from ..catalogue.table import label_key
from ..rows import key_of
from .cache import ListenerCache, ListenerWrites, Load, Writes, table_key

MAX_LIKES, MAX_DISLIKES = 1000, 20_000  # past these, the oldest go


class Rating(msgspec.Struct, array_like=True, gc=False):
    liked: bool
    at: int  # event time, in milliseconds
    serial: int  # how many entries the listener's history has before it, dropped ones too


class FilterKeys(msgspec.Struct, array_like=True, frozen=True):
    blocked: list[int] = []  # tracks and, negated, artists
    required_tags: list[int] = []
    excluded_tags: list[int] = []

    @classmethod
    def of(cls, filters: Listener | Query) -> "FilterKeys":
        if not (filters.blocked_tracks or filters.blocked_artists or filters.require_tags or filters.exclude_tags):
            return NONE.filters
        artists = (-key for key in map(label_key, filters.blocked_artists) if key)
        tags = ([*map(label_key, names)] for names in (filters.require_tags, filters.exclude_tags))
        return cls([*map(key_of, filters.blocked_tracks), *artists], *tags)

    def blocking(self, keys: list[int]) -> "FilterKeys":
        return msgspec.structs.replace(self, blocked=self.blocked + keys)


class Preferences(msgspec.Struct, array_like=True):
    filters: FilterKeys = msgspec.field(default_factory=FilterKeys)
    ratings: dict[int, Rating] = {}  # by track key, in the order of time

    def rate(self, track: int, rating: Rating) -> None:
        """Of a track's likes and dislikes the latest in event time holds, in whatever order they arrive."""
        if (known := self.ratings.get(track)) and known.at > rating.at:
            return
        self.ratings.pop(track, None)
        latest = next(reversed(self.ratings.values()), rating)
        self.ratings[track] = rating
        if rating.at < latest.at:
            self.ratings = dict(sorted(self.ratings.items(), key=lambda item: item[1].at))
        if len(self.ratings) > MAX_LIKES:
            alike = (key for key, other in reversed(self.ratings.items()) if other.liked == rating.liked)
            for key in list(islice(alike, MAX_LIKES if rating.liked else MAX_DISLIKES, None)):
                del self.ratings[key]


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
