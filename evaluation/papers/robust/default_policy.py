"""Measures each of the robust bandit's remedies in the default policy, through the whole core."""

import dataclasses
import math
from functools import partial

import msgspec
import numpy as np

from ....models.candidates.recency import HOUR
from ....models.steps.loop import Loop
from ....schemas.internal import Arrays, Model
from ....schemas.settings import Batches, Learning, Rules, Settings
from ....schemas.wire import Event
from ....streams.logs import Log
from ...intervals import mean_interval, statistic_interval
from ...measures import Thresholds
from ...offline.core import run_core
from ...offline.history import History, history_of
from ...offline.ranks import Ranks, Span, reciprocal, targets_of
from ..resume import Store
from .basket import BASKET, between, moment
from .launch import follow, simulate_launch
from .results import DefaultPolicy, Switched
from .runs import exposure, split_runs

ALL_ON = "skipwise with all remedies"
VARIANTS = {  # augmentation, temporal signals, smoothing
    ALL_ON: (True, True, True),
    "skipwise without augmentation": (False, True, True),
    "skipwise without signals": (True, False, True),
    "skipwise without smoothing": (True, True, False),
    "skipwise without remedies": (False, False, False),
}
EVENTS, QUICK_EVENTS = 300_000, 6_000
LAUNCH_SEEDS = 3


def steps(quick: bool) -> int:
    return len(VARIANTS) * (2 if quick else 1 + LAUNCH_SEEDS)


def measure(
    log: Log, seeds: list[int], listeners: int, quick: bool, store: Store
) -> tuple[DefaultPolicy, dict[str, list[Arrays]]]:
    """On the log's first events, of which the later half is scored; and on the simulated launch.

    The quick form weights every play 1, since training the attention network would take most of its time.
    """
    log = dataclasses.replace(log, events=log.events.head(QUICK_EVENTS if quick else EVENTS))
    history = history_of(log.events, Batches())
    span = Span(len(history.at) // 2, len(history.at))
    scored, exposures = {}, {}
    for name, switches in VARIANTS.items():
        settings = _settings(switches, seeds[0], Rules(), _batches(history), attention=not quick)
        scored[name] = store.step(name, partial(score, log, history, span, settings), Arrays)
        exposures[name] = [
            store.step(f"launch: {name}, seed {number}", partial(launched, switches, seed, listeners), Arrays)
            for number, seed in enumerate(seeds[: 1 if quick else LAUNCH_SEEDS], 1)
        ]
    variants = {name: switched(history, span, found, scored[ALL_ON]) for name, found in scored.items()}
    start, end = (moment(int(history.at[event])) for event in (span.start, -1))
    return DefaultPolicy(len(history.at), start, end, variants), exposures


def _settings(
    switches: tuple[bool, bool, bool], seed: int, rules: Rules, batches: Batches, attention: bool
) -> Settings:
    augmentation, temporal_signals, smoothing = switches
    weighting = "attention" if attention else "none"
    learning = Learning(weighting=weighting, augmentation=augmentation, temporal_signals=temporal_signals, seed=seed)
    return Settings(learning, rules, msgspec.structs.replace(batches, smoothing=smoothing))


def _batches(history: History) -> Batches:
    """The usual ones, unless the log is so short that it would give smoothing too few models to work on."""
    usual, hours = Batches(), float(history.at[-1] - history.at[0]) / HOUR
    return Batches(
        batch_hours=min(usual.batch_hours, max(hours / 16, 0.01)),
        batch_events=min(usual.batch_events, len(history.at) // 8),
    )


def score(log: Log, history: History, span: Span, settings: Settings) -> Arrays:
    """Each target's rank, each event's predicted chance of a skip, and how far each scored model moved."""
    ranks, movements = Ranks(history, targets_of(history, span)), []

    def note(model: Model) -> None:
        if model.boundary >= history.at[span.start]:
            movements.append(model.figures.get("movement", 0.0))

    predictions, _ = run_core(log, history, settings, ranks.add, lambda share: None, on_model=note)
    return {"ranks": ranks.ruled, "chances": predictions.skip, "movements": np.array(movements, float)}


def switched(history: History, span: Span, found: Arrays, all_on: Arrays) -> Switched:
    listeners, ours = history.listener[targets_of(history, span)], reciprocal(found["ranks"])
    events = span.start + np.flatnonzero((history.labelled & np.isfinite(found["chances"]))[span.start :])
    areas, their_areas = (Thresholds(history.skipped[events], each["chances"][events]) for each in (found, all_on))
    return Switched(
        mrr10=mean_interval(ours, listeners).value,
        mrr10_difference=mean_interval(ours - reciprocal(all_on["ranks"]), listeners),
        skip_auc=areas.roc_auc(),
        skip_auc_difference=statistic_interval(
            lambda weights: areas.roc_auc(weights) - their_areas.roc_auc(weights), history.listener[events]
        ),
        movement=float(found["movements"].mean()) if len(found["movements"]) else math.nan,
    )


def launched(switches: tuple[bool, bool, bool], seed: int, listeners: int) -> Arrays:
    """The policy ranks the whole basket after every event, with a model a day and no rules. Everyone is listening."""
    campaign = simulate_launch(seed, listeners)
    rules = Rules(tracks=BASKET, allow_repeats=True, explore=0)
    loop = Loop(_settings(switches, seed, rules, Batches(batch_events=1), attention=False), partitions=2)
    days = []
    for basket, start, end in zip(campaign.baskets, campaign.boundaries[:-1], campaign.boundaries[1:], strict=True):
        rows = np.array([loop.catalogue.put(track) for track in basket], np.int32)
        plays = between(campaign.events, start, end).select("listener", "track", "at").iter_rows()
        events = [Event(str(at), listener, track, "play", moment(at)) for listener, track, at in plays]
        lists = loop.feed(events, np.tile(rows, (len(events), 1))).unfiltered
        days.append(exposure(-(lists[:, None, :] == rows[:, None]).argmax(axis=2)))
    return follow({name: np.array([day[name] for day in days]) for name in days[0]}, split_runs(campaign))
