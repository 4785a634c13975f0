"""`skipwise radio`: plays Skipwise's own picks for the listeners of a log, and measures how they sound."""

import argparse
from random import Random

import msgspec

from ..evaluation.radio.sound import Sound
from ..evaluation.radio.trials import Trials
from ..streams.logs import read_artist_tags
from .learning import learnt
from .log_options import add_log, open_log
from .options import CORE, add_settings, between, core_settings
from .state_options import load_loop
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
_COLUMNS = {
    "out_of_place": ("Out of place", ".1%"),
    "seed_share": ("Seed", ".0%"),
    "least_seed": ("least", ".0%"),
    "most_seed": ("most", ".0%"),
    "top_share": ("Top artist", ".0%"),
    "artists": ("Artists", ".1f"),
    "fewest_artists": ("fewest", "d"),
    "longest_run": ("Longest run", "d"),
    "unheard": ("Unheard", ".0%"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_log(parser)
    add = parser.add_argument
    add("--listeners", type=between(1), default=20, metavar="N", help="the busiest so many (%(default)s)")
    add("--days", type=between(2, 365), default=6, metavar="N", help="each begun with another artist (%(default)s)")
    add("--picks", type=between(10, 250), default=40, metavar="N", help="played each day (%(default)s)")
    add("--judge", metavar="FILE", help="artists' tags to judge picks by: a table of artist, tag and people")
    add("--first-seed", type=between(0, 4), default=0, metavar="N", help="of each five artists; not 0 when tuning (0)")
    add("--learnt", metavar="STATE", help="a saved state that has learnt this log, to save learning it again")
    add("--show", action="store_true", help="also print the radios and every track played, by name")
    add("--json", action="store_true", help="print the figures as JSON")
    add_settings(parser, *CORE)


def run(args: argparse.Namespace) -> int:
    settings = core_settings(args)
    tags = read_artist_tags(args.judge) if args.judge else None
    log = open_log(args)
    loop = load_loop(args, args.learnt) if args.learnt else learnt(log, settings, args)
    trials = Trials(loop, log.events, Random(settings.learning.seed))
    people, ours = map(msgspec.structs.asdict, trials.run(args.listeners, args.days, args.picks))
    sound = Sound(loop, log.events, tags, Random(settings.learning.seed), args.first_seed)
    lists = sound.run()
    if args.json:
        print(json_line({"people": people, "skipwise": ours, "seeds": len(sound.seeds), "lists": lists}))
        return 0
    for seed, answer in sound.radios.items() if args.show else ():
        print(f"\nA new listener's radio of {plain(seed)}")
        for track in (loop.catalogue.describe(pick.track, content=False) for pick in answer.tracks):
            print(f"  {plain(track.artist or '?')} – {plain(track.title or track.track)}")
    for event in trials.played if args.show else ():
        heading = f"\n{plain(event.listener)}, {event.at:%Y-%m-%d}, begun by hand\n" if event.chosen else ""
        print(f"{heading}  {plain(event.artist or '?')} – {plain(event.title or event.track)}")
    rows = [
        [label, *(None if side[name] is None else format(side[name], form) for side in (people, ours))]
        for name, (label, form) in _ROWS.items()
    ]
    print("\n" * args.show + columns([["", "People", "Skipwise"], *rows]))
    rows = [
        [label, *("" if each.get(name) is None else format(each[name], form) for name, (_, form) in _COLUMNS.items())]
        for label, each in lists.items()
    ]
    print("\n" + columns([[f"{len(sound.seeds)} seeds", *(title for title, _ in _COLUMNS.values())], *rows]))
    return 0
