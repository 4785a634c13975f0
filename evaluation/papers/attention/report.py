"""The attention-bias results as JSON, as tables and as a page with plots."""

from typing import Any

import numpy as np

from ....models.policies.ndb import NDB
from ...report import COLOURS, Report
from ...table import Table
from ..findings import QUICK_NOTE, Findings
from .contenders import BASELINES, LOGGED, duels_name
from .history import CANDIDATES, SUBSETS
from .results import PAPERS_MODEL, REWARDS, WITH_COUNTS, Results, p_value, seed_interval
from .tables import absence_tables, calibration_tables, simulator_summary

MEASURES = (*REWARDS, "regret")
_HEADINGS = ("True reward", "Observed reward", "While attentive", "Regret")
_MODELS = {
    "decay": "attention decays until a skip",
    "wander": "listeners leave and return at random",
    WITH_COUNTS: "as the first, with track counts",
}
_COLOURS = dict(zip(["skipwise", "ndb", *BASELINES, "random"], COLOURS, strict=False))

# Table 3 of the paper: observed reward on the six half-years of Last.fm 1K.
PUBLISHED = {
    "sbucb": (0.7809, 0.8062, 0.8638, 0.8729, 0.8893, 0.8921),
    "exp3-b": (0.7889, 0.8127, 0.8664, 0.8754, 0.8931, 0.8953),
    "cdb": (0.7892, 0.8186, 0.8704, 0.8792, 0.8982, 0.9001),
    "sbucb-c": (0.7859, 0.8111, 0.8673, 0.8749, 0.8919, 0.8945),
    "ndb": (0.8248, 0.8500, 0.8963, 0.9002, 0.9113, 0.9153),
}


def findings(results: Results, seed: int, quick: bool) -> Findings:
    overall = [_overall(results, model) for model in results.outcomes]
    subsets = [_by_subset(results, PAPERS_MODEL, "observed_reward")]
    subsets += [_by_subset(results, model, "true_reward") for model in results.outcomes]
    ablations, times = _ablations(results), _times(results)
    simulators = [*absence_tables(results), *calibration_tables(results)]
    published = Table(
        "As published: observed reward on Last.fm 1K",
        ["Policy", *SUBSETS],
        [[name, *rewards] for name, rewards in PUBLISHED.items()],
        "Table 3 of the paper, for comparison. Its environment is not public, so compare orders rather than levels.",
    )

    report = Report("Attention bias")
    if quick:
        report.text(QUICK_NOTE)
    report.text(_setting(results))
    _plot_regret(report, results)
    for table in (*overall, subsets[0], published, *subsets[1:], ablations):
        table.add_to(report)
    _plot_duels(report, results)
    for table in (*simulators, times):
        table.add_to(report)
    environment = Table("Environment", *_environment(results), _setting(results))
    return Findings(_summary(results, seed), [environment, *overall, *subsets, ablations, *simulators, times], report)


def _summary(results: Results, seed: int) -> dict[str, Any]:
    """Times are left out, so that a seed repeats it to the byte."""

    def figures(model: str, name: str, subset: int | None = None) -> dict[str, Any]:
        intervals = {measure: results.interval(model, name, measure, subset) for measure in MEASURES}
        bounds = {measure: interval[1:] for measure, interval in intervals.items()}
        return {measure: interval.value for measure, interval in intervals.items()} | {"intervals": bounds}

    models = {
        model: {
            "policies": {name: figures(model, name) for name in results.policies},
            "best_of_paper": results.best_of_paper(model),
            "regret_ratio": results.regret_ratio(model).value,
            "p_values": {
                name: {
                    other: p_value(_gaps(results, model, name, other)) for other in results.learners if other != name
                }
                for name in ("ndb", "skipwise")
            },
            "subsets": {
                SUBSETS[subset]: {name: figures(model, name, subset) for name in results.policies}
                for subset in results.subsets(model)
            },
            "ablations": {
                name: figures(model, name, results.subset_of(model, name))
                for name in contenders
                if name not in [*results.policies, *LOGGED]
            },
        }
        for model, contenders in results.outcomes.items()
    }
    return {
        "paper": "attention",
        "seed": seed,
        "scale": results.scale._asdict(),
        "relevance_auc": results.auc,
        "policies": models[PAPERS_MODEL]["policies"],
        "attention_models": models,
    } | simulator_summary(results)


def _gaps(results: Results, model: str, name: str, other: str, subset: int | None = None) -> np.ndarray:
    return results.by_seed(model, name, "true_reward", subset) - results.by_seed(model, other, "true_reward", subset)


def _setting(results: Results) -> str:
    scale = results.scale
    return (
        f"Simulated listeners hear each policy's pick of {CANDIDATES} candidates. Their tastes are a DeepFM trained on "
        f"the log (held-out ROC-AUC {results.auc:.3f}), and they are fitted to skip as the log does. "
        f"On each of {scale.seeds} seeds, a subset gives up to "
        f"{scale.rounds * scale.lanes} sessions of {scale.steps} picks, and all policies meet the same candidates and "
        "the same luck. As in the paper, they are not told a track's plays and skips, unless a table says so. "
        "True reward is the relevance of the picks; observed reward also counts the plays that nobody "
        "heard; regret is the oracle's true reward less the policy's. Brackets hold 95% intervals over seeds."
    )


