"""A listener's session, as the sessions step keeps it: where it stands, and which tracks have begun and not ended."""

from bisect import insort
from copy import copy
from operator import attrgetter

import msgspec

from ..clock import LONG_TRACK_MS, SESSION_GAP_MS
from ..rows import LONGEST, SKIP, STOP
from .cache import table_key

# A player may send a track's outcome just after the next one's start, so the start before the last stays open too.
MAX_OPEN = 2
EARLY = 0.9  # of a track's length. An outcome dated by its end comes out before its start if the listener sought ahead.


class Start(msgspec.Struct, array_like=True, gc=False):
    """A track that has begun."""

    track: int  # key
    at: int
    length: int  # milliseconds, or a guess
    chosen: bool = False
    ours: bool = False

    @property
    def lasts(self) -> int:
        return lasting(self.length)

    @property
    def window(self) -> tuple[int, int]:
        """The times between which its outcome may be dated."""
        return self.at - int(EARLY * self.length), self.at + self.length + SESSION_GAP_MS

    def fits(self, track: int, at: int) -> bool:
        earliest, latest = self.window
        return track == self.track and earliest <= at <= latest


class Session(msgspec.Struct, array_like=True, gc=False):
    """A listener's value in the session table. It outlives the session."""

    offset: int = -1  # of the last event looked at
    plays: int = 0
    skips: int = 0
    profile: int = 0
    until: int = 0  # the time of the session's latest track; 0 before the first
    streak: int = 0  # only in format 1
    skipped: bool = False  # the last track
    touched: int = 0  # the time of a like or touch since the last track
    seen: int = 0  # known ids
    horizon: int = 0  # the latest time of any track that has left the history
    page_times: list[int] = []  # only in format 1
    lasts: int = 0  # the latest track's, as in ACTION
    touched_late: int = 0  # the time of a late like or touch since the last late track
    fingerprinted: int = 0  # up to this time, format 1 had lost the ids of tracks that are in the history
    ended: int = 0  # when the latest track did, if that is known
    starts: list[Start] = []  # those that are open, oldest first; none is before `until`
    unstarted: int = 0  # the latest track's key, if its outcome came without a start
    unended: Start | None = None  # the latest track's start, if it was taken for a stop
    into: str = ""  # the account that they have been merged into: see steps/merging.py
    merged_at: int = 0
    merged: dict[str, int] = {}  # the listeners who have been merged into them, and when

    def join(self, at: int, kind: int, lasts: int, chosen: bool) -> tuple[bool, bool, bool]:
        """Moves the live session on by a track. Returns the track's `opens`, `present` and `touched`."""
        opens = at - self.until - 1000 * self.lasts > SESSION_GAP_MS
        touched = chosen or at - self.touched <= SESSION_GAP_MS
        present = touched or (self.skipped and not opens)
        self.until, self.lasts, self.skipped, self.touched = at, lasts, kind == SKIP, 0
        self.unstarted, self.unended = 0, None
        return opens, present, touched

    def join_late(self, at: int, chosen: bool) -> tuple[bool, bool, bool]:
        """The same for a late track, of which only `touched` is known without the history."""
        touched, self.touched_late = chosen or abs(at - self.touched_late) <= SESSION_GAP_MS, 0
        return False, False, touched

    def begin(self, start: Start) -> list[Start]:
        """Opens a start that is not late. Returns the earlier ones whose outcomes are no longer waited for."""
        insort(self.starts, start, key=attrgetter("at"))
        expired = sum(each.window[1] < self.starts[-1].at for each in self.starts)
        return self._close(max(expired, len(self.starts) - MAX_OPEN))

    def end(self, track: int, at: int) -> tuple[list[Start], Start | None]:
        """Takes an outcome. Returns the open starts that it leaves behind, and its own."""
        fitting = [(abs(each.at - at), place) for place, each in enumerate(self.starts) if each.fits(track, at)]
        if not fitting:
            return self._close(sum(each.at < at for each in self.starts)), None
        *behind, own = self._close(min(fitting)[1] + 1)
        return behind, own

    def if_stopped(self) -> list[tuple[Start, tuple[bool, bool, bool]]]:
        """Each open start, with what `join` would return for it."""
        session = copy(self)
        return [(each, session.join(each.at, STOP, each.lasts, each.chosen)) for each in self.starts]

    def _close(self, count: int) -> list[Start]:
        closed, self.starts = self.starts[:count], self.starts[count:]
        return closed


def session_key(listener: int) -> bytes:
    return table_key(listener, b"session")


def lasting(played_ms: int) -> int:
    """An ACTION's `lasts`."""
    return min(played_ms // 1000, LONGEST) if played_ms > LONG_TRACK_MS else 0
