"""From ranks and predictions to figures with intervals."""

import numpy as np

from ..intervals import Interval, difference_interval, mean_interval, ratio_interval, statistic_interval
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


def accuracy(ranks: np.ndarray, units: np.ndarray, mask: np.ndarray) -> Accuracy:
    """`units` holds each target's listener or session, whichever the intervals resample."""
    ranks, units = ranks[mask], units[mask]

    def measures(ranks: np.ndarray) -> list[Interval]:
        return [mean_interval(measure(ranks), units) for measure in (np.sign, reciprocal)]

    whole = measures(ranks)
    return Accuracy(*(measures(_top_ten(ranks)) if (ranks > 10).any() else whole), *whole)


def ratios(ours: np.ndarray, theirs: np.ndarray, units: np.ndarray, mask: np.ndarray, new: np.ndarray) -> Ratios:
    def measures(ours: np.ndarray, theirs: np.ndarray) -> list[Interval]:
        return [
            ratio_interval(measure(ours[rows]), measure(theirs[rows]), units[rows])
            for rows in (mask, mask & new)
            for measure in (np.sign, reciprocal)
        ]

    whole, longer = measures(ours, theirs), (np.maximum(ours, theirs) > 10).any()
    return Ratios(*(measures(_top_ten(ours), _top_ten(theirs)) if longer else whole), *whole)


def _top_ten(ranks: np.ndarray) -> np.ndarray:
    return ranks * (ranks <= 10)


def skip_figures(skipped: np.ndarray, chance: np.ndarray, units: np.ndarray) -> SkipFigures:
    loss = mean_interval(log_losses(skipped, chance), units)
    # At three significant digits, millions of events fall into far fewer cells, and resampling is that much quicker.
    digits = chance.astype(np.float16).view(np.uint16)
    cells, events = np.unique((units.astype(np.int64) << 16 | digits) << 1 | skipped, return_counts=True)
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


def ablation(
    history: History, events: np.ndarray, relevance: dict[str, np.ndarray], units: np.ndarray
) -> Ablation | None:
    """Right after a skip the listener is surely there, so those of `events` test relevance alone."""
    before = history.previous[events]
    events = events[(before >= 0) & history.skipped[before] & ~history.too_short[before]]
    if not len(events):
        return None
    kept, units = ~history.skipped[events], units[events]
    losses = {name: log_losses(kept, predicted[events]) for name, predicted in relevance.items()}
    weightings = {
        name: Weighting(
            log_loss=mean_interval(losses[name], units),
            excess=difference_interval(losses[name], losses["attention"], units),
            roc_auc=roc_auc(kept, predicted[events]),
            predicted_skips=1 - float(predicted[events].mean()),
        )
        for name, predicted in relevance.items()
    }
    return Ablation(len(events), 1 - float(kept.mean()), weightings)
