"""What a listener's owner replies to a question, whichever worker it came from."""

import asyncio
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from ...models.catalogue.tracks import Catalogue
from ...models.listeners.summary import summarise
from ...models.rows import key_of
from ...models.steps import lookups
from ...models.steps.export import export, rated_tracks
from ...models.steps.relevance import Relevance
from ...schemas.errors import SkipwiseError
from ...schemas.listener_data import Standing
from ...schemas.web import (
    Found,
    Lookup,
    Problem,
    Question,
    Ratings,
    Reply,
    Served,
    Session,
    Step,
    TopTrack,
)
from ...schemas.wire import Mix, Pick, Recommendation, Track
from ..runtime.home import Home
from ..runtime.worker import Worker
from .guards import Refused
from .load import Load
from .profiles import catch_up, change_profile

AFTER_SECONDS = 4  # less than the asking worker waits
STEPS = 80
RATINGS = 1000  # of likes, and of dislikes


async def answer(worker: Worker, load: Load, partition: int, question: Question) -> Reply:
    if question.kind == "recent":
        return Reply.of(200, list(reversed(worker.meter.listeners)))
    if question.kind in ("profile", "standing", "change", "export") and (home := worker.serving(partition)):
        try:
            if question.kind == "change":
                return Reply.of(200, await change_profile(worker, home, question))
            await catch_up(worker, home, erasures=question.kind != "profile")
        except Refused as refusal:
            return Reply.of(refusal.status, Problem(str(refusal)))
    deadline, pause = time.monotonic() + AFTER_SECONDS, 0.004
    while not (reply := await load.compute(lambda: _attempt(worker, partition, question))):
        if time.monotonic() > deadline:
            return Reply.of(504, Problem(f"the event named in `after` was not applied within {AFTER_SECONDS} seconds"))
        await asyncio.sleep(pause)
        pause = min(1.5 * pause, 0.25)
    return reply


def _attempt(worker: Worker, partition: int, question: Question) -> Reply | None:
    """None while the event named in `after` has not been applied."""
    if not (held := worker.serving(partition)) or question.kind == "change":
        return Reply.of(503, Problem(f"partition {partition} is moving to another worker: try again"))
    held.lease.reads += 1
    if question.after is not None and not held.sessions.has_seen(question.listener, question.after):
        return None
    try:
        if question.lookup:
            return Reply.of(200, look_up(held.relevance, question))
        return Reply.of(200, _look(worker.shared.catalogue, held, question))
    except SkipwiseError as error:
        return Reply.of(400, Problem(str(error)))


def look_up(relevance: Relevance, question: Question) -> Found | Recommendation | list[Mix]:
    listener, filters, [subject] = question.listener, question.lookup or Lookup(), question.tracks or [""]
    if question.kind == "search":
        return Found(*lookups.search(relevance.ranker, subject, filters, listener))
    if question.kind == "similar":
        return relevance.asker.similar(subject, filters, listener, None)
    return relevance.asker.mixes(listener, filters, None)


def _look(catalogue: Catalogue, home: Home, question: Question) -> object:
    listener, relevance = question.listener, home.relevance
    if question.kind == "wait":
        return None
    if question.kind == "profile":
        return home.profile(listener)
    if question.kind == "standing":
        return Standing(home.profile(listener), home.sessions.merged_into(listener))
    if question.kind == "export":
        return export(home.sessions, relevance, home.profile(listener))
    if question.kind == "ratings":
        ratings = relevance.ranker.preferences.get(key_of(listener)).ratings
        return Ratings(*(rated_tracks(catalogue, ratings, liked, RATINGS) for liked in (True, False)))
    if question.kind == "summary":
        summary = summarise(listener, relevance.history(listener), catalogue.names)
        summary.tracks = _described(catalogue, [*summary.by_plays, *summary.by_heard])
        return summary
    if question.kind == "steps":
        return _session(catalogue, relevance, listener, None)
    found = _list(home, question)
    found.after = question.after or ""
    if question.kind == "serve_next":
        return Served(found)
    if question.kind == "serve_session":
        return Served(found, _session(catalogue, relevance, listener, found))
    return _session(catalogue, relevance, listener, found) if question.kind == "session" else found


def _list(home: Home, question: Question) -> Recommendation:
    if not (query := question.query):
        return home.relevance.rank(question.listener, question.tracks)
    second = home.sessions.second_of(question.listener, question.after) if question.after else time.time()
    at = query.at or (datetime.fromtimestamp(second, UTC) if second else None)
    return home.relevance.next(question.listener, replace(query, at=at), explore=True)


def _session(catalogue: Catalogue, relevance: Relevance, listener: str, found: Recommendation | None) -> Session:
    steps = [Step(*each) for each in relevance.timeline(listener, STEPS)]
    about, picks = ((found.id, found.policy, found.attention), found.tracks) if found else (("", "", 0.0), [])
    return Session(listener, *about, steps, picks, _described(catalogue, [*steps, *picks]), bool(steps))


def _described(catalogue: Catalogue, named: Iterable[Step | Pick | TopTrack]) -> dict[str, Track]:
    return {each.track: catalogue.describe(each.track, content=False) for each in named if each.track}
