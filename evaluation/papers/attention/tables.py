"""Tables on the simulators themselves: how like the log the listeners are, and what happens when they leave."""

from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from ...listeners import ATTENTION_MODELS
from ...table import Table
from .absence import CONTENDERS, SCENARIOS
from .calibration import STREAKS
from .history import SUBSETS
from .results import Results, seed_interval

_STREAK_NAMES = [
    *(str(low) if high == low + 1 else f"{low}–{high - 1}" for low, high in pairwise(STREAKS)),
    f"{STREAKS[-1]}+",
]


def calibration_tables(results: Results) -> list[Table]:
    rows: list[list[object]] = [["the log", *_shares(sum(results.logged_skips))]]
    for model in ATTENTION_MODELS:
        for name in ("logged", "random"):
            counts = sum(outcome.skips for seeds in results.outcomes[model][name].values() for outcome in seeds)
            rows.append([f"{name} tracks, {model}", *_shares(counts)])
    settings = [
        [SUBSETS[subset], model, fitted.odds, *fitted.chances]
        for subset, models in enumerate(results.calibrations)
        for model, fitted in models.items()
    ]
    return [
        Table(
            "Skips, by the untouched plays before",
            ["", *_STREAK_NAMES, "All"],
            rows,
            "The simulated listeners were fitted to the log on other draws, before any policy ran. Their sessions are "
            "all long, so they have more long streaks than the log.",
        ),
        Table(
            "Fitted listeners",
            ["Subset", "Attention", "Odds of relevance", "First chance", "Second chance"],
            settings,
            "For decay, the share of attention that a play retains, and its floor. For wander, the chances of leaving "
            "and of returning.",
        ),
    ]


def absence_tables(results: Results) -> list[Table]:
    rows = []
    for scenario in results.absences:
        ours = _absence_measures(results, scenario, "skipwise")
        for name in CONTENDERS:
            own = _absence_measures(results, scenario, name)
            gaps = [None] * 2 if name in ("skipwise", "oracle") else [seed_interval(own[m] - ours[m]) for m in own]
            rows.append([scenario, name, *(float(values.mean()) for values in own.values()), *gaps])
    header = [
        "When listeners leave",
        "Policy",
        "True reward",
        "Skips while attentive",
        "Reward, change",
        "Skips, change",
    ]
    note = " ".join(f"{name.capitalize()}: {text[0].lower()}{text[1:]}" for name, text in SCENARIOS.items())
    note += " The catalogue and the listeners are made up, and changes are from skipwise, paired by seed."
    return [Table("Long absences", header, rows, note)] if rows else []


def simulator_summary(results: Results) -> dict[str, Any]:
    absences = {
        scenario: {
            name: {measure: values.tolist() for measure, values in _absence_measures(results, scenario, name).items()}
            for name in CONTENDERS
        }
        for scenario in results.absences
    }
    return {
        "calibration": msgspec.to_builtins(dict(zip(SUBSETS, results.calibrations, strict=False))),
        "absences": absences,
    }


def _absence_measures(results: Results, scenario: str, name: str) -> dict[str, np.ndarray]:
    """One value a seed."""
    outcomes = [each[name] for each in results.absences[scenario]]
    return {
        "true_reward": np.array([outcome.true_reward for outcome in outcomes]),
        "attentive_skips": np.array([1 - outcome.attentive_reward for outcome in outcomes]),
    }


def _shares(counts: Any) -> list[str | None]:
    return [f"{skips / tracks:.1%}" if tracks else None for skips, tracks in (*counts.T, counts.sum(axis=1))]
