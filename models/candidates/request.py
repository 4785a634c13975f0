"""What one list must heed besides the listener's history: filters, ratings and seeds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels import kernel
from .filters import Filters


class Request(NamedTuple):
    """Every array is int64."""

    filters: Filters
    rated: np.ndarray  # rows of the tracks last liked or disliked, newest first
    liked: np.ndarray  # 1 for a like and 0 for a dislike
    rated_at: np.ndarray  # how many entries the history had by then
    seed_tracks: np.ndarray  # rows
    seed_artists: np.ndarray  # rows
    seed_tags: np.ndarray  # numbers


_PARTS = len(Filters._fields) + len(Request._fields) - 1


def pack_request(**parts: Any) -> np.ndarray:
    """The ends of the parts, then the parts. They are named as in `Filters` and `Request`, and empty if left out."""
    arrays = [np.asarray(parts.pop(name, ()), np.int64) for name in (*Filters._fields, *Request._fields[1:])]
    assert not parts, parts
    return np.concatenate([_PARTS + np.cumsum([len(array) for array in arrays]), *arrays])


PLAIN = pack_request()
_AT_START = np.zeros(1, np.int64)


def join_requests(packed: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Kernels are slow to take many arrays, so a chunk's requests go into one. Also returns where each action's starts,
    or a single start if all are the same."""
    distinct = dict(zip(map(id, packed), packed, strict=True))
    if len(distinct) == 1:
        return packed[0], _AT_START
    starts = dict(zip(distinct, np.cumsum([0, *map(len, distinct.values())]).tolist(), strict=False))
    return np.concatenate(list(distinct.values())), np.array([starts[id(request)] for request in packed])


@kernel
def unpack_request(requests: np.ndarray, starts: np.ndarray, i: int) -> Request:
    p = requests[starts[min(i, len(starts) - 1)] :]
    filters = Filters(p[_PARTS : p[0]], p[p[0] : p[1]], p[p[1] : p[2]])
    return Request(
        filters, p[p[2] : p[3]], p[p[3] : p[4]], p[p[4] : p[5]], p[p[5] : p[6]], p[p[6] : p[7]], p[p[7] : p[8]]
    )
