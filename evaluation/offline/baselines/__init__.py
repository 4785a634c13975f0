"""The baselines that need no core, with the settings that benchmarks/tune_baselines.py found."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..history import History
from ..lists import Ranker
from .als import Als, Factorising
from .counts import Counting, most_played, most_played_by_all, own_successors, sequential_rules
from .sasrec import Attending, SasRec
from .session_knn import Neighbourhood, SessionKnn

SASREC = "sasrec"


class OwnFirst(NamedTuple):
    half_life: float
    skip: float
    steps: int
    fade: float
    places: int  # at the top of the list, for the listener's own successors


class Baseline(NamedTuple):
    first: Callable[[History, Any], Ranker]
    how: Any
    then: str = ""  # the baseline that fills its short lists
    shared: bool = True  # it knows nothing before the first model


def _own_first(history: History, how: OwnFirst) -> Ranker:
    successors = own_successors(history, Counting(*how[:-1]))

    def rank(events: np.ndarray) -> np.ndarray:
        return successors(events)[:, : how.places]

    return rank


BASELINES = {
    "own-successor": Baseline(_own_first, OwnFirst(100.0, 0.5, 1, 0.2, 5), "sequential-rules", shared=False),
    "sequential-rules": Baseline(sequential_rules, Counting(365.0, 1.0, 3, 0.35), "most-played"),
    "v-sknn": Baseline(SessionKnn, Neighbourhood(3, 0.5, 1000, 50, 5, 4.0, 0.0, 1.0), "most-played"),
    "als": Baseline(Als, Factorising(256, 600.0, 100.0, 3, 3, 6_000_000, 2, 0.3), "most-played"),
    SASREC: Baseline(SasRec, Attending(64, 1, 5, 0.1, 0.002, 10, 2048, 500_000), "most-played"),
    "most-played": Baseline(most_played, Counting(1.0, 0.5), "global-most-played", shared=False),
    "global-most-played": Baseline(most_played_by_all, Counting(3.0, 0.5)),
}
SIMPLE = ("own-successor", "sequential-rules", "most-played", "global-most-played")  # they only count
LESS_TUNED = ("als", SASREC, "vowpal-wabbit")  # than our policy: docs/evaluation.md says how far each got


def rankers_of(baseline: Baseline, history: History) -> list[Ranker]:
    filling = rankers_of(BASELINES[baseline.then], history) if baseline.then else []
    return [baseline.first(history, baseline.how), *filling]
