"""Which of the core's settings a starting worker runs with: the pipeline's, and its own if it is alone."""

import argparse
import logging
import time

from ..models.saving.load import saved_choices
from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.saved import Header
from ..schemas.settings import Settings
from ..schemas.worker import Hosting
from ..streams.connection import admin
from ..streams.lag import describe_group
from ..streams.settings import record_settings, recorded_settings
from .options import given_core

log = logging.getLogger(__name__)


def agreed_settings(args: argparse.Namespace, cluster: Cluster, hosting: Hosting) -> Settings:
    recorded, given = Settings.of(recorded_settings(cluster)), given_core(args)
    held = recorded.by_name()
    changes = {name: value for name, value in given.items() if value != held[name]}
    if args.recorded_settings:
        given, changes = {name: value for name, value in given.items() if name not in changes}, {}
    settings = Settings.of(saved_choices(Header(recorded, cluster.partitions), given) | given)
    differences = "; ".join(f"{name} is {held[name]!r:.80}, not {value!r:.80}" for name, value in changes.items())
    if changes and _has_workers(cluster, hosting):
        raise SkipwiseError(
            f"the workers under {cluster.prefix!r} run with other settings ({differences}): leave those out, or change "
            "them for all workers with `skipwise settings set`"
        )
    if changes:
        record_settings(cluster, changes)
    defaults = Settings().by_name()
    if own := [f"{name} = {value!r:.200}" for name, value in settings.by_name().items() if value != defaults[name]]:
        log.info("the pipeline's settings, beside the defaults: %s", "; ".join(own))
    return settings


def _has_workers(cluster: Cluster, hosting: Hosting) -> bool:
    """One that has crashed, perhaps the one that is now starting again, is a member until its session ends."""
    deadline = time.monotonic() + 1.25 * hosting.session_timeout + 1
    with admin(cluster) as client:
        while (members := describe_group(client, cluster.group)[1]) and time.monotonic() < deadline:
            time.sleep(0.3)
    return bool(members)
