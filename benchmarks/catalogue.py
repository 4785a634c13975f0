"""What a large catalogue costs: memory, an answer, a change, a search, filters and a restart.

    python benchmarks/catalogue.py [--tracks 10000000] [--tags] [--vector 128] [--restart]

The tracks are made up, and one in twenty has been played. Memory is the growth of the process's resident set. Times are
CPU time, the median of rounds in which the large catalogue and one of 100,000 tracks take turns.

`--restart` starts a broker, and times real workers until they serve. Wall-clock time needs an idle machine.
"""

import argparse
import gc
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from itertools import count

import numpy as np
import psutil
from catalogue_restart import restart, whole_model
from catalogue_tracks import START, MadeUp
from msgspec.structs import replace

from skipwise import Recommender
from skipwise.agents.runtime.track_follower import MOST_UNSAVED
from skipwise.cli.terminal import columns
from skipwise.models.catalogue.likeness import NAMES, RANK
from skipwise.models.catalogue.tracks import Catalogue, milliseconds
from skipwise.models.pausing import at_once
from skipwise.models.rows import COUNT, PLAY
from skipwise.models.training.likeness import MAX_ARTISTS
from skipwise.schemas.wire import Event

SMALL, PLAYED, ROUNDS, LISTENERS, BATCH = 100_000, 0.05, 9, 50, 1000
FILTERS = {
    "require a tag that 1% have": {"require_tags": ["rare"]},
    "exclude a tag that 99% have": {"exclude_tags": ["usual"]},
    "require two that 1% share": {"require_tags": ["left", "right"]},
    "require a tag that five have": {"require_tags": ["five"]},
}


