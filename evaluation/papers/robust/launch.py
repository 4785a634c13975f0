"""A simulated launch of a hit and a flop, each with labels that mislead: the paper's two case studies."""

import numpy as np
import polars as pl
from scipy.stats import rankdata

from ....models.candidates.recency import HOUR
from ....schemas.internal import Arrays
from ....schemas.wire import Track
from .basket import BASKET, Campaign, moment
from .runs import Run

HIT, FLOP = "hit", "flop"
DAYS_BEFORE, DAYS_AFTER = 28, 10
CASES = (HIT, FLOP)

_DAY = 24 * HOUR
_START = 14_610 * _DAY  # 1 January 2010
_STREAMS = 4  # in a listener's one visit a day
_CLASSES = {"niche": -0.4, "known": 0.0, "star": 0.4}  # what each label adds to a track's log appeal
_CATEGORIES = {"ambient": -0.8, "folk": -0.3, "rock": 0.3, "pop": 0.8}


def simulate_launch(seed: int, listeners: int) -> Campaign:
    """Daily runs. Listeners stream by appeal, whatever they are shown, so every policy meets the same events.

    The hit has the weakest labels and the most appeal. The flop has the strongest labels, high priority,
    and the appeal of the weakest tenth. Every fifth day an ordinary launch replaces the oldest track.
    """
    random = np.random.default_rng(seed)
    boundaries = _START + _DAY * np.arange(DAYS_BEFORE + DAYS_AFTER + 1)
    appeal: dict[str, float] = {}

    def ordinary(released: int) -> Track:
        name, class_ = f"track {len(appeal)}", str(random.choice([*_CLASSES]))
        category = str(random.choice([*_CATEGORIES]))
        appeal[name] = _CLASSES[class_] + _CATEGORIES[category] + random.normal(0, 0.6)
        return Track(name, f"artist of {name}", released=moment(released), class_=class_, category=category)

    basket = [ordinary(_START - 5 * _DAY * age) for age in range(BASKET, 0, -1)]
    baskets, days = [], []
    for day, start in enumerate(boundaries[:-1].tolist()):
        if day == DAYS_BEFORE:
            others = [appeal[track.track] for track in basket]
            appeal |= {HIT: max(others) + 0.5, FLOP: float(np.quantile(others, 0.1))}
            basket = [
                *basket[2:],
                Track(HIT, "newcomer", released=moment(start), class_="niche", category="ambient"),
                Track(FLOP, "headliner", released=moment(start), class_="star", category="pop", priority=True),
            ]
        elif day % 5 == 0:
            basket = [*basket[1:], ordinary(start)]
        baskets.append(basket)
        days.append(_day(start, {track.track: appeal[track.track] for track in basket}, listeners, random))
    return Campaign(boundaries, baskets, pl.concat(days).sort("at", "listener"))


def _day(start: int, appeal: dict[str, float], listeners: int, random: np.random.Generator) -> pl.DataFrame:
    # The largest of Gumbel-perturbed log appeals are a draw without replacement.
    perturbed = np.array([*appeal.values()]) + random.gumbel(size=(listeners, len(appeal)))
    streamed = np.argsort(-perturbed, axis=1)[:, :_STREAMS]
    times = start + random.integers(22 * HOUR, size=(listeners, 1)) + 240_000 * np.arange(_STREAMS)
    return pl.DataFrame(
        {
            "listener": np.repeat([f"listener {number}" for number in range(listeners)], _STREAMS),
            "track": np.array([*appeal])[streamed.ravel()],
            "type": "play",
            "artist": pl.Series([None] * streamed.size, dtype=pl.String),
            "at": times.ravel(),
        }
    )


def follow(exposure: Arrays, runs: list[Run]) -> Arrays:
    """[case, day since launch]: the voice and rank that each case was given, and its share and rank by streams."""
    columns = np.array(
        [[[track.track for track in run.basket].index(case) for run in runs[DAYS_BEFORE:]] for case in CASES]
    )
    streams = np.array([run.streamed.sum(axis=0) for run in runs])
    earned = {"streams": streams / streams.sum(axis=1, keepdims=True), "streams_rank": rankdata(-streams, axis=1)}
    days = np.arange(DAYS_BEFORE, len(runs))
    return {name: (exposure | earned)[name][days, columns] for name in ("voice", "rank", *earned)}
