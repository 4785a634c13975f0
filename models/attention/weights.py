"""The weight of a play (Zhang et al. 2022, Eq. 2 and 4)."""

from ..kernels import Record, inlined
from ..rows import SKIP

LEAST = 1e-6
USUAL = 0.8  # stands in for a relevance or a weight that is not known
CUTOFF = 2  # untouched plays after which the `cutoff` weighting ignores everything

BY_ATTENTION, ALL_ALIKE, CUT_OFF = range(3)
WEIGHTINGS = {"attention": BY_ATTENTION, "none": ALL_ALIKE, "cutoff": CUT_OFF}


@inlined
def weight(attention: float, relevance: float) -> float:
    """w = 1 / (p + (1 − p)/f), which is the chance that a finished track was liked."""
    relevance = max(relevance, LEAST)
    return relevance / (attention * relevance + 1 - attention)


@inlined
def heard(kind: int, attention: float, liked: float, weighting: int) -> float:
    """The chance that somebody was listening, given how the track ended: p·f / (p·f + 1 − p) after a play."""
    if weighting != BY_ATTENTION:
        return attention
    return 1.0 if kind == SKIP else attention * liked


@inlined
def guess_attention(action: Record, weighting: int) -> float:
    """The attention of the two simple weightings and, for the network's, what stands in until it has spoken."""
    if weighting == CUT_OFF:
        return 1.0 if action.streak < CUTOFF else 0.0
    if weighting == ALL_ALIKE or action.present:
        return 1.0
    return 1 / (1.25 + action.streak / 3)
