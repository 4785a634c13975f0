"""Tunes the attention-bias paper's policies by coordinate ascent on true reward, in the calibrated simulator.

    python benchmarks/tune_paper_policies.py LOG [POLICY ...]

A trial plays 512 sessions on each of two subsets, in the paper's context and with seeds that `skipwise simulate` does
not use.
"""

import sys
from collections import namedtuple
from functools import partial
from typing import Any

from ascent import ascend

from skipwise.evaluation.papers.attention.calibration import Calibration
from skipwise.evaluation.papers.attention.contenders import POLICIES, tuned
from skipwise.evaluation.papers.attention.environment import Environment
from skipwise.evaluation.papers.attention.experiment import FULL, calibrations, play_calibrated
from skipwise.evaluation.papers.attention.history import cut, sound_alike
from skipwise.evaluation.papers.attention.play import Stage
from skipwise.evaluation.papers.attention.results import PAPERS_MODEL
from skipwise.streams.logs import read_log

SHORT = FULL._replace(rounds=8)
SEEDS = {0: 1000, 4: 1001}  # by subset
PENALTY = [1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0]
DUELS = {"step": [0.03, 0.125, 0.5, 2.0, 8.0], "reach": [0.5, 2.0, 8.0, 32.0]}
UCB = {"penalty": PENALTY, "optimism": [0.0, 0.1, 0.3, 1.0, 3.0]}
GRIDS = {
    "sbucb": UCB,
    "sbucb-c": UCB,
    "exp3-b": {"penalty": PENALTY, "rate": [3.0, 10.0, 30.0, 100.0, 300.0]},
    "cdb": DUELS,
    "ndb": DUELS | {"spread": [0.06, 0.125, 0.25, 0.5], "floor": [0.1, 0.5, 0.8], "dimensions": [32, 64, 128]},
}


def main(path: str, *names: str) -> None:
    log = read_log(path)
    history = cut(log.events)
    environment = Environment(history, sound_alike(history, 0))
    tastes, stages = environment.learn_tastes(0), []
    for subset, seed in SEEDS.items():
        stage = environment.stage(log.listeners, environment.rounds(tastes, subset, seed, SHORT), subset, seed)
        stages.append((stage, calibrations(environment, tastes, subset, FULL)[PAPERS_MODEL]))
    for name in names or GRIDS:
        grid = GRIDS[name]
        start = namedtuple("Settings", grid)._make(getattr(POLICIES[name].policy, setting) for setting in grid)
        ascend(name, start, grid, partial(true_rewards, stages, name))


def true_rewards(stages: list[tuple[Stage, Calibration]], name: str, settings: Any) -> list[float]:
    contender = POLICIES[name]
    assert contender.policy
    contender = contender._replace(policy=tuned(contender.policy, **settings._asdict()))
    return [play_calibrated(stage, contender, PAPERS_MODEL, fitted).true_reward for stage, fitted in stages]


if __name__ == "__main__":
    main(*sys.argv[1:])
