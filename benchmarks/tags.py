"""What tags add to the next-track figures, above all for tracks that have hardly been played.

    python benchmarks/tags.py LOG CATALOGUE [--from 2009-01-01] [--until 2009-01-01]

Three runs go over the same log. The second is given the catalogue's tracks without their tags and vectors, since
knowing of a track before its first play is a help of its own. Brackets hold 95% intervals from resampling listeners,
and differences are paired. With `--from`, a second table holds only the targets from that day on.
"""

import argparse
import dataclasses
from datetime import UTC, datetime

import msgspec
import numpy as np

from skipwise.cli.terminal import columns
from skipwise.evaluation.intervals import difference_interval, mean_interval
from skipwise.evaluation.offline.core import run_core
from skipwise.evaluation.offline.history import History, history_of
from skipwise.evaluation.offline.ranks import Ranks, Span, reciprocal, targets_of
from skipwise.schemas.reading import Reading
from skipwise.schemas.settings import Settings
from skipwise.streams.logs import read_log

FEW_PLAYS = 5


def earlier_plays(tracks: np.ndarray, played: np.ndarray) -> np.ndarray:
    """For each event, how often anyone had played its track before."""
    order = np.argsort(tracks, kind="stable")
    before = np.cumsum(played[order]) - played[order]
    counts = np.empty(len(tracks), np.int64)
    counts[order] = before - before[np.searchsorted(tracks[order], tracks[order])]
    return counts


def moment(day: str) -> float:
    return 1000 * datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()


def table(history: History, targets: np.ndarray, ranks: dict[str, np.ndarray]) -> str:
    plays, everything = earlier_plays(history.track, ~history.skipped)[targets], np.ones(len(targets), bool)
    measures = {
        f"HR@10, under {FEW_PLAYS} plays": (np.sign, plays < FEW_PLAYS),
        "HR@10, never played": (np.sign, plays == 0),
        "HR@10": (np.sign, everything),
        "MRR@10": (reciprocal, everything),
    }
    *others, last = ranks
    rows: list[list[object]] = [["", "targets", *ranks, *(f"tags less {name}" for name in others)]]
    for label, (measure, which) in measures.items():
        values, listeners = (
            {name: measure(each[which]) for name, each in ranks.items()},
            history.listener[targets][which],
        )
        means = [f"{mean_interval(each, listeners).value:.4f}" for each in values.values()]
        gains = [difference_interval(values[last], values[name], listeners).text(4) for name in others]
        rows.append([label, f"{which.sum():,}", *means, *gains])
    return columns(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("catalogue")
    parser.add_argument("--from", dest="start", type=moment, help="also score from this day on")
    parser.add_argument("--until", type=moment, default=np.inf, help="later events are left out")
    args = parser.parse_args()
    log, settings = read_log(args.log, Reading(catalogue=args.catalogue)), Settings()
    history = history_of(log.events, settings.batches)
    span = Span(0, int(np.searchsorted(history.at, args.until)))
    targets, ranks = targets_of(history, span), {}
    bare = [msgspec.structs.replace(track, tags=None, vector=None) for track in log.tracks]
    for name, tracks in {"no catalogue": [], "tracks only": bare, "with tags": log.tracks}.items():
        found = Ranks(history, targets)
        run_core(dataclasses.replace(log, tracks=tracks), history, settings, found.add, lambda _: None, stop=span.stop)
        ranks[name] = found.ruled
    print(table(history, targets, ranks))
    if args.start:
        late = history.at[targets] >= args.start
        print("\n" + table(history, targets[late], {name: each[late] for name, each in ranks.items()}))


if __name__ == "__main__":
    main()
