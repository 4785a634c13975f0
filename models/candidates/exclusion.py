"""Which tracks a list should not offer just now. Unlike a filter, an exclusion gives way if the list would be short."""

from ..kernels import Record, inlined
from ..listeners.history import History, length, rejected
from .environment import Environment
from .feedback import feedback_on
from .request import Request

# Bits of a candidate's exclusion. The lowest gives way first.
FREE, PLAYED, SKIPPED, ARTIST_SKIPPED = 0, 1, 2, 4


@inlined
def exclusion(in_session: bool, skipped: bool, looping: bool) -> int:
    """`skipped` is how the track last ended. A listener is looping if their last track was itself a repeat."""
    return FREE if not in_session else SKIPPED if skipped else FREE if looping else PLAYED


@inlined
def exclusion_of(environment: Environment, history: History, request: Request, track: int, cell: Record) -> int:
    """`cell` is the track's in the listener's index."""
    found = FREE
    if cell.id and cell.last >= length(history.head) - history.head.position:
        found = exclusion(True, rejected(history.entries[cell.last]), history.head.looping)
    for seed in request.seed_tracks:
        found |= PLAYED * (seed == track)
    place = feedback_on(environment.feedback, environment.table[track].artist_row)
    return found | ARTIST_SKIPPED * (place >= 0 and environment.feedback.artists[place].excluded)
