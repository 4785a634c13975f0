"""Tracks whose tags or vectors are like those of the intent, of the session's last track, or of one kept before.

It needs no model, and finds tracks that nobody has played. For each such track it compares a sample of those that
share its weightiest tags, or a cell of its vector, so its cost does not grow with the catalogue.
"""

import numpy as np

from ...catalogue.postings import Postings, has_term, member, member_count, term, term_count
from ...catalogue.similarity import (
    COMPARED_TAGS,
    blend_track,
    clear_blend,
    sound_similarity,
    tag_similarity,
    tag_weight,
)
from ...kernels import Record, inlined, leaf, uniform
from ...listeners.history import History, length, rejected
from ..blends import TASTE_SPAN, stand_in, stand_ins
from ..environment import INTENT_BLEND, PROBE_BLEND, Environment
from ..evidence import SIMILAR_SOUND, SIMILAR_TAGS
from ..filters import passes
from ..intent import has_seeds
from ..pool import STRIDE, add
from ..request import Request

LEAST = 0.3  # cosine, for a track to count as similar
LEAST_COMPARED = 16
PER_ARTIST = 4  # that one search keeps, since an artist's tracks often have the very same tags

Effort = tuple[int, int, float]  # of a search: tracks compared, tracks kept, and their evidence at a cosine of 1
TAGGED = 2048, 64, 0.4  # shared among the seed tags
SEEDED = 2048, 64, 0.2  # among the seed tracks and artists
RADIO = 128, 24, 0.1  # among the anchors of a session's intent
SESSION = 48, 8, 0.02  # for the last track, where there is no intent
TASTE = 24, 4, 0.02  # for a track drawn from the listener's history


@leaf
def from_content(environment: Environment, history: History, request: Request, action: Record, needed: bool) -> None:
    """Unless it is `needed`, the station has filled the list, and the search is short."""
    entries, intent, now = history.entries, environment.intent, length(history.head) - 1
    compared, kept, amount = SEEDED if needed and has_seeds(request) else RADIO
    for tag in request.seed_tags:
        _with_tag(environment, request, action, tag, 1 / len(request.seed_tags))
    for anchor in intent.anchors[: intent.size[0]]:
        if anchor.track < 0 and not (needed and has_seeds(request)):
            continue
        count = stand_ins(environment, anchor)
        for i in range(count):
            share = anchor.weight / count
            effort = max(int(compared * share), LEAST_COMPARED), 1 + int(kept * share), amount * anchor.weight
            _near(environment, request, action, stand_in(environment, anchor, i), effort)
    if now < 0 or has_seeds(request):
        return
    if not intent.size[0] and history.head.position and not rejected(entries[now]):
        _near(environment, request, action, entries[now].track, SESSION)
    for draw in range(1 if history.head.position else 4):
        entry = entries[now - np.int64(uniform(action.seed, 100 + draw) * min(now + 1, TASTE_SPAN))]
        if not rejected(entry):
            _near(environment, request, action, entry.track, TASTE)


@leaf
def _with_tag(environment: Environment, request: Request, action: Record, tag: int, share: float) -> None:
    """Of a tag's trending tracks and a sample of its others: those most played and most like the seeds."""
    content, popular, (compared, kept, amount) = environment.content, environment.statistics.popular, TAGGED
    sample = min(member_count(content.tags, tag), max(int(compared * share), LEAST_COMPARED))
    _start(environment, 1 + int(kept * share))
    for i in range(sample + len(popular)):
        track = _sampled(content.tags, tag, action, i) if i < sample else popular[i - sample]
        if has_term(content.tags, track, tag) and passes(environment, request.filters, track, action.at):
            fans = environment.statistics.totals[track].fans
            likeness = tag_similarity(environment.blends[INTENT_BLEND], content, track)
            _keep(environment, track, (1 + likeness) * (1 + fans / (fans + 4)) / 4)
    _offer(environment, SIMILAR_TAGS, amount)


