"""An inverted index: the terms of each track, such as its tags, and the tracks of each term.

A change costs as much as the track has terms, however many tracks share them. For that, a track remembers its place
in each term's list, and the last track of a list takes the place of one that leaves.
"""

from operator import is_
from typing import NamedTuple

import numpy as np

from ..kernels import Number, Record, Rows, grown, inlined, leaf
from .blobs import ranges

SPAN = np.dtype([("start", "i8"), ("count", "i4"), ("room", "i1")])  # in `items`; it has room for 2**room, or none


class Postings(NamedTuple):
    """The index as kernels read it."""

    terms: Rows  # SPAN [track]: pairs of a term and the track's place among its members
    members: Rows  # SPAN [term]: tracks
    items: np.ndarray  # int32


@inlined
def member_count(postings: Postings, term: int) -> int:
    return postings.members[term].count if 0 <= term < len(postings.members) else 0


@inlined
def member(postings: Postings, term: int, i: Number) -> Number:
    return postings.items[postings.members[term].start + i]


@inlined
def term_count(postings: Postings, track: int) -> int:
    return postings.terms[track].count if 0 <= track < len(postings.terms) else 0


@inlined
def term(postings: Postings, track: int, i: int) -> Number:
    return postings.items[postings.terms[track].start + 2 * i]


@inlined
def has_term(postings: Postings, track: int, wanted: int) -> bool:
    found = False
    for i in range(term_count(postings, track)):
        found |= term(postings, track, i) == wanted
    return found


class InvertedIndex:
    """`view` is the same object until one of its arrays is replaced."""

    def __init__(self) -> None:
        self.view = Postings(np.zeros(0, SPAN), np.zeros(0, SPAN), np.zeros(2, np.int32))
        # [0] is where the unused items begin; [room] starts a chain through the freed spans of that room, or is 0.
        self._free = np.zeros(40, np.int64)
        self._free[0] = 2
        self.tracks = 0  # that have terms

    def terms_of(self, track: int) -> list[int]:
        spans, _, items = self.view
        start, count, _ = spans[track].item() if track < len(spans) else (0, 0, 0)
        return items[start : start + 2 * count : 2].tolist()

    def members_of(self, term: int) -> np.ndarray:
        _, spans, items = self.view
        start, count, _ = spans[term].item() if 0 <= term < len(spans) else (0, 0, 0)
        return items[start : start + count]

    def put(self, track: int, terms: list[int]) -> None:
        """Replaces a track's terms, which are distinct."""
        known = self.terms_of(track)
        if terms != known:
            if known:
                _unlink(*self.view, self._free, track)
                self.tracks -= 1
            if terms:
                pairs = np.array([number for term in terms for number in (term, -1)], np.int32)
                self._link(track, np.array([len(terms)], np.int32), pairs, max(terms))
                self.tracks += 1

    def export(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """How many terms each of some tracks has, and their pairs end to end."""
        spans = self.view.terms[start:stop]
        return spans["count"].copy(), self.view.items[ranges(spans["start"], 2 * spans["count"])]

    def extend(self, start: int, counts: np.ndarray, pairs: np.ndarray, same_places: bool) -> None:
        """Adds the tracks that `export` gave. Their places hold only if nothing changed between the exports."""
        if len(pairs):
            if not same_places:
                pairs[1::2] = -1
            self._link(start, counts, pairs, int(pairs[::2].max()))
            self.tracks += int(np.count_nonzero(counts))

    def _link(self, start: int, counts: np.ndarray, pairs: np.ndarray, last_term: int) -> None:
        terms, members, items = self.view
        terms, members, done = grown(terms, start + len(counts)), grown(members, last_term + 1), 0
        while (done := _link(terms, members, items, self._free, start, counts, pairs, done)) < len(counts):
            items = grown(items, len(items) + 1024)
        if not all(map(is_, self.view, (terms, members, items))):
            self.view = Postings(terms, members, items)


@leaf
def _link(
    terms: Rows,
    members: Rows,
    items: np.ndarray,
    free: np.ndarray,
    start: int,
    counts: np.ndarray,
    pairs: np.ndarray,
    done: int,
) -> int:
    """Goes on after `done` tracks until `items` is full, and returns how many are done. A place of -1 is the end."""
    at = 2 * counts[:done].sum()
    for track in range(start + done, start + len(counts)):
        own, count = terms[track], counts[track - start]
        if not _make_room(own, items, free, 2 * count):
            return track - start
        for i in range(at, at + 2 * count, 2):
            if not _make_room(members[pairs[i]], items, free, max(members[pairs[i]].count, pairs[i + 1]) + 1):
                return track - start
        for i in range(count):
            span = members[pairs[at]]
            place = span.count if pairs[at + 1] < 0 else pairs[at + 1]
            items[span.start + place], span.count = track, max(span.count, place + 1)
            items[own.start + 2 * i], items[own.start + 2 * i + 1] = pairs[at], place
            at += 2
        own.count = count
    return len(counts)


@leaf
def _unlink(terms: Rows, members: Rows, items: np.ndarray, free: np.ndarray, track: int) -> None:
    own = terms[track]
    for at in range(own.start, own.start + 2 * own.count, 2):
        span, place = members[items[at]], items[at + 1]
        span.count -= 1
        moved = items[span.start + place] = items[span.start + span.count]
        pair = terms[moved].start
        while items[pair] != items[at]:
            pair += 2
        items[pair + 1] = place
        if not span.count:
            _release(span, items, free)
    own.count = 0
    _release(own, items, free)


@leaf
def _make_room(span: Record, items: np.ndarray, free: np.ndarray, size: int) -> bool:
    """Moves a span's items to where there is room for `size`, if they have less and there is such a place."""
    if size == 0 or (span.room and size <= 1 << span.room):
        return True
    room = 1
    while size > 1 << room:
        room += 1
    start = free[room]
    if start:
        free[room] = np.int64(items[start]) << 30 | items[start + 1]
    elif free[0] + (1 << room) <= len(items):
        start = free[0]
        free[0] += 1 << room
    else:
        return False
    for i in range(span.count):
        items[start + i] = items[span.start + i]
    _release(span, items, free)
    span.start, span.room = start, room
    return True


@inlined
def _release(span: Record, items: np.ndarray, free: np.ndarray) -> None:
    if span.room:
        items[span.start], items[span.start + 1] = free[span.room] >> 30, free[span.room] & (2**30 - 1)
        free[span.room], span.room = span.start, 0
