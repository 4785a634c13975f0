"""Decides which worker owns each partition, and which keep standby copies of it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

# What it costs a worker to take a partition on. Two moves to a copy cost less than one read of a whole changelog.
_STAYS, _HAS_COPY, _READS_ALL = 0, 1, 3


class Holding(NamedTuple):
    """A worker's partitions, and those that it has or is to have a copy of."""

    owned: set[int]
    copies: set[int]


def place(partitions: int, before: Mapping[str, Holding], standbys: int) -> dict[str, Holding]:
    """Shares the partitions out evenly, with the least reading of changelogs."""
    after = {worker: Holding(set(), set()) for worker in sorted(before)}
    for partition, worker in _share(range(partitions), dict.fromkeys(after, 0), before).items():
        after[worker].owned.add(partition)
    if not standbys or len(after) == 1:
        return after
    # A partition's first standby goes where the partition would if its owner died, so that the rest stay even.
    for owner, holding in after.items():
        loads = {worker: len(other.owned) for worker, other in after.items() if worker != owner}
        for partition, worker in _share(sorted(holding.owned), loads, before).items():
            after[worker].copies.add(partition)
    for partition in range(partitions):
        free = [worker for worker, holding in after.items() if partition not in holding.owned | holding.copies]
        free.sort(key=lambda worker: (_cost(partition, before[worker]), len(after[worker].copies)))
        for worker in free[: standbys - 1]:
            after[worker].copies.add(partition)
    return after


def _share(partitions: Sequence[int], loads: Mapping[str, int], before: Mapping[str, Holding]) -> dict[int, str]:
    """A matching of partitions to places at the workers. A fuller worker's place costs more than any reading."""
    level = math.ceil((len(partitions) + sum(loads.values())) / len(loads))
    places = [(worker, load) for worker, taken in loads.items() for load in range(taken, level)]
    imbalance = _READS_ALL * len(partitions) + 1
    costs = [[imbalance * load + _cost(number, before[worker]) for worker, load in places] for number in partitions]
    rows, columns = linear_sum_assignment(np.reshape(costs, (len(partitions), len(places))))
    return {partitions[row]: places[column][0] for row, column in zip(rows, columns, strict=True)}


def _cost(partition: int, holding: Holding) -> int:
    return _STAYS if partition in holding.owned else _HAS_COPY if partition in holding.copies else _READS_ALL
