"""The results as tables, for the terminal and the report alike."""

import math
from collections.abc import Iterable, Iterator

from ...models.candidates.evidence import EVIDENCE
from ..table import Table
from .baselines import LESS_TUNED
from .figures import SLICES
from .logged import HOW_TO_GET
from .results import Ablation, CandidateFigures, LoggedFigures, PolicyFigures, Results, SkipFigures, Subset

_WEIGHTINGS = {"attention": "by attention", "none": "every weight 1", "cutoff": "cut off after two plays"}


def introduction(results: Results) -> str:
    k, early = results.k, results.before_first_model
    sentences = [
        f"Events: {results.events:,}. Listeners: {results.listeners:,}. Tracks: {results.tracks:,}.",
        f"Scored from {results.start:%Y-%m-%d} to {results.end:%Y-%m-%d}{', with learning frozen' * results.frozen}.",
        f"HR@{k} is how often the next track was in the list of {k}; MRR@{k} is the mean of 1 / its rank there, "
        "and 0 for a miss.",
    ]
    if results.resampled:
        sentences.append(f"Brackets hold 95% intervals from resampling {results.resampled}.")
    if results.untrained:
        names = ", ".join(results.untrained)
        sentences.append(f"No model came in time to train these, so they have no figures: {names}.")
    elif early:
        sentences.append(
            f"{early:,} targets come before the first model, when only a listener's own history is known; "
            "a later --from leaves them out."
        )
    return " ".join(sentences)


def compared(results: Results) -> dict[str, PolicyFigures]:
    """The policies that were scored on every target."""
    return {name: policy for name, policy in results.policies.items() if policy.targets == results.targets["all"] > 0}


def tables_of(results: Results) -> Iterator[Table]:
    """A table that would have no rows is left out, unless its note says why."""
    yield from _next_track(results)
    if window := results.window:
        note = f"Some baselines are slow, or need a model first, so here all are scored on {window.targets:,} targets."
        yield _subset("On the same window", window, results.k, note + _caveat(window.policies))
    if results.ratios.keys() - results.untrained and results.targets["all"]:
        yield _ratios(results)
    if results.candidates:
        yield _candidates(results.candidates)
    yield from _skips(results)
    if results.ablation:
        yield _ablation(results.ablation, results.skips)
    if results.logged:
        yield from _logged(results.logged, results.k)
    yield from _costs(results)


def _next_track(results: Results) -> Iterator[Table]:
    policies, hr, mrr = compared(results), f"HR@{results.k}", f"MRR@{results.k}"
    if not results.targets["all"]:
        yield Table("Next track", [], [], "Every scored track is skipped or first in its session, so none is a target.")
    if not policies:
        return
    yield Table(
        "Next track",
        ["Policy", hr, mrr, f"{hr}, no rules", f"{mrr}, no rules", "Coverage"],
        [
            [name, ruled.hr, ruled.mrr, free.hr, free.mrr, policy.coverage]
            for name, policy in policies.items()
            for ruled, free in [(policy.with_rules["all"], policy.without_rules["all"])]
        ],
        f"Targets: {results.targets['all']:,} tracks that are neither skipped nor first in a session, ranked over "
        "the whole catalogue. The rules hold back some tracks, such as those already played in the session. "
        "Coverage is the share of the catalogue that was ever listed." + _caveat(policies),
    )
    parts = filled_slices(results)
    sizes = "Targets: " + "; ".join(f"{SLICES[part].lower()} {results.targets[part]:,}" for part in parts) + "."
    if results.unheard:
        sizes += f" Nobody had played {results.unheard:,} of the new ones before, so no history could suggest them."
    for title, measure in ((hr, "hr"), (mrr, "mrr")):
        yield Table(
            f"{title} by kind of target",
            ["Policy", *(SLICES[part] for part in parts)],
            [[name, *(getattr(p.with_rules[part], measure) for part in parts)] for name, p in policies.items()],
            sizes if measure == "hr" else "",
        )


def _caveat(names: Iterable[str]) -> str:
    less = [name for name in names if name in LESS_TUNED]
    return f" Tuned less than skipwise, so they may do better: {', '.join(less)}." if less else ""


def filled_slices(results: Results) -> list[str]:
    return [part for part in SLICES if part != "all" and results.targets[part]]


def _subset(title: str, subset: Subset, k: int, note: str) -> Table:
    rows = [[name, accuracy.hr, accuracy.mrr] for name, accuracy in subset.policies.items() if subset.targets]
    return Table(title, ["Policy", f"HR@{k}", f"MRR@{k}"], rows, note)


