"""Takes erased listeners out of the records of a saved state."""

from collections.abc import Iterable, Iterator

from ...schemas.saved import Erased, Listeners, Profiles, Record, SavedListener, TrainingSessions
from ..listeners.erasures import Erasures
from ..listeners.pages import read_history
from ..listeners.preferences import PreferenceStore
from ..rows import key_of, picked


class StateErasure:
    """Of one listener, from a state whose records can be read twice."""

    def __init__(self, listener: str, records: Iterable[Record], now: int) -> None:
        self.found = False
        self._listener, self._key, self._records = listener, key_of(listener), records
        self._erasures = Erasures()
        for record in records:
            if isinstance(record, Erased):
                self._erasures.update(record.times)
            elif isinstance(record, Listeners):
                own = (each for each in record.listeners if each.key == self._key)
                now = max([now, *(at for each in own for at in _event_times(each))])  # a clock may have been ahead
        self._erasures.add(self._key, now)

    def __iter__(self) -> Iterator[Record]:
        """The records that follow the header."""
        yield Erased(self._erasures.times)
        yield from (self._kept(record) for record in self._records if not isinstance(record, Erased))

    def _kept(self, record: Record) -> Record:
        match record:
            case Listeners(listeners):
                kept = Listeners([each for each in listeners if each.key != self._key])
                self.found |= len(kept.listeners) < len(listeners)
            case Profiles(profiles):
                kept = Profiles([each for each in profiles if each.listener != self._listener])
                self.found |= len(kept.profiles) < len(profiles)
            case TrainingSessions(parts):
                kept = TrainingSessions([picked(rows, rows["listener"] != self._key) for rows in parts])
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
    tracks = 1000 * entries["seconds"].astype(int) + entries["millis"]
    ratings = PreferenceStore(listener.records.get).get(listener.key).ratings.values()
    return [0] * cut + tracks.tolist() + [rating.at for rating in ratings]
