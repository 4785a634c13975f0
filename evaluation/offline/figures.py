"""From ranks and predictions to figures with intervals."""

import numpy as np

from ..intervals import difference_interval, mean_interval, ratio_interval, statistic_interval
from ..measures import Thresholds, calibration, log_losses, roc_auc
from .history import History
from .ranks import reciprocal
from .results import Ablation, Accuracy, Ratios, SkipFigures, Weighting

FIRST_EVENTS = 20

SLICES = {
    "all": "All",
    "repeats": "Repeats",
    "new": "New to the listener",
    "after_skip": "After a skip",
    "first_20": "First 20 events",
}


def slices_of(history: History, targets: np.ndarray) -> dict[str, np.ndarray]:
    new = history.new[targets]
    masks = np.ones_like(new), ~new, new, history.skipped[history.previous[targets]]
    return dict(zip(SLICES, (*masks, history.ordinal[targets] < FIRST_EVENTS), strict=True))


def accuracy(ranks: np.ndarray, listeners: np.ndarray, mask: np.ndarray) -> Accuracy:
    ranks, listeners = ranks[mask], listeners[mask]
    return Accuracy(mean_interval(ranks > 0, listeners), mean_interval(reciprocal(ranks), listeners))


def ratios(ours: np.ndarray, theirs: np.ndarray, listeners: np.ndarray, mask: np.ndarray, new: np.ndarray) -> Ratios:
    return Ratios(
        *(
            ratio_interval(measure(ours[rows]), measure(theirs[rows]), listeners[rows])
            for rows in (mask, mask & new)
            for measure in (np.sign, reciprocal)
        )
    )


def skip_figures(skipped: np.ndarray, chance: np.ndarray, listeners: np.ndarray) -> SkipFigures:
    loss = mean_interval(log_losses(skipped, chance), listeners)
    # At three significant digits, millions of events fall into far fewer cells, and resampling is that much quicker.
    digits = chance.astype(np.float16).view(np.uint16)
    cells, events = np.unique((listeners.astype(np.int64) << 16 | digits) << 1 | skipped, return_counts=True)
    labels, scores = cells & 1, (cells >> 1).astype(np.uint16).view(np.float16).astype(float)
    owners, thresholds, curve = cells >> 17, Thresholds(labels, scores), calibration(skipped, chance)
    return SkipFigures(
        roc_auc=statistic_interval(lambda times: thresholds.roc_auc(times * events), owners),
        pr_auc=statistic_interval(lambda times: thresholds.pr_auc(times * events), owners),
        log_loss=loss,
        calibration_error=statistic_interval(lambda t: calibration(labels, scores, weights=t * events).error, owners),
        predicted=curve.predicted.tolist(),
        observed=curve.observed.tolist(),
    )


def ablation(history: History, events: np.ndarray, relevance: dict[str, np.ndarray]) -> Ablation | None:
    """Right after a skip the listener is surely there, so those of `events` test relevance alone."""
    events = events[(history.previous[events] >= 0) & history.skipped[history.previous[events]]]
    if not len(events):
        return None
    kept, listeners = ~history.skipped[events], history.listener[events]
    losses = {name: log_losses(kept, predicted[events]) for name, predicted in relevance.items()}
    weightings = {
        name: Weighting(
            log_loss=mean_interval(losses[name], listeners),
            excess=difference_interval(losses[name], losses["attention"], listeners),
            roc_auc=roc_auc(kept, predicted[events]),
            predicted_skips=1 - float(predicted[events].mean()),
        )
        for name, predicted in relevance.items()
    }
    return Ablation(len(events), 1 - float(kept.mean()), weightings)
