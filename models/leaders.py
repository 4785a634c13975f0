"""Short lists of the heaviest tracks in a stream, such as those that most often follow a track."""

import numpy as np

from .compiled import Rows, leaf

LEADER = np.dtype([("track", "i4"), ("weight", "f4")])  # heaviest first; a weight of 0 is a free place


@leaf
def credit(leaders: Rows, track: int, weight: float, fade: float) -> None:
    """Adds weight to a track. A newcomer to a full list wears down the lightest entry until it can take its place.

    Every other weight fades a little, so that of equal entries the oldest goes first.
    """
    place = len(leaders) - 1
    for i in range(len(leaders)):
        if leaders[i].weight == 0 or leaders[i].track == track:
            place = i
            break
    for i in range(len(leaders)):
        leaders[i].weight *= np.float32(fade)
    held = leaders[place].weight
    if leaders[place].track == track:
        weight += held
    elif held > weight:
        leaders[place].weight = held - weight / 2
        return
    while place > 0 and leaders[place - 1].weight < weight:
        leaders[place].track, leaders[place].weight = leaders[place - 1].track, leaders[place - 1].weight
        place -= 1
    leaders[place].track, leaders[place].weight = track, weight
