"""`skipwise playlist`: a playlist from a listening log or a saved state, by artist and title."""

import argparse
import sys
from datetime import UTC, datetime

import msgspec

from ..models.catalogue.tracks import Catalogue
from ..models.clock import SESSION_GAP_MS
from ..models.steps.loop import Loop
from ..schemas.errors import SkipwiseError
from ..schemas.reading import Reading
from ..schemas.wire import Query
from ..streams.logs import read_catalogue
from ..streams.saved import is_state
from .learning import learnt
from .log_options import open_log
from .options import CORE, add_settings, between, core_settings, load_settings, moment
from .playlist_formats import WRITERS, Playlist, location_of
from .state_options import load_loop
from .terminal import columns, json_line, plain

_LISTS = {
    "seed_tracks": "a track to sound like: its id, or words of its artist and title",
    "seed_artists": "an artist to sound like",
    "seed_tags": "a tag to sound like",
    "require_tags": "a tag that every track must have",
    "exclude_tags": "a tag that no track may have",
    "any_tags": "a tag of which every track must have at least one",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="SOURCE", help="a listening history, or a saved state")
    add("--listener", metavar="L", help="whose history to use, if there are several")
    add("--count", type=between(1, 100), default=20, metavar="N", help="tracks (%(default)s)")
    for name, text in _LISTS.items():
        flag = "--" + name.replace("_", "-")
        add(flag, flag[:-1], action="append", default=[], metavar="NAME", help=f"{text}; repeat the flag for each")
    add("--playlist", action=argparse.BooleanOptionalAction, default=True, help="in playing order, not ranked (on)")
    add(
        "--at",
        type=moment,
        metavar="TIME",
        help="when it is for (the latest event's time; with no seeds, a new session)",
    )
    add("--min-duration-ms", type=between(0), metavar="MS", help="only tracks at least so long")
    add("--max-duration-ms", type=between(0), metavar="MS", help="only tracks at most so long")
    add("--format", choices=["text", "json", *WRITERS], default="text", help="how to print it (%(default)s)")
    add("--json", action="store_const", dest="format", const="json", help="short for --format json")
    add_settings(parser, Reading, *CORE)


def run(args: argparse.Namespace) -> int:
    loop, listeners = _open(args)
    catalogue = loop.catalogue
    fields = {
        name: getattr(args, name) for name in (*_LISTS, "count", "playlist", "min_duration_ms", "max_duration_ms")
    } | {
        "seed_tracks": [_track(catalogue, text) for text in args.seed_tracks],
        "seed_artists": [_artist(catalogue, text) for text in args.seed_artists],
        "blocked_tracks": [_track(catalogue, text) for text in args.blocked_tracks or ()],
        "blocked_artists": [_artist(catalogue, text) for text in args.blocked_artists or ()],
        "at": args.at or datetime.fromtimestamp(loop.latest / 1000, UTC),
    }
    try:
        query = msgspec.convert(fields, Query)
    except msgspec.ValidationError as error:
        raise SkipwiseError(f"not a valid query: {error}") from None
    if query.playlist and not (args.at or query.seed_tracks or query.seed_artists or query.seed_tags):
        query.at = datetime.fromtimestamp(
            (loop.latest + 2 * SESSION_GAP_MS) / 1000, UTC
        )  # the log's last session is over
    listener = _listener(loop, args.listener, listeners, query)
    answer = loop.partition_of(listener).relevance.next(listener, query)
    for seed in answer.unknown_seeds or ():
        print(f"Left out the seed {seed!r}, which the catalogue lacks.", file=sys.stderr)
    if len(answer.tracks) < args.count:
        print(f"Only {len(answer.tracks)} tracks pass the filters.", file=sys.stderr)
    if args.format == "json":
        print(json_line(answer))
    elif args.format in WRITERS:
        _write(args.format, [(pick, catalogue.describe(pick.track, content=False)) for pick in answer.tracks])
    elif answer.tracks:
        picks = enumerate(answer.tracks, 1)
        print(columns([[f"{place:3}.", _name(catalogue, pick.track), pick.reason] for place, pick in picks]))
    return 0


def _write(format_: str, playlist: Playlist) -> None:
    if format_ != "csv" and (lost := sum(not location_of(track) for _, track in playlist)):
        advice = "--catalogue takes your folder of music"
        print(f"{lost} tracks have no path or URI, so a player cannot open them; {advice}.", file=sys.stderr)
    sys.stdout.buffer.write(WRITERS[format_](playlist).encode())  # in UTF-8, whatever the terminal has
    sys.stdout.buffer.flush()


def _open(args: argparse.Namespace) -> tuple[Loop, list[str]]:
    """The core, and the listeners that it is known to have, the busiest first. Of a saved state, only "me" is tried."""
    if is_state(args.log):
        loop, reading = load_loop(args, args.log), load_settings(args, Reading)
        if reading.catalogue:
            known = [loop.catalogue.describe(name, content=False) for name in loop.catalogue.rows]
            tracks = read_catalogue(reading.catalogue, reading, reading.catalogue_columns, known, "--catalogue-columns")
            print(*tracks.lines(), sep="\n", file=sys.stderr)
            loop.introduce(tracks.records, [], tracks.stated)
        return loop, [name for name in [reading.listener_name] if _has_history(loop, name)]
    settings, log = core_settings(args), open_log(args)
    loop = learnt(log, settings, args)
    loop.run_batch(loop.batch.due(overdue=True))
    return loop, log.events["listener"].value_counts(sort=True)["listener"].to_list()


def _has_history(loop: Loop, listener: str) -> bool:
    return len(loop.partition_of(listener).relevance.history(listener)) > 0


def _listener(loop: Loop, given: str | None, known: list[str], query: Query) -> str:
    """With seeds and nobody named, the list is for a new listener."""
    if given is None and len(known) == 1:
        return known[0]
    if given is None and (query.seed_tracks or query.seed_artists or query.seed_tags):
        return ""
    if given is None or not _has_history(loop, given):
        fault = "name a listener with --listener, or give seeds" if given is None else f"{given!r} has no history here"
        raise SkipwiseError(fault + (f"; listeners include {', '.join(map(repr, known[:3]))}" if known else ""))
    return given


def _track(catalogue: Catalogue, text: str) -> str:
    if text in catalogue.rows:
        return text
    _, tracks = catalogue.search(text, 1)
    if not tracks:
        raise SkipwiseError(f"no track has the id or the words {text!r:.80}")
    print(plain(f"Took {text!r} for {_name(catalogue, tracks[0].track)}."), file=sys.stderr)
    return tracks[0].track


def _artist(catalogue: Catalogue, text: str) -> str:
    if catalogue.find_artist(text):
        return text
    artists, _ = catalogue.search(text, 1)
    if not artists:
        raise SkipwiseError(f"no artist has the words {text!r:.80}")
    print(plain(f"Took {text!r} for {artists[0]}."), file=sys.stderr)
    return artists[0]


def _name(catalogue: Catalogue, track: str) -> str:
    known = catalogue.describe(track, content=False)
    return " – ".join(filter(None, (known.artist, known.title or track)))
