"""Tunes LightGBM by coordinate ascent: for skips on ROC-AUC, and for ranking on HR@10 + MRR@10.

    python benchmarks/tune_boosted.py LOG 2014-01-18 2014-01-22 [skips] [ranking]

Nothing from the second date on is read. The core runs once, and every trial learns from the same recording of it.
"""

import sys
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
from ascent import ascend

from skipwise.evaluation.measures import roc_auc
from skipwise.evaluation.offline.baselines.boosted import RANKING, SKIPS, BoostedRanker, BoostedSkips, Boosting
from skipwise.evaluation.offline.core import run_core
from skipwise.evaluation.offline.history import history_of
from skipwise.evaluation.offline.lists import Lister
from skipwise.evaluation.offline.ranks import Ranks, Span, reciprocal, targets_of
from skipwise.evaluation.offline.recording import Recording
from skipwise.evaluation.offline.rulebook import Rulebook
from skipwise.schemas.settings import Settings
from skipwise.streams.logs import read_log

WINDOW = 20_000  # events that a trial is scored on
GRID = {
    "leaves": [7, 15, 31, 63, 127],
    "learning_rate": [0.025, 0.05, 0.1, 0.2],
    "trees": [100, 150, 200, 400, 800],
    "least_rows": [20, 100, 500],
    "penalty": [1.0, 10.0, 100.0],
}


def main(path: str, start: str, stop: str, *tasks: str) -> None:
    since, until = (datetime.fromisoformat(date).replace(tzinfo=UTC) for date in (start, stop))
    log, settings = read_log(path), Settings()
    log = replace(log, events=log.events.filter(pl.col("at") < until))
    history = history_of(log.events, settings.batches)
    first = int(np.searchsorted(history.at, since.timestamp() * 1000))
    window = Span(first, min(first + WINDOW, len(history.at)))
    targets, verdicts = targets_of(history, window), first + np.flatnonzero(history.labelled[slice(*window)])
    asked, ours = np.sort(history.previous[targets]), Ranks(history, targets)
    recording, rulebook = Recording(history, window, asked), Rulebook(log, history, settings.rules)
    predictions, _ = run_core(log, history, settings, ours.add, lambda _: None, stop=window.stop, observers=[recording])

    def accuracy(ranks: Ranks) -> list[float]:
        return [float((ranks.ruled > 0).mean()), float(reciprocal(ranks.ruled).mean())]

    def ranking(how: Boosting) -> list[float]:
        ranks = Ranks(history, targets)
        ranks.add(Lister(rulebook, [BoostedRanker(history, recording, how)])(asked))
        return accuracy(ranks)

    def skips(how: Boosting) -> list[float]:
        return [roc_auc(history.skipped[verdicts], BoostedSkips(history, recording, how).chances(verdicts))]

    figures = [*accuracy(ours), roc_auc(history.skipped[verdicts], predictions.skip[verdicts])]
    print("skipwise: HR@10 {:.4f}, MRR@10 {:.4f}, skip ROC-AUC {:.4f}".format(*figures), flush=True)
    searches = {"skips": (SKIPS, GRID, skips), "ranking": (RANKING, GRID, ranking)}
    for task in tasks or searches:
        ascend(task, *searches[task])


if __name__ == "__main__":
    main(*sys.argv[1:])
