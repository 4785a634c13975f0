"""Workers on restored topics, and what their state holds."""

import asyncio
from collections import Counter
from contextlib import contextmanager

from commands import until
from serving import Client, of
from workers import ForkedWorker

from skipwise import Recommender
from skipwise.agents.state.backup import backup
from skipwise.schemas.settings import Settings
from skipwise.schemas.web import Web
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import free_port


@contextmanager
def serving(cluster, folder, *groups):
    web = Web(web_port=free_port(), web_rate=10_000)
    with ForkedWorker(cluster, folder, Hosting(session_timeout=6), web, *groups) as worker:
        worker.http = Client(web.web_port)
        until(worker.http.ready)
        yield worker


def served_lists(worker, listeners):
    picks = {name: worker.http.get(f"{of(name)}/next")["tracks"] for name in listeners}
    return {name: [(pick["track"], pick["score"]) for pick in own] for name, own in picks.items()}


def loaded_lists(path, events):
    """As of each listener's last event, which is what a worker's GET answers for."""
    recommender, last = Recommender.load(path), {event.listener: event.at for event in events}
    picks = {name: recommender.next(name, at=at).tracks for name, at in last.items()}
    return {name: [(pick.track, pick.score) for pick in own] for name, own in picks.items()}


def backed_up(cluster, path):
    return asyncio.run(backup(cluster, Settings(), path))


def counts_in(path, listeners):
    """Plays and skips: by track as the batch step has them, and by listener as their histories have."""
    loop = Recommender.load(path)._loop
    tracks = Counter({track: sum(counts) for track, counts in loop.batch.track_counts().items()})
    return tracks, +Counter({name: len(loop.partition_of(name).relevance.history(name)) for name in listeners})


def counts_of(events):
    return Counter(event.track for event in events), Counter(event.listener for event in events)
