"""`skipwise ingest`: a service's own topic into the events topic, or the tracks topic."""

import argparse
import sys
from collections import Counter

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.ingest import Ingesting
from ..schemas.worker import Hosting
from ..streams.child import scratch_dir
from ..streams.ingest.topic import check_source, first_records, map_dead_letters, prepare_outputs
from ..streams.ingest.translator import Translation, Translator
from ..streams.logs.mapping import read_mapping
from .daemon import run_to_exit, start_logging
from .options import add_settings, between, load_settings
from .terminal import json_line, plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="MAPPING", help="a TOML file that names the topic and its fields")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--dry-run", action="store_true", help="print what the first records would become, and send nothing")
    instead("--dead-letters", action="store_true", help="map the topic's dead letters again, after a correction")
    parser.add_argument("--limit", type=between(1), default=20, metavar="N", help="records of a dry run (20)")
    add_settings(parser, Ingesting, Cluster)


def run(args: argparse.Namespace) -> int:
    cluster, settings, mapping = load_settings(args, Cluster), load_settings(args, Ingesting), read_mapping(args.file)
    translator = Translator(mapping, settings)
    check_source(cluster, mapping.topic)
    if args.dry_run:
        return _dry_run(cluster, translator, args.limit)
    prepare_outputs(cluster, mapping)
    if args.dead_letters:
        return _dead_letters(cluster, translator)
    from ..agents.ingest import Ingest

    start_logging(settings.log_format)
    with scratch_dir("skipwise-ingest-") as folder:  # Faust wants one, even with no tables
        hosting = Hosting(str(folder), settings.session_timeout)

        async def ingest() -> None:
            await Ingest(cluster, hosting, translator).run()

        run_to_exit(ingest(), settings.log_format)


def _dry_run(cluster: Cluster, translator: Translator, limit: int) -> int:
    """The exit code is 1 if no record would become anything."""
    records = first_records(cluster, translator.mapping.topic, limit)
    made = translator.translate(records)
    for record in [*made.events, *(track or {"retired": name} for name, track in made.tracks.items())]:
        print(json_line(record))
    sent = len(records) - len(made.letters) - made.left_out.total()
    print(f"Of the first {len(records):,} records, {sent:,} would be sent. Nothing was.", file=sys.stderr)
    _print_left_out(made)
    for absence in translator.absences(records):
        print(plain(absence), file=sys.stderr)
    for letter in made.letters:
        print(
            f"Dead letter: partition {letter.partition}, offset {letter.offset}: {plain(letter.cause)}", file=sys.stderr
        )
    return int(bool(records) and not sent)


def _dead_letters(cluster: Cluster, translator: Translator) -> int:
    if translator.mapping.records == "tracks":
        raise SkipwiseError("an old track could replace a newer one: send the service's records again instead")
    made, cut_short = map_dead_letters(cluster, translator)
    print(f"Sent {len(made.events):,} events. Any that were sent before count once.")
    _print_left_out(made)
    kept = Counter(letter.cause for letter in made.letters) + Counter({"only its start was kept": cut_short})
    for cause, count in kept.most_common(20):
        print(f"Kept {count:,}: {plain(cause)}")
    return 0


def _print_left_out(made: Translation) -> None:
    for cause, count in made.left_out.most_common():
        print(f"Left out {count:,}: {plain(cause)}", file=sys.stderr)
