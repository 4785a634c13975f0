"""Short lists of the heaviest tracks in a stream, such as those that most often follow a track."""

import numpy as np

from .compilation import Rows, inlined, leaf

TOP_K = np.dtype([("track", "i4"), ("weight", "f4")])  # heaviest first; a weight of 0 is a free place
_PLACES = 1023


@leaf
def credit(top: Rows, track: int, weight: float, fade: float) -> None:
    """Adds weight to a track. A newcomer to a full list wears down the lightest entry until it can take its place.

    Every other weight fades a little, so that of equal entries the oldest goes first.
    """
    place = len(top) - 1
    for i in range(len(top)):
        if top[i].weight == 0 or top[i].track == track:
            place = i
            break
    for i in range(len(top)):
        top[i].weight *= np.float32(fade)
    held = top[place].weight
    if top[place].track == track:
        weight += held
    elif held > weight:
        top[place].weight = held - weight / 2
        return
    while place > 0 and top[place - 1].weight < weight:
        top[place].track, top[place].weight = top[place - 1].track, top[place - 1].weight
        place -= 1
    top[place].track, top[place].weight = track, weight


@inlined
def order_key(score: float, place: int) -> int:
    """An integer that sorts as a score of 0 or more does, with earlier places winning ties."""
    return np.int64(np.float32(max(score, 0.0)).view(np.int32)) << 10 | _PLACES - place  # pyright: ignore


@inlined
def place_of(key: int) -> int:
    return _PLACES - (key & _PLACES)


@leaf
def keep_best(keys: np.ndarray, count: int) -> int:
    """Moves the `count` largest of distinct keys to the front, by bisecting on the threshold, which vectorises."""
    if len(keys) <= count:
        return len(keys)
    low, high = 0, 1 << 41
    while True:
        middle, above = (low + high) // 2, 0
        for i in range(len(keys)):
            above += keys[i] >= middle
        if above == count:
            break
        low, high = (middle, high) if above > count else (low, middle)
    kept = 0
    for i in range(len(keys)):
        keys[kept] = keys[i]
        kept += keys[i] >= middle
    return count
