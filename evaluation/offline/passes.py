"""One pass over the log for each policy or baseline, and what is kept of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...schemas.errors import SkipwiseError
from ...schemas.settings import Settings
from ...streams.logs import Log
from .baselines import BASELINES, SASREC, rankers_of
from .baselines.boosted import LIGHTGBM, BoostedRanker, BoostedSkips
from .baselines.vowpal import VOWPAL, vowpal_policy
from .core import Cost, Observer, Predictions, run_core
from .history import history_of
from .lists import Lister, Lists, Ranker
from .logged import Choices, Served, join
from .ranks import Ranks, Span, targets_of
from .recall import Recall
from .recording import Recording
from .rulebook import Rulebook

OURS = "skipwise"
SLOW = (VOWPAL, LIGHTGBM, SASREC)  # scored on a window
CHUNK = 4096  # events that a baseline answers at once

Watcher = Callable[[str, float], None]  # told what is running, and the share of it that is done


class Plan(NamedTuple):
    policies: list[str]
    start: datetime | None = None  # earlier events are only learnt from
    ablation: bool = False
    served: Served | None = None
    window: int = 40_000  # events that the slow baselines are scored on; Vowpal Wabbit warms up on as many
    freeze: bool = False  # nothing is learnt from `start` on
    state: Path | None = None  # a saved state that the policies start from


@dataclass
class Pass:
    ranks: Ranks
    choices: Choices | None
    span: Span  # the events that it is scored on
    trained: bool = True
    predictions: Predictions | None = None
    skip_chances: np.ndarray | None = None  # by event
    seconds: float = 0.0
    cost: Cost | None = None

    def add(self, lists: Lists) -> None:
        self.ranks.add(lists)
        if self.choices:
            self.choices.add(lists)


class Passes:
    def __init__(self, log: Log, settings: Settings, plan: Plan, watch: Watcher) -> None:
        if plan.served is not None:
            # Draws are seeded by the event, so a policy that explored would repeat the very draws that were logged.
            settings = replace(settings, rules=replace(settings.rules, explore=0.0))
        self.log, self.settings, self.plan, self.watch = log, settings, plan, watch
        since = round(plan.start.timestamp() * 1000) if plan.start else None
        self.history = history = history_of(log.events, settings.batches, since if plan.freeze else None)
        start = 0 if since is None else int(np.searchsorted(history.at, since))
        if start == len(history.at):
            hint = f"; choose a --from before {log.events['at'].max():%Y-%m-%d %H:%M}" if start else ""
            raise SkipwiseError(f"there is no play, skip or stop to score{hint}")
        if plan.freeze and not start:
            raise SkipwiseError("--freeze needs events to learn from: give a --from after the start of the log")
        self.span = Span(start, len(history.at))
        self.targets = targets_of(history, self.span)
        self.logged = None if plan.served is None else join(plan.served, log, history, self.span)
        # Trees and networks have nothing to say before the first model, so their window waits for it.
        if {LIGHTGBM, SASREC} & {*plan.policies} and history.shared[-1]:
            start = max(start, int(history.shared.searchsorted(1)))
        self.window = Span(start, min(start + plan.window, self.span.stop))
        self.recall: Recall | None = None
        self._recording: Recording | None = None

    def run(self) -> dict[str, Pass]:
        """Our policy goes first, since the others may need its candidates."""
        passes = {name: self._pass(name) for name in sorted(self.plan.policies, key=lambda name: name != OURS)}
        return {name: passes[name] for name in self.plan.policies}

    def relevance(self, weighting: str) -> np.ndarray:
        """Our policy's, for each event, under another weighting."""
        settings, watch = self._with(policy=OURS, weighting=weighting), partial(self.watch, f"weighting {weighting}")
        return run_core(self.log, self.history, settings, lambda lists: None, watch, state=self.plan.state)[0].relevance

    @cached_property
    def _rulebook(self) -> Rulebook:
        return Rulebook(self.log, self.history, self.settings.rules)

    def _pass(self, name: str) -> Pass:
        history, span = self.history, self.window if name in SLOW else self.span
        choices = Choices(self.logged) if self.logged and span == self.span else None
        found, watch = Pass(Ranks(history, self.targets), choices, span), partial(self.watch, name)
        needs_model = name == LIGHTGBM or (name in BASELINES and BASELINES[name].shared)
        if needs_model and not history.shared[self._asked(span)].any():
            return Pass(found.ranks, None, Span(0, 0), trained=False)
        recording = self._recorded() if name == LIGHTGBM else None
        began = time.process_time()
        if recording:
            self._boosted(found, recording, watch)
        elif name in BASELINES:
            self._answer(found, rankers_of(BASELINES[name], history), watch)
        elif name == VOWPAL:
            policy = vowpal_policy(history.at[max(span.start - self.plan.window, 0)])
            run_core(self.log, history, self.settings, found.add, watch, policy, span.stop)
        else:
            found.predictions, found.cost = run_core(
                self.log,
                history,
                self._with(policy=name),
                found.add,
                watch,
                observers=self._observers(name),
                state=self.plan.state,
            )
            found.skip_chances = found.predictions.skip
        found.seconds = time.process_time() - began
        return found

    def _asked(self, span: Span) -> np.ndarray:
        """The events that a baseline must answer."""
        asked = self.history.previous[self.targets[span.holds(self.targets)]]
        logged = self.logged.events[self.logged.events >= 0] if self.logged and span == self.span else asked
        return np.union1d(asked, logged)

    def _answer(self, found: Pass, rankers: list[Ranker], watch: Callable[[float], None]) -> None:
        asked, lister = self._asked(found.span), Lister(self._rulebook, rankers)
        for start in range(0, len(asked), CHUNK):
            watch(start / len(asked))
            found.add(lister(asked[start : start + CHUNK]))
        watch(1.0)

    def _boosted(self, found: Pass, recording: Recording, watch: Callable[[float], None]) -> None:
        history, events = self.history, np.arange(*found.span)
        if history.skipped[events].any():
            found.skip_chances = np.full(len(history.at), np.nan, np.float32)
            found.skip_chances[events] = BoostedSkips(history, recording).chances(events)
        filling = rankers_of(BASELINES["most-played"], history)
        self._answer(found, [BoostedRanker(history, recording), *filling], watch)

    def _observers(self, name: str) -> list[Observer]:
        observers: list[Observer] = []
        if not self.recall and len(self.targets):
            self.recall = Recall(self.history, self.targets)
            observers.append(self.recall)
        if name == OURS and LIGHTGBM in self.plan.policies:
            self._recording = Recording(self.history, self.window, self._asked(self.window))
            observers.append(self._recording)
        return observers

    def _recorded(self) -> Recording:
        """From our policy's pass or, if the plan has none, from one that is run for this alone."""
        if self._recording:
            return self._recording
        recording = Recording(self.history, self.window, self._asked(self.window))
        settings, watch = self._with(policy=OURS), partial(self.watch, "candidates")
        run_core(self.log, self.history, settings, lambda _: None, watch, stop=self.window.stop, observers=[recording])
        return recording

    def _with(self, **learning: str) -> Settings:
        return replace(self.settings, learning=replace(self.settings.learning, challenger="", **learning))