@leaf
def _near(environment: Environment, request: Request, action: Record, track: int, effort: Effort) -> None:
    content, (compared, kept, amount) = environment.content, effort
    clear_blend(environment.blends[PROBE_BLEND])
    blend_track(environment.blends[PROBE_BLEND], content, track, 1.0)
    if term_count(content.tags, track):
        _start(environment, kept)
        _search_tags(environment, request, action, track, compared)
        _offer(environment, SIMILAR_TAGS, amount)
    if term_count(content.cells, track):
        _start(environment, kept)
        _search_cells(environment, request, action, track, compared)
        _offer(environment, SIMILAR_SOUND, amount)


@leaf
def _search_tags(environment: Environment, request: Request, action: Record, track: int, compared: int) -> None:
    """Goes through the track's tags, the weightiest first. None takes more than its third of the comparisons."""
    content, left, used = environment.content, compared, 0
    count = min(term_count(content.tags, track), COMPARED_TAGS)
    while left and used != (1 << count) - 1:
        best, most = 0, 0.0
        for i in range(count):
            weight = tag_weight(content, term(content.tags, track, i), i)
            if weight > most and not used >> i & 1:
                best, most = i, weight
        used, budget = used | 1 << best, min(left, -(-compared // min(count, 3)))
        left -= _compare(environment, request, action, track, SIMILAR_TAGS, term(content.tags, track, best), budget)


@leaf
def _search_cells(environment: Environment, request: Request, action: Record, track: int, compared: int) -> None:
    """Goes through the vector's cells, the finest first. The last one holds all vectors."""
    cells, left = environment.content.cells, compared
    count = term_count(cells, track)
    few = member_count(cells, term(cells, track, count - 1)) <= compared
    for grid in range(count - 1 if few else 0, count):
        budget = left if grid >= count - 2 else min(left, compared // 4)
        left -= _compare(environment, request, action, track, SIMILAR_SOUND, term(cells, track, grid), budget)


@leaf
def _compare(
    environment: Environment, request: Request, action: Record, track: int, source: int, shared: int, budget: int
) -> int:
    """Keeps the nearest of up to `budget` tracks that share a tag or a cell with `track`. Returns how many it tried."""
    content, probe = environment.content, environment.blends[PROBE_BLEND]
    postings = content.tags if source == SIMILAR_TAGS else content.cells
    count = min(member_count(postings, shared), budget)
    for i in range(count):
        other = _sampled(postings, shared, action, i)
        if other != track and passes(environment, request.filters, other, action.at):
            by_tags = source == SIMILAR_TAGS
            cosine = tag_similarity(probe, content, other) if by_tags else sound_similarity(probe, content, other)
            if cosine >= LEAST:
                _keep(environment, other, cosine)
    return count


@inlined
def _sampled(postings: Postings, shared: int, action: Record, i: int) -> int:
    start = np.int64(action.seed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(8))
    return member(postings, shared, (start + i * STRIDE) % member_count(postings, shared))


@inlined
def _start(environment: Environment, kept: int) -> None:
    """Makes `environment.nearest` an empty list of that many places. It ends at a negative weight."""
    for place in range(kept + 1):
        environment.nearest[place].track, environment.nearest[place].weight = -1, 0 if place < kept else -1


@leaf
def _keep(environment: Environment, track: int, weight: float) -> None:
    """It takes the place of a lighter track: the lightest of all or, if its artist has enough places, of theirs."""
    nearest, artist = environment.nearest, environment.table[track].artist_row
    lightest, own_lightest, own = 0, 0, 0
    for place in range(len(nearest)):
        entry = nearest[place]
        if entry.track == track:
            return
        if entry.weight < 0:
            break
        lightest = place if entry.weight < nearest[lightest].weight else lightest
        if artist and entry.weight and environment.table[entry.track].artist_row == artist:
            own_lightest = place if not own or entry.weight < nearest[own_lightest].weight else own_lightest
            own += 1
    entry = nearest[own_lightest if own >= PER_ARTIST else lightest]
    if weight > entry.weight:
        entry.track, entry.weight = track, weight


@inlined
def _offer(environment: Environment, source: int, amount: float) -> None:
    for entry in environment.nearest:
        if entry.weight <= 0:
            break
        add(environment.pool, entry.track, source, amount * entry.weight)
