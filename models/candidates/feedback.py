"""A listener's ratings and this session's skips, summed by artist and as a direction among the embeddings."""

import math

from ..catalogue.similarity import blend_track, clear_blend
from ..catalogue.statistics import EMBEDDING, artist_of
from ..kernels import Record, inlined, leaf
from ..listeners.history import FULL, History, artist_cell, length, rejected
from .environment import FEEDBACK_BLEND, Environment, Feedback
from .request import Request

LOOK_BACK = 64  # entries
QUICK = 0.5  # a skip before this share of the track
RATING_SPAN, LASTING = 15.0, 0.1  # tracks over which a rating's effect falls to 1/e, and the share that stays


@leaf
def sum_feedback(environment: Environment, history: History, request: Request) -> None:
    feedback, head = environment.feedback, history.head
    feedback.size[0] = 0
    feedback.direction[:] = 0
    if environment.content.present:
        clear_blend(environment.blends[FEEDBACK_BLEND])
    for i in range(len(request.rated)):
        track, age = request.rated[i], max(head.count - request.rated_at[i], 0)
        effect = (1 if request.liked[i] else -1) * (LASTING + (1 - LASTING) * math.exp(-age / RATING_SPAN))
        _move(environment, track, effect / (1 + i / 2))
        artist = artist_of(environment.table[track], environment.statistics.totals[track])
        if artist:
            found = _entry(feedback, artist)
            found.rating += effect
    now = length(head) - 1
    for place in range(now, now - min(head.position, now + 1, LOOK_BACK), -1):
        entry = history.entries[place]
        if rejected(entry) and now - place < 4:
            _move(environment, entry.track, -(1 - head.steering) * (1 - entry.share / FULL) / (1 + now - place))
        if rejected(entry) and entry.artist and artist_cell(history, entry.artist).last == place:
            _count_skips(environment, history, request, place)


@leaf
def _count_skips(environment: Environment, history: History, request: Request, place: int) -> None:
    """Counts an artist's skips back from `place`, until one of their tracks was kept or liked."""
    entries, head, artist = history.entries, history.head, history.entries[place].artist
    since, quick, found = (
        _last_wanted(environment, request, artist) - head.first,
        0,
        _entry(environment.feedback, artist),
    )
    while place >= max(since, 0) and entries[place].session == head.session and rejected(entries[place]):
        entry = entries[place]
        found.skips += 1 - entry.share / FULL
        quick += entry.share < QUICK * FULL and environment.table[entry.track].artist_row == artist
        place = entry.earlier_by_artist
    found.excluded = 0 < environment.artist_skips <= quick


@inlined
def _last_wanted(environment: Environment, request: Request, artist: int) -> int:
    """The serial number of the first entry after the listener last liked the artist, or asked for them."""
    for seed in request.seed_artists:
        if seed == artist:
            return 2**31
    for i in range(len(request.rated)):
        if request.liked[i] and environment.table[request.rated[i]].artist_row == artist:
            return request.rated_at[i]
    return 0


@inlined
def feedback_on(feedback: Feedback, artist: int) -> int:
    """The artist's place in `feedback.artists`, or -1."""
    for i in range(feedback.size[0]):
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
        entry.artist, entry.rating, entry.skips, entry.excluded = artist, 0, 0, 0
    return feedback.artists[place]


@inlined
def _move(environment: Environment, track: int, amount: float) -> None:
    if environment.content.present and amount:
        blend_track(environment.blends[FEEDBACK_BLEND], environment.content, track, amount)
    for i in range(EMBEDDING):
        environment.feedback.direction[i] += amount * environment.statistics.embedding[track, i]