def _ratios(results: Results) -> Table:
    best, hr, mrr = results.best_simple, f"HR@{results.k}", f"MRR@{results.k}"
    width = 5 if any(math.isfinite(ratios.new_hr.value) for ratios in results.ratios.values()) else 3
    leaders = f"{best['hr']} by {hr} and {best['mrr']} by {mrr}" if len({*best.values()}) > 1 else best.get("hr")
    return Table(
        "skipwise as a multiple of each baseline",
        ["Baseline", hr, mrr, f"{hr}, new", f"{mrr}, new"][:width],
        [
            [name, r.hr, r.mrr, r.new_hr, r.new_mrr][:width]
            for name, r in results.ratios.items()
            if name not in results.untrained
        ],
        "Paired, on the same targets, with the rules." + (f" The best simple baseline is {leaders}." if best else ""),
    )


def _candidates(candidates: CandidateFigures) -> Table:
    found = sorted((item for item in candidates.sources.items() if item[1].recall), key=lambda item: -item[1].recall)
    meanings, idle = {kind.name: kind.meaning for kind in EVIDENCE}, len(candidates.sources) - len(found)
    return Table(
        "Is the target among the candidates?",
        ["Evidence", "Targets found", "Found by it alone", "A track has it if"],
        [
            ["any", candidates.recall["all"], None, ""],
            *([name, source.recall, source.alone, meanings[name]] for name, source in found),
        ],
        f"Shares of all targets, in the {candidates.size:.0f} candidates that a policy scores on average. "
        "No policy can hit a target that is not among them." + (f" {idle} other kinds found none." if idle else ""),
    )


def _skips(results: Results) -> Iterator[Table]:
    title = "Will it be skipped?"
    if not results.skip_share:
        yield Table(title, [], [], "The scored events hold no skips, so there is nothing to predict.")
        return
    note = (
        f"Events with a verdict: {results.skip_events:,}, of which {results.skip_share:.1%} are {_kind(results.skips)}."
    )
    if results.too_short:
        note += f" Left out: {results.too_short:,} inferred skips whose gap is too short to be a scrobble."
    if whole := {name: policy.skips for name, policy in compared(results).items() if policy.skips}:
        yield _skip_table(title, whole, note)
    if results.window and results.window.skips.keys() - whole.keys():
        yield _skip_table("Skips, on the same window", results.window.skips, "")


def _skip_table(title: str, policies: dict[str, SkipFigures], note: str) -> Table:
    rows = [[name, s.roc_auc, s.pr_auc, s.log_loss, s.calibration_error] for name, s in policies.items()]
    return Table(title, ["Policy", "ROC-AUC", "PR-AUC", "Log loss", "Calibration error"], rows, note)


def _kind(skips: str) -> str:
    return "partly inferred skips" if skips == "mixed" else f"{skips} skips"


def _ablation(ablation: Ablation, skips: str) -> Table:
    return Table(
        "Relevance right after a skip",
        ["Plays weighted", "Log loss", "Above attention", "ROC-AUC", "Skips predicted"],
        [
            [_WEIGHTINGS[name], w.log_loss.text(4), w.excess.text(4), w.roc_auc, f"{w.predicted_skips:.1%}"]
            for name, w in ablation.weightings.items()
        ],
        f"Events: {ablation.events:,}, of which {ablation.skips:.1%} are {_kind(skips)}. The differences are paired.",
    )


def missing_lists(logged: LoggedFigures) -> str:
    return f"Events name {logged.missing:,} lists that --logged lacks, and no figure covers them: {HOW_TO_GET}."


def _logged(logged: LoggedFigures, k: int) -> Iterator[Table]:
    note = (
        f"Lists: {logged.lists:,}, which come before {logged.accuracy.targets:,} targets. "
        f"The share whose first track was then played to the end is {logged.reward.text()}. "
        f"Left out: {logged.unmatched:,} that no event of the log names or precedes, "
        f"and {logged.unplayed:,} where the player followed another list."
    )
    yield _subset("Logged lists", logged.accuracy, k, f"{note} {missing_lists(logged)}" if logged.missing else note)
    yield Table(
        "Had another policy chosen the first track",
        ["Policy", "IPS", "SNIPS", "Doubly robust", "Effective lists", "Mean weight"],
        [
            [name, e.ips, e.snips, e.doubly_robust, round(e.effective_lists), e.mean_weight]
            for name, e in logged.estimates.items()
        ],
        "The share of lists whose first track is then played to the end, if each policy picks it from the logged "
        "list. Trust an estimate only if its mean weight is near 1."
        if logged.randomised
        else "No first track was drawn at random, so nothing can be estimated. Serve with --explore above 0.",
    )


def _costs(results: Results) -> Iterator[Table]:
    """On a short log, the time for an event would be mostly that of starting up."""
    width = 3 if any(policy.microseconds_by_tenth for policy in results.policies.values()) else 2
    rows = [
        [name, f"{p.cpu_seconds:,.1f}", p.microseconds and round(p.microseconds)][:width]
        for name, p in results.policies.items()
        if name not in results.untrained
    ]
    note = (
        "A policy answers every event, and its time includes batch training and loading the compiled code. "
        "A baseline answers only before targets."
    )
    if rows:
        yield Table("Cost", ["Policy", "CPU seconds", "µs an event"][:width], rows, note)
