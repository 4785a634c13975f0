"""What the robust bandit's experiments find: the objects of --json, in which an Interval is [value, low, high]."""

from datetime import datetime

import numpy as np
from msgspec import Struct

from ....models.candidates.recency import RECENCY_HOURS, SIGNALS
from ....models.catalogue.tracks import Catalogue
from ....models.policies.robust import rows as columns
from ....models.policies.robust.training import SMOOTHED
from ....schemas.errors import SkipwiseError
from ....schemas.internal import Arrays
from ...intervals import Interval, mean_interval, ratio_interval
from .basket import Campaign
from .launch import CASES
from .runs import MEASURES

BASELINE, PROPOSED, UNSMOOTHED = "baseline", "proposed", "without smoothing"


class Measure(Struct):
    mean: Interval
    gain: Interval  # relative to the baseline
    against_proposed: Interval  # the difference, paired
    gains: list[float]  # by run


class Figures(Struct):
    measures: dict[str, Measure]
    movement: Interval  # ‖W − the previous run's W‖₂ over the smoothed weights


class Smoothing(Struct):
    """The proposed model against the same without smoothing. The worst are of single seeds."""

    movement_ratio: Interval
    roc_auc_cost: Interval
    worst_movement_ratio: float
    worst_roc_auc_cost: float


class Exposure(Struct):
    """One track, over the days after its launch."""

    voice: Interval
    rank: Interval
    voice_by_day: list[float]
    rank_by_day: list[float]
    streams: float  # its share of them
    streams_rank: float


class Switched(Struct):
    """The default policy with some remedies off. Differences are from the same with all three, paired."""

    mrr10: float
    mrr10_difference: Interval
    skip_auc: float
    skip_auc_difference: Interval
    movement: float


class DefaultPolicy(Struct):
    events: int
    start: datetime  # of the events that are scored
    end: datetime
    variants: dict[str, Switched]


class Results(Struct):
    seed: int
    seeds: int
    runs: int
    start: datetime
    end: datetime
    visits: int
    positives: int
    skips: str
    configurations: dict[str, Figures]
    smoothing: Smoothing
    weights: dict[str, dict[str, dict[str, list[float]]]]  # by configuration, group and name: the first seed's, by run
    launch: dict[str, dict[str, Exposure]]  # by configuration and case
    default_policy: DefaultPolicy


def compare(played: dict[str, list[Arrays]], warm_up: int) -> tuple[dict[str, Figures], Smoothing]:
    """Intervals resample runs, each with all its seeds: runs differ far more than seeds do."""
    scored = warm_up + np.flatnonzero(np.isfinite(played[BASELINE][0]["roc_auc"][warm_up:]))
    if not len(scored):
        raise SkipwiseError("nobody in this log streamed a promoted track; give a log with more listeners")
    runs = np.tile(scored, len(played[BASELINE]))

    def values(name: str, measure: str) -> np.ndarray:
        return np.array([result[measure][scored] for result in played[name]])

    def movement(name: str) -> np.ndarray:
        weights = np.array([result["weights"][:, SMOOTHED] for result in played[name]], float)
        return np.linalg.norm(weights[:, scored] - weights[:, scored - 1], axis=2)

    def figures(name: str, measure: str) -> Measure:
        ours, baseline = values(name, measure), values(BASELINE, measure)
        return Measure(
            mean=mean_interval(ours.ravel(), runs),
            gain=ratio_interval((ours - baseline).ravel(), baseline.ravel(), runs),
            against_proposed=mean_interval((ours - values(PROPOSED, measure)).ravel(), runs),
            gains=(ours.mean(axis=0) / baseline.mean(axis=0) - 1).tolist(),
        )

    cost = values(UNSMOOTHED, "roc_auc") - values(PROPOSED, "roc_auc")
    smoothed, free = movement(PROPOSED), movement(UNSMOOTHED)
    return {
        name: Figures({m: figures(name, m) for m in MEASURES}, mean_interval(movement(name).ravel(), runs))
        for name in played
    }, Smoothing(
        movement_ratio=ratio_interval(smoothed.ravel(), free.ravel(), runs),
        roc_auc_cost=mean_interval(cost.ravel(), runs),
        worst_movement_ratio=float((smoothed.mean(axis=1) / free.mean(axis=1)).max()),
        worst_roc_auc_cost=float(cost.mean(axis=1).max()),
    )


def trace(result: Arrays, campaign: Campaign, warm_up: int) -> dict[str, dict[str, list[float]]]:
    """The smoothed weights by name, as in the paper's Figure 3."""
    catalogue, classes, categories = Catalogue(), {}, {}
    for track in (track for basket in campaign.baskets for track in basket):
        row = catalogue.put(track)
        class_, category = columns.hashed_labels(catalogue.table[row])
        classes[track.class_ or "unknown"] = columns.CLASS_WEIGHTS + class_
        categories[track.category or "unknown"] = columns.CATEGORY_WEIGHTS + category
    ages = [*(f"under {hours:,} h" for hours in RECENCY_HOURS), "older"]
    groups = {
        "Category": dict(sorted(categories.items())),
        "Hours since launch": {age: columns.RECENCY_WEIGHTS + index for index, age in enumerate(ages)},
        "Class": dict(sorted(classes.items())),
        "Temporal signals": {f"slot {slot + 1}": columns.SIGNAL_WEIGHTS + slot for slot in range(SIGNALS)},
    }
    weights = result["weights"][warm_up:].astype(float).round(4)
    return {group: {name: weights[:, at].tolist() for name, at in named.items()} for group, named in groups.items()}


def launch_figures(seeds: list[Arrays]) -> dict[str, Exposure]:
    """Intervals resample seeds: each is another catalogue, with other listeners."""
    found = {name: np.array([seed[name] for seed in seeds]) for name in seeds[0]}
    return {
        case: Exposure(
            voice=mean_interval(found["voice"][:, index].mean(axis=1), np.arange(len(seeds))),
            rank=mean_interval(found["rank"][:, index].mean(axis=1), np.arange(len(seeds))),
            voice_by_day=found["voice"][:, index].mean(axis=0).tolist(),
            rank_by_day=found["rank"][:, index].mean(axis=0).tolist(),
            streams=float(found["streams"][:, index].mean()),
            streams_rank=float(found["streams_rank"][:, index].mean()),
        )
        for index, case in enumerate(CASES)
    }
