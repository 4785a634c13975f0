"""Two accounts of when a listener is there. Each gives the chance of attention, for numbers or for arrays.

`streak` counts the tracks played untouched since the last skip or the session's start; `present` says whether the
listener attended to the previous track.
"""

from collections.abc import Callable
from typing import Any

AttentionModel = Callable[[Any, Any], Any]

# On Last.fm, skips fall to about two fifths after 7 untouched tracks and to a fifth after 15.
RETAINED = 0.9
LEAVES = 0.1
RETURNS = 0.1


def decay(streak: Any, present: Any) -> Any:
    """The attention-bias paper's: attention fades exponentially, and a skip restores it."""
    return RETAINED**streak


def wander(streak: Any, present: Any) -> Any:
    """Listeners leave and return at random, whatever is playing and whatever they last did."""
    return RETURNS + (1.0 - LEAVES - RETURNS) * present


ATTENTION_MODELS: dict[str, AttentionModel] = {"decay": decay, "wander": wander}
