"""Whether attention knows who is there, on real listening.

    python benchmarks/presence.py LOG ...

Spotify's extended histories say which tracks were started by hand. That is hidden from the core, which then learns the
log as `weigh` does. A track counts as *attended* if it, or the next of its session, was started by hand. Tracks that
open a session or follow a skip are left out, since every estimator knows of those.
"""

import sys

import numpy as np
from msgspec.structs import replace

from skipwise.evaluation.intervals import statistic_interval
from skipwise.evaluation.measures import Thresholds
from skipwise.models.attention.paper.training import ASLEEP_AFTER
from skipwise.models.clock import SESSION_GAP_MS
from skipwise.models.steps.loop import Loop
from skipwise.models.training.schedule import fitted
from skipwise.schemas.settings import Batches, Learning, Settings
from skipwise.schemas.wire import Event
from skipwise.streams.logs import Log, read_log


def attention(log: Log, events: list[Event], policy: str) -> np.ndarray:
    loop = Loop(Settings(Learning(policy=policy), batches=fitted(Batches(), log.times())))
    return loop.feed([replace(event, chosen=False) for event in events]).attention


def report(path: str) -> None:
    log = read_log(path)
    if log.events["listener"].n_unique() > 1:
        sys.exit(f"{path} must be one listener's history")
    [events], [times] = log.batches(log.events.height), log.times()
    opens, streaks = np.diff(times, prepend=0) > SESSION_GAP_MS, np.zeros(len(events))
    for i, before in enumerate(events[:-1], 1):
        streaks[i] = 0 if opens[i] or before.type == "skip" else streaks[i - 1] + (before.type == "play")
    chosen, skipped = (np.array(each) for each in zip(*((e.chosen, e.type == "skip") for e in events), strict=True))
    estimates = {
        "skipwise": attention(log, events, "skipwise"),
        "a curve over the streak": -streaks,
        "the paper's labels": 1.0 * (streaks < ASLEEP_AFTER),
        "the paper's network": attention(log, events, "ndb"),
    }
    unsure = ~opens & ~np.roll(skipped, 1) & ~np.isnan(estimates["skipwise"])
    attended, sessions = (chosen | np.roll(chosen & ~opens, -1))[unsure], opens.cumsum()[unsure]
    print(f"{path}: {unsure.sum():,} tracks, {attended.sum():,} attended. ROC-AUC, and skipwise's lead, by session:")
    areas = {name: Thresholds(attended, scores[unsure]).roc_auc for name, scores in estimates.items()}
    for name, area in areas.items():
        lead = statistic_interval(lambda times, area=area: areas["skipwise"](times) - area(times), sessions)
        print(f"  {name:24} {area(np.ones(len(sessions))):.3f}  {lead.text(3) if name != 'skipwise' else ''}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        report(argument)
