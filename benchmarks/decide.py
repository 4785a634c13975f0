"""Deciding among 100 candidates and learning: our policy against Vowpal Wabbit, on the same candidate sets in one run.

    python benchmarks/decide.py [LOG]

The candidate sets are recorded from the core, on the log or on simulated listeners. Each holds the track that came
next, so every event teaches both of our heads. Times are CPU time, the mean of rounds that take turns.

Ours: score 100 candidates with both heads, take the best, prepare the example, learn from it.
`hear` does that and all the rest, batch runs included, on the events that follow.
Vowpal Wabbit (--cb_explore_adf): `predict`, take the best, `learn`. Its input text is formatted beforehand and
is not timed, though its parsing of that text is.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits
from vowpalwabbit import Workspace

from skipwise import Recommender
from skipwise.evaluation.listeners import Audience, World
from skipwise.evaluation.offline.baselines.vowpal import LEARNER, OPTIONS, action_lines
from skipwise.models.candidates.buffers import CHUNK
from skipwise.models.candidates.sets import CandidateSets, Targets
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.policies.base import OUTCOME
from skipwise.models.policies.skipwise.policy import Skipwise
from skipwise.models.steps.loop import Loop
from skipwise.schemas.settings import Settings
from skipwise.schemas.wire import Event
from skipwise.streams.logs import read_log

CANDIDATES, EVENTS, SETS, ROUNDS = 100, 100_000, 1024, 7


def record(events: list[Event]) -> tuple[CandidateSets, np.ndarray]:
    """The last candidate sets that held the next track, cut to 100 candidates, and that track's column in each."""
    kept: list[list[np.ndarray]] = []

    class Recording(Skipwise):
        def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            full = (sets.size[targets.rows] >= CANDIDATES) & (targets.columns < CANDIDATES)
            kept.append([*(part[targets.rows[full]] for part in sets), targets.columns[full]])
            del kept[:-SETS]
            return super().prepare(sets, targets, personal)

    Loop(Settings(), policy=Recording).feed(events)
    *parts, columns = (np.concatenate(part)[-SETS:] for part in zip(*kept, strict=True))
    sets = CandidateSets(*parts)
    sets.size[:] = CANDIDATES
    return sets, columns


def ours(sets: CandidateSets, columns: np.ndarray, batch: int) -> Callable[[], None]:
    policy = Skipwise(Settings(), Catalogue())
    outcomes = np.zeros(batch, OUTCOME)
    outcomes["played"], outcomes["attention"], outcomes["weight"] = 1, 0.8, 0.9
    personal, owners = np.zeros((batch, policy.personal_size), np.float32), np.arange(batch, dtype=np.int32)
    chosen, batches = np.ones(batch, bool), np.arange(len(columns), dtype=np.int32).reshape(-1, batch)

    def run() -> None:
        for rows in batches:
            policy.score(sets, rows, personal)[:, :CANDIDATES].argmax(axis=1)
            _, examples = policy.prepare(sets, Targets(rows, columns[rows], chosen), personal)
            policy.learn(examples, outcomes, personal, owners)

    return run


def hearing(known: list[Event], later: list[Event]) -> Callable[[], None]:
    recommender, events = Recommender(), iter(later)
    recommender._loop.feed(known)

    def run() -> None:
        for event in islice(events, SETS):
            recommender.hear(event)

    return run


def vowpal(sets: CandidateSets, columns: np.ndarray, whole: bool) -> Callable[[], None]:
    workspace, texts = (
        Workspace(f"{OPTIONS} {LEARNER}"),
        [action_lines(each[:, :CANDIDATES].T) for each in sets.features],
    )
    examples = []
    for lines, column in zip(texts, columns, strict=True):
        labelled = f"0:-1:1 {lines[column]}"
        examples.append([*lines[:column], labelled, *lines[column + 1 :]] if whole else [labelled])

    def run() -> None:
        for lines, example in zip(texts, examples, strict=True):
            np.argmax(workspace.predict(lines))
            workspace.learn(example)

    return run


def seconds(run: Callable[[], object]) -> float:
    began = time.process_time()
    run()
    return time.process_time() - began


def main(path: str | None = None) -> None:
    count = EVENTS + (1 + ROUNDS) * SETS
    events = next(read_log(path).batches(count)) if path else Audience(World(seed=0)).history(count)
    events, later = events[:EVENTS], events[EVENTS:]
    sets, columns = record(events)
    if len(columns) < SETS:
        sys.exit(f"the log gives fewer than {SETS} sets of {CANDIDATES} candidates; use a longer one")
    runs = {
        "Vowpal Wabbit": vowpal(sets, columns, whole=True),
        "Vowpal Wabbit, learning from the labelled line alone": vowpal(sets, columns, whole=False),
        f"skipwise, {CHUNK} events at a time, as the agents run it": ours(sets, columns, CHUNK),
        "skipwise, one event at a time": ours(sets, columns, 1),
        "Recommender.hear, one event at a time, with everything on": hearing(events, later),
    }
    rounds = [[seconds(run) / SETS for run in runs.values()] for _ in range(1 + ROUNDS)][1:]
    costs = dict(zip(runs, map(statistics.mean, zip(*rounds, strict=True)), strict=True))
    whole = seconds(partial(Loop(Settings()).feed, events)) / len(events)
    costs["skipwise, with sessions, retrieval, features, attention and batch training"] = whole
    print(f"{'':76} µs an event  times as fast")
    for name, cost in costs.items():
        print(f"{name:76} {cost * 1e6:11.1f} {costs['Vowpal Wabbit'] / cost:14.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
