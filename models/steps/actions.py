"""What the sessions step hands to relevance."""

from typing import NamedTuple

import msgspec
import numpy as np

from ...schemas.wire import Event
from ..listeners.session import Start


class Rated(NamedTuple):
    """A like, a dislike, or the taking back of either."""

    position: int  # how many of the answered events came before it
    listener: int
    track: int  # key
    liked: bool | None
    at: int


class Unended(NamedTuple):
    """A start that is taken for a stop, since its outcome has not come in its turn."""

    position: int  # of the listener's answered event that showed this
    start: Start
    action: np.ndarray  # one ACTION


class Actions(msgspec.Struct):
    """ACTION rows: first one for each of `events`, which are to be answered, then sessions that have ended.

    A start's row is an ASK. `started` has, by its position, the `playing_rows` that its answer is to follow.
    """

    rows: np.ndarray
    events: list[Event]
    clock: int
    asides: list[Rated | Unended] = []  # what is applied between the answered events
    too_old: set[int] = set()  # the offsets of events that could not be applied
    started: dict[int, np.ndarray] = {}
    playing: dict[int, np.ndarray] = {}  # by listener, their `playing_rows` after these events, if they may differ
    moved: list[Event] = []  # of listeners who have been merged, for their accounts' partitions
