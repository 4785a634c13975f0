"""Runs policies and baselines over a log, predict then learn, and gathers their figures."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import numpy as np

from ...schemas.errors import SkipwiseError
from ...schemas.settings import Settings
from ...streams.logs import Log
from ..intervals import mean_interval
from . import figures
from .baselines import BASELINES, SIMPLE, rankers_of
from .baselines.vowpal import VOWPAL, vowpal_policy
from .core import Predictions, run_core
from .history import history_of
from .lists import Lister, Lists
from .logged import Choices, Logged, Served, join
from .ranks import Ranks, Span, targets_of
from .results import Ablation, LoggedFigures, PolicyFigures, Results, Subset

OURS = "skipwise"
CHUNK = 4096  # events that a baseline answers at once

Watcher = Callable[[str, float], None]  # told what is running, and the share of it that is done


class Plan(NamedTuple):
    policies: list[str]
    start: datetime | None = None  # earlier events are only learnt from
    ablation: bool = False
    served: Served | None = None
    window: int = 40_000  # events that Vowpal Wabbit warms up on, and then as many that it is scored on


@dataclass
class _Run:
    """What is kept of one policy's pass over the log."""

    ranks: Ranks
    choices: Choices | None
    scored: np.ndarray  # for each target
    predictions: Predictions | None = None
    seconds: float = 0.0
    tenths: list[float] = field(default_factory=list)

    def add(self, lists: Lists) -> None:
        self.ranks.add(lists)
        if self.choices:
            self.choices.add(lists)


def evaluate(log: Log, settings: Settings, plan: Plan, watch: Watcher = lambda name, share: None) -> Results:
    return _Evaluation(log, settings, plan, watch).results()


