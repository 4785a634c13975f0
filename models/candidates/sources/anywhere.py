"""Tracks drawn from the whole catalogue, among those that pass the filters. It stops only when there are no more."""

import numpy as np

from ...catalogue.postings import member, member_count
from ...catalogue.tags import COMMON
from ...kernels import Record, inlined, leaf
from ..environment import Environment
from ..evidence import TRENDING
from ..filters import Filters, passes
from ..pool import STRIDE, Pool, add

AMOUNT = 0.01  # of TRENDING evidence, below that of any trending track
LEAST = 2  # tracks that are tried even if none is wanted
FIRST_OF_BLOCK = 4  # neighbouring rows are often one album, so at first only a few of them are taken


@leaf
def from_anywhere(environment: Environment, filters: Filters, action: Record, draw: int, goal: int) -> None:
    """Fills the pool up to the size `goal`."""
    pool, tags, size = environment.pool, environment.content.tags, action.catalogue_size
    rarest = -1
    for tag in filters.required_tags:
        if member_count(tags, tag) < size:
            rarest, size = tag, member_count(tags, tag)
    listed = size < action.catalogue_size and COMMON * size <= action.catalogue_size
    if not listed and len(filters.required_tags) + len(filters.excluded_tags):
        if _from_blocks(environment, filters, action, draw, goal, FIRST_OF_BLOCK):
            _from_blocks(environment, filters, action, draw, goal, 64)
        return
    for i in range(size):
        if (i >= LEAST and pool.size[0] >= goal) or pool.size[0] == pool.size[1]:
            break
        place = (draw + i * STRIDE) % size
        track = member(tags, rarest, place) if listed else place
        if passes(environment, filters, track, action.at):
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
        for tag in filters.required_tags:
            rows &= _marks(environment, tag, block, ~np.uint64(0))
        for tag in filters.excluded_tags:
            rows &= ~_marks(environment, tag, block, np.uint64(0))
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
