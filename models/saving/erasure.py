"""Takes a listener out of the records of a saved state."""

from ...schemas.saved import Listeners, Profiles, Record, TrainingSessions
from ..rows import key_of, picked


class Erasure:
    def __init__(self, listener: str) -> None:
        self.found = False
        self._listener, self._key = listener, key_of(listener)

    def applied_to(self, record: Record) -> Record:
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
