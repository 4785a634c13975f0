"""Measures of scores against labels. Each is NaN where it is not defined, such as an AUC with one class."""

import math
from typing import NamedTuple

import numpy as np


class Thresholds:
    """Labels sorted by score once, so that the areas are cheap to take again under other row weights."""

    def __init__(self, labels: np.ndarray, scores: np.ndarray) -> None:
        distinct, level = np.unique(-np.asarray(scores), return_inverse=True)
        self._levels = len(distinct)
        self._cells = 2 * level + np.asarray(labels, bool)

    def counts(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Negatives and positives at each distinct score, highest first."""
        cells = np.bincount(self._cells, weights, 2 * self._levels).astype(float)
        return cells[0::2], cells[1::2]

    def roc_auc(self, weights: np.ndarray | None = None) -> float:
        negatives, positives = self.counts(weights)
        pairs = negatives.sum() * positives.sum()
        return float(negatives @ (positives.cumsum() - positives / 2) / pairs) if pairs else math.nan

    def pr_auc(self, weights: np.ndarray | None = None) -> float:
        negatives, positives = self.counts(weights)
        if not positives.any():
            return math.nan
        precision = positives.cumsum() / np.maximum((positives + negatives).cumsum(), 1e-300)
        return float(precision @ positives / positives.sum())


def roc_auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative; a tie counts half."""
    return Thresholds(labels, scores).roc_auc()


def pr_auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """Average precision: the area under the precision-recall steps."""
    return Thresholds(labels, scores).pr_auc()


def log_losses(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's loss in nats. Probabilities are kept 1e-6 from certainty, so that one row cannot decide a mean."""
    p, y = np.clip(np.asarray(probabilities, float), 1e-6, 1 - 1e-6), np.asarray(labels, float)
    return -(y * np.log(p) + (1 - y) * np.log1p(-p))


def log_loss(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return float(log_losses(labels, probabilities).mean()) if len(labels) else math.nan


class Calibration(NamedTuple):
    """One entry for each bin of probability that holds any rows."""

    predicted: np.ndarray
    observed: np.ndarray
    rows: np.ndarray

    @property
    def error(self) -> float:
        """Expected calibration error: the mean distance between predicted and observed, by rows."""
        total = self.rows.sum()
        return float(np.abs(self.predicted - self.observed) @ self.rows / total) if total else math.nan


def calibration(
    labels: np.ndarray, probabilities: np.ndarray, bins: int = 10, weights: np.ndarray | None = None
) -> Calibration:
    """Predicted against observed rates in bins of equal width."""
    p = np.asarray(probabilities, float)
    w = np.ones(len(p)) if weights is None else weights
    place = np.clip((p * bins).astype(np.intp), 0, bins - 1)
    count, predicted, observed = (np.bincount(place, values, bins) for values in (w, w * p, w * labels))
    held = count > 0
    return Calibration(predicted[held] / count[held], observed[held] / count[held], count[held])


def ndcg(gains: np.ndarray, scores: np.ndarray, k: int | None = None) -> float:
    """nDCG of the order by `scores`, with linear gains. Tied items share their mean gain, so their order is moot."""
    gains = np.asarray(gains, float)
    discounts = 1 / np.log2(np.arange(len(gains)) + 2)[:k]
    ideal = np.sort(gains)[::-1][:k] @ discounts
    if not ideal > 0:
        return math.nan
    _, tie, sizes = np.unique(-np.asarray(scores), return_inverse=True, return_counts=True)
    return float(np.repeat(np.bincount(tie, gains) / sizes, sizes)[:k] @ discounts / ideal)
