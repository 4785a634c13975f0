"""Deciding among 100 candidates and learning: our policy against Vowpal Wabbit, on the same slates in one run.

    python benchmarks/decide.py [LOG]

The slates are recorded from the core, on the log or on simulated listeners. Each holds the track that came next,
so every event teaches both of our heads. Times are CPU time, the median of rounds that take turns.

Ours: score 100 candidates with both heads, take the best, prepare the lesson, learn from it.
Vowpal Wabbit (--cb_explore_adf): `predict`, take the best, `learn`. Its input text is formatted beforehand and
is not timed, though its parsing of that text is.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from vowpalwabbit import Workspace

from skipwise.evaluation.listeners import Audience, World
from skipwise.evaluation.offline.vowpal import LEARNER, OPTIONS, action_lines
from skipwise.models.catalogue import Catalogue
from skipwise.models.loop import Loop
from skipwise.models.policies.base import OUTCOME, Slates, Subjects
from skipwise.models.policies.skipwise import Skipwise
from skipwise.models.relevance import CHUNK
from skipwise.schemas.settings import Settings
from skipwise.schemas.wire import Event
from skipwise.streams.logs import read_log

CANDIDATES, EVENTS, SLATES, ROUNDS = 100, 100_000, 1024, 7


def record(events: list[Event]) -> tuple[Slates, np.ndarray]:
    """The last slates that held the next track, cut to 100 candidates, and that track's seat in each."""
    kept: list[list[np.ndarray]] = []

    class Recording(Skipwise):
        def prepare(self, slates: Slates, subjects: Subjects, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            full = (slates.size[subjects.rows] >= CANDIDATES) & (subjects.seats < CANDIDATES)
            kept.append([*(column[subjects.rows[full]] for column in slates), subjects.seats[full]])
            del kept[:-SLATES]
            return super().prepare(slates, subjects, personal)

    Loop(Settings(), policy=Recording).feed(events)
    *columns, seats = (np.concatenate(column)[-SLATES:] for column in zip(*kept, strict=True))
    slates = Slates(*columns)
    slates.size[:] = CANDIDATES
    return slates, seats


def ours(slates: Slates, seats: np.ndarray, batch: int) -> Callable[[], None]:
    policy = Skipwise(Settings(), Catalogue())
    outcomes = np.zeros(batch, OUTCOME)
    outcomes["played"], outcomes["attention"], outcomes["weight"] = 1, 0.8, 0.9
    personal, owners = np.zeros((batch, policy.personal_size), np.float32), np.arange(batch, dtype=np.int32)
    chosen, batches = np.ones(batch, bool), np.arange(len(seats), dtype=np.int32).reshape(-1, batch)

    def run() -> None:
        for rows in batches:
            policy.score(slates, rows, personal)[:, :CANDIDATES].argmax(axis=1)
            _, lessons = policy.prepare(slates, Subjects(rows, seats[rows], chosen), personal)
            policy.learn(lessons, outcomes, personal, owners)

    return run


def vowpal(slates: Slates, seats: np.ndarray, whole: bool) -> Callable[[], None]:
    workspace, texts = (
        Workspace(f"{OPTIONS} {LEARNER}"),
        [action_lines(each[:, :CANDIDATES].T) for each in slates.features],
    )
    lessons = []
    for lines, seat in zip(texts, seats, strict=True):
        labelled = f"0:-1:1 {lines[seat]}"
        lessons.append([*lines[:seat], labelled, *lines[seat + 1 :]] if whole else [labelled])

    def run() -> None:
        for lines, lesson in zip(texts, lessons, strict=True):
            np.argmax(workspace.predict(lines))
            workspace.learn(lesson)

    return run


def seconds(run: Callable[[], object]) -> float:
    began = time.process_time()
    run()
    return time.process_time() - began


def main(path: str | None = None) -> None:
    events = next(read_log(path).batches(EVENTS)) if path else Audience(World(seed=0)).history(EVENTS)
    slates, seats = record(events)
    if len(seats) < SLATES:
        sys.exit(f"the log gives fewer than {SLATES} slates of {CANDIDATES} candidates; use a longer one")
    runs = {
        "Vowpal Wabbit": vowpal(slates, seats, whole=True),
        "Vowpal Wabbit, learning from the labelled line alone": vowpal(slates, seats, whole=False),
        f"skipwise, {CHUNK} events at a time, as the agents run it": ours(slates, seats, CHUNK),
        "skipwise, one event at a time": ours(slates, seats, 1),
    }
    rounds = [[seconds(run) / SLATES for run in runs.values()] for _ in range(1 + ROUNDS)][1:]
    costs = dict(zip(runs, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    whole = seconds(partial(Loop(Settings()).feed, events)) / len(events)
    costs["skipwise, with sessions, retrieval, features, attention and batch training"] = whole
    print(f"{'':76} µs an event  times as fast")
    for name, cost in costs.items():
        print(f"{name:76} {cost * 1e6:11.1f} {costs['Vowpal Wabbit'] / cost:14.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
