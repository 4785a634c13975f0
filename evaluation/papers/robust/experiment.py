"""The experiments of Bayar et al. 2023: consecutive runs, ablations, a launch, and the default policy's remedies."""

from functools import cache, partial
from typing import NamedTuple

import msgspec
import numpy as np

from ....models.policies.robust.policy import Tuning
from ....schemas.internal import Arrays
from ....schemas.settings import Batches, Learning, Settings
from ....streams.logs import Log
from ..findings import Findings
from ..resume import Store
from . import default_policy, launch
from .basket import moment, rotate_basket
from .report import present
from .results import BASELINE, PROPOSED, UNSMOOTHED, Results, compare, launch_figures, trace
from .runs import play, split_runs


class Configuration(NamedTuple):
    augmentation: bool = True
    temporal_signals: bool = True
    smoothing: bool = True
    tuning: Tuning = Tuning()
    strength: float = 1.0  # times λ

    def settings(self, seed: int) -> Settings:
        learning = Learning(augmentation=self.augmentation, temporal_signals=self.temporal_signals, seed=seed)
        smoothing_lambda = self.strength * Batches().smoothing_lambda
        return Settings(learning, batches=Batches(smoothing=self.smoothing, smoothing_lambda=smoothing_lambda))


# The paper's five, then three of ours. The last weighs λ against a mini-batch's mean loss instead of its sum.
CONFIGURATIONS = {
    BASELINE: Configuration(False, False, False),
    "baseline with smoothing": Configuration(False, False, True),
    PROPOSED: Configuration(),
    UNSMOOTHED: Configuration(smoothing=False),
    "without β": Configuration(tuning=Tuning(beta=0.0)),
    "without augmentation": Configuration(augmentation=False),
    "without signals": Configuration(temporal_signals=False),
    "λ against the mean loss": Configuration(strength=Tuning().batch),
}
LAUNCHED = (BASELINE, PROPOSED, UNSMOOTHED, "without augmentation", "without signals")


class Size(NamedTuple):
    warm_up: int  # runs before the first that is scored
    runs: int
    seeds: int
    listeners: int  # in the launch


FULL, QUICK = Size(10, 40, 10, 200), Size(3, 8, 2, 30)


def reproduce(log: Log, *, seed: int, quick: bool, store: Store) -> Findings:
    size = QUICK if quick else FULL
    seeds = np.random.SeedSequence(seed).generate_state(size.seeds).tolist()
    campaign = rotate_basket(log.events, size.warm_up + size.runs)
    runs = split_runs(campaign)
    store.expect(len(seeds) * (len(CONFIGURATIONS) + len(LAUNCHED)) + default_policy.steps(quick))

    played: dict[str, list[Arrays]] = {name: [] for name in CONFIGURATIONS}
    for name, configuration in CONFIGURATIONS.items():
        for number, drawn in enumerate(seeds, 1):
            compute = partial(play, runs, configuration.settings(drawn), configuration.tuning)
            played[name].append(store.step(f"{name}, seed {number}", compute, Arrays))

    launches = cache(lambda drawn: split_runs(launch.simulate_launch(drawn, size.listeners)))

    def launched(configuration: Configuration, drawn: int) -> Arrays:
        result = play(launches(drawn), configuration.settings(drawn), configuration.tuning)
        return launch.follow(result, launches(drawn))

    exposures = {
        name: [
            store.step(f"launch: {name}, seed {number}", partial(launched, CONFIGURATIONS[name], drawn), Arrays)
            for number, drawn in enumerate(seeds, 1)
        ]
        for name in LAUNCHED
    }
    default, default_exposures = default_policy.measure(log, seeds, size.listeners, quick, store)
    configurations, smoothing = compare(played, size.warm_up)
    results = Results(
        seed=seed,
        seeds=len(seeds),
        runs=size.runs,
        start=moment(int(campaign.boundaries[size.warm_up])),
        end=moment(int(campaign.boundaries[-1])),
        visits=sum(len(run.visits) for run in runs[size.warm_up :]),
        positives=sum(int(run.streamed.sum()) for run in runs[size.warm_up :]),
        skips=log.summary.skips,
        configurations=configurations,
        smoothing=smoothing,
        weights={name: trace(played[name][0], campaign, size.warm_up) for name in (UNSMOOTHED, PROPOSED)},
        launch={name: launch_figures(found) for name, found in (exposures | default_exposures).items()},
        default_policy=default,
    )
    return Findings(msgspec.to_builtins(results), *present(results, quick))
