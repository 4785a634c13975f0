"""Fits simulated listeners to a log: played the tracks that were logged, they should skip as the log does.

No policy takes part in the fit.
"""

import msgspec
import numpy as np
from scipy.optimize import least_squares

from ...listeners.attention import AttentionModel

STREAKS = (0, 1, 2, 3, 5, 10, 20, 40)  # the least play streak of each bin


class Calibration(msgspec.Struct):
    odds: float  # the factor on the odds of relevance. DeepFM takes unheard plays for liked ones, so it is below 1.
    chances: list[float]  # the attention model's two


def with_odds(relevance: np.ndarray, odds: float) -> np.ndarray:
    return odds * relevance / (odds * relevance + 1 - relevance)


def by_streak(streaks: np.ndarray, skips: np.ndarray, tracks: np.ndarray | None = None) -> np.ndarray:
    """[(skips, tracks), bin]. Each row is one track, unless `tracks` says how many."""
    bins = np.searchsorted(STREAKS, streaks, "right") - 1
    return np.array([np.bincount(bins, weights, len(STREAKS)) for weights in (skips, tracks)], float)


def expected(relevance: np.ndarray, attention: AttentionModel, *chances: float) -> np.ndarray:
    """`by_streak`, in expectation, for sessions whose tracks have this relevance [step, session]."""
    steps, sessions = relevance.shape
    attends = np.broadcast_to(attention(np.arange(steps)[:, None], np.arange(2), *chances), (steps, 2))
    state = np.zeros((steps + 1, 2, sessions))  # the chance of each streak, with the last track unheard or heard
    state[0, 1] = 1
    skips, tracks = np.zeros((2, steps))
    for step, liked in enumerate(relevance):
        reached = step + 1
        either, heard = state[:reached].sum(axis=1), np.einsum("sp,spn->sn", attends[:reached], state[:reached])
        skipped = heard * (1 - liked)
        skips[:reached] += skipped.sum(axis=1)
        tracks[:reached] += either.sum(axis=1)
        state[1 : reached + 1, 0], state[1 : reached + 1, 1] = either - heard, heard - skipped
        state[0, 1] = skipped.sum(axis=0)
    return by_streak(np.arange(steps), skips, tracks)


def calibrate(relevance: np.ndarray, logged: np.ndarray, attention: AttentionModel) -> Calibration:
    """Least squares on the log of each bin's share of skips, weighted by the skips that the log has in it."""
    weights = np.sqrt(logged[0] / max(logged[0].sum(), 1)) * (np.array(STREAKS) < len(relevance))

    def errors(settings: np.ndarray) -> np.ndarray:
        simulated = expected(with_odds(relevance, np.exp(settings[0])), attention, *settings[1:])
        ours, theirs = (np.log(1e-3 + skips / np.maximum(tracks, 1e-9)) for skips, tracks in (simulated, logged))
        return weights * (ours - theirs)

    fitted = least_squares(errors, [0.0, 0.5, 0.2], bounds=([-4, 0, 0], [4, 1, 1]), ftol=1e-4, xtol=1e-4).x
    return Calibration(float(np.exp(fitted[0])), fitted[1:].tolist())
