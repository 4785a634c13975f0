"""Two accounts of when a listener is there. Each gives the chance of attention, for numbers or for arrays.

`streak` counts the tracks played untouched since the last skip or the session's start; `present` says whether the
listener attended to the previous track. The other two arguments of each are chances, which can be fitted to a log.
"""

from collections.abc import Callable
from typing import Any

AttentionModel = Callable[..., Any]

# On Last.fm, skips fall to about two fifths after 7 untouched tracks and to a fifth after 15.
RETAINED = 0.9
LEAVES = 0.1
RETURNS = 0.1


def decay(streak: Any, present: Any, retained: float = RETAINED, floor: float = 0.0) -> Any:
    """The attention-bias paper's: attention fades exponentially, and a skip restores it."""
    return floor + (1 - floor) * retained**streak


def wander(streak: Any, present: Any, leaves: float = LEAVES, returns: float = RETURNS) -> Any:
    """Listeners leave and return at random, whatever is playing and whatever they last did."""
    return returns + (1.0 - leaves - returns) * present


ATTENTION_MODELS: dict[str, AttentionModel] = {"decay": decay, "wander": wander}
