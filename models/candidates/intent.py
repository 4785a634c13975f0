"""What a list should sound like: the query's seeds, or else what the listener last chose and liked."""

import math

from ..catalogue.statistics import artist_of
from ..kernels import inlined, leaf
from ..listeners.history import CHOSEN, OURS, History, length, rejected
from .environment import MAX_ANCHORS, Environment, Intent
from .request import Request

LOOK_BACK = 256  # entries
LEAST = 0.02  # weight, below which an anchor is left out
AFTER_CHOSEN, AFTER_OWN = 0.15, 0.6  # what earlier tracks keep of their weight, behind one started by hand or not
LIKE, LIKE_SPAN = 0.25, 15.0  # the newest like's weight, and the tracks over which it falls to 1/e


@inlined
def has_seeds(request: Request) -> bool:
    return len(request.seed_tracks) + len(request.seed_artists) + len(request.seed_tags) > 0


@leaf
def find_intent(environment: Environment, history: History, request: Request) -> None:
    intent = environment.intent
    intent.size[0] = 0
    for track in request.seed_tracks:
        _anchor_track(environment, track, 1.0)
    for artist in request.seed_artists:
        _anchor(intent, -1, artist, 1.0)
    if not has_seeds(request):
        _anchor_session(environment, history)
        weight = LIKE
        for i in range(len(request.rated)):
            if request.liked[i]:
                age = history.head.count - request.rated_at[i]
                _anchor_track(environment, request.rated[i], weight * math.exp(-age / LIKE_SPAN))
                weight *= 0.75
    total = 0.0
    for anchor in intent.anchors[: intent.size[0]]:
        total += anchor.weight
    for anchor in intent.anchors[: intent.size[0]]:
        anchor.weight /= total


@leaf
def _anchor_session(environment: Environment, history: History) -> None:
    """The session's tracks that were not our picks. A session of nothing else stays near its first."""
    now, weight, first = length(history.head) - 1, 1.0, -1
    for place in range(now, now - min(history.head.position, now + 1, LOOK_BACK), -1):
        entry = history.entries[place]
        if not rejected(entry):
            first = entry.track
            if entry.origin != OURS:
                _anchor_track(environment, entry.track, weight)
                weight *= AFTER_CHOSEN if entry.origin == CHOSEN else AFTER_OWN
        if weight < LEAST:
            break
    if weight == 1 and first >= 0:
        _anchor_track(environment, first, 1.0)


@inlined
def _anchor_track(environment: Environment, track: int, weight: float) -> None:
    artist = artist_of(environment.table[track], environment.statistics.totals[track])
    _anchor(environment.intent, track, artist, weight)


@inlined
def _anchor(intent: Intent, track: int, artist: int, weight: float) -> None:
    if weight >= LEAST and intent.size[0] < MAX_ANCHORS:
        anchor = intent.anchors[intent.size[0]]
        anchor.track, anchor.artist, anchor.weight = track, artist, weight
        intent.size[0] += 1
