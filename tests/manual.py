"""The manual's examples, so that tests run what readers copy."""

import re
from pathlib import Path

from core import event

ROOT = Path(__file__).parents[1]


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def example_policy():
    return next(code for code in examples("docs/library.md") if "class Logistic" in code)


def taste_for_the_known(listener, count, start=0):
    """Events of a listener who keeps five tracks and skips every new one, half an hour apart."""
    tracks = (f"new-{listener}-{n}" if n % 2 else f"known-{n % 10}" for n in range(start, start + count))
    return [
        event(n, track, "skip" if n % 2 else "play", listener, minutes=30 * n) for n, track in enumerate(tracks, start)
    ]
