"""What a listener's owner replies to a question, whichever worker it came from."""

import asyncio
import time
from collections.abc import Iterable

from ...models.listeners.summary import summarise
from ...models.steps.relevance import Relevance
from ...schemas.web import Problem, Question, Reply, Session, Step, Summary, TopTrack
from ...schemas.wire import Pick, Recommendation, Track
from ..runtime.worker import Worker

AFTER_SECONDS = 4  # less than the asking worker waits
STEPS = 80


async def answer(worker: Worker, partition: int, question: Question) -> Reply:
    if question.kind == "recent":
        return Reply.of(200, list(reversed(worker.meter.listeners)))
    deadline, pause = time.monotonic() + AFTER_SECONDS, 0.004
    while held := worker.serving(partition):
        held.lease.reads += 1
        if question.after is None or held.has_applied(question.listener, question.after):
            return Reply.of(200, _look(worker, held.relevance, question))
        if time.monotonic() > deadline:
            return Reply.of(504, Problem(f"the event named in `after` was not applied within {AFTER_SECONDS} seconds"))
        await asyncio.sleep(pause)
        pause = min(1.5 * pause, 0.25)
    return Reply.of(503, Problem(f"partition {partition} is moving to another worker: try again"))


def _look(worker: Worker, relevance: Relevance, question: Question) -> Recommendation | Session | Summary:
    listener, catalogue = question.listener, worker.shared.catalogue

    def described(named: Iterable[Step | Pick | TopTrack]) -> dict[str, Track]:
        return {each.track: catalogue.describe(each.track) for each in named if each.track}

    if question.kind == "summary":
        summary = summarise(listener, relevance.history(listener), catalogue.names)
        summary.tracks = described([*summary.by_plays, *summary.by_heard])
        return summary
    ranked = relevance.rank(listener, question.tracks)
    ranked.after = question.after or ""
    if question.kind == "rank":
        return ranked
    steps = [Step(*moment) for moment in relevance.timeline(listener, STEPS)]
    tracks = described([*steps, *ranked.tracks])
    return Session(listener, ranked.id, ranked.policy, ranked.attention, steps, ranked.tracks, tracks, bool(steps))
