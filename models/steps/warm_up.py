"""Runs every kernel once. A first compile takes longer than the group would wait, so it comes before joining."""

import sys
from datetime import UTC, datetime, timedelta

from ...schemas.settings import Settings
from ...schemas.wire import Event, Filters, Query, Track
from ..shared import Shared
from ..training.batch_run import Trained, train
from . import ranker
from .attention import Attention
from .batch import Batch
from .lookups import similar_artists
from .relevance import Relevance
from .sessions import Sessions

_START = datetime(2020, 1, 1, tzinfo=UTC)


def warm_up(settings: Settings, training: bool = False) -> None:
    """With `training`, also the kernels of the training process, which imports torch."""
    shared, batch = Shared(settings), Batch(settings, 1)
    sessions, relevance, attention = Sessions(shared, 0), Relevance(shared, 0), Attention(shared, 0)
    shared.catalogue.put(Track("0", "an artist", tags=["a tag"], vector=[1.0, 0.0]))
    for day in range(2):
        offsets = range(100 * day, 100 * day + 100)
        events = [
            Event(str(n), str(n % 20), str(n % 7), "play" if n % 3 else "skip", _START + timedelta(day, n))
            for n in offsets
        ]
        answers, positives, snapshots = relevance.step(sessions.step(events, offsets))
        answers.as_json()
        rewards, deltas = attention.step(positives)
        relevance.reward(rewards)
        for record in (deltas, *snapshots, *relevance.snapshots()):
            batch.receive(record)
        job = batch.plan(int((_START + timedelta(day + 1)).timestamp() * 1000))
        shared.take_up(batch.publish(job, train(job) if training else Trained({}, job.attention, {}, {}, [])))
    relevance.step(sessions.step([Event("late", "0", "0", "play", _START)], [200]))
    relevance.step(sessions.step([Event("start", "1", "0", "start", _START + timedelta(2))], [201]))
    relevance.rank("0")
    relevance.rank("0", ["1", "2"])
    relevance.next("0", Query(count=100))
    relevance.timeline("0")
    relevance.asker.mixes("0", Filters(), None)
    similar_artists(relevance.ranker, "an artist", 1)
    changes = (writes for step in (sessions, relevance, attention) for writes in step.changes().values())
    table = {key: value for writes in changes for key, value in writes.items()}
    Relevance(shared, 0, table.get).rank("0")  # as after a failover


if __name__ == "__main__":
    if "--beside" in sys.argv:  # another process is compiling `process`, so here the other kernels run on empty sets
        ranker.process = lambda *arguments: arguments[-1]["influence"].fill(1)  # of its positives, so that they teach
    warm_up(Settings(), training="--beside" not in sys.argv)  # the image and CI fill the cache so
