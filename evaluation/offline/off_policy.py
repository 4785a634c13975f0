"""What another policy would have earned, estimated from what a randomising policy logged.

Dudík, Langford and Li, "Doubly robust policy evaluation and learning" (2011); Swaminathan and Joachims,
"The self-normalized estimator for counterfactual learning" (2015).
"""

import numpy as np

from ..intervals import mean_interval, ratio_interval
from .results import Estimates


def estimate(
    agrees: np.ndarray, probability: np.ndarray, reward: np.ndarray, features: np.ndarray, listeners: np.ndarray
) -> Estimates:
    """One row for each logged decision.

    `agrees`: the other policy would have made the logged choice, which had the chance `probability`.
    `features` describe the other policy's choice, for the model of its reward.
    """
    weight = agrees / probability
    expected = _expected_reward(weight, reward, features, listeners)
    return Estimates(
        mean_interval(weight * reward, listeners),
        ratio_interval(weight * reward, weight, listeners),
        mean_interval(expected + weight * (reward - expected), listeners),
        float(weight.sum() ** 2 / (weight @ weight)) if weight.any() else 0.0,
        float(weight.mean()),
    )


def _expected_reward(weight: np.ndarray, reward: np.ndarray, features: np.ndarray, listeners: np.ndarray) -> np.ndarray:
    """Weighted least squares. Each half of the listeners is predicted from the other, which keeps it unbiased."""
    design = np.column_stack([np.ones(len(reward)), features])
    half = np.unique(listeners, return_inverse=True)[1] % 2 == 0
    expected = np.zeros(len(reward))
    for held in (half, ~half):
        root = np.sqrt(weight[~held])
        fit = np.linalg.lstsq(design[~held] * root[:, None], reward[~held] * root)[0]
        expected[held] = design[held] @ fit
    return expected.clip(0, 1)
