"""Merges the partitions' snapshots into one set of parameters, and smooths it against earlier runs."""

from collections.abc import Collection

import numpy as np

from ...schemas.internal import Arrays, Snapshot


def averaged_names(parameters: Arrays, additive: Collection[str]) -> list[str]:
    """The parameters that are averaged and smoothed. Those that are not floats belong to `Policy.fit` alone."""
    return [name for name, array in parameters.items() if array.dtype.kind == "f" and name not in additive]


def merge(previous: Arrays, snapshots: list[Snapshot], additive: Collection[str]) -> Arrays:
    """The mean of each partition's newest snapshot, weighted by its events; additive parameters sum their deltas."""
    merged = {name: array.copy() for name, array in previous.items()}
    newest, events = {}, {}
    for snapshot in snapshots:
        newest[snapshot.partition] = snapshot.parameters
        events[snapshot.partition] = events.get(snapshot.partition, 0) + snapshot.events
        for name in additive:
            merged[name] += snapshot.parameters[name]
    if total := sum(events.values()):
        for name in averaged_names(previous, additive):
            merged[name][...] = sum(newest[part][name] * np.float64(count / total) for part, count in events.items())
    return merged


def smooth(merged: Arrays, earlier: list[Arrays], pull: float, additive: Collection[str] = ()) -> Arrays:
    """M + max(0, 1 − ηλ/‖Ŵ − M‖)·(Ŵ − M), with M the mean of `earlier` and `pull` = ηλ.

    This is the proximal step of the penalty λ‖W − M‖₂ (Bayar et al. 2023, Eq. 2 and 3).
    """
    if not earlier or pull == 0:
        return merged
    mean = {name: np.mean([run[name] for run in earlier], axis=0) for name in averaged_names(merged, additive)}
    gap = distance(merged, mean)
    kept = max(0.0, 1 - pull / gap) if gap else 0.0
    return merged | {name: np.asarray(m + kept * (merged[name] - m), merged[name].dtype) for name, m in mean.items()}


def distance(a: Arrays, b: Arrays) -> float:
    """‖a − b‖₂ over the parameters that `b` has."""
    return float(np.sqrt(sum(np.square(a[name] - array, dtype=np.float64).sum() for name, array in b.items())))


def finite(parameters: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in parameters.values())
