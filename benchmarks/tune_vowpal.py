"""Tries learners and step sizes for Vowpal Wabbit, on HR@10 and MRR@10 with the default rules.

    python benchmarks/tune_vowpal.py LOG 2008-09-01 [OPTIONS ...]

It takes milliseconds an event, so a trial reads two months of the log, and scores a short window from the date on.
"""

import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from skipwise.evaluation.offline.baselines import vowpal
from skipwise.evaluation.offline.evaluate import Plan, evaluate
from skipwise.schemas.settings import Settings
from skipwise.streams.logs import read_log

WINDOW = 8000
TRIALS = [
    *(f"--learning_rate {rate}" for rate in (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)),
    "--learning_rate 0.003 --power_t 0.3",
    "--coin",
    "--learning_rate 0.1 --nn 8 --inpass",
]


def main(path: str, date: str, *trials: str) -> None:
    start, log = datetime.fromisoformat(date).replace(tzinfo=UTC), read_log(path)
    near = pl.col("at").is_between(start - timedelta(days=60), start + timedelta(days=7))
    log = replace(log, events=log.events.filter(near))
    for trial in trials or TRIALS:
        vowpal.LEARNER = trial
        figures = evaluate(log, Settings(), Plan([vowpal.VOWPAL], start, window=WINDOW)).policies[vowpal.VOWPAL]
        print(f"{figures.hr10:.4f} {figures.mrr10:.4f} {figures.cpu_seconds:4.0f} s  {trial}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
