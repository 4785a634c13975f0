"""The outcomes of all runs, and what can be said of them. Seeds are the independent unit."""

import math

import numpy as np
from scipy import stats

from ...intervals import Interval
from .calibration import Calibration
from .contenders import BASELINES
from .environment import Scale
from .history import History
from .play import Outcome

PAPERS_MODEL = "decay"
WITH_COUNTS = "decay, with track counts"  # stands beside the attention models, as a third setting
REWARDS = ("true_reward", "observed_reward", "attentive_reward")


class Results:
    def __init__(self, scale: Scale, history: History, auc: float, policies: list[str]) -> None:
        self.policies = policies  # the contenders that are no ablation
        self.learners = [name for name in policies if name != "oracle"]
        self.scale = scale
        self.history = history
        self.auc = auc
        self.outcomes: dict[str, dict[str, dict[int, list[Outcome]]]] = {}  # by model, contender and subset
        self.calibrations: list[dict[str, Calibration]] = []  # by subset and model
        self.logged_skips: list[np.ndarray] = []  # by subset: see `by_streak`
        self.absences: dict[str, list[dict[str, Outcome]]] = {}  # by scenario, seed and contender

    def add(self, model: str, subset: int, outcomes: dict[str, Outcome]) -> None:
        for name, outcome in outcomes.items():
            self.outcomes.setdefault(model, {}).setdefault(name, {}).setdefault(subset, []).append(outcome)

    def by_seed(self, model: str, name: str, measure: str, subset: int | None = None) -> np.ndarray:
        """One value a seed: in one subset, or the mean over all."""
        if measure == "regret":
            best, own = (self.by_seed(model, each, "true_reward", subset) for each in ("oracle", name))
            return best - own
        subsets = self.outcomes[model][name]
        chosen = subsets.values() if subset is None else [subsets[subset]]
        return np.mean([[getattr(outcome, measure) for outcome in seeds] for seeds in chosen], axis=0)

    def subsets(self, model: str) -> list[int]:
        return list(self.outcomes[model]["oracle"])

    def subset_of(self, model: str, name: str) -> int | None:
        """The one subset that an ablation ran on, or None if it ran on all."""
        return 0 if len(self.outcomes[model][name]) == 1 else None

    def interval(self, model: str, name: str, measure: str, subset: int | None = None) -> Interval:
        return seed_interval(self.by_seed(model, name, measure, subset))

    def curve(self, model: str, name: str) -> np.ndarray:
        """Regret in each round that every run reached."""
        own, best = ([o.curve for seeds in self.outcomes[model][n].values() for o in seeds] for n in (name, "oracle"))
        return np.mean(list(zip(*best, strict=False)), axis=1) - np.mean(list(zip(*own, strict=False)), axis=1)

    def best_of_paper(self, model: str) -> str:
        return max((*BASELINES, "ndb"), key=lambda name: self.by_seed(model, name, "true_reward").mean())

    def regret_ratio(self, model: str) -> Interval:
        """Skipwise's regret over that of the paper's best policy."""
        ours, theirs = (self.by_seed(model, name, "regret") for name in ("skipwise", self.best_of_paper(model)))
        return seed_interval(ours / theirs)

    def beats_baselines(self, model: str, name: str, measure: str, subset: int | None = None) -> bool:
        """The paper's star: ahead of each baseline by a t-test at 5%."""
        own = self.by_seed(model, name, measure, subset)
        gaps = (own - self.by_seed(model, other, measure, subset) for other in BASELINES)
        return all(gap.mean() > 0 and p_value(gap) < 0.05 for gap in gaps)


def seed_interval(values: np.ndarray) -> Interval:
    """Student's 95% interval of the mean: there are too few seeds to resample."""
    mean, margin = float(values.mean()), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return Interval(mean, mean - margin, mean + margin)


def p_value(gaps: np.ndarray) -> float:
    """A two-sided paired t-test, from the differences on each seed."""
    error = float(stats.sem(gaps))
    statistic = abs(gaps.mean()) / error if error else math.inf if gaps.any() else 0.0
    return float(2 * stats.t.sf(statistic, len(gaps) - 1))
