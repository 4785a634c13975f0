"""The one notion of likeness: the artists who are most like an artist, or like one of their tracks.

It is the sum of what listeners show (catalogue/likeness.py) and of what tags and vectors say (catalogue/similarity.py).
The first counts for little until several listeners bear it out, so one chance co-play never beats a tag.
"""

import numpy as np

from ..catalogue.likeness import by_listening, dot, place_of_artist
from ..catalogue.postings import Postings, member, member_count, term, term_count
from ..catalogue.similarity import blend_track, clear_blend, similarity, tag_weight
from ..kernels import Number, Rows, inlined, kernel, leaf, scramble
from ..kernels.held import Held
from .environment import PROBE_BLEND, Environment
from .evidence import INTENT_SIMILAR, SIMILAR_SOUND, SIMILAR_TAGS
from .pool import STRIDE

STAND_INS, OTHERS_STAND_INS = 8, 3  # tracks whose tags and vectors stand for the seed artist's, and for another's
SEARCHED_TAGS, SAMPLE = 4, 320  # so many of the seed's tags are searched, and so many tracks of each tag or cell
LEAST, SHARED = 0.005, 0.07  # likeness; and a cosine of content, under which only what nearly all have is shared
# Chosen with `skipwise radio --first-seed`.
CONTENT = 1.0  # the weight of tags and vectors
CLOSE = 0.75  # beside those, a lower cosine of listening counts less and less: such a seed has no real neighbours
UNTAGGED = 0.4  # an artist who has neither is taken to have this much of their likeness by listening in them


@leaf
def find_related(environment: Environment, artist: Number, track: Number) -> Number:
    """Their slot in `environment.related`, where they stay until the next call, the most alike first and then blanks.
    `track` is -1, or one of the artist's, whose content counts half."""
    related, track = environment.related, np.int64(track if has_content(environment, track) else -1)
    seed = (track + 1) << 32 | artist
    slot = np.int64(scramble(seed) % np.uint64(len(related.seeds)))
    if related.seeds[slot, 0] != seed or related.seeds[slot, 1] != related.stamp[0]:
        related.seeds[slot, 0], related.seeds[slot, 1] = seed, related.stamp[0]
        _search(environment, np.int64(artist), track, related.artists[slot])
    return slot


@leaf
def _search(environment: Environment, artist: Number, track: int, out: Rows) -> None:
    """The nearest by listening are found among all artists, and the nearest by content in a sample."""
    listening, spare = environment.listening, environment.related.shortlist
    seed = place_of_artist(listening, artist)
    for i in range(len(out)):
        out[i].artist, out[i].likeness = 0, 0
    for i in range(len(spare)):
        spare[i].artist, spare[i].likeness = 0, 0
    for other in range(1, len(listening.artists) if seed else 0):
        if other != seed:
            _keep(spare, listening.artists[other], by_listening(listening, seed, other), INTENT_SIMILAR)
    described = _blend_seed(environment, artist, track)
    for i in range(len(spare)):
        if spare[i].artist:
            _consider(environment, artist, spare[i].artist, out)
    if described >= 0:
        content, used = environment.content, 0
        for _ in range(min(term_count(content.tags, described), SEARCHED_TAGS)):
            best, most = 0, 0.0
            for i in range(min(term_count(content.tags, described), 32)):
                weight = tag_weight(content, term(content.tags, described, i), i)
                if weight > most and not used >> i & 1:
                    best, most = i, weight
            used |= 1 << best
            _consider_sharing(environment, artist, content.tags, term(content.tags, described, best), out)
        for grid in range(term_count(content.cells, described)):
            _consider_sharing(environment, artist, content.cells, term(content.cells, described, grid), out)


@leaf
def _blend_seed(environment: Environment, artist: int, track: int) -> int:
    """Fills the probe with the seed's tags and vectors. Returns a track of it that has some, or -1."""
    probe, described = environment.blends[PROBE_BLEND], track
    clear_blend(probe)
    size = member_count(environment.by_artist, artist) if artist and environment.content.present else 0
    count = min(size, STAND_INS)
    for i in range(count):
        other = member(environment.by_artist, artist, i * size // count)
        blend_track(probe, environment.content, other, 1 / count)
        described = other if described < 0 and has_content(environment, other) else described
    if track >= 0:
        blend_track(probe, environment.content, track, 1.0)
    return described


@leaf
def _consider_sharing(environment: Environment, seed: int, postings: Postings, shared: Number, out: Rows) -> None:
    """The main artists of a sample of the tracks that share a tag, or a cell of their vectors."""
    size, last = member_count(postings, shared), 0
    for i in range(min(size, SAMPLE)):
        artist = environment.table[member(postings, shared, i if size <= SAMPLE else i * STRIDE % size)].artist_row
        if artist != last:
            _consider(environment, seed, artist, out)
        last = artist


@leaf
def _consider(environment: Environment, seed: int, artist: Number, out: Rows) -> None:
    for i in range(len(out)):
        if out[i].artist == artist:
            return
    if artist and artist != seed:
        likeness, source = _likeness(environment, seed, np.int64(artist))
        _keep(out, artist, likeness, source)


@leaf
def _likeness(environment: Environment, seed: int, artist: Number) -> tuple[float, int]:
    """With the kind of evidence that most of it comes from. The probe holds the seed's content."""
    listening, probe, content = environment.listening, environment.blends[PROBE_BLEND], environment.content
    own, other = place_of_artist(listening, seed), place_of_artist(listening, artist)
    heard = by_listening(listening, own, other)
    size = member_count(environment.by_artist, artist)
    if not (size and probe.weight):
        return (heard if size else 0.0), INTENT_SIMILAR
    heard *= min(dot(listening.vectors[own], listening.vectors[other]) / CLOSE, 1.0)
    count, described, total, source = min(size, OTHERS_STAND_INS), 0, 0.0, SIMILAR_SOUND
    for i in range(count):
        track = member(environment.by_artist, artist, i * size // count)
        described += has_content(environment, track)
        total += similarity(probe, content, track)
        source = SIMILAR_TAGS if probe.tag_weight and term_count(content.tags, track) else source
    said = CONTENT * (total / described * (total > SHARED * described) if described else UNTAGGED * heard)
    return (heard + said) / (1 + CONTENT), source if said > heard else INTENT_SIMILAR


@inlined
def _keep(top: Rows, artist: Number, likeness: Number, source: int) -> None:
    """`top` is in order, the most alike first."""
    place = len(top) - 1
    if likeness > max(top[place].likeness, LEAST):
        while place and top[place - 1].likeness < likeness:
            above = top[place - 1]
            top[place].artist, top[place].likeness, top[place].source = above.artist, above.likeness, above.source
            place -= 1
        top[place].artist, top[place].likeness, top[place].source = artist, likeness, source


@inlined
def has_content(environment: Environment, track: Number) -> bool:
    return term_count(environment.content.tags, track) + term_count(environment.content.cells, track) > 0


@kernel
def related_artists(held: Held[Environment], artist: int) -> np.ndarray:
    """RELATED_ARTIST rows, which end in blank ones."""
    return held.value.related.artists[find_related(held.value, artist, -1)].copy()


@kernel
def likeness_among(held: Held[Environment], artists: np.ndarray) -> np.ndarray:
    """[seed, other]"""
    environment, out = held.value, np.zeros((len(artists), len(artists)))
    for i, seed in enumerate(artists):
        _blend_seed(environment, seed, -1)
        for j, other in enumerate(artists):
            out[i, j], _ = _likeness(environment, seed, other)
    return out
