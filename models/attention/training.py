"""Fits the attention curve in torch. Only the batch agent's child process imports this.

Nobody sees attention, but only somebody who is there can skip: P(skip) = p·d, where d is the chance of a skip by a
listener who listens. Right after an action p is 1, which is what tells the two apart. Both are fitted together, as a
Bayesian update by Laplace's approximation. Each event is used once, and a run of few events moves the curve little.
"""

from typing import NamedTuple

import numpy as np
import torch

from ...schemas.internal import Arrays
from ..rows import POSITIVE, SKIP, STOP, picked
from .curve import (
    DISLIKE,
    FLOOR,
    MEAN,
    PATIENCE,
    PRECISION,
    PRIOR_MEAN,
    PRIOR_PRECISION,
    STEEPNESS,
    attention_of,
    curve_of,
    inputs_of,
)
from .weights import BY_ATTENTION

MEMORY = 40_000  # events over which what was learnt fades to 1/e, in favour of the prior
DRIFT = 1e-5  # the variance that each event adds to a weight of d, since picks get better and tastes change
STREAKS = (1, 2, 3, 5, 10, 20)  # where the bins of the calibration begin, after the one of 0
LONG_STREAK, FLAT = 20, 0.9  # a curve is flat if it is still above this after so many untouched plays


class Update(NamedTuple):
    parameters: Arrays
    figures: dict[str, float]
    fault: str = ""  # why the parameters are the previous ones


class _Events(NamedTuple):
    inputs: torch.Tensor
    sure: torch.Tensor
    skipped: np.ndarray
    streaks: np.ndarray


def update(parameters: Arrays, rows: np.ndarray) -> Update:
    """Learns from new POSITIVE rows. Without a skip among them there is nothing to learn from."""
    torch.set_num_threads(1)
    rows = picked(rows, (rows["kind"] != STOP) & (rows["influence"] > 0))
    sure = torch.from_numpy((rows["present"] | rows["opens"]) > 0)
    events = _Events(torch.from_numpy(inputs_of(rows)), sure, rows["kind"] == SKIP, rows["streak"])
    previous = curve_of(parameters)
    if not events.skipped.any():
        return Update({}, _figures(previous, events))
    mean, precision = _posterior(*_faded(previous, parameters.get(PRECISION, PRIOR_PRECISION), len(rows)), events)
    if fault := _fault(mean, events):
        # What led to it is forgotten, or the next run would end in the same place.
        return Update({MEAN: previous, PRECISION: PRIOR_PRECISION}, _figures(previous, events), fault)
    return Update({MEAN: mean, PRECISION: precision}, _figures(mean, events))


def chances(curve: torch.Tensor, inputs: torch.Tensor, sure: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each event's attention, and its chance of a skip. `curve` holds the weights, or a copy for each event."""
    terms = curve * inputs
    hazard = curve[..., STEEPNESS].exp() * inputs[:, STEEPNESS] - terms[:, PATIENCE:DISLIKE].sum(1)
    floor = curve[..., FLOOR].sigmoid()
    attention = torch.where(sure, 1.0, floor + (1 - floor) * (-hazard.clamp(max=5).exp()).exp())
    return attention, (attention * terms[:, DISLIKE:].sum(1).sigmoid()).clamp(1e-9, 1 - 1e-9)


def _faded(mean: np.ndarray, precision: np.ndarray, events: int) -> tuple[np.ndarray, np.ndarray]:
    """The belief that a run of so many events starts from."""
    drift = DRIFT * events * (np.arange(len(mean)) >= DISLIKE)
    kept = np.exp(-events / MEMORY)
    learnt, prior = kept * np.linalg.inv(np.linalg.inv(precision) + np.diag(drift)), (1 - kept) * PRIOR_PRECISION
    return np.linalg.solve(learnt + prior, learnt @ mean + prior @ PRIOR_MEAN), learnt + prior


def _posterior(start: np.ndarray, prior: np.ndarray, events: _Events) -> tuple[np.ndarray, np.ndarray]:
    """Its mode and its precision, by Fisher scoring with step halving."""

    def loss(mean: np.ndarray) -> float:
        skip = _predicted(mean, events)[1]
        return (mean - start) @ prior @ (mean - start) / 2 - np.log(np.where(events.skipped, skip, 1 - skip)).sum()

    mean, precision, least = start, prior, loss(start)
    for _ in range(12):
        copies = torch.from_numpy(mean).expand(len(events.skipped), -1).requires_grad_()
        chance = chances(copies, events.inputs, events.sure)[1]
        slopes, skip = torch.autograd.grad(chance.sum(), copies)[0].numpy(), chance.detach().numpy()
        scaled = slopes.T / (skip * (1 - skip))
        precision = prior + scaled @ slopes
        step = np.linalg.solve(precision, scaled @ (events.skipped - skip) - prior @ (mean - start))
        while (reached := loss(mean + step)) > least and abs(step).max() > 1e-4:
            step /= 2
        mean, gain, least = mean + step, least - reached, reached
        if gain < 0.05:
            break
    return mean, precision


def _predicted(curve: np.ndarray, events: _Events) -> tuple[np.ndarray, np.ndarray]:
    attention, skip = chances(torch.from_numpy(curve), events.inputs, events.sure)
    return attention.numpy(), skip.numpy()


def _after_long_streak(curve: np.ndarray) -> float:
    """The attention of a usual listener."""
    [row] = np.zeros(1, POSITIVE)
    row["streak"], row["pickiness"] = LONG_STREAK, 0.2
    return attention_of(row, curve, BY_ATTENTION)


def _fault(curve: np.ndarray, events: _Events) -> str:
    """A flat curve is right for listeners who never leave, so it is refused only if these events speak against it."""
    if not np.isfinite(curve).all():
        return "its parameters are not finite"
    late = events.streaks >= LONG_STREAK // 2
    expected, found = _predicted(curve, events)[1][late].sum(), events.skipped[late].sum()
    if _after_long_streak(curve) > FLAT and found < expected / 2 - 2 * np.sqrt(expected):
        return f"it has everybody listening, and so expects {expected:.0f} skips in long streaks that have {found}"
    return ""


def _figures(curve: np.ndarray, events: _Events) -> dict[str, float]:
    """The error is the mean distance between predicted and observed skips, over bins of the streak."""
    figures = {"attention_after_20": _after_long_streak(curve), "attention_skips": float(events.skipped.sum())}
    attention, skip = _predicted(curve, events)
    if len(attention):
        figures["attention"] = float(attention.mean())
    if events.skipped.any():
        missed = np.bincount(np.digitize(events.streaks, STREAKS), skip - events.skipped)
        figures["attention_error"] = float(abs(missed).sum() / len(skip))
    return figures
