"""Coordinate ascent over a grid of settings, for the tuning scripts."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

LEAST_GAIN = 0.0003


def ascend(name: str, start: Any, grid: dict[str, list[Any]], measure: Callable[[Any], Sequence[float]]) -> Any:
    """Tries the neighbouring values of one field of `start` at a time, until none raises the sum of the measures."""
    scores: dict[Any, float] = {}

    def score(how: Any) -> float:
        if how not in scores:
            began, figures = time.process_time(), measure(how)
            shown = " ".join(f"{figure:.4f}" for figure in figures)
            print(f"{shown} {time.process_time() - began:4.0f} s  {how}", file=sys.stderr)
            scores[how] = sum(figures)
        return scores[how]

    best, before = start, None
    while best != before:
        before = best
        for setting, values in grid.items():
            for step in (1, -1):
                while 0 <= (place := values.index(getattr(best, setting)) + step) < len(values):
                    trial = best._replace(**{setting: values[place]})
                    if score(best) + LEAST_GAIN > score(trial):
                        break
                    best = trial
    print(f"{name}: {best} after {len(scores)} trials", flush=True)
    return best
