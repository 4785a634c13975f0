"""`skipwise tail`: the recommendations, by artist and title."""

import argparse
import sys
from contextlib import ExitStack
from functools import partial
from itertools import islice

from ..schemas.cluster import Cluster
from ..schemas.wire import Recommendation
from ..streams.connection import consumer
from ..streams.names import Names
from ..streams.tail import tail
from ..streams.topics import RECOMMENDATIONS, SERVED, require_topic
from .options import add_settings, between, load_settings
from .terminal import json_line, plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--listener", metavar="L", help="only this listener's")
    parser.add_argument("--served", action="store_true", help="the lists that POST .../next gave, instead")
    parser.add_argument("--from-start", action="store_true", help="begin with the oldest that Kafka still has")
    parser.add_argument("--no-follow", action="store_true", help="show what is there, from the start, and end")
    parser.add_argument("--limit", type=between(0), metavar="N", help="end after N recommendations")
    parser.add_argument("--json", action="store_true", help="JSON lines, as on the topic")
    add_settings(parser, Cluster)


def run(args: argparse.Namespace) -> int:
    cluster, names = load_settings(args, Cluster), None
    topic = SERVED if args.served else RECOMMENDATIONS
    if args.no_follow:
        require_topic(cluster, topic)
    with ExitStack() as stack:
        connect = partial(consumer, cluster, fetch_max_wait_ms=100, check_crcs=False)
        client, notify = stack.enter_context(connect()), partial(print, file=sys.stderr)
        recommendations = tail(cluster, client, notify, args.listener, args.from_start, not args.no_follow, topic)
        for recommendation in islice(recommendations, args.limit):
            if args.json:
                print(json_line(recommendation), flush=True)
            else:
                names = names or Names(cluster, stack.enter_context(connect()))
                print(_text(recommendation, names.find(pick.track for pick in recommendation.tracks)), flush=True)
    return 0


def _text(answer: Recommendation, names: dict[str, str]) -> str:
    about = f"{answer.policy}, model {answer.model}, attention {answer.attention:.2f}"
    lines = [f"{answer.listener}, {f'after {answer.after}' if answer.after else 'on request'} ({about})"]
    for rank, pick in enumerate(answer.tracks, 1):
        lines.append(f"{rank:4}. {names[pick.track]}  ({pick.reason}, {pick.score:.2f})")
    return "\n".join(map(plain, lines))
