"""The robust bandit's results as tables and plots."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ...intervals import Interval
from ...report import Report
from ...table import Table
from ..findings import QUICK_NOTE
from .basket import BASKET
from .default_policy import ALL_ON
from .launch import CASES, DAYS_AFTER, FLOP, HIT
from .results import BASELINE, PROPOSED, UNSMOOTHED, Results

TITLES = {
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "ndcg_conversion": "nDCG, conversion",
    "ndcg_rewards": "nDCG, rewards",
}
PUBLISHED = {"roc_auc": "+11.9%", "pr_auc": "+44.9%"}  # the paper's best runs; it prints no other figure


def present(results: Results, quick: bool) -> tuple[list[Table], Report]:
    report = Report("The robust bandit, reproduced")
    if quick:
        report.text(QUICK_NOTE)
    report.text(
        f'Bayar et al. 2023, "Design Principles of Robust Multi-Armed Bandit Framework in Video Recommendations", '
        f"on a rotating basket of {BASKET} tracks: {results.runs} consecutive runs from {results.start:%Y-%m-%d} to "
        f"{results.end:%Y-%m-%d}, with {results.visits:,} visits and {results.positives:,} positives (skips: "
        f"{results.skips}). {results.seeds} seeds, drawn from seed {results.seed}. Brackets hold 95% intervals."
    )
    sections = [
        (_measures(results), None),
        (_gains(results), _plot_gains),
        (_best_runs(results), None),
        (_ablations(results), None),
        (_smoothing(results), _plot_weights),
        (_launch(results), _plot_launch),
        (_default_policy(results), None),
    ]
    for table, plot in sections:
        table.add_to(report)
        if plot:
            plot(results, report)
    return [table for table, _ in sections], report


def _percent(interval: Interval) -> str:
    return "{:+.1%} [{:+.1%}, {:+.1%}]".format(*interval)


def _measures(results: Results) -> Table:
    rows = [
        [name, *(figures.measures[measure].mean for measure in TITLES), figures.movement]
        for name, figures in results.configurations.items()
    ]
    note = (
        "Each run is scored before it is trained on. The nDCGs hold the order by share of voice against conversion "
        "rates and against positive rewards. Movement is the distance between consecutive runs' smoothed weights. "
        "Intervals resample runs."
    )
    return Table("Consecutive runs", ["configuration", *TITLES.values(), "movement"], rows, note)


def _gains(results: Results) -> Table:
    rows = [
        [name, *(_percent(figures.measures[measure].gain) for measure in TITLES)]
        for name, figures in results.configurations.items()
        if name != BASELINE
    ]
    return Table("Gain over the baseline", ["configuration", *TITLES.values()], rows)


def _best_runs(results: Results) -> Table:
    rows = []
    for measure, title in TITLES.items():
        gains = np.array(results.configurations[PROPOSED].measures[measure].gains)
        ahead = f"{(gains > 0).sum()} of {len(gains)}"
        rows.append([title, PUBLISHED.get(measure), f"{gains.max():+.1%}", f"{gains.min():+.1%}", ahead])
    header = ["measure", "published best run", "our best run", "our worst run", "runs ahead"]
    note = "The proposed model's gain over the baseline. The best of many noisy runs overstates it."
    return Table("Beside the paper", header, rows, note)


def _ablations(results: Results) -> Table:
    rows = [
        [name, *(figures.measures[measure].against_proposed for measure in TITLES)]
        for name, figures in results.configurations.items()
        if name != PROPOSED and not name.startswith(BASELINE)
    ]
    note = "The difference from the proposed model. Below 0, the remedy that was taken out had helped."
    return Table("Ablations", ["configuration", *TITLES.values()], rows, note)


def _smoothing(results: Results) -> Table:
    found = results.smoothing
    rows = [
        ["movement, smoothed over unsmoothed", found.movement_ratio, found.worst_movement_ratio],
        ["cost in ROC-AUC", found.roc_auc_cost.text(4), f"{found.worst_roc_auc_cost:.4f}"],
    ]
    return Table("Smoothing", ["figure", "all seeds", "worst seed"], rows, "A cost below 0 is a gain.")


def _launch(results: Results) -> Table:
    rows: list[list[object]] = [
        [name, *(figure for case in CASES for figure in (cases[case].voice, cases[case].rank.text(1)))]
        for name, cases in results.launch.items()
    ]
    hit, flop = (results.launch[BASELINE][case] for case in (HIT, FLOP))
    rows.append(["by streams", hit.streams, f"{hit.streams_rank:.1f}", flop.streams, f"{flop.streams_rank:.1f}"])
    header = ["configuration", *(f"{case}: {figure}" for case in CASES for figure in ("share of voice", "mean rank"))]
    note = (
        f"Simulated listeners, over the {DAYS_AFTER} days after the launch. The hit has the weakest class and "
        "category; the flop has the strongest, and high priority. Intervals resample seeds."
    )
    return Table("A hit and a flop", header, rows, note)


def _default_policy(results: Results) -> Table:
    found = results.default_policy
    rows = [
        [
            name,
            f"{v.mrr10:.4f}",
            v.mrr10_difference.text(4),
            f"{v.skip_auc:.4f}",
            v.skip_auc_difference.text(4),
            v.movement,
        ]
        for name, v in found.variants.items()
    ]
    header = ["configuration", "MRR@10", "difference", "skip ROC-AUC", "difference", "movement"]
    note = (
        f"The whole catalogue, on {found.events:,} events of the log, scored from {found.start:%Y-%m-%d} to "
        f"{found.end:%Y-%m-%d}. Differences are from the first row; intervals resample listeners."
    )
    return Table("The same remedies in the default policy", header, rows, note)


def _legend(axes: Any) -> None:
    axes.figure.legend(loc="outside lower center", ncols=2, fontsize=8, columnspacing=1)


def _plot_gains(results: Results, report: Report) -> None:
    caption = "Gain over the baseline, run by run, as in the paper's Figures 1 and 2."
    with report.plot(caption, 2, 2, height=3.2) as grid:
        for axes, (measure, title) in zip(grid.flat, TITLES.items(), strict=True):
            for order, name in enumerate((PROPOSED, UNSMOOTHED, "without β", "baseline with smoothing")):
                gains = results.configurations[name].measures[measure].gains
                axes.plot(range(1, len(gains) + 1), gains, label=name, linewidth=1 if order else 2, zorder=9 - order)
            axes.axhline(0, color="#111827", linewidth=0.8)
            axes.set_title(title)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.set_xlabel("run")
            _legend(axes)


def _plot_weights(results: Results, report: Report) -> None:
    caption = "The weights from run to run, for the first seed, as in the paper's Figure 3."
    with report.plot(caption, 4, 2, height=3.4, share=True) as grid:
        for column, (name, groups) in zip(grid.T, results.weights.items(), strict=True):
            for axes, (group, named) in zip(column, groups.items(), strict=True):
                for label, weights in named.items():
                    axes.plot(range(1, len(weights) + 1), weights, label=label, linewidth=1.2)
                axes.set_title(f"{group}, {name}")
                axes.set_xlabel("run")
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
                _legend(axes)


def _plot_launch(results: Results, report: Report) -> None:
    caption = "Share of voice and mean rank after the launch. The dashed line is the track's rank by streams."
    days = range(1, DAYS_AFTER + 1)
    with report.plot(caption, 2, 2, height=3.2, share=True) as grid:
        for (above, below), case in zip(grid.T, CASES, strict=True):
            for name in (PROPOSED, BASELINE, "without signals", ALL_ON):
                above.plot(days, results.launch[name][case].voice_by_day, label=name, marker=".")
                below.plot(days, results.launch[name][case].rank_by_day, label=name, marker=".")
            below.axhline(results.launch[BASELINE][case].streams_rank, color="#111827", linestyle="--", linewidth=1)
            above.set(title=f"The {case}", xlabel="day", ylabel="share of voice")
            above.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            below.set(title=f"The {case}", xlabel="day", ylabel="mean rank", ylim=(BASKET, -1))
            _legend(above)
            _legend(below)
