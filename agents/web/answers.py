"""What a listener's owner replies to a question, whichever worker it came from."""

import asyncio
import time

import msgspec

from ...models.steps.relevance import Relevance
from ...schemas.web import Problem, Question, Reply, Session, Step
from ...schemas.wire import Recommendation
from ..runtime.worker import Worker

AFTER_SECONDS = 4  # less than the asking worker waits
STEPS = 80


async def answer(worker: Worker, partition: int, question: Question) -> Reply:
    deadline, pause = time.monotonic() + AFTER_SECONDS, 0.004
    while held := worker.serving(partition):
        held.lease.reads += 1
        if question.after is None or held.sessions.has_seen(question.listener, question.after):
            return _reply(200, _look(worker, held.relevance, question))
        if time.monotonic() > deadline:
            return _reply(504, Problem(f"the event named in `after` was not applied within {AFTER_SECONDS} seconds"))
        await asyncio.sleep(pause)
        pause = min(1.5 * pause, 0.25)
    return _reply(503, Problem(f"partition {partition} is moving to another worker: try again"))


def _look(worker: Worker, relevance: Relevance, question: Question) -> Recommendation | Session:
    ranked = relevance.rank(question.listener, question.tracks)
    ranked.after = question.after or ""
    if question.kind == "rank":
        return ranked
    steps = [Step(*moment) for moment in relevance.timeline(question.listener, STEPS)]
    names = {each.track for each in (*steps, *ranked.tracks)}
    tracks = {name: worker.shared.catalogue.describe(name) for name in names if name}
    return Session(question.listener, ranked.id, ranked.policy, ranked.attention, steps, ranked.tracks, tracks)


def _reply(status: int, value: object) -> Reply:
    return Reply(status, msgspec.json.encode(value))
