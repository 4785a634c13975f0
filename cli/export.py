"""`skipwise export`: all that is held of a listener, as JSON."""

import argparse
import asyncio
import sys
import warnings

import msgspec

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.web import Question
from ..streams.connection import explained
from ..streams.erasure import checked_listener
from ..streams.layout import recorded_partitions
from ..streams.topics import PEERS, require_topic
from .options import add_settings, load_settings
from .worker_client import WorkerClient, add_worker_options

ATTEMPTS = 3  # of five seconds each, which outlast a rebalance


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It asks the running workers through Kafka, unless it is given --url or --state."
    parser.add_argument("listener", metavar="LISTENER")
    parser.add_argument("--state", metavar="STATE", help="from this saved state instead")
    add_worker_options(parser)
    add_settings(parser, Cluster)


def run(args: argparse.Namespace) -> int:
    checked_listener(args.listener)
    if args.state and args.url:
        raise SkipwiseError("give --state or --url, not both")
    if args.state:
        found = _from_state(args.state, args.listener)
    elif args.url:
        found = bytes(WorkerClient(args).call("GET", f"{WorkerClient.path_of(args.listener)}/export", msgspec.Raw))
    else:
        found = _from_pipeline(load_settings(args, Cluster), args.listener)
    sys.stdout.buffer.write(msgspec.json.format(found) + b"\n")
    sys.stdout.buffer.flush()
    return 0


def _from_state(path: str, listener: str) -> bytes:
    """Under the default policy, since that of the state may be from outside, and has no part in an export."""
    from ..library import Recommender  # the core takes a second to import

    with warnings.catch_warnings(action="ignore"):
        return msgspec.json.encode(Recommender.load(path, policy="skipwise", challenger="").export(listener))


def _from_pipeline(cluster: Cluster, listener: str) -> bytes:
    from ..agents.web.guards import Refused
    from ..agents.web.peers import Peers

    require_topic(cluster, PEERS)
    cluster = msgspec.structs.replace(cluster, partitions=recorded_partitions(cluster) or cluster.partitions)

    async def ask() -> bytes:
        peers, refusal = Peers.of_outsider(cluster), None
        try:
            await peers.start()
            for _ in range(ATTEMPTS):
                try:
                    return await peers.body_of(Question("export", listener))
                except Refused as error:
                    refusal = error
                    await asyncio.sleep(1)
        finally:
            await peers.stop()
        raise SkipwiseError(f"{refusal}. With no worker running, export from a backup, with --state")

    with explained(cluster):
        return asyncio.run(ask())
