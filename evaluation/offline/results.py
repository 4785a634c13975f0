"""What `skipwise evaluate` finds. These are the objects of its --json, in which an Interval is [value, low, high]."""

from datetime import datetime

from msgspec import Struct

from ..intervals import Interval


class Accuracy(Struct):
    """In the first ten places, and in the whole list of `Results.k`."""

    hr10: Interval
    mrr10: Interval
    hr: Interval
    mrr: Interval


class SkipFigures(Struct):
    """The chance of a skip, attention × (1 − relevance), against what happened."""

    roc_auc: Interval
    pr_auc: Interval
    log_loss: Interval
    calibration_error: Interval
    predicted: list[float]  # by bin of probability
    observed: list[float]


class PolicyFigures(Struct):
    hr10: float
    mrr10: float
    skip_auc: float | None
    targets: int  # fewer than the others' for a policy that was scored on a window
    coverage: float
    with_rules: dict[str, Accuracy]  # by slice
    without_rules: dict[str, Accuracy]
    skips: SkipFigures | None
    cpu_seconds: float
    microseconds_by_tenth: list[float]  # CPU time for an event, in each tenth of the log; empty if that is too short
    hr: float
    mrr: float
    microseconds: float | None  # over the whole log


class Ratios(Struct):
    """Ours over a baseline's, on the same events, with the rules."""

    hr10: Interval
    mrr10: Interval
    new_hr10: Interval
    new_mrr10: Interval
    hr: Interval
    mrr: Interval
    new_hr: Interval
    new_mrr: Interval


class Subset(Struct):
    """Every policy on the targets that one of them was confined to."""

    targets: int
    policies: dict[str, Accuracy]
    skips: dict[str, SkipFigures] = {}


class SourceFigures(Struct):
    """Shares of all targets."""

    recall: float  # among the candidates, with evidence from this source
    alone: float  # ... and from no other


class CandidateFigures(Struct):
    size: float  # of a candidate set, on average
    recall: dict[str, Interval]  # the share of targets that were candidates, by slice
    sources: dict[str, SourceFigures]


class Weighting(Struct):
    """The relevance head alone, right after a skip."""

    log_loss: Interval
    excess: Interval  # over the log loss with attention weights, paired
    roc_auc: float
    predicted_skips: float


class Ablation(Struct):
    events: int
    skips: float
    weightings: dict[str, Weighting]


class Estimates(Struct):
    """A policy's mean reward, three ways."""

    ips: Interval
    snips: Interval
    doubly_robust: Interval
    effective_lists: float  # Kish's effective sample size: when it is small, trust none of the three
    mean_weight: float  # near 1, unless the policy picks tracks that had no chance of coming first


class LoggedFigures(Struct):
    lists: int
    unmatched: int  # lists that answer no event of the log, and that none names
    randomised: bool
    reward: Interval
    accuracy: Subset
    estimates: dict[str, Estimates]
    unplayed: int  # lists that answer an event, where the player followed another
    missing: int  # lists that events name, and that were not given


class Results(Struct):
    events: int
    listeners: int
    tracks: int
    skips: str  # true, inferred, absent or mixed
    start: datetime  # of the first and the last event that is scored
    end: datetime
    targets: dict[str, int]  # by slice
    skip_events: int
    skip_share: float
    policies: dict[str, PolicyFigures]
    best_simple: dict[str, str]  # by measure
    ratios: dict[str, Ratios]  # by baseline
    window: Subset | None
    ablation: Ablation | None
    logged: LoggedFigures | None
    k: int  # tracks in a list
    frozen: bool
    resampled: str | None  # by the intervals: listeners, sessions, or nothing if there is only one session
    models: int
    before_first_model: int  # targets
    untrained: list[str]  # baselines that no model came in time for, whose figures are null
    too_short: int  # inferred skips that the skip figures leave out
    candidates: CandidateFigures | None
    unheard: int  # targets that are the log's first event of their track
