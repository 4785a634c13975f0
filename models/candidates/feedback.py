"""A listener's ratings and this session's skips, summed by artist and as a direction among the artists' vectors."""

import math

from ..catalogue.likeness import RANK, place_of_artist
from ..catalogue.postings import Postings
from ..catalogue.similarity import blend_track, clear_blend
from ..catalogue.songs import credited, is_credited
from ..catalogue.statistics import artist_of
from ..kernels import Number, Record, Rows, inlined, leaf
from ..listeners.history import FULL, History, artist_cell, length, rejected
from .environment import FEEDBACK_BLEND, Environment, Feedback
from .request import Request

LOOK_BACK = 64  # entries, within which an artist must have been skipped
SKIPS_BACK = 256  # entries, within which their skips are then counted
CLOSED = 2**62  # as `since`: no more skips count
QUICK = 0.5  # a skip before this share of the track
RATING_SPAN, LASTING = 15.0, 0.1  # tracks over which a rating's effect falls to 1/e, and the share that stays


@leaf
def sum_feedback(environment: Environment, history: History, request: Request, share: float) -> None:
    """`share` is how much the last skips count against what is like their tracks."""
    feedback, head, table, credits = environment.feedback, history.head, environment.table, environment.by_artist
    for i in range(feedback.size[0]):
        feedback.marks[feedback.artists[i].artist & (len(feedback.marks) - 1)] = False
    feedback.size[0] = 0
    feedback.direction[:] = 0
    if environment.content.present:
        clear_blend(environment.blends[FEEDBACK_BLEND])
    for i in range(len(request.rated)):
        track, age = request.rated[i], max(head.count - request.rated_at[i], 0)
        effect = (1 if request.liked[i] else -1) * (LASTING + (1 - LASTING) * math.exp(-age / RATING_SPAN))
        _move(environment, track, effect / (1 + i / 2))
        for credit in range(max(table[track].credits, 1)):
            artist = artist_at(environment, track, credit)
            if artist:
                found = _entry(feedback, artist)
                found.rating += effect
    now, skipped = length(head) - 1, 0
    for place in range(now, now - min(head.position, now + 1, LOOK_BACK), -1):
        entry = history.entries[place]
        if not rejected(entry):
            continue
        if now - place < 4:
            _move(environment, entry.track, -share * (1 - entry.share / FULL) / (1 + now - place))
        for credit in range(max(table[entry.track].credits, 1)):
            artist = credited(table, credits, entry.track, credit) if credit else entry.artist
            if credit or (artist and artist_cell(history, artist).last == place):
                found = _entry(feedback, artist)
                skipped += found.since == CLOSED
                found.since = _last_wanted(environment, request, artist) - head.first
    _count_skips(feedback, table, credits, history, skipped)


@leaf
def _count_skips(feedback: Feedback, table: Rows, credits: Postings, history: History, artists: int) -> None:
    """Counts the skips of so many artists back through the session, each until a track of theirs was kept or liked."""
    now = length(history.head) - 1
    for place in range(now, now - min(history.head.position, now + 1, SKIPS_BACK), -1):
        if not artists:
            break
        entry = history.entries[place]
        for credit in range(max(table[entry.track].credits, 1)):
            stated = credited(table, credits, entry.track, credit)
            artist = stated if credit else entry.artist
            at = feedback_on(feedback, artist)
            if at < 0 or feedback.artists[at].since == CLOSED:
                continue
            found = feedback.artists[at]
            if rejected(entry) and place >= found.since:
                found.skips += 1 - entry.share / FULL
                found.quick_skips += entry.share < QUICK * FULL and artist == stated
            else:
                found.since, artists = CLOSED, artists - 1


@inlined
def artist_at(environment: Environment, track: Number, credit: int) -> Number:
    """As `credited`, but the main artist may be a guess."""
    if credit:
        return credited(environment.table, environment.by_artist, track, credit)
    return artist_of(environment.table[track], environment.statistics.totals[track])


@inlined
def _last_wanted(environment: Environment, request: Request, artist: int) -> int:
    """The serial number of the first entry after the listener last liked the artist, or asked for them."""
    for seed in request.seed_artists:
        if seed == artist:
            return 2**31
    for i in range(len(request.rated)):
        if request.liked[i] and is_credited(environment.table, environment.by_artist, request.rated[i], artist):
            return request.rated_at[i]
    return 0


@inlined
def feedback_on(feedback: Feedback, artist: int) -> int:
    """The artist's place in `feedback.artists`, or -1."""
    for i in range(feedback.size[0] if feedback.marks[artist & (len(feedback.marks) - 1)] else 0):
        if feedback.artists[i].artist == artist:
            return i
    return -1


@inlined
def _entry(feedback: Feedback, artist: int) -> Record:
    place = feedback_on(feedback, artist)
    if place < 0:
        place = feedback.size[0]
        feedback.size[0] += 1
        entry = feedback.artists[place]
        entry.artist, entry.rating, entry.skips, entry.quick_skips, entry.since = artist, 0, 0, 0, CLOSED
        feedback.marks[artist & (len(feedback.marks) - 1)] = True
    return feedback.artists[place]


@inlined
def _move(environment: Environment, track: int, amount: float) -> None:
    if environment.content.present and amount:
        blend_track(environment.blends[FEEDBACK_BLEND], environment.content, track, amount)
    place = place_of_artist(environment.listening, artist_at(environment, track, 0))
    for i in range(RANK):
        environment.feedback.direction[i] += amount * environment.listening.vectors[place, i]
