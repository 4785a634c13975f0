"""What makes a run of our own picks good to listen to, beyond each being unlikely to be skipped.

A log shows what people choose, but not what they would tire of if it were chosen for them. So these terms are stated,
not learnt. The default policy adds their sum to each candidate's logit. Ratings always count; the other terms count in
proportion to the share of recent tracks that were our picks.
"""

import math

import numpy as np

from ..catalogue.postings import has_term
from ..catalogue.similarity import similarity
from ..catalogue.statistics import EMBEDDING, artist_of
from ..kernels import Record, inlined, leaf, uniform
from ..listeners.history import History, artist_cell, length, own_cell
from . import evidence as e
from . import features as f
from .environment import FEEDBACK_BLEND, INTENT_BLEND, Environment
from .request import Request

HEARINGS = 3  # the latest, that tire a track
RUN = 4  # entries in which an artist counts as just played
SONGS = 64  # an artist's latest entries, in which a song is looked for
USUAL_REPEATS, PRIOR_TRACKS = 0.2, 30  # the prior share of a listener's own tracks that repeat the day before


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
    """Fills `out` for the candidates `tracks`, whose features are `x`. `share` is how much the radio's terms count."""
    weights, head, embedding = environment.radio, history.head, environment.statistics.embedding
    session = np.uint64(head.key + head.session)
    for column in range(len(tracks)):
        track = tracks[column]
        out[column] = weights.artist_rating * x[f.ARTIST_RATING, column]
        out[column] += weights.feedback_embedding * _dot(embedding[track], environment.feedback.direction)
        if environment.content.present:
            out[column] += _by_content(environment, request, track, share)
        if share == 0:
            continue
        artist = artist_of(environment.table[track], environment.statistics.totals[track])
        flow = x[e.OWN_NEXT, column] + x[e.OWN_NEAR, column] + x[e.FOLLOWS, column] + x[e.NEIGHBOUR, column]
        total = weights.intent_company * _saturated(x[e.INTENT_OWN, column] + x[e.INTENT_SIMILAR, column])
        total += _nearness(environment, track, artist)
        total += weights.flow * _saturated(flow) + weights.familiarity * _saturated(x[f.OWN_HEARD, column])
        total -= (
            weights.artist_run * _just_played(history, artist) + weights.artist_skips * x[f.ARTIST_SKIPS_NOW, column]
        )
        total -= weights.fatigue * _aversion(head) * _fatigue(history, track, at, weights.fatigue_seconds)
        total -= weights.same_song * _same_song(environment, history, request, track)
        total -= weights.noise * math.log(-math.log(uniform(session, environment.table[track].key)))  # Gumbel
        out[column] += share * total


@inlined
def _nearness(environment: Environment, track: int, artist: int) -> float:
    intent, embedding = environment.intent, environment.statistics.embedding
    same = cosine = heaviest = 0.0
    for anchor in intent.anchors[: intent.size[0]]:
        heaviest = max(heaviest, anchor.weight)
        same += anchor.weight * (anchor.artist == artist != 0)
        if anchor.track >= 0:
            cosine += anchor.weight * _dot(embedding[track], embedding[anchor.track])
    same = min(same / heaviest, 1.0) if same else 0.0
    return environment.radio.intent_artist * same + environment.radio.intent_embedding * cosine


@leaf
def _by_content(environment: Environment, request: Request, track: int, share: float) -> float:
    """A seed tag counts as a seed artist does."""
    weights, content, feedback = environment.radio, environment.content, environment.blends[FEEDBACK_BLEND]
    nearness = weights.intent_content * similarity(environment.blends[INTENT_BLEND], content, track)
    for tag in request.seed_tags:
        if has_term(content.tags, track, tag):
            nearness += weights.intent_artist
            break
    return share * nearness + weights.feedback_content * min(feedback.weight, 2) * similarity(feedback, content, track)


@inlined
def _just_played(history: History, artist: int) -> float:
    """1 if the last track was by the artist, and half as much for each track since."""
    now, total = length(history.head) - 1, 0.0
    for back in range(min(RUN, history.head.position)):
        total += 0.5**back * (history.entries[now - back].artist == artist != 0)
    return total


@leaf
def _same_song(environment: Environment, history: History, request: Request, track: int) -> bool:
    """Whether a seed or a track of this session is the same song under another id, as a single and its album's are."""
    table, own = environment.table, environment.table[track]
    if own.title == 0 or own.artist_row == 0:
        return False
    for seed in request.seed_tracks:
        if seed != track and table[seed].title == own.title and table[seed].artist_row == own.artist_row:
            return True
    cell = artist_cell(history, own.artist_row)
    place = cell.last if cell.id else -1
    for _ in range(SONGS):
        if place < 0 or history.entries[place].session != history.head.session:
            break
        entry = history.entries[place]
        if entry.track != track and table[entry.track].title == own.title:
            return True
        place = entry.earlier_by_artist
    return False


@inlined
def _fatigue(history: History, track: int, at: int, span: float) -> float:
    cell = own_cell(history, track)
    place, total = cell.last if cell.id else -1, 0.0
    for _ in range(HEARINGS):
        if place >= 0:
            total += math.exp(-max(at / 1000 - history.entries[place].seconds, 0) / span)
            place = history.entries[place].earlier
    return total


@inlined
def _aversion(head: Record) -> float:
    """How much this listener minds repeats, learnt from how seldom the tracks that they put on themselves are such."""
    rate = (head.repeats[0] + USUAL_REPEATS * PRIOR_TRACKS) / (head.repeats[1] + PRIOR_TRACKS)
    return -math.log(min(max(rate, 0.05), 0.35))


@inlined
def _saturated(x: float) -> float:
    return 1 - math.exp(-3 * x)


@inlined
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(EMBEDDING):
        total += a[i] * b[i]
    return total
