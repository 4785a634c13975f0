"""`skipwise forget`: erases a listener."""

import argparse
import asyncio
import time
from itertools import chain
from pathlib import Path

from ..schemas.cluster import Cluster
from ..streams.connection import explained
from ..streams.erasure import await_erasure, checked_listener, request_erasure
from ..streams.layout import prepare_topics
from ..streams.outbox import new_producer
from ..streams.saved import StateFile, write_state
from ..streams.topics import LISTENERS, require_topic
from .options import add_settings, between, load_settings
from .terminal import json_line, plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("listener", metavar="LISTENER")
    parser.add_argument("--state", type=Path, metavar="STATE", help="erase them from this saved state instead")
    parser.add_argument("--wait", type=between(0.0), default=20.0, metavar="S", help="for running workers (20)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_settings(parser, Cluster)


def run(args: argparse.Namespace) -> int:
    return _from_state(args) if args.state else _from_pipeline(args)


def _from_state(args: argparse.Namespace) -> int:
    from ..models.saving.erasure import StateErasure  # the core takes a second to import

    with StateFile(args.state) as state:
        erasure = StateErasure(checked_listener(args.listener).decode(), state, int(time.time() * 1000))
        write_state(args.state, chain([state.header], erasure))
    listener, path = plain(args.listener), plain(str(args.state))
    if args.json:
        print(json_line({"listener": args.listener, "erased": True, "found": erasure.found}))
    else:
        print(f"{listener} is erased from {path}." if erasure.found else f"{path} holds nothing of {listener}.")
    return 0


def _from_pipeline(args: argparse.Namespace) -> int:
    cluster = load_settings(args, Cluster)
    require_topic(cluster, LISTENERS)
    prepare_topics(cluster)  # with a wrong --partitions, the request would miss the listener

    async def request() -> tuple[int, int]:
        async with new_producer(cluster) as producer:
            return await request_erasure(producer, cluster, args.listener)

    with explained(cluster):
        erased = await_erasure(cluster, *asyncio.run(request()), args.wait)
    if args.json:
        print(json_line({"listener": args.listener, "erased": erased}))
    elif erased:
        print(f"{plain(args.listener)} is erased. Their past records stay in Kafka until retention ends.")
    else:
        print(f"{plain(args.listener)} will be erased when a worker reaches the request, which Kafka now holds.")
    return 0
