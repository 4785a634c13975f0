"""How alike tracks are by their content: the cosine of their tags, and of their vectors.

A tag weighs more the fewer tracks have it (inverse document frequency), and the earlier a track lists it.
"""

from typing import NamedTuple

import numpy as np

from ..kernels import Number, Record, inlined, leaf, quick_log
from .postings import Postings, member_count, term, term_count
from .sparse import Sparse
from .vectors import SKETCH

BLEND_TAGS = 512  # further tags are left out of a blend
_CELLS = 2048
COMPARED_TAGS = 32  # of a track; later ones serve filters and seeds only
FAINT = np.float32(0.08)  # the least length of a track's tags, or one that nearly all have would make tracks alike
_BY_POSITION = (1 / (1 + np.arange(COMPARED_TAGS) / 4)).astype(np.float32)

# A weighted set of tracks and tags, as the sum of their unit vectors. All zeros is the empty one.
BLEND = np.dtype(
    [
        ("weight", "f4"),  # the sum of its members' absolute weights
        ("tag_weight", "f4"),  # likewise, of the members with tags
        ("sound_weight", "f4"),  # and of those with a vector
        ("size", "i4"),  # tags
        ("sound", "f4", (SKETCH,)),
        ("tags", "i4", (BLEND_TAGS,)),
        ("amounts", "f4", (BLEND_TAGS + 1,)),  # from 1 on, of each tag
        ("cells", "i2", (_CELLS,)),  # open addressing: a tag's place in `amounts`, or 0
    ]
)


class Content(NamedTuple):
    """Tags and vectors as kernels read them."""

    present: bool  # some track has a tag or a vector
    tagged: int  # tracks
    tags: Postings
    bitmaps: Sparse  # see tags.py
    cells: Postings
    sketches: Sparse


@leaf
def clear_blend(blend: Record) -> None:
    for i in range(blend.size):
        cell = blend.tags[i] & (_CELLS - 1)
        while blend.cells[cell]:
            blend.cells[cell], cell = 0, (cell + 1) & (_CELLS - 1)
    for i in range(SKETCH):
        blend.sound[i] = 0
    blend.weight = blend.tag_weight = blend.sound_weight = blend.size = 0


@leaf
def blend_track(blend: Record, content: Content, track: Number, weight: Number) -> None:
    count, squares = min(term_count(content.tags, track), COMPARED_TAGS), np.float32(0)
    for i in range(count):
        squares += tag_weight(content, term(content.tags, track, i), i) ** 2
    for i in range(count):
        tag = term(content.tags, track, i)
        _add(blend, tag, np.float32(weight) * tag_weight(content, tag, i) / max(np.sqrt(squares), FAINT))
    sketch, length = content.sketches[track], np.float32(0)
    for i in range(SKETCH):
        length += np.float32(sketch[i]) ** 2
    if length:
        for i in range(SKETCH):
            blend.sound[i] += np.float32(weight) / np.sqrt(length) * np.float32(sketch[i])
    blend.tag_weight += abs(weight) * (count > 0)
    blend.sound_weight += abs(weight) * (length > 0)
    blend.weight += abs(weight) * (count > 0 or length > 0)


@leaf
def blend_tag(blend: Record, content: Content, tag: Number, weight: Number) -> None:
    """As `blend_track`, for a track that has this tag alone."""
    if member_count(content.tags, tag):
        _add(blend, tag, np.float32(weight))
        blend.tag_weight += abs(weight)
        blend.weight += abs(weight)


@leaf
def similarity(blend: Record, content: Content, track: Number) -> float:
    """The weighted mean of a track's cosines with a blend's members, by what both have of tags and vectors; or 0."""
    kinds = (blend.tag_weight > 0 and term_count(content.tags, track) > 0) + (
        blend.sound_weight > 0 and term_count(content.cells, track) > 0
    )
    return (tag_similarity(blend, content, track) + sound_similarity(blend, content, track)) / kinds if kinds else 0.0


@inlined
def tag_similarity(blend: Record, content: Content, track: Number) -> Number:
    product = squares = np.float32(0)
    for i in range(min(term_count(content.tags, track), COMPARED_TAGS) if blend.size else 0):
        tag = term(content.tags, track, i)
        weight = tag_weight(content, tag, i)
        product += weight * blend.amounts[blend.cells[_cell(blend, tag)]]
        squares += weight * weight
    return product / (max(np.sqrt(squares), FAINT) * blend.tag_weight) if product else np.float32(0)


@inlined
def sound_similarity(blend: Record, content: Content, track: Number) -> Number:
    product = squares = np.float32(0)
    if blend.sound_weight:
        sketch = content.sketches[track]
        for i in range(SKETCH):
            product += np.float32(sketch[i]) * blend.sound[i]
            squares += np.float32(sketch[i]) ** 2
    return product / (np.sqrt(squares) * blend.sound_weight) if product else np.float32(0)


@inlined
def tag_weight(content: Content, tag: Number, position: int) -> float:
    """Above 0 even for a tag that all tracks have. A tag of fewer than one track in 256 gains no more by that."""
    rarity = quick_log(content.tagged) - quick_log(content.tags.members[tag].count)
    return (min(rarity, np.float32(2)) + np.float32(0.02)) * _BY_POSITION[position]


@inlined
def _cell(blend: Record, tag: Number) -> int:
    cell = tag & (_CELLS - 1)
    while blend.cells[cell] and blend.tags[blend.cells[cell] - 1] != tag:
        cell = (cell + 1) & (_CELLS - 1)
    return cell


@inlined
def _add(blend: Record, tag: Number, amount: Number) -> None:
    cell = _cell(blend, tag)
    if blend.cells[cell]:
        blend.amounts[blend.cells[cell]] += amount
    elif blend.size < BLEND_TAGS:
        blend.tags[blend.size] = tag
        blend.size += 1
        blend.cells[cell], blend.amounts[blend.size] = blend.size, amount
