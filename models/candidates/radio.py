"""What makes a run of our own picks good to listen to, beyond each being unlikely to be skipped.

A log shows what people choose, but not what they would tire of if it were chosen for them. So these terms are stated,
not learnt. The default policy adds their sum to each candidate's logit. Ratings always count; the other terms count in
proportion to the share of recent tracks that were our picks.
"""

import math

import numpy as np

from ..catalogue.postings import has_term
from ..catalogue.similarity import similarity
from ..catalogue.songs import credited, is_credited
from ..catalogue.statistics import EMBEDDING, artist_of
from ..kernels import Record, inlined, leaf, uniform
from ..listeners.history import History, length, own_cell
from . import evidence as e
from . import features as f
from .environment import FEEDBACK_BLEND, INTENT_BLEND, Environment
from .hearings import heard_before
from .request import Request

HEARINGS = 3  # the latest, that tire a track
RUN = 4  # entries in which an artist counts as just played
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
        total -= weights.artist_run * _just_played(environment, history, track, artist)
        total -= weights.artist_skips * x[f.ARTIST_SKIPS_NOW, column]
        total -= weights.fatigue * _aversion(head) * _fatigue(environment, history, track, at)
        total -= weights.noise * math.log(-math.log(uniform(session, environment.table[track].key)))  # Gumbel
        out[column] += share * total


@inlined
def _nearness(environment: Environment, track: int, artist: int) -> float:
    intent, embedding = environment.intent, environment.statistics.embedding
    same = cosine = heaviest = 0.0
    for anchor in intent.anchors[: intent.size[0]]:
        heaviest = max(heaviest, anchor.weight)
        guest = is_credited(environment.table, environment.by_artist, track, anchor.artist)
        same += anchor.weight * (anchor.artist == artist != 0 or guest)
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
def _just_played(environment: Environment, history: History, track: int, artist: int) -> float:
    """1 if the last track shares an artist with this one, and half as much for each track since."""
    table, credits, now, total = environment.table, environment.by_artist, length(history.head) - 1, 0.0
    for back in range(min(RUN, history.head.position)):
        entry = history.entries[now - back]
        shared = entry.artist == artist != 0
        for i in range(table[track].credits):
            shared |= is_credited(table, credits, entry.track, credited(table, credits, track, i))
        total += 0.5**back * shared
    return total


@inlined
def _fatigue(environment: Environment, history: History, track: int, at: int) -> float:
    """From the track's last hearings, and those of the song's last hearings that were of another version."""
    entries, cell, span = history.entries, own_cell(history, track), environment.radio.fatigue_seconds
    place, total = cell.last if cell.id else -1, 0.0
    for _ in range(HEARINGS):
        if place >= 0:
            total += math.exp(-max(at / 1000 - entries[place].seconds, 0) / span)
            place = entries[place].earlier
    age = 0
    for _ in range(HEARINGS):
        age = heard_before(environment, history, track, age)
        if not age:
            break
        entry = entries[length(history.head) - age]
        total += math.exp(-max(at / 1000 - entry.seconds, 0) / span) if entry.track != track else 0.0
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
