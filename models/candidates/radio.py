"""What makes a run of our own picks good to listen to, beyond each being unlikely to be skipped.

A log shows what people choose, but not what they would tire of if it were chosen for them. So these terms are stated,
not learnt. The default policy adds their sum to each candidate's logit. Ratings always count; fatigue and skips count
in proportion to the share of recent tracks that were our picks, and the station in a radio.
"""

import math

import numpy as np

from ..catalogue.likeness import dot, place_of_artist
from ..catalogue.postings import has_term
from ..catalogue.similarity import similarity
from ..kernels import Number, inlined, leaf, uniform
from ..listeners.history import OURS, History, length
from . import evidence as e
from . import features as f
from .environment import FEEDBACK_BLEND, INTENT_BLEND, Environment
from .fatigue import aversion, fatigue
from .feedback import artist_at
from .intent import DAY_MS, has_seeds
from .pool import POOL
from .request import Request
from .sets import PLACES, RUN
from .station import FIRST_DIVISOR, MOST_PLACES, cell_of

FIRMNESS = 3  # logits for each e-fold of an artist's share: the higher, the less a policy or a track can move it
GUEST, SEED_TAG = 0.5, 0.05  # a guest's share counts so much; and a seed tag gives a track this share
SETTLED = 20  # entries, after which a profile's artists no longer make every list a radio

# In logits. Chosen with `skipwise radio`: see docs/radio.md.
LOVED, FLOW, CONTENT = 0.8, 1.0, 4.0  # among one artist's tracks
COMPANY = 3.0  # among tracks from outside the station: having been played near the intent
FAMILIAR, NOISE, SKIPS = 0.7, 0.4, 2.5
RATING, LIKE_IN_RADIO = 3.5, 1.5
RATED_LIKENESS, RATED_CONTENT = 1.5, 2.0  # twice as much in a radio, where they work against FIRMNESS


@inlined
def is_radio(environment: Environment, history: History, request: Request) -> bool:
    """Any other list predicts the listener's own next track."""
    head = history.head
    if environment.style.radio or has_seeds(request) or length(head) < (SETTLED if len(request.artists) else 1):
        return True
    return head.steering < 0.5 or (head.position > 0 and history.entries[length(head) - 1].origin == OURS)


@leaf
def rank_pool(environment: Environment, request: Request) -> None:
    """Gives a radio's pool the priority of the artists' claims. The station's own tracks have theirs already."""
    pool, claims = environment.pool, environment.station.claims
    for place in range(1, pool.size[0]):
        if not claims[place]:
            share, places, _ = _standing(environment, request, pool.tracks[place])
            cell = cell_of(environment.station, artist_at(environment, pool.tracks[place], 0))
            evidence = (pool.priority[place] + 0.1) / (pool.priority[place] + 0.5)
            claims[place] = (
                (cell.offered < MOST_PLACES) * evidence * share / (places + FIRST_DIVISOR + cell.offered / 2)
            )
            cell.offered += cell.artist != 0
        pool.priority[place] = 100 * claims[place]
    for place in range(POOL):
        claims[place] = 0


@leaf
def follow_station(
    environment: Environment, request: Request, tracks: np.ndarray, x: np.ndarray, out: np.ndarray, crowding: np.ndarray
) -> None:
    """Fills `out` and `crowding` for the candidates `tracks`, whose features are `x`. Artists come first: what speaks
    for a track counts only against the other tracks of its artist."""
    station, statistics = environment.station, environment.statistics
    for column in range(len(tracks)):
        track = tracks[column]
        flow = x[e.OWN_NEXT, column] + x[e.OWN_NEAR, column] + x[e.FOLLOWS, column] + x[e.NEIGHBOUR, column]
        merit = FLOW * _saturated(flow) + LOVED * math.log1p(statistics.totals[track].fans)
        cell = cell_of(station, artist_at(environment, track, 0))
        if not cell.share:
            merit = merit / 4 + COMPANY * _saturated(x[e.INTENT_OWN, column] + x[e.INTENT_SIMILAR, column])
        if environment.content.present:
            merit += CONTENT * similarity(environment.blends[INTENT_BLEND], environment.content, track)
        out[column] = merit
        if cell.share:
            cell.best = max(cell.best, merit)
    for column in range(len(tracks)):
        track, cell = tracks[column], cell_of(station, artist_at(environment, tracks[column], 0))
        share, crowding[PLACES, column], crowding[RUN, column] = _standing(environment, request, track)
        out[column] += FIRMNESS * math.log(share) - cell.best + FAMILIAR * _saturated(x[f.OWN_HEARD, column])


@leaf
def adjust(
    environment: Environment,
    history: History,
    request: Request,
    at: int,
    share: float,
    tracks: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Adds the listener's ratings to `out`, and `share` times their skips and fatigue. In a radio that is 1."""
    head, listening, feedback = history.head, environment.listening, environment.blends[FEEDBACK_BLEND]
    session = np.uint64(head.key + head.session + at // DAY_MS + (len(request.listed) << 32))
    for column in range(len(tracks)):
        track, rating = tracks[column], x[f.ARTIST_RATING, column]
        out[column] += (LIKE_IN_RADIO if share == 1 and rating > 0 else RATING) * rating  # there a like is an anchor
        if environment.feedback.size[0]:
            place = place_of_artist(listening, artist_at(environment, track, 0))
            near = math.sqrt(listening.trust[place]) * dot(listening.vectors[place], environment.feedback.direction)
            out[column] += (1 + share) * RATED_LIKENESS * near
        if environment.content.present:
            near = min(feedback.weight, 2) * similarity(feedback, environment.content, track)
            out[column] += (1 + share) * RATED_CONTENT * near
        if share:
            tired = aversion(head) * fatigue(environment, history, request, track, at)
            gumbel = -math.log(-math.log(uniform(session, environment.table[track].key)))
            out[column] += share * (
                environment.style.noise * NOISE * gumbel - SKIPS * x[f.ARTIST_SKIPS_NOW, column] - tired
            )


@leaf
def _standing(environment: Environment, request: Request, track: Number) -> tuple[float, float, float]:
    """A track's share, places and run: the greatest among its artists."""
    share = places = run = 0.0
    for credit in range(max(environment.table[track].credits, 1)):
        cell = cell_of(environment.station, artist_at(environment, track, credit))
        share, places, run = (
            max(share, cell.share * (GUEST if credit else 1)),
            max(places, cell.places),
            max(run, cell.run),
        )
    for tag in request.seed_tags:
        if has_term(environment.content.tags, track, tag):
            share = max(share, SEED_TAG)
    outside = environment.station.outside[0] * (1e-3 if len(request.seed_tags) else 1)
    nameless = environment.table[track].artist_row == 0 and share > 0 and not len(request.seed_tags)
    return (outside if nameless else share + outside), places, run


@inlined
def _saturated(x: float) -> float:
    return 1 - math.exp(-3 * x)
