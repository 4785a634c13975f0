"""The results as an HTML report, with a plot under the tables that gain from one."""

from typing import Any

import numpy as np

from ..intervals import Interval
from ..report import COLOURS, Report
from .figures import SLICES
from .results import Results
from .tables import compared, filled_slices, introduction, tables_of

_OTHERS = "#94a3b8"


def report_of(results: Results, name: str) -> Report:
    report = Report(f"Skipwise on {name}")
    report.text(introduction(results))
    by_kind = f"HR@{results.k} by kind of target"
    plots = {"Next track": _overall, by_kind: _slices, "Will it be skipped?": _skips, "Cost": _costs}
    for table in tables_of(results):
        table.add_to(report)
        if table.rows and table.title in plots:
            plots[table.title](report, results)
    return report


def _bars(axes: Any, title: str, intervals: dict[str, Interval]) -> None:
    value, low, high = np.array(list(intervals.values())).T
    places = -np.arange(len(value))
    axes.barh(places, value, color=[COLOURS[0] if name == "skipwise" else _OTHERS for name in intervals])
    axes.hlines(places, low, high, color="#1c2430", linewidth=1)
    axes.set_yticks(places, list(intervals))
    axes.set(title=title, xlim=(0, None))
    axes.grid(False, axis="y")


def _overall(report: Report, results: Results) -> None:
    overall = {name: policy.with_rules["all"] for name, policy in compared(results).items()}
    with report.plot("With the rules. The lines are 95% intervals.", columns=2, height=0.8 + 0.28 * len(overall)) as (
        left,
        right,
    ):
        _bars(left, f"HR@{results.k}", {name: accuracy.hr for name, accuracy in overall.items()})
        _bars(right, f"MRR@{results.k}", {name: accuracy.mrr for name, accuracy in overall.items()})


def _slices(report: Report, results: Results) -> None:
    policies = compared(results)
    parts = [part for part in filled_slices(results) if any(p.with_rules[part].hr.value for p in policies.values())]
    if not parts:
        return
    height = 0.8 + 0.28 * len(policies)
    with report.plot(f"HR@{results.k} by kind of target.", columns=len(parts), height=height) as panels:
        for axes, part in zip(np.ravel(panels), parts, strict=True):
            _bars(axes, SLICES[part], {name: policy.with_rules[part].hr for name, policy in policies.items()})


def _skips(report: Report, results: Results) -> None:
    if curves := {name: policy.skips for name, policy in compared(results).items() if policy.skips}:
        with report.plot("Calibration: on the diagonal, a chance means what it says.", height=3.4) as axes:
            axes.plot([0, 1], [0, 1], color=_OTHERS, linestyle="--", linewidth=1)
            for name, skips in curves.items():
                axes.plot(skips.predicted, skips.observed, marker="o", label=name)
            axes.set(xlabel="Predicted chance of a skip", ylabel="Share skipped")
            axes.legend()


def _costs(report: Report, results: Results) -> None:
    if costs := {name: p.microseconds_by_tenth for name, p in results.policies.items() if p.microseconds_by_tenth}:
        with report.plot("The first tenth includes loading the compiled code.") as axes:
            for name, tenths in costs.items():
                axes.plot(range(1, len(tenths) + 1), tenths, marker="o", label=name)
            axes.set(xlabel="Tenth of the log", ylabel="µs of CPU an event", ylim=(0, None), xticks=range(1, 11))
            axes.legend()
