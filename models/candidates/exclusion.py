"""Which tracks a list should not offer just now. Unlike a filter, an exclusion gives way if the list would be short."""

from ..catalogue.songs import credited, same_song
from ..kernels import Record, inlined
from ..listeners.history import History, length, rejected
from .environment import Environment
from .feedback import feedback_on
from .hearings import heard_before
from .request import Request

# Bits of a candidate's exclusion. The lowest gives way first.
FREE, PLAYED, SKIPPED, ARTIST_SKIPPED = 0, 1, 2, 4


@inlined
def exclusion(in_session: bool, skipped: bool, looping: bool) -> int:
    """`skipped` is how the song last ended. A listener is looping if their last track was itself a repeat."""
    return FREE if not in_session else SKIPPED if skipped else FREE if looping else PLAYED


@inlined
def exclusion_of(environment: Environment, history: History, request: Request, track: int, cell: Record) -> int:
    """`cell` is the track's in the listener's index."""
    table, feedback, end, found = environment.table, environment.feedback, length(history.head), FREE
    age = heard_before(environment, history, track, 0)
    last = end - age if age else cell.last if cell.id else -1
    if last >= max(end - history.head.position, 0):
        found = exclusion(True, rejected(history.entries[last]), history.head.looping)
    for seed in request.seed_tracks:
        found |= PLAYED * same_song(table[seed], table[track])
    for i in range(table[track].credits if feedback.size[0] else 0):
        place = feedback_on(feedback, credited(table, environment.by_artist, track, i))
        found |= ARTIST_SKIPPED * (place >= 0 and 0 < environment.artist_skips <= feedback.artists[place].quick_skips)
    return found