class _Evaluation:
    def __init__(self, log: Log, settings: Settings, plan: Plan, watch: Watcher) -> None:
        if plan.served is not None:
            # Draws are seeded by the event, so a policy that explored would repeat the very draws that were logged.
            settings = msgspec.structs.replace(settings, rules=msgspec.structs.replace(settings.rules, explore=0.0))
        self.log, self.settings, self.plan, self.watch = log, settings, plan, watch
        self.history = history = history_of(log.events, settings.batches)
        start = int(np.searchsorted(history.at, round(plan.start.timestamp() * 1000))) if plan.start else 0
        if start == len(history.at):
            hint = f"; choose a --from before {log.events['at'].max():%Y-%m-%d %H:%M}" if start else ""
            raise SkipwiseError(f"there is no play, skip or stop to score{hint}")
        self.span = Span(start, len(history.at))
        self.targets = targets_of(history, self.span)
        self.listeners = history.listener[self.targets]
        self.slices = figures.slices_of(history, self.targets)
        self.verdicts = start + np.flatnonzero(history.labelled[start:])
        self.logged = None if plan.served is None else join(plan.served, log, history, self.span)

    def results(self) -> Results:
        runs = {name: self._run(name) for name in self.plan.policies}
        ablation = self._ablation(runs.get(OURS)) if self.plan.ablation else None
        policies = {}
        for name, run in runs.items():
            self.watch("intervals", len(policies) / len(runs))
            policies[name] = self._figures(run)
        self.watch("intervals", 1.0)
        history, simple = self.history, [name for name in runs if name in SIMPLE]
        window = runs[VOWPAL].scored if VOWPAL in runs else self.slices["all"]
        return Results(
            events=len(history.at),
            listeners=int(history.listener.max()) + 1,
            tracks=len(history.names),
            skips=self.log.summary.skips,
            start=datetime.fromtimestamp(history.at[self.span.start] / 1000, UTC),
            end=datetime.fromtimestamp(history.at[-1] / 1000, UTC),
            targets={name: int(mask.sum()) for name, mask in self.slices.items()},
            skip_events=len(self.verdicts),
            skip_share=float(history.skipped[self.verdicts].sum() / max(len(self.verdicts), 1)),
            policies=policies,
            best_simple={
                measure: max(simple, key=lambda name: getattr(policies[name], measure))
                for measure in ("hr10", "mrr10")
                if simple
            },
            ratios={
                name: figures.ratios(
                    runs[OURS].ranks.ruled, run.ranks.ruled, self.listeners, run.scored, self.slices["new"]
                )
                for name, run in runs.items()
                if OURS in runs and name != OURS
            },
            window=None if window.all() else self._subset({name: run.ranks for name, run in runs.items()}, window),
            ablation=ablation,
            logged=self._logged(self.logged, runs) if self.logged else None,
        )

    def _run(self, name: str) -> _Run:
        history, began = self.history, time.process_time()
        choices = Choices(self.logged) if self.logged and name != VOWPAL else None
        run = _Run(Ranks(history, self.targets), choices, self.slices["all"])
        if name in BASELINES:
            asked = np.union1d(history.previous[self.targets], self.logged.events if self.logged else []).astype(int)
            lister = Lister(history, self.settings.rules, rankers_of(BASELINES[name], history))
            for start in range(0, len(asked), CHUNK):
                self.watch(name, start / len(asked))
                run.add(lister(asked[start : start + CHUNK]))
            self.watch(name, 1.0)
        elif name == VOWPAL:
            window = Span(self.span.start, min(self.span.start + self.plan.window, self.span.stop))
            run.scored = window.holds(self.targets)
            policy = vowpal_policy(history.at[max(window.start - self.plan.window, 0)])
            run_core(self.log, history, self.settings, run.add, self._watcher(name), policy, window.stop)
        else:
            settings = self._with(policy=name)
            run.predictions, run.tenths = run_core(self.log, history, settings, run.add, self._watcher(name))
        run.seconds = time.process_time() - began
        return run

    def _ablation(self, ours: _Run | None) -> Ablation | None:
        relevance = {}
        for weighting in ("attention", "none", "cutoff"):
            if ours and ours.predictions and weighting == self.settings.learning.weighting:
                predictions = ours.predictions
            else:
                settings, watch = self._with(policy=OURS, weighting=weighting), self._watcher(f"weighting {weighting}")
                predictions, _ = run_core(self.log, self.history, settings, lambda lists: None, watch)
            relevance[weighting] = predictions.relevance
        return figures.ablation(self.history, self.verdicts, relevance)

    def _with(self, **learning: str) -> Settings:
        changed = msgspec.structs.replace(self.settings.learning, challenger="", **learning)
        return msgspec.structs.replace(self.settings, learning=changed)

    def _watcher(self, name: str) -> Callable[[float], None]:
        return lambda share: self.watch(name, share)

    def _figures(self, run: _Run) -> PolicyFigures:
        ruled, free = (
            {name: figures.accuracy(ranks, self.listeners, mask & run.scored) for name, mask in self.slices.items()}
            for ranks in (run.ranks.ruled, run.ranks.free)
        )
        skips, skipped = None, self.history.skipped[self.verdicts]
        if run.predictions and skipped.any():
            chance = (run.predictions.attention * (1 - run.predictions.relevance))[self.verdicts]
            skips = figures.skip_figures(skipped, chance, self.history.listener[self.verdicts])
        return PolicyFigures(
            hr10=ruled["all"].hr10.value,
            mrr10=ruled["all"].mrr10.value,
            skip_auc=skips.roc_auc.value if skips else None,
            targets=int(run.scored.sum()),
            coverage=float(run.ranks.offered.mean()),
            with_rules=ruled,
            without_rules=free,
            skips=skips,
            cpu_seconds=run.seconds,
            microseconds_by_tenth=run.tenths,
        )

    def _subset(self, ranks: dict[str, Ranks], mask: np.ndarray) -> Subset:
        accuracies = {name: figures.accuracy(each.ruled, self.listeners, mask) for name, each in ranks.items()}
        return Subset(int(mask.sum()), accuracies)

    def _logged(self, logged: Logged, runs: dict[str, _Run]) -> LoggedFigures:
        history, ranks = self.history, Ranks(self.history, self.targets)
        ranks.add(Lists(logged.events, logged.tracks, logged.tracks))
        others = {name: run.ranks for name, run in runs.items() if run.scored.all()}
        randomised = bool((logged.probability < 1).any())
        return LoggedFigures(
            lists=len(logged.events),
            unmatched=logged.unmatched,
            randomised=randomised,
            reward=mean_interval(logged.reward, history.listener[logged.events]),
            accuracy=self._subset({"logged": ranks} | others, np.isin(history.previous[self.targets], logged.events)),
            estimates={
                name: run.choices.estimates(history) for name, run in runs.items() if run.choices and randomised
            },
        )
