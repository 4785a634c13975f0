"""The results as tables, for the terminal and the report alike."""

from collections.abc import Iterator

from ..papers.findings import Table
from .figures import SLICES
from .results import Ablation, LoggedFigures, PolicyFigures, Results, Subset

_WEIGHTINGS = {"attention": "by attention", "none": "every weight 1", "cutoff": "cut off after two plays"}


def introduction(results: Results) -> str:
    return (
        f"Events: {results.events:,}. Listeners: {results.listeners:,}. Tracks: {results.tracks:,}. "
        f"Scored from {results.start:%Y-%m-%d} to {results.end:%Y-%m-%d}. "
        "Brackets hold 95% intervals from resampling listeners."
    )


def compared(results: Results) -> dict[str, PolicyFigures]:
    """The policies that were scored on every target."""
    return {name: policy for name, policy in results.policies.items() if policy.targets == results.targets["all"]}


def tables_of(results: Results) -> Iterator[Table]:
    yield from _next_track(results)
    if results.window:
        note = f"It is too slow for a long log, so here all are scored on the first {results.window.targets:,} targets."
        yield _subset("Beside Vowpal Wabbit", results.window, note)
    if results.ratios:
        yield _ratios(results)
    yield _skips(results)
    if results.ablation:
        yield _ablation(results.ablation, results.skips)
    if results.logged:
        yield from _logged(results.logged)
    yield _costs(results)


def _next_track(results: Results) -> Iterator[Table]:
    policies = compared(results)
    if not policies:
        return
    yield Table(
        "Next track",
        ["Policy", "HR@10", "MRR@10", "HR@10, no rules", "MRR@10, no rules", "Coverage"],
        [
            [name, ruled.hr10, ruled.mrr10, free.hr10, free.mrr10, policy.coverage]
            for name, policy in policies.items()
            for ruled, free in [(policy.with_rules["all"], policy.without_rules["all"])]
        ],
        f"Targets: {results.targets['all']:,} tracks that are neither skipped nor first in a session, ranked over "
        "the whole catalogue. Coverage is the share of the catalogue that was ever listed.",
    )
    parts = [part for part in SLICES if part != "all"]
    sizes = "Targets: " + "; ".join(f"{SLICES[part].lower()} {results.targets[part]:,}" for part in parts) + "."
    for title, measure in (("HR@10", "hr10"), ("MRR@10", "mrr10")):
        yield Table(
            f"{title} by kind of target",
            ["Policy", *(SLICES[part] for part in parts)],
            [[name, *(getattr(p.with_rules[part], measure) for part in parts)] for name, p in policies.items()],
            sizes if measure == "hr10" else "",
        )


def _subset(title: str, subset: Subset, note: str) -> Table:
    rows = [[name, accuracy.hr10, accuracy.mrr10] for name, accuracy in subset.policies.items()]
    return Table(title, ["Policy", "HR@10", "MRR@10"], rows, note)


def _ratios(results: Results) -> Table:
    best = results.best_simple
    return Table(
        "skipwise as a multiple of each baseline",
        ["Baseline", "HR@10", "MRR@10", "HR@10, new", "MRR@10, new"],
        [[name, r.hr10, r.mrr10, r.new_hr10, r.new_mrr10] for name, r in results.ratios.items()],
        "Paired, on the same targets, with the rules."
        + (f" The best simple baseline is {best['hr10']} by HR@10 and {best['mrr10']} by MRR@10." if best else ""),
    )


def _skips(results: Results) -> Table:
    note = (
        f"Events with a verdict: {results.skip_events:,}, of which {results.skip_share:.1%} are {_kind(results.skips)}."
    )
    return Table(
        "Will it be skipped?",
        ["Policy", "ROC-AUC", "PR-AUC", "Log loss", "Calibration error"],
        [
            [name, skips.roc_auc, skips.pr_auc, skips.log_loss, skips.calibration_error]
            for name, policy in results.policies.items()
            if (skips := policy.skips)
        ],
        note if results.skip_share else "The scored events hold no skips, so there is nothing to predict.",
    )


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


def _logged(logged: LoggedFigures) -> Iterator[Table]:
    note = (
        f"Lists: {logged.lists:,}, which come before {logged.accuracy.targets:,} targets. "
        f"Left out, because they answer no event of the log: {logged.unmatched:,}."
    )
    yield _subset("Logged lists", logged.accuracy, note)
    yield Table(
        "Had another policy chosen the first track",
        ["Policy", "IPS", "SNIPS", "Doubly robust", "Effective lists", "Mean weight"],
        [
            [name, e.ips, e.snips, e.doubly_robust, round(e.effective_lists), e.mean_weight]
            for name, e in logged.estimates.items()
        ],
        "The share of lists whose first track is then played to the end, if each policy picks it from the logged "
        f"list. As logged, it is {logged.reward.text()}. Trust an estimate only if its mean weight is near 1."
        if logged.randomised
        else "No first track was drawn at random, so nothing can be estimated. Serve with --explore above 0.",
    )


def _costs(results: Results) -> Table:
    return Table(
        "Cost",
        ["Policy", "CPU seconds", "µs an event, by tenth of the log"],
        [
            [name, f"{p.cpu_seconds:,.1f}", " ".join(f"{cost:.0f}" for cost in p.microseconds_by_tenth) or None]
            for name, p in results.policies.items()
        ],
        "A policy answers every event, and its time includes batch training. A baseline answers only before targets.",
    )
