"""Takes erased listeners out of the records of a saved state."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...schemas.saved import Erased, Listeners, Profiles, Record, SavedListener, TrainingSessions
from ..listeners.erasures import Erasures
from ..listeners.opening import read_history, read_session
from ..listeners.pages import times_of
from ..listeners.preferences import PreferenceStore
from ..rows import key_of, picked


class StateErasure:
    """Of one listener and all who were merged into them, from a state whose records can be read again."""

    def __init__(self, listener: str, records: Iterable[Record], now: int) -> None:
        self.found = False
        self._records, self._erasures, merged = records, Erasures(), {}
        for record in records:
            if isinstance(record, Erased):
                self._erasures.update(record.times)
            elif isinstance(record, Listeners):
                for own in (each for each in record.listeners if each.key == key_of(listener)):
                    now = max([now, *_event_times(own)])  # a clock may have been ahead
                    merged = read_session(own.records.get, own.key).merged
        self._names = {listener, *(name for name, at in merged.items() if self._erasures.time_of(key_of(name)) < at)}
        self._keys = set(map(key_of, self._names))
        for key in self._keys:
            self._erasures.add(key, now)

    def __iter__(self) -> Iterator[Record]:
        """The records that follow the header."""
        yield Erased(self._erasures.times)
        yield from (self._kept(record) for record in self._records if not isinstance(record, Erased))

    def _kept(self, record: Record) -> Record:
        match record:
            case Listeners(listeners):
                kept = Listeners([each for each in listeners if each.key not in self._keys])
                self.found |= len(kept.listeners) < len(listeners)
            case Profiles(profiles):
                kept = Profiles([each for each in profiles if each.listener not in self._names])
                self.found |= len(kept.profiles) < len(profiles)
            case TrainingSessions(parts):
                kept = TrainingSessions([picked(rows, ~np.isin(rows["listener"], list(self._keys))) for rows in parts])
            case _:
                kept = record
        return kept


def predates_erasure(listener: SavedListener, erasures: Erasures, applied: Erasures) -> bool:
    """Whether a saved listener may hold anything that has been erased since. Their state has had those `applied`."""
    at = erasures.time_of(listener.key)
    return at > applied.time_of(listener.key) and min(_event_times(listener), default=0) <= at


def _event_times(listener: SavedListener) -> list[int]:
    """Of their tracks and ratings, in milliseconds. Tracks that the history has dropped count as one at time 0."""
    entries, cut = read_history(listener.records.get, listener.key)
    ratings = PreferenceStore(listener.records.get).get(listener.key).ratings.values()
    return [0] * cut + times_of(entries).tolist() + [rating.at for rating in ratings]
