"""What a list should sound like: the query's seeds, or else what the listener last chose and liked, or their taste."""

import math

import numpy as np

from ..catalogue.statistics import artist_of
from ..kernels import inlined, leaf, uniform
from ..listeners.baskets import OUR_PICK
from ..listeners.history import CHOSEN, FULL, OURS, History, length, rejected
from .environment import MAX_ANCHORS, Environment, Intent
from .request import Request

LOOK_BACK = 4096  # entries
LEAST = 0.02  # weight, below which an anchor is left out
AFTER_CHOSEN, AFTER_OWN = 0.15, 0.6  # what earlier tracks keep of their weight, behind one started by hand or not
LIKE, LIKE_SPAN = 0.25, 15.0  # a new like's weight beside a session, and the tracks over which it falls to 1/e
LIKES = 16  # the newest, that may be anchors
TASTE_ARTISTS, TASTE_DRAWS = 24, 128  # so many artists stand for a listener's taste, from so many entries
TASTE_LIKE = 3.0  # a new like's weight beside each of those, over and above their 1
STATED, STATED_SPAN = 24.0, 50.0  # likewise a profile's artists together, and the tracks over which that falls to 1/e
DAY_MS = 86_400_000


@inlined
def has_seeds(request: Request) -> bool:
    return len(request.seed_tracks) + len(request.seed_artists) + len(request.seed_tags) > 0


@leaf
def find_intent(environment: Environment, history: History, request: Request, radio: bool, at: int) -> None:
    intent = environment.intent
    intent.size[0] = 0
    for track in request.seed_tracks:
        _anchor_track(environment, track, 1.0)
    for artist in request.seed_artists:
        _anchor(intent, -1, artist, 1.0)
    if not has_seeds(request):
        _anchor_session(environment, history)
        taste = intent.size[0] == 0
        if taste and (radio or environment.variety):
            _anchor_taste(environment, history, at)
        likes = 0
        for i in range(len(request.rated)):
            if request.liked[i] and likes < LIKES:
                likes, new = likes + 1, math.exp(-max(history.head.count - request.rated_at[i], 0) / LIKE_SPAN)
                _anchor_track(environment, request.rated[i], 1 + TASTE_LIKE * new if taste else LIKE * new)
        stated = STATED * math.exp(-length(history.head) / STATED_SPAN) / (1 if taste else TASTE_ARTISTS)
        for artist in request.artists:
            _anchor(intent, -1, artist, stated / min(len(request.artists), TASTE_ARTISTS))
    total = 0.0
    for anchor in intent.anchors[: intent.size[0]]:
        total += anchor.weight
    for anchor in intent.anchors[: intent.size[0]]:
        anchor.weight /= total


@leaf
def _anchor_session(environment: Environment, history: History) -> None:
    """The session's tracks that were not our picks. A session of nothing else stays near its first, unless a playlist
    is asked for."""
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
    if weight == 1 and first >= 0 and not environment.style.radio:
        _anchor_track(environment, first, 1.0)


@leaf
def _anchor_taste(environment: Environment, history: History, at: int) -> None:
    """Artists drawn from before this session, the likelier the more and the later they were heard. The draw holds for
    a session, or a day."""
    intent, head = environment.intent, history.head
    span, seed = length(head) - head.position, np.uint64(head.key + head.session + at // DAY_MS)
    for draw in range(TASTE_DRAWS if span > 0 else 0):
        entry = history.entries[span - 1 - np.int64(uniform(seed, draw) ** 2 * span)]
        chance = entry.heard / FULL * (OUR_PICK if entry.origin == OURS else 1.0) * (not rejected(entry))
        known = False
        for anchor in intent.anchors[: intent.size[0]]:
            known |= anchor.artist == entry.artist and (entry.artist != 0 or anchor.track == entry.track)
        if not known and intent.size[0] < TASTE_ARTISTS and uniform(seed, -draw - 1) < chance:
            _anchor(intent, -1 if entry.artist else entry.track, entry.artist, 1.0)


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
