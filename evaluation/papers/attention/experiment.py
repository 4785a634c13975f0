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
from .contenders import LOGGED, PAPER_ABLATIONS, POLICIES, SKIPWISE_ABLATIONS, Contender, fewer_duels, outside
from .environment import Environment, Scale
from .history import STEPS, SUBSETS, cut, sound_alike
from .play import Outcome, Stage
from .report import findings
from .results import PAPERS_MODEL, Results

FULL = Scale(subsets=len(SUBSETS), seeds=3, rounds=8, lanes=64, steps=STEPS, tracks=5000, absences=5)
QUICK = Scale(subsets=1, seeds=3, rounds=2, lanes=24, steps=50, tracks=1000, absences=2)
CALIBRATION_SEED, CALIBRATION_ROUNDS = 999, 3  # the sessions that the listeners are fitted on


def reproduce(log: Log, *, seed: int, quick: bool, store: Store, policies: Sequence[str] = ()) -> Findings:
    """The environment comes from `seed`; its runs have the seeds from `seed` on. `policies` join the paper's."""
    scale, history = QUICK if quick else FULL, cut(log.events)
    store.expect(3 + scale.subsets * (1 + scale.seeds * len(ATTENTION_MODELS)) + scale.absences * len(SCENARIOS))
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
            for model in ATTENTION_MODELS:
                play = partial(_play, stage, _contenders(subset, model, quick) | further, model, fitted[model])
                name = f"Subset {SUBSETS[subset]}, seed {run}, attention: {model}"
                results.add(model, subset, store.step(name, play, dict[str, Outcome]))
    for scenario in SCENARIOS:
        for run in range(seed, seed + scale.absences):
            play = partial(play_absence, scenario, run, scale)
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


def _contenders(subset: int, model: str, quick: bool) -> dict[str, Contender]:
    """As in the paper, its ablations run on the first subset, under its own attention model. Listeners attend more in
    some subsets than in others, so under that model the ablations of our weights run on all."""
    if subset:
        return POLICIES | LOGGED | (SKIPWISE_ABLATIONS if model == PAPERS_MODEL else {})
    if model != PAPERS_MODEL:
        return POLICIES | LOGGED | SKIPWISE_ABLATIONS
    return POLICIES | LOGGED | SKIPWISE_ABLATIONS | PAPER_ABLATIONS | fewer_duels([1] if quick else [1, 4])


def _play(
    stage: Callable[[], Stage], contenders: dict[str, Contender], model: str, fitted: Calibration
) -> dict[str, Outcome]:
    return {name: play_calibrated(stage(), contender, model, fitted) for name, contender in contenders.items()}
