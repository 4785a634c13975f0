"""The attention curve, as compiled inference; training.py has its twin.

Attention is 1 when the listener has just acted, and fades with each untouched play as a Weibull survival curve does:

    p = floor + (1 − floor)·exp(−(streak/6)^steepness / exp(patience))

Patience is a sum of weighted inputs. Whatever the weights, p starts at 1 and falls as a streak grows. It reads
nothing that a policy says, so that a policy's errors cannot pass into it and come back as weights.
"""

import math

import numpy as np

from ...schemas.internal import Arrays
from ..kernels import Record, Rows, inlined, kernel, leaf, sigmoid
from . import weights

USUAL_STREAK = 6
MEAN, PRECISION = "curve.mean", "curve.precision"  # a model's belief about the weights, which is normal

# Each weight's mean and standard deviation before any event. A model stores them in this order.
PRIOR = {
    "steepness": (-0.1, 0.3),  # its logarithm
    "floor": (-2.3, 1.0),  # its logit
    # Patience
    "patience": (-0.25, 0.7),
    "resumed": (0.7, 0.4),  # the music had stopped before this track, so somebody started it again
    "engagement": (0.2, 0.4),  # how often they skip, against how often they do when they are surely there
    "patience_ours": (0.0, 0.5),  # our picks and a listener's own queue may be left to play for different times
    # The logit of a skip by somebody who listens. It serves the fit alone, to keep tastes from passing for attention.
    "dislike": (-1.0, 1.0),
    "pickiness": (0.5, 0.4),
    "opens": (0.0, 0.5),
    "chosen": (0.0, 0.5),
    "ours": (0.0, 0.5),
    "new": (0.0, 0.5),
    "own_skips": (0.5, 0.5),
    "own_skipped_last": (0.0, 0.5),
    "artist_skips": (0.3, 0.5),
    "skips": (0.3, 0.5),
}
STEEPNESS, FLOOR, PATIENCE, RESUMED, ENGAGEMENT, PATIENCE_OURS = range(6)
DISLIKE, PICKINESS, OPENS, CHOSEN, OURS, TRACK = range(6, 12)
PRIOR_MEAN = np.array([mean for mean, _ in PRIOR.values()])
PRIOR_PRECISION = np.diag([deviation**-2 for _, deviation in PRIOR.values()])
_TRACK_INPUTS = np.array([2, 4, 5, 8, 9])  # the places of the last five in a POSITIVE row's `inputs`
_SIZE = len(PRIOR)


def curve_of(parameters: Arrays) -> np.ndarray:
    """The weights in a model's attention parameters."""
    return parameters.get(MEAN, PRIOR_MEAN)


@leaf
def attention_of(row: Record, curve: np.ndarray, weighting: int) -> float:
    """p for a POSITIVE row, from what was known before its track ended."""
    if weighting != weights.BY_ATTENTION:
        return weights.guess_attention(row, weighting)
    if row.present or row.opens:
        return 1.0
    patience = curve[PATIENCE] + curve[RESUMED] * _resumed(row) + curve[ENGAGEMENT] * _engagement(row)
    patience += curve[PATIENCE_OURS] * row.ours
    floor = sigmoid(curve[FLOOR])
    return floor + (1 - floor) * math.exp(-math.exp(math.exp(curve[STEEPNESS]) * _log_streak(row) - patience))


@kernel
def inputs_of(rows: Rows) -> np.ndarray:
    """[row, weight]: what each weight multiplies."""
    inputs = np.ones((len(rows), _SIZE))
    for i in range(len(rows)):
        row, out = rows[i], inputs[i]
        out[STEEPNESS], out[RESUMED], out[ENGAGEMENT] = _log_streak(row), _resumed(row), _engagement(row)
        pickiness = min(max(row.pickiness, 1e-3), 1 - 1e-3)
        out[PICKINESS] = math.log(pickiness / (1 - pickiness)) + 1
        out[OPENS], out[CHOSEN], out[OURS], out[PATIENCE_OURS] = row.opens, row.chosen, row.ours, row.ours
        for place in range(len(_TRACK_INPUTS)):
            out[TRACK + place] = row.inputs[_TRACK_INPUTS[place]]
    return inputs


@inlined
def _log_streak(row: Record) -> float:
    return math.log(max(row.streak, 0.5) / USUAL_STREAK)


@inlined
def _resumed(row: Record) -> float:
    """From 0 for no silence, to 2 for three minutes or more."""
    return min(math.log(1 + row.silence / 30), 2.0)


@inlined
def _engagement(row: Record) -> float:
    """0 for a listener who hears about half of their tracks, and near that for one who is new."""
    events = min(row.serial, 300)
    skip_rate = (row.skip_rate * events + 0.2) / (events + 2)
    return math.log(2 * min(max(skip_rate / max(row.pickiness, 1e-3), 0.05), 1.5))
