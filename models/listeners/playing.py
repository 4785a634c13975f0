"""What listeners are playing: tracks that have begun, and are not in their histories yet."""

from typing import TYPE_CHECKING

import numpy as np

from ..rows import PLAY, STOP, actions_of
from .cache import ListenerCache, Load
from .opening import read_session
from .session import Session, Start

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue

NOTHING = actions_of([])
UNENDED = 1  # the `share` of a stop that stands for an outcome which has not come


def start_row(
    listener: int, session: Session, start: Start, kind: int, joined: tuple[bool, bool, bool], catalogue: "Catalogue"
) -> tuple[int, ...]:
    """The fields of the ACTION that a start would be if it ended so."""
    (opens, present, touched), [track] = joined, catalogue.rows_of(np.array([start.track])).tolist()
    row = listener, session.offset, start.at, session.profile, 0, kind, opens, present, start.ours, 0, track
    late, share = start.at < session.until, UNENDED * (kind == STOP)
    return *row, len(catalogue), start.chosen, share, touched, start.lasts, late, 0


def playing_rows(listener: int, session: Session, catalogue: "Catalogue") -> np.ndarray:
    """The open starts as ACTION rows: the last as if it were played to its end, and any before it as stopped."""
    if not session.starts:
        return NOTHING
    kinds = [STOP] * (len(session.starts) - 1) + [PLAY]
    pairs = zip(session.if_stopped(), kinds, strict=True)
    return actions_of(start_row(listener, session, start, kind, joined, catalogue) for (start, joined), kind in pairs)


class Playing:
    """Relevance's view of the open starts. The sessions step stores them; this holds what the table may yet lack."""

    def __init__(self, catalogue: "Catalogue", load: Load) -> None:
        self._catalogue, self._load = catalogue, load
        self._cache = ListenerCache(load, lambda _: [NOTHING], lambda *_: {})

    def get(self, listener: int) -> np.ndarray:
        """As from `playing_rows`."""
        if held := self._cache.peek(listener):
            return held[0]
        return playing_rows(listener, read_session(self._load, listener), self._catalogue)

    def set(self, listener: int, rows: np.ndarray) -> None:
        self._cache.get(listener)[0] = rows
        self._cache.changed(listener)

    def forget(self, listener: int) -> None:
        self._cache.erase(listener, [], [NOTHING])

    def saved(self) -> None:
        """To be called when the sessions step's changes are taken."""
        self._cache.changes()
