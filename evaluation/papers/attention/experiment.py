"""The experiments of Zhang et al., "Counteracting User Attention Bias in Music Streaming Recommendation via Reward
Modification" (KDD 2022), section 6."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from ....schemas.internal import Arrays
from ....streams.logs import Log
from ...listeners import ATTENTION_MODELS
from ..findings import Findings
from ..resume import Store
from .absence import SCENARIOS, play_absence
from .calibration import Calibration, calibrate
from .contenders import (
    LOGGED,
    PAPER_ABLATIONS,
    POLICIES,
    SKIPWISE_ABLATIONS,
    Contender,
    fewer_duels,
    outside,
    with_counts,
)
from .environment import Environment, Scale
from .history import STEPS, SUBSETS, cut, sound_alike
from .play import Outcome, Stage
from .report import findings
from .results import PAPERS_MODEL, WITH_COUNTS, Results

FULL = Scale(subsets=len(SUBSETS), seeds=3, rounds=12, lanes=64, steps=STEPS, tracks=5000, absences=5)
QUICK = Scale(subsets=1, seeds=3, rounds=2, lanes=24, steps=50, tracks=1000, absences=2)
VARIED = (0, 3)  # the subsets that are also played under the other attention model, and with track counts
ABSENCE_ROUNDS = 8
CALIBRATION_SEED, CALIBRATION_ROUNDS = 999, 3  # the sessions that the listeners are fitted on


def reproduce(log: Log, *, seed: int, quick: bool, store: Store, policies: Sequence[str] = ()) -> Findings:
    """The environment comes from `seed`; its runs have the seeds from `seed` on. `policies` join the paper's."""
    scale, history = QUICK if quick else FULL, cut(log.events)
    runs = scale.seeds * sum(len(_settings(subset)) for subset in range(scale.subsets))
    store.expect(3 + scale.subsets + runs + scale.absences * len(SCENARIOS))
    environment = Environment(history, store.step("Placing the tracks", partial(sound_alike, history, seed), Arrays))
    tastes = store.step("Training DeepFM", partial(environment.learn_tastes, seed), Arrays)
    auc, further = store.step("Testing DeepFM", partial(environment.held_out_auc, tastes), float), outside(policies)
    results = Results(scale, history, auc, [*POLICIES, *further])

    def set_stage(subset: int, run: int) -> Stage:
        return environment.stage(log.listeners, environment.rounds(tastes, subset, run, scale), subset, run)

    for subset in range(scale.subsets):
        fit = partial(calibrations, environment, tastes, subset, scale)
        fitted = store.step(f"Subset {SUBSETS[subset]}: calibrating", fit, dict[str, Calibration])
        results.calibrations.append(fitted)
        results.logged_skips.append(environment.logged_skips(subset))
        for run in range(seed, seed + scale.seeds):
            stage = cache(partial(set_stage, subset, run))  # not set at all if its steps are resumed
            for setting, model in _settings(subset).items():
                play = partial(_play, stage, _contenders(subset, setting, quick, further), model, fitted[model])
                name = f"Subset {SUBSETS[subset]}, seed {run}, attention: {setting}"
                results.add(setting, subset, store.step(name, play, dict[str, Outcome]))
    for scenario in SCENARIOS:
        for run in range(seed, seed + scale.absences):
            play = partial(play_absence, scenario, run, scale._replace(rounds=min(scale.rounds, ABSENCE_ROUNDS)))
            outcomes = store.step(f"Absence, seed {run}: {scenario}", play, dict[str, Outcome])
            results.absences.setdefault(scenario, []).append(outcomes)
    return findings(results, seed, quick)


def calibrations(environment: Environment, tastes: Arrays, subset: int, scale: Scale) -> dict[str, Calibration]:
    """For each attention model."""
    rounds = environment.rounds(tastes, subset, CALIBRATION_SEED, scale._replace(rounds=CALIBRATION_ROUNDS))
    relevance, logged = np.hstack([each.of_logged() for each in rounds]), environment.logged_skips(subset)
    return {name: calibrate(relevance.astype(float), logged, model) for name, model in ATTENTION_MODELS.items()}


def play_calibrated(stage: Stage, contender: Contender, model: str, fitted: Calibration) -> Outcome:
    return stage.play(contender, lambda *state: ATTENTION_MODELS[model](*state, *fitted.chances), fitted.odds)


def _settings(subset: int) -> dict[str, str]:
    """The attention model of each setting that a subset is played in. The first is the paper's own."""
    varied = {model: model for model in ATTENTION_MODELS} | {WITH_COUNTS: PAPERS_MODEL}
    return {PAPERS_MODEL: PAPERS_MODEL} | (varied if subset in VARIED else {})


def _contenders(subset: int, setting: str, quick: bool, further: dict[str, Contender]) -> dict[str, Contender]:
    """As in the paper, ablations run on the first subset, in its own setting."""
    if setting == WITH_COUNTS:
        return with_counts(POLICIES | further)
    if subset or setting != PAPERS_MODEL:
        return POLICIES | LOGGED | further
    return POLICIES | LOGGED | further | SKIPWISE_ABLATIONS | PAPER_ABLATIONS | fewer_duels([1] if quick else [1, 4])


def _play(
    stage: Callable[[], Stage], contenders: dict[str, Contender], model: str, fitted: Calibration
) -> dict[str, Outcome]:
    return {name: play_calibrated(stage(), contender, model, fitted) for name, contender in contenders.items()}
