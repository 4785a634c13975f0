"""Runs policies and baselines over a log, predict then learn, and gathers their figures."""

from datetime import UTC, datetime

import numpy as np

from ...schemas.settings import Settings
from ...streams.logs import Log
from ..intervals import mean_interval
from . import figures
from .baselines import SIMPLE
from .lists import Lists
from .logged import Logged
from .passes import OURS, Pass, Passes, Plan, Watcher
from .ranks import Ranks, Span
from .results import Ablation, LoggedFigures, PolicyFigures, Results, SkipFigures, Subset

LEAST_LISTENERS = 5  # to resample; with fewer, intervals resample sessions


def evaluate(log: Log, settings: Settings, plan: Plan, watch: Watcher = lambda name, share: None) -> Results:
    return _Evaluation(Passes(log, settings, plan, watch)).results()


class _Evaluation:
    def __init__(self, passes: Passes) -> None:
        self.passes, self.history, self.targets = passes, passes.history, passes.targets
        history, start = passes.history, passes.span.start
        few = len(np.unique(history.listener[start:])) < LEAST_LISTENERS
        self.resampled, self.units = ("sessions", history.session) if few else ("listeners", history.listener)
        self.target_units = self.units[self.targets]
        self.slices = figures.slices_of(history, self.targets)
        self.verdicts = start + np.flatnonzero(history.labelled[start:])

    def results(self) -> Results:
        passes, history, span, targets = self.passes, self.history, self.passes.span, self.targets
        done = passes.run()
        ablation = self._ablation(done.get(OURS)) if passes.plan.ablation else None
        policies = {}
        for name, found in done.items():
            passes.watch("intervals", len(policies) / len(done))
            policies[name] = self._figures(found)
        trained = {name: found for name, found in done.items() if found.trained}
        simple = [name for name in trained if name in SIMPLE]
        results = Results(
            events=len(history.at),
            listeners=int(history.listener.max()) + 1,
            tracks=len(history.names),
            skips=passes.log.summary.skips,
            start=datetime.fromtimestamp(history.at[span.start] / 1000, UTC),
            end=datetime.fromtimestamp(history.at[-1] / 1000, UTC),
            targets={name: int(mask.sum()) for name, mask in self.slices.items()},
            skip_events=len(self.verdicts),
            skip_share=float(history.skipped[self.verdicts].sum() / max(len(self.verdicts), 1)),
            policies=policies,
            best_simple={
                measure: max(simple, key=lambda name: getattr(policies[name], measure))
                for measure in ("hr10", "mrr10", "hr", "mrr")
                if simple
            },
            ratios={
                name: figures.ratios(
                    done[OURS].ranks.ruled,
                    found.ranks.ruled,
                    self.target_units,
                    found.span.holds(targets),
                    self.slices["new"],
                )
                for name, found in done.items()
                if OURS in done and name != OURS
            },
            window=self._window(trained) if any(found.span != span for found in trained.values()) else None,
            ablation=ablation,
            logged=self._logged(passes.logged, trained) if passes.logged else None,
            k=passes.settings.rules.tracks,
            frozen=passes.plan.freeze,
            resampled=self.resampled if len(np.unique(self.target_units)) > 1 else None,
            models=len(np.unique(history.shared[history.shared > 0])),
            before_first_model=int((history.shared[history.previous[targets]] == 0).sum()),
            untrained=[name for name in done if name not in trained],
            too_short=int(history.too_short[span.start :].sum()),
            candidates=passes.recall.figures(self.target_units, self.slices) if passes.recall else None,
            unheard=int(np.isin(targets, np.unique(history.track, return_index=True)[1]).sum()),
        )
        passes.watch("intervals", 1.0)
        return results

    def _ablation(self, ours: Pass | None) -> Ablation | None:
        known = {self.passes.settings.learning.weighting: ours.predictions} if ours and ours.predictions else {}
        relevance = {
            weighting: known[weighting].relevance if weighting in known else self.passes.relevance(weighting)
            for weighting in ("attention", "none", "cutoff")
        }
        return figures.ablation(self.history, self.verdicts, relevance, self.units)

    def _figures(self, found: Pass) -> PolicyFigures:
        scored = found.span.holds(self.targets)
        ruled, free = (
            {name: figures.accuracy(ranks, self.target_units, mask & scored) for name, mask in self.slices.items()}
            for ranks in (found.ranks.ruled, found.ranks.free)
        )
        skips = self._skips(found, found.span)
        return PolicyFigures(
            hr10=ruled["all"].hr10.value,
            mrr10=ruled["all"].mrr10.value,
            skip_auc=skips.roc_auc.value if skips else None,
            targets=int(scored.sum()),
            coverage=float(found.ranks.offered.mean()),
            with_rules=ruled,
            without_rules=free,
            skips=skips,
            cpu_seconds=found.seconds,
            microseconds_by_tenth=found.cost.by_tenth if found.cost else [],
            hr=ruled["all"].hr.value,
            mrr=ruled["all"].mrr.value,
            microseconds=found.cost.mean if found.cost else None,
        )

    def _skips(self, found: Pass, span: Span) -> SkipFigures | None:
        if found.skip_chances is None:
            return None
        events = self.verdicts[span.holds(self.verdicts) & np.isfinite(found.skip_chances[self.verdicts])]
        skipped = self.history.skipped[events]
        return figures.skip_figures(skipped, found.skip_chances[events], self.units[events]) if skipped.any() else None

    def _window(self, done: dict[str, Pass]) -> Subset:
        window = self.passes.window
        subset = self._subset({name: found.ranks for name, found in done.items()}, window.holds(self.targets))
        subset.skips = {name: skips for name, found in done.items() if (skips := self._skips(found, window))}
        return subset

    def _subset(self, ranks: dict[str, Ranks], mask: np.ndarray) -> Subset:
        accuracies = {name: figures.accuracy(each.ruled, self.target_units, mask) for name, each in ranks.items()}
        return Subset(int(mask.sum()), accuracies)

    def _logged(self, logged: Logged, done: dict[str, Pass]) -> LoggedFigures:
        ranks, placed = Ranks(self.history, self.targets), logged.events >= 0
        tracks = logged.tracks[placed, : self.passes.settings.rules.tracks]
        ranks.add(Lists(logged.events[placed], tracks, tracks))
        others = {name: found.ranks for name, found in done.items() if found.choices}
        randomised = bool((logged.probability[placed] < 1).any())
        followed = np.isin(self.history.previous[self.targets], logged.events)
        return LoggedFigures(
            lists=len(logged.events),
            unmatched=logged.unmatched,
            randomised=randomised,
            reward=mean_interval(logged.reward, self.units[logged.outcomes]),
            accuracy=self._subset({"logged": ranks} | others, followed),
            estimates={
                name: found.choices.estimates(self.units)
                for name, found in done.items()
                if found.choices and randomised
            },
            unplayed=logged.unplayed,
            missing=logged.missing,
        )
