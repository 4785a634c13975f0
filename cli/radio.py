"""`skipwise radio`: plays Skipwise's own picks for the listeners of a log, and compares that with what they did."""

import argparse
from random import Random

import msgspec

from ..evaluation.radio.trials import Trials
from .learning import learnt
from .log_options import add_log, open_log
from .options import CORE, add_settings, between, core_settings
from .terminal import columns, json_line, plain

_ROWS = {
    "repeats": ("A day's tracks that repeat the day before", ".0%"),
    "worst_repeats": ("  for the listener with the most", ".0%"),
    "seed_artist": ("Of ten after a track started by hand, by its artist", ".1f"),
    "seed_artist_at_all": ("  starts with at least one", ".0%"),
    "artist_run": ("Tracks in a row by one artist", ".1f"),
    "new_tracks": ("Tracks new to the listener", ".0%"),
    "skipped_artist_first": ("After four skips of an artist, the next is theirs", ".0%"),
    "skipped_artist_places": ("  their places of ten", ".1f"),
    "skipped_artist_most": ("  at most", "d"),
    "liked_artist_places": ("After a new listener's five likes of an artist, their places of ten", ".1f"),
    "liked_artist_fewest": ("  at least", "d"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_log(parser)
    add = parser.add_argument
    add("--listeners", type=between(1), default=20, metavar="N", help="the busiest so many (%(default)s)")
    add("--days", type=between(2, 365), default=6, metavar="N", help="each begun with another artist (%(default)s)")
    add("--picks", type=between(10, 250), default=40, metavar="N", help="played each day (%(default)s)")
    add("--show", action="store_true", help="also print every track played, by name")
    add("--json", action="store_true", help="print the figures as JSON")
    add_settings(parser, *CORE)


def run(args: argparse.Namespace) -> int:
    settings = core_settings(args)
    log = open_log(args).without_starts()
    loop = learnt(log, settings, args)
    trials = Trials(loop, log.events, Random(settings.learning.seed))
    people, ours = map(msgspec.structs.asdict, trials.run(args.listeners, args.days, args.picks))
    if args.json:
        print(json_line({"people": people, "skipwise": ours}))
        return 0
    for event in trials.played if args.show else ():
        heading = f"\n{plain(event.listener)}, {event.at:%Y-%m-%d}, begun by hand\n" if event.chosen else ""
        print(f"{heading}  {plain(event.artist or '?')} – {plain(event.title or event.track)}")
    rows = [
        [label, *(None if side[name] is None else format(side[name], form) for side in (people, ours))]
        for name, (label, form) in _ROWS.items()
    ]
    print("\n" * args.show + columns([["", "People", "Skipwise"], *rows]))
    return 0