def _environment(results: Results) -> tuple[list[str], list[list[object]]]:
    history, rows = results.history, []
    for subset in range(results.scale.subsets):
        inside = history.period == subset
        start = np.datetime64(int(history.boundaries[subset]), "ms").astype("datetime64[D]")
        long = int(inside[history.openings].sum())
        played = history.played[inside & history.labelled]
        skips = f"{1 - played.mean():.1%}" if len(played) else None
        rows.append([SUBSETS[subset], start, len(np.unique(history.listener[inside])), int(inside.sum()), skips, long])
    return ["Subset", "From", "Listeners", "Events", "Skips", "Long sessions"], rows


def _overall(results: Results, model: str) -> Table:
    rows = [
        [
            name,
            *(results.interval(model, name, measure) for measure in MEASURES),
            None if name in ("skipwise", "oracle") else _p_text(_gaps(results, model, "skipwise", name)),
        ]
        for name in results.policies
    ]
    return Table(
        f"Subsets {', '.join(SUBSETS[subset] for subset in results.subsets(model))}: {_MODELS[model]}",
        ["Policy", *_HEADINGS, "p"],
        rows,
        f"Skipwise's regret is {results.regret_ratio(model).text(2)} times that of {results.best_of_paper(model)}, "
        "the best of the paper's policies. p is a paired t-test of true reward against skipwise.",
    )


def _p_text(gaps: np.ndarray) -> str:
    p = p_value(gaps)
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _by_subset(results: Results, model: str, measure: str) -> Table:
    def cell(name: str, subset: int) -> str:
        value, _, high = results.interval(model, name, measure, subset)
        star = name in ("ndb", "skipwise") and results.beats_baselines(model, name, measure, subset)
        return f"{value:.3f} ±{high - value:.3f}" + "*" * star

    subsets = results.subsets(model)
    return Table(
        f"{_HEADINGS[MEASURES.index(measure)]} by subset: {_MODELS[model]}",
        ["Policy", *(SUBSETS[subset] for subset in subsets)],
        [[name, *(cell(name, subset) for subset in subsets)] for name in results.policies],
        "A star: ahead of all four baselines (paired t-test, p < 0.05).",
    )


def _ablations(results: Results) -> Table:
    rows = []
    for model, contenders in results.outcomes.items():
        for whole in results.policies:
            variants = [name for name in contenders if name.startswith(f"{whole}, ")]
            for name in [whole, *variants] if variants else []:
                subset = results.subset_of(model, variants[0])
                gaps = _gaps(results, model, name, whole, subset)
                rewards = (results.interval(model, name, measure, subset) for measure in REWARDS[:2])
                change = [None, None] if name == whole else [seed_interval(gaps).text(4), _p_text(gaps)]
                rows.append([name, model, "all" if subset is None else SUBSETS[subset], *rewards, *change])
    return Table(
        "Ablations",
        ["Variant", "Attention", "Subset", *_HEADINGS[:2], "Change in true reward", "p"],
        rows,
        f"ndb itself has K = {NDB.duels} and clips weights at a floor of {NDB.floor}.",
    )


def _times(results: Results) -> Table:
    def median(name: str, verb: str) -> str:
        runs = [o for model in results.outcomes.values() for seeds in model[name].values() for o in seeds]
        return f"{1e6 * np.median([getattr(outcome, verb) for outcome in runs]):,.1f}"

    return Table(
        "CPU time in microseconds",
        ["Policy", "Recommend, a pick", "Learn, a pick", "Train, a session"],
        [[name, *(median(name, verb) for verb in ("recommend", "learn", "train"))] for name in results.learners[1:]],
        "Medians over runs. The first two are the policy's own work; the third is the whole batch run, with the "
        "fit of attention for ndb and skipwise. These are the only figures that a seed does not repeat.",
    )


def _plot_regret(report: Report, results: Results) -> None:
    caption = "Regret with its 95% interval, and then, in the same colours, as the sessions go by. Lower is better."
    with report.plot(caption, 2, len(results.outcomes), share=True) as axes:
        for model, (bars, curves) in zip(results.outcomes, axes.T, strict=True):
            for name in results.learners:
                value, low, _ = results.interval(model, name, "regret")
                bars.barh(name.rpartition(".")[2], value, xerr=value - low, color=_COLOURS.get(name, COLOURS[-1]))
                curve = results.curve(model, name)
                curves.plot(1 + np.arange(len(curve)), curve, "o-", color=_COLOURS.get(name, COLOURS[-1]), markersize=3)
                curves.set_xticks(1 + np.arange(len(curve)))
            bars.set(title=_MODELS[model].capitalize(), xlabel="Regret")
            curves.set(xlabel=f"Round of up to {results.scale.lanes} sessions", ylabel="Regret")
            curves.set_title(_MODELS[model].capitalize())
        axes[1, 0].set(ylim=(0, None))


def _plot_duels(report: Report, results: Results) -> None:
    counts = [count for count in range(1, NDB.duels + 1) if duels_name(count) in results.outcomes[PAPERS_MODEL]]
    with report.plot(
        "NDB on subset I by its number of duels, with 95% intervals (the paper's Figure 7).", 1, 2
    ) as axes:
        for plot, measure, heading in zip(axes, REWARDS, _HEADINGS, strict=False):
            value, low, high = np.array([results.interval(PAPERS_MODEL, duels_name(k), measure, 0) for k in counts]).T
            plot.fill_between(counts, low, high, color=_COLOURS["ndb"], alpha=0.2, linewidth=0)
            plot.plot(counts, value, "o-", color=_COLOURS["ndb"], label="ndb")
            chance = results.interval(PAPERS_MODEL, "random", measure, 0).value
            plot.axhline(chance, color=_COLOURS["random"], linestyle="--", label="random")
            plot.set(title=heading, xlabel="K", xticks=counts)
        axes[0].legend()
