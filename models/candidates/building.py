"""Builds a candidate set: the candidates for a listener's next track, with their features."""

import numpy as np

from ..kernels import Number, Record, leaf, quick_log, scramble
from ..kernels.prefetch import prefetch
from ..kernels.top_k import order_key, place_of
from ..listeners.history import History, own_cell
from ..listeners.profile import describe_listener
from .blends import blend_intent, blend_listener
from .context import describe_session
from .environment import Environment
from .evidence import GAIN, SOURCES, TRENDING
from .exclusion import FREE, exclusion_of
from .features import describe, prefetch_features
from .feedback import sum_feedback
from .filters import passes
from .hearings import index_hearings
from .intent import find_intent
from .oddities import left_out
from .pool import POOL, add, clear
from .radio import adjust, follow_station, is_radio
from .request import Request
from .retrieval import RESERVED, gather, shortlist
from .sets import CandidateSets
from .station import tune_in

LEAST_SHARE = 0.05  # below this share of our own picks, the listener is choosing for themselves


@leaf
def open_candidates(environment: Environment, history: History, action: Record, sets: CandidateSets, row: int) -> None:
    """Makes the set `row` an empty one, with the listener's context."""
    head = history.head
    sets.size[row], sets.at[row], sets.steering[row], sets.attention[row] = 0, action.at, head.steering, head.attention
    sets.radio[row] = False
    sets.seed[row] = scramble(action.seed ^ np.uint64(head.key))
    describe_session(history, environment.statistics, sets.context[row])
    describe_listener(head.key, head.profile, head.skip_rate, head.count, sets.listener[row])


@leaf
def build_candidates(
    environment: Environment,
    history: History,
    request: Request,
    action: Record,
    given: np.ndarray,
    sets: CandidateSets,
    row: int,
) -> None:
    """Fills the set `row` from the sources or, if any tracks are `given`, with those."""
    pool, tracks, features = environment.pool, sets.tracks[row], sets.features[row]
    open_candidates(environment, history, action, sets, row)
    radio = sets.radio[row] = not len(given) and is_radio(environment, history, request)
    share = 1.0 - history.head.steering if history.head.steering < 1 - LEAST_SHARE and not len(given) else 0.0
    if radio:
        share, sets.steering[row] = 1.0, 0
    sum_feedback(environment, history, request, 1.0 - sets.steering[row])
    index_hearings(environment, history, action.at, share > 0)
    environment.left_out[0] = left_out(environment, history, request, action.at) if radio else 0
    environment.intent.size[0] = 0
    if radio or (not len(given) and (len(request.rated) or environment.variety)):
        find_intent(environment, history, request, radio, action.at)
        tune_in(environment, history, request)
    if environment.content.present:
        blend_listener(environment, history, request)
        blend_intent(environment, request)
    for track in given:
        add(pool, track, TRENDING, 0.0)
    pool.size[1] = pool.size[0] if len(given) else POOL - RESERVED
    gather(environment, history, request, action, radio)
    if len(given):
        free, size = 0, _passing(environment, request, action)
    else:
        free, size = shortlist(environment, history, request, action)
    for column in range(size):
        tracks[column] = pool.tracks[place_of(pool.keys[column])]
        prefetch(environment.statistics.totals.places, tracks[column])
    for column in range(size):
        place, track = place_of(pool.keys[column]), tracks[column]
        cell = own_cell(history, track)
        prefetch_features(environment.statistics, history, track, cell)
        sets.exclusions[row, column] = (
            FREE if column < free else exclusion_of(environment, history, request, track, cell)
        )
        for source in range(SOURCES):
            features[source, column] = pool.evidence[place, source]
    for source in range(SOURCES):  # apart from the loop above, this one vectorises
        for column in range(size):
            features[source, column] = quick_log(np.float32(GAIN) * features[source, column])
    sets.size[row] = size
    describe(environment, history, action.at, tracks, 0, size, features)
    sets.adjustments[row, :size] = 0
    if radio:
        follow_station(environment, request, tracks[:size], features, sets.adjustments[row], sets.crowding[row])
    if share or len(request.rated):
        adjust(environment, history, request, action.at, share, tracks[:size], features, sets.adjustments[row])
    clear(pool)


@leaf
def column_of(
    environment: Environment, history: History, request: Request, track: int, sets: CandidateSets, row: int
) -> int:
    """A played track's column in the set that came before it. If it was no candidate, it goes after the last."""
    size: Number = np.int64(sets.size[row])  # as an int32 it would have `describe` compiled a second time
    tracks, features = sets.tracks[row], sets.features[row]
    for column in range(size):
        if tracks[column] == track:
            return column
    tracks[size] = track
    features[:SOURCES, size] = 0
    sum_feedback(environment, history, request, 0.0)
    if environment.content.present:
        blend_listener(environment, history, request)
    describe(environment, history, sets.at[row], tracks, size, size + 1, features)
    return size


@leaf
def _passing(environment: Environment, request: Request, action: Record) -> int:
    """Like `shortlist`, but keeps the whole pool in its order."""
    pool, size = environment.pool, 0
    for place in range(1, pool.size[0]):
        if passes(environment, request.filters, pool.tracks[place], action.at):
            pool.keys[size] = order_key(0.0, place)
            size += 1
    return size
