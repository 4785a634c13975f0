"""The experiments of Zhang et al., "Counteracting User Attention Bias in Music Streaming Recommendation via Reward
Modification" (KDD 2022), section 6."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from ....models.policies.ndb import NDB
from ....schemas.internal import Arrays
from ....streams.logs import Log
from ...listeners import ATTENTION_MODELS
from ..findings import Findings
from ..resume import Store
from .contenders import PAPER_ABLATIONS, POLICIES, SKIPWISE_ABLATIONS, Contender, fewer_duels, outside
from .environment import Environment, Scale
from .history import STEPS, SUBSETS, cut, sound_alike
from .play import Outcome, Stage
from .report import findings
from .results import PAPERS_MODEL, Results

FULL = Scale(subsets=len(SUBSETS), seeds=5, rounds=3, lanes=35, steps=STEPS, tracks=5000)
QUICK = Scale(subsets=1, seeds=3, rounds=2, lanes=24, steps=50, tracks=1000)


def reproduce(log: Log, *, seed: int, quick: bool, store: Store, policies: Sequence[str] = ()) -> Findings:
    """The environment comes from `seed`; its runs have the seeds from `seed` on. `policies` join the paper's."""
    scale, history = QUICK if quick else FULL, cut(log.events)
    store.expect(3 + scale.subsets * scale.seeds * len(ATTENTION_MODELS))
    environment = Environment(history, store.step("Placing the tracks", partial(sound_alike, history, seed), Arrays))
    tastes = store.step("Training DeepFM", partial(environment.learn_tastes, seed), Arrays)
    auc, further = store.step("Testing DeepFM", partial(environment.held_out_auc, tastes), float), outside(policies)
    results = Results(scale, history, auc, [*POLICIES, *further])

    def set_stage(subset: int, run: int) -> Stage:
        return Stage(environment, log.listeners, environment.rounds(tastes, subset, run, scale), subset, run)

    for subset in range(scale.subsets):
        for run in range(seed, seed + scale.seeds):
            stage = cache(partial(set_stage, subset, run))  # not set at all if its steps are resumed
            for model in ATTENTION_MODELS:
                play = partial(_play, stage, _contenders(subset, model, quick) | further, model)
                name = f"Subset {SUBSETS[subset]}, seed {run}, attention: {model}"
                results.add(model, subset, store.step(name, play, dict[str, Outcome]))
    return findings(results, seed, quick)


def _contenders(subset: int, model: str, quick: bool) -> dict[str, Contender]:
    """As in the paper, ablations run on the first subset, and its policies' under its own attention model."""
    if subset:
        return POLICIES
    if model != PAPERS_MODEL:
        return POLICIES | SKIPWISE_ABLATIONS
    return POLICIES | SKIPWISE_ABLATIONS | PAPER_ABLATIONS | fewer_duels(range(1, NDB.duels, NDB.duels if quick else 1))


def _play(stage: Callable[[], Stage], contenders: dict[str, Contender], model: str) -> dict[str, Outcome]:
    return {name: stage().play(contender, ATTENTION_MODELS[model]) for name, contender in contenders.items()}
