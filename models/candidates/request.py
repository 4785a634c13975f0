"""What one list must heed besides the listener's history: filters, ratings and seeds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels import kernel
from .filters import Filters, pack_filters, packed


class Request(NamedTuple):
    """Every array is int64."""

    filters: Filters
    rated: np.ndarray  # rows of the tracks last liked or disliked, newest first
    liked: np.ndarray  # 1 for a like and 0 for a dislike
    rated_at: np.ndarray  # how many entries the history had by then
    seed_tracks: np.ndarray  # rows
    seed_artists: np.ndarray  # rows
    seed_tags: np.ndarray  # numbers
    artists: np.ndarray  # rows of those that the listener's profile names
    listed: np.ndarray  # the songs that this query has just been given, sorted


def pack_request(filters: Filters, **parts: Any) -> np.ndarray:
    """The parts are named as in `Request`, and empty if left out."""
    request = packed([filters, *(parts.pop(name, ()) for name in Request._fields[1:])])
    assert not parts, parts
    return request


PLAIN = pack_request(pack_filters(None))
_AT_START = np.zeros(1, np.int64)


def join_requests(requests: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Kernels are slow to take many arrays, so a chunk's requests go into one. Also returns where each action's starts,
    or a single start if all are the same."""
    distinct = dict(zip(map(id, requests), requests, strict=True))
    if len(distinct) == 1:
        return requests[0], _AT_START
    starts = dict(zip(distinct, np.cumsum([0, *map(len, distinct.values())]).tolist(), strict=False))
    return np.concatenate(list(distinct.values())), np.array([starts[id(request)] for request in requests])


@kernel
def unpack_request(requests: np.ndarray, starts: np.ndarray, i: int) -> Request:
    p = requests[starts[min(i, len(starts) - 1)] :]
    ratings, seeds = (_run(p, 1), _run(p, 2), _run(p, 3)), (_run(p, 4), _run(p, 5), _run(p, 6))
    return Request(_run(p, 0), *ratings, *seeds, _run(p, 7), _run(p, 8))


@kernel
def _run(p: np.ndarray, n: int) -> np.ndarray:
    return p[p[n] : p[n + 1]]
