"""`skipwise dead-letters`: lists the records that workers refused, or resends them."""

import argparse
import sys

from ..schemas.cluster import Cluster
from ..schemas.wire import DeadLetter
from ..streams.dead_letters import RESENT, read_dead_letters, resend
from ..streams.topics import DEAD_LETTERS, require_topic
from .options import add_settings, between, load_settings
from .terminal import columns, json_line, plain

SHOWN_BYTES = 120


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=["list", "resend"],
        default="list",
        help="resend sends back, under the right key, those that a worker would now accept (list)",
    )
    parser.add_argument("--cause", default="", metavar="TEXT", help="only those whose cause holds this text")
    parser.add_argument("--limit", type=between(1), metavar="N", help="only the newest N")
    parser.add_argument("--force", action="store_true", help="also resend those that would be refused again")
    parser.add_argument("--json", action="store_true", help="JSON lines, with each key and value in base64")
    add_settings(parser, Cluster)


def run(args: argparse.Namespace) -> int:
    cluster = load_settings(args, Cluster)
    require_topic(cluster, DEAD_LETTERS)
    letters = read_dead_letters(cluster, None if args.cause else args.limit)
    letters = [letter for letter in letters if args.cause.lower() in letter.cause.lower()][-(args.limit or 0) :]
    if args.action == "list":
        _list(letters, args.json)
        return 0
    kept = resend(cluster, letters, args.force)
    resent = kept.pop(RESENT, 0)
    if args.json:
        print(json_line({"resent": resent, "kept": kept.total(), "causes": dict(kept)}))
    else:
        print(f"Resent {resent:,} of {len(letters):,} dead letters.")
        for cause, count in kept.most_common(20):
            print(f"Kept {count:,}: {plain(cause)}")
    return 0


def _list(letters: list[DeadLetter], as_json: bool) -> None:
    if as_json:
        for letter in letters:
            print(json_line(letter))
    elif letters:
        rows = [
            (r.topic, r.partition, r.offset, f"{r.at:%Y-%m-%dT%H:%M:%SZ}", r.cause, _excerpt(r.key), _excerpt(r.value))
            for r in letters
        ]
        print(columns([("TOPIC", "PARTITION", "OFFSET", "SENT", "CAUSE", "KEY", "VALUE"), *rows]))
    print(f"Dead letters: {len(letters):,}", file=sys.stderr)


def _excerpt(data: bytes | None) -> str | None:
    if data is None:
        return None
    return data[:SHOWN_BYTES].decode(errors="backslashreplace") + "…" * (len(data) > SHOWN_BYTES)