class Service:
    """A recommender with a catalogue, statistics for the played part of it, and listeners in mid-session."""

    def __init__(self, made_up: MadeUp, first: Catalogue, tracks: int) -> None:
        self._random, self._events, self._name = np.random.default_rng(1), count(), made_up.name
        self.recommender = Recommender(batch_events=2**31 - 1)
        self.catalogue = self.recommender._loop.catalogue
        before = resident()
        made_up.fill(self.catalogue, first, tracks)
        self.size = len(self.catalogue)
        for number in self._random.choice(self.size, 5 * made_up.tags, replace=False).tolist():
            track = self.catalogue.describe(self._name(number))
            self.catalogue.put(replace(track, tags=[*(track.tags or ()), "five"]))
        self.played = self._random.choice(self.size, int(PLAYED * self.size), replace=False)
        for counts in self.first_runs():
            self.take_model(counts)
        self.bytes = (resident() - before) / self.size
        self._fit_likeness()
        self.hear_batch()

    def _fit_likeness(self) -> None:
        """As many artists as may have a vector get one, in a thousand styles."""
        keys, random = self.catalogue.artist_rows.keys[1 : 1 + MAX_ARTISTS], self._random
        vectors = random.normal(size=(1000, RANK))[np.arange(len(keys)) % 1000] + random.normal(
            0, 0.5, (len(keys), RANK)
        )
        arrays = keys, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), random.zipf(1.5, len(keys)) + 5
        self.catalogue.likeness.take(dict(zip(NAMES, 2 * arrays, strict=True)), self.catalogue.artist_rows)

    def radio(self) -> None:
        """Each from another seed, so that its related artists are never at hand."""
        seed, listener = self._event("l").track, f"l-{self._random.integers(LISTENERS)}"
        assert len(self.recommender.next(listener, count=30, seed_tracks=[seed], playlist=True).tracks) == 30

    def hear_our_pick(self) -> None:
        event = self._event("radio")
        self.recommender.hear(replace(event, recommendation="ours"))

    def first_runs(self) -> Iterator[np.ndarray]:
        return map(self._counts, np.array_split(self.played, -(-self.size // 1_000_000)))

    def take_model(self, counts: np.ndarray | None = None) -> None:
        counts = self._counts(self._random.choice(self.played, 20_000)) if counts is None else counts
        at_once(self.catalogue.statistics.fold(self.catalogue, counts, milliseconds(START)))

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        keys, counts = self.catalogue.table["key"][rows], np.zeros(len(rows), COUNT)
        counts["track"], counts["before"] = keys, np.stack([np.roll(keys, back) for back in range(1, 5)], axis=1)
        counts["kind"], counts["influence"], counts["fresh"], counts["heard"] = PLAY, 1, 1, 1
        return counts

    def _event(self, group: str) -> Event:
        number, track = next(self._events), self._name(int(self.played[self._random.integers(len(self.played))]))
        return Event(f"e-{number}", f"{group}-{number % LISTENERS}", track, "play", START + timedelta(0, number / 10))

    def hear(self) -> None:
        self.recommender.hear(self._event("l"))

    def hear_batch(self, group: str = "l") -> None:
        """As a busy worker does. Unlike one event's, its time is not mostly that of calling the kernels."""
        self.recommender._loop.feed([self._event(group) for _ in range(BATCH)])

    def with_filters(self, group: str, filters: dict[str, list[str]]) -> Callable[[], None]:
        """`hear_batch` for new listeners who have these filters."""
        for number in range(LISTENERS):
            self.recommender.put_listener({"listener": f"{group}-{number}", **filters})
        return partial(self.hear_batch, group)

    def change_and_hear(self) -> None:
        track = self.catalogue.describe(self._name(int(self._random.integers(self.size))))
        track.released, track.artist = START - timedelta(seconds=self._random.random() * 1e6), "Somebody Else"
        self.catalogue.put(track)
        self.hear()

    def ask(self, **filters: list[str]) -> None:
        tracks = self.recommender.next(f"l-{self._random.integers(LISTENERS)}", **filters).tracks
        assert len(tracks) == (5 if filters == {"require_tags": ["five"]} else 10)

    def search(self) -> None:
        track = self.catalogue.describe(self._name(int(self._random.integers(self.size))), content=False)
        text = f"{(track.artist or '').partition('#')[0]} {(track.title or '')[:7]}"
        assert track.title in {found.title for found in self.catalogue.search(text)[1]}


def resident() -> int:
    gc.collect()
    return psutil.Process().memory_info().rss


def microseconds(calls: list[Callable[[], object]], repeats: int) -> list[float]:
    rounds = []
    for _ in range(ROUNDS):
        marks = [time.process_time()]
        for call in calls:
            for _ in range(repeats):
                call()
            marks.append(time.process_time())
        rounds.append(np.diff(marks) * 1e6 / repeats)
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tracks", type=int, default=10_000_000, help=f"a multiple of {SMALL:,}")
    parser.add_argument("--tags", action="store_true", help="give each track five or six tags, and time filters")
    parser.add_argument("--vector", type=int, default=0, help="give each track a vector of so many numbers")
    parser.add_argument("--restart", action="store_true", help="also restart a real worker")
    parser.add_argument("--brokers", help="instead of an embedded broker")
    args = parser.parse_args()
    made_up, first = MadeUp(SMALL, args.tags, args.vector), Catalogue()
    began = time.process_time()
    for track in made_up.tracks(SMALL):
        first.put(track)
    print(f"{(time.process_time() - began) / SMALL * 1e6:,.0f} µs to make and put a track")
    small, large = Service(made_up, first, SMALL), Service(made_up, first, args.tracks)
    print(f"{large.size:,} tracks: {large.bytes:,.0f} bytes each\n")
    print(f"{'µs':32}{SMALL:>12,}{large.size:>12,}{'ratio':>8}")
    for label, job, repeats in [
        ("an event and its answer", "hear", 40),
        (f"a batch of {BATCH:,}", "hear_batch", 1),
        ("a request", "ask", 40),
        ("a radio of 30", "radio", 10),
        ("an event in a radio", "hear_our_pick", 100),
        ("a changed track, then an event", "change_and_hear", 40),
        ("a model of 20,000 events", "take_model", 1),
        ("a search", "search", 2),
    ]:
        few, many = microseconds([getattr(small, job), getattr(large, job)], repeats)
        print(f"{label:32}{few:12,.0f}{many:12,.0f}{many / few:8.2f}")
    if args.tags:
        rows: list[list[object]] = [["µs", "request", "filtered", "ratio", "batch", "filtered", "ratio"]]
        for label, filters in FILTERS.items():
            rows.append([label])
            for calls, repeats in [
                ([large.ask, partial(large.ask, **filters)], 40),
                ([large.with_filters(f"do not {label}", {}), large.with_filters(label, filters)], 1),
            ]:
                free, filtered = microseconds(calls, repeats)
                rows[-1] += [f"{free:,.0f}", f"{filtered:,.0f}", f"{filtered / free:.2f}"]
        print("\n" + columns(rows))
    if args.restart:
        model = whole_model(large.catalogue.details(large.played), large.first_runs())
        newer = list(made_up.tracks(MOST_UNSAVED - 1))
        print("\n" + columns(restart(large.catalogue, model, newer, args.brokers)))


if __name__ == "__main__":
    main()
