"""Tracks drawn from the whole catalogue, among those that pass the filters. It stops only when there are no more."""

import numpy as np

from ...catalogue.postings import Postings, member, member_count
from ...catalogue.tags import COMMON
from ...kernels import Number, Record, inlined, leaf
from ..environment import Environment
from ..evidence import TRENDING
from ..filters import ANY_TAGS, BLOCKED_ARTISTS, EXCLUDED_TAGS, REQUIRED_TAGS, Filters, count, holds, item, passes
from ..pool import STRIDE, Pool, add

AMOUNT = 0.01  # of TRENDING evidence, below that of any trending track
LEAST = 2  # tracks that are tried even if none is wanted
FIRST_OF_GROUP = 4  # neighbouring rows are often one album, so at first only a few of a block or an artist are taken
BLIND_DRAWS = 1024  # if so many find too few, most tracks may be by blocked artists
EVERY = -2  # stands for a term that every track has


@leaf
def from_anywhere(environment: Environment, filters: Filters, action: Record, draw: int, goal: int) -> None:
    """Fills the pool up to the size `goal`, by the quickest way that the filters allow."""
    tags, size = environment.content.tags, action.catalogue_size
    kind, first, stop = _rarest_tags(tags, filters, size)
    for i in range(first, stop):
        tag = item(filters, kind, first + (draw + i) % (stop - first))
        _from_term(environment, filters, action, tags, tag, draw, goal, size)
    if first < stop:
        return
    tagged = count(filters, REQUIRED_TAGS) + count(filters, EXCLUDED_TAGS)
    if tagged + count(filters, ANY_TAGS[0]) + count(filters, ANY_TAGS[1]):
        if _from_blocks(environment, filters, action, draw, goal, FIRST_OF_GROUP):
            _from_blocks(environment, filters, action, draw, goal, 64)
        return
    draws = BLIND_DRAWS if count(filters, BLOCKED_ARTISTS) else size
    _from_term(environment, filters, action, tags, EVERY, draw, goal, draws)
    for most in (FIRST_OF_GROUP, np.int64(size)):
        artists = min(len(environment.by_artist.members), len(environment.artist_keys))
        for i in range(artists if draws < size else 0):
            if environment.pool.size[0] >= min(goal, environment.pool.size[1]):
                return
            artist = (draw + i * STRIDE) % artists
            if not holds(filters, BLOCKED_ARTISTS, environment.artist_keys[artist]):
                _from_term(environment, filters, action, environment.by_artist, artist, draw, goal, most)


@inlined
def _rarest_tags(tags: Postings, filters: Filters, size: int) -> tuple[int, int, int]:
    """A filter and a range of its tags, among whose few tracks are all that pass. It is empty if there is none."""
    found, fewest = (REQUIRED_TAGS, 0, 0), size // COMMON + 1
    for i in range(count(filters, REQUIRED_TAGS)):
        tracks = member_count(tags, item(filters, REQUIRED_TAGS, i))
        if tracks < fewest:
            found, fewest = (REQUIRED_TAGS, i, i + 1), tracks
    for kind in ANY_TAGS:
        tracks = 0
        for i in range(count(filters, kind)):
            tracks += member_count(tags, item(filters, kind, i))
        if count(filters, kind) and tracks < fewest:
            found, fewest = (kind, 0, count(filters, kind)), tracks
    return found


@leaf
def _from_term(
    environment: Environment,
    filters: Filters,
    action: Record,
    postings: Postings,
    shared: int,
    draw: int,
    goal: int,
    most: Number,
) -> None:
    """Tries up to `most` of the tracks that share a tag or an artist."""
    pool, size = environment.pool, action.catalogue_size if shared == EVERY else member_count(postings, shared)
    for i in range(min(size, most)):
        if (i >= LEAST and pool.size[0] >= goal) or pool.size[0] == pool.size[1]:
            break
        place = (draw + i * STRIDE) % size
        track = place if shared == EVERY else member(postings, shared, place)
        if track < action.catalogue_size and passes(environment, filters, track, action.at):
            offer(pool, track, AMOUNT)


@leaf
def _from_blocks(environment: Environment, filters: Filters, action: Record, draw: int, goal: int, most: int) -> bool:
    """Tests 64 rows at once against the common tags, and takes up to `most` of each 64. Says if it left any."""
    pool, blocks, left = environment.pool, (action.catalogue_size + 63) // 64, False
    goal = min(max(goal, pool.size[0] + LEAST), pool.size[1])
    block, step = draw % max(blocks, 1), STRIDE % max(blocks, 1)
    for _ in range(blocks):
        if pool.size[0] >= goal:
            return False
        block = block + step - blocks * (block + step >= blocks)
        rows, taken = ~np.uint64(0), 0
        for i in range(count(filters, REQUIRED_TAGS)):
            rows &= _marks(environment, item(filters, REQUIRED_TAGS, i), block, ~np.uint64(0))
        for i in range(count(filters, EXCLUDED_TAGS)):
            rows &= ~_marks(environment, item(filters, EXCLUDED_TAGS, i), block, np.uint64(0))
        for kind in ANY_TAGS:
            some = np.uint64(0) if count(filters, kind) else rows
            for i in range(count(filters, kind)):
                some |= _marks(environment, item(filters, kind, i), block, ~np.uint64(0))
            rows &= some
        for i in range(64 if rows else 0):
            bit = (draw + i) & 63
            track = 64 * block + bit
            if not rows >> np.uint64(bit) & np.uint64(1) or track >= action.catalogue_size:
                continue
            if taken == most:
                left = True
                break
            if passes(environment, filters, track, action.at):
                offer(pool, track, AMOUNT)
                taken += 1
    return left and pool.size[0] < goal


@inlined
def _marks(environment: Environment, tag: int, block: int, without_bitmap: np.uint64) -> np.uint64:
    """Which of a block's rows have a tag."""
    places, bitmaps = environment.content.bitmaps
    if not 0 <= tag < len(places) or not places[tag]:
        return without_bitmap
    return bitmaps[places[tag], block] if block < bitmaps.shape[1] else np.uint64(0)


@inlined
def offer(pool: Pool, track: int, amount: float) -> None:
    """Only a track's first offer counts, since a pool may be widened several times."""
    add(pool, track, TRENDING, 0.0 if pool.evidence[pool.place[track], TRENDING] and pool.place[track] else amount)
