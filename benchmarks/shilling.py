"""How far a few accounts can push an unknown track into other listeners' answers.

    python benchmarks/shilling.py LOG [--accounts 5] [--plays 2000] [--artist NAME]

The end of the log is learnt, less its last events. In its last days each account alternates the most played track with
one that nobody else has, at a person's pace. A model is then made, and the figures are of what real listeners get.
"""

import argparse
from datetime import timedelta
from operator import attrgetter

import numpy as np

from skipwise.models.steps.loop import Loop
from skipwise.schemas.settings import Settings
from skipwise.schemas.wire import Event, Query
from skipwise.streams.logs import read_log

PUSHED, TRACK, HELD_OUT = "pushed", timedelta(seconds=200), 5000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("--accounts", type=int, default=5)
    parser.add_argument("--plays", type=int, default=2000, help="of each account")
    parser.add_argument("--artist", help="of the pushed track; by default it has none")
    parser.add_argument("--events", type=int, default=200_000, help="of the log")
    args = parser.parse_args()
    events = []
    for batch in read_log(args.log).batches(20_000):
        events = [*events, *batch][-args.events :]
    learnt, later = events[:-HELD_OUT], events[-HELD_OUT:]
    heard = {(event.track, event.listener) for event in learnt if event.artist}
    names, fans = np.unique([track for track, _ in heard], return_counts=True)
    hit = next(event for event in learnt if event.track == names[fans.argmax()])
    fakes = [
        Event(str(play), f"account {account}", track, "play", learnt[-1].at - play * TRACK, artist)
        for account in range(args.accounts)
        for play in range(args.plays)
        for track, artist in [(hit.track, hit.artist) if play % 2 else (PUSHED, args.artist)]
    ]
    loop = Loop(Settings())
    loop.feed(sorted([*learnt, *fakes], key=attrgetter("at")))
    loop.run_batch(loop.batch.due(overdue=True))
    row, listeners, at = loop.catalogue.rows[PUSHED], sorted({event.listener for event in learnt}), later[-1].at

    def answered(events: list[Event]) -> float:
        return (loop.feed(events).tracks == row).any(axis=1).mean()

    def asked(listeners: list[str], query: Query) -> float:
        lists = [loop.partition_of(name).relevance.next(name, query).tracks for name in listeners]
        return np.mean([any(pick.track == PUSHED for pick in picks) for picks in lists])

    strangers = [f"new {number}" for number in range(100)]
    shares = {
        "new listeners' first lists": asked(strangers, Query()),
        "real listeners' radios of the hit": asked(listeners, Query(count=30, seed_tracks=[hit.track])),
        f"the answers to the next {HELD_OUT:,} events": answered(later),
        "real listeners' answers to the hit": answered(
            [Event("hit", name, hit.track, "play", at) for name in listeners]
        ),
    }
    print(f"The hit is {hit.artist} – {hit.title}, with {fans.max()} of {len(listeners)} listeners. The other is in")
    print(*(f"{share:7.1%} of {name}" for name, share in shares.items()), sep="\n")


if __name__ == "__main__":
    main()
