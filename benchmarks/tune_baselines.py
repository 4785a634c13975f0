"""Tunes baselines by coordinate ascent on HR@10 + MRR@10, with the default rules.

    python benchmarks/tune_baselines.py LOG 2008-09-01 2009-01-01 [BASELINE ...]

Nothing from the second date on is read. The search starts from the settings in evaluation/offline/baselines/.
"""

import math
import sys
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
from ascent import ascend

from skipwise.evaluation.offline.baselines import BASELINES, rankers_of
from skipwise.evaluation.offline.history import History, history_of
from skipwise.evaluation.offline.lists import Lister
from skipwise.evaluation.offline.ranks import Ranks, Span, reciprocal, targets_of
from skipwise.evaluation.offline.rulebook import Rulebook
from skipwise.schemas.settings import Batches, Rules
from skipwise.streams.logs import read_log

TARGETS = 40_000  # a seeded sample, the same for every trial

DECAY = {"half_life": [0.01, 0.1, 1.0, 3.0, 10.0, 30.0, 100.0, 365.0, 1000.0, math.inf], "skip": [0.0, 0.2, 0.5, 1.0]}
STEPS = {"steps": [1, 2, 3, 5, 8], "fade": [0.05, 0.1, 0.2, 0.35, 0.5]}
GRIDS: dict[str, dict[str, list[Any]]] = {
    "global-most-played": DECAY,
    "most-played": DECAY,
    "sequential-rules": DECAY | STEPS,
    "own-successor": DECAY | STEPS | {"places": [1, 2, 3, 5, 7, 10]},
    "v-sknn": {
        "recent": [1, 2, 3, 5, 10],
        "decay": [0.1, 0.3, 0.5, 0.7, 0.9],
        "sample": [50, 100, 200, 500, 1000],
        "neighbours": [10, 25, 50, 100, 200],
        "piece": [5, 10, 20, 50, 200],
        "power": [1.0, 2.0, 4.0, 8.0],
        "idf": [0.0, 0.5, 1.0, 2.0],
        "heard": [0.01, 0.1, 1.0],
    },
    "als": {
        "factors": [32, 64, 128, 256],
        "confidence": [10.0, 40.0, 150.0, 600.0, 2500.0],
        "regularisation": [0.1, 1.0, 10.0, 100.0],
        "iterations": [2, 3, 5, 8],
        "piece": [3, 5, 10, 20, 100, 10**6],
        "window": [500_000, 1_000_000, 2_000_000, 6_000_000],
        "recent": [1, 2, 5, 10],
        "decay": [0.1, 0.3, 0.6, 0.9],
    },
    "sasrec": {
        "learning_rate": [0.001, 0.002, 0.005, 0.01, 0.02],
        "dropout": [0.0, 0.1, 0.2, 0.4],
        "epochs": [2, 3, 5, 10, 20],
        "dimensions": [32, 64, 128],
        "recent": [3, 5, 10, 20],
        "blocks": [1, 2],
        "negatives": [128, 512, 2048],
        "window": [250_000, 500_000, 1_000_000],
    },
}


def tune(name: str, history: History, rulebook: Rulebook, targets: np.ndarray) -> None:
    baseline, asked = BASELINES[name], np.sort(history.previous[targets])
    filling = [ranker(asked) for ranker in rankers_of(BASELINES[baseline.then], history)] if baseline.then else []

    def measure(how: Any) -> tuple[float, float]:
        ranks = Ranks(history, targets)
        rankers = [baseline.first(history, how), *(lambda _, ranked=ranked: ranked for ranked in filling)]
        ranks.add(Lister(rulebook, rankers)(asked))
        return (ranks.ruled > 0).mean(), reciprocal(ranks.ruled).mean()

    BASELINES[name] = baseline._replace(how=ascend(name, baseline.how, GRIDS[name], measure))


def main(path: str, start: str, stop: str, *names: str) -> None:
    since, until = (datetime.fromisoformat(date).replace(tzinfo=UTC) for date in (start, stop))
    log = read_log(path)
    log = replace(log, events=log.events.filter(pl.col("at") < until))
    history = history_of(log.events, Batches())
    rulebook = Rulebook(log, history, Rules())
    targets = targets_of(history, Span(int(np.searchsorted(history.at, since.timestamp() * 1000)), len(history.at)))
    for name in names or GRIDS:
        tune(name, history, rulebook, np.sort(np.random.default_rng(0).permutation(targets)[:TARGETS]))


if __name__ == "__main__":
    main(*sys.argv[1:])
