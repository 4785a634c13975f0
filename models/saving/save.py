"""A loop as a stream of records. Saving changes nothing that the loop will answer or learn."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...schemas.internal import pack
from ...schemas.saved import (
    CataloguePiece,
    Erased,
    Header,
    Parameters,
    Profiles,
    Record,
    Sightings,
    Tracks,
    TrainingSessions,
    Working,
)
from ..catalogue.export import export_catalogue
from ..steps.loop import Loop
from . import working
from .records import RECORD_TRACKS, chunks, in_records, saved_counts, saved_listeners, saved_model


def records_of(loop: Loop, exact: bool = True) -> Iterator[Record]:
    """Without `exact`, only the lasting records."""
    yield Header(loop.shared.settings, len(loop.partitions), code=working.code_hash() if exact else "")
    if erasures := loop.shared.erasures:
        yield Erased(erasures.times)
    if exact:
        yield from map(CataloguePiece, export_catalogue(loop.catalogue))
    yield from _stated_tracks(loop)
    if loop.model:
        yield saved_model(loop.batch.whole(loop.model))
    counts, sighted = loop.batch.unmodelled()
    yield from map(Sightings, chunks(sighted, RECORD_TRACKS))
    yield from saved_counts(counts)
    for number, part in enumerate(loop.partitions):
        learners = part.relevance.ranker.learners
        yield Parameters(number, dict(learner.stored() for learner in learners if learner.ahead))
    for part in loop.partitions:
        part.flush()
        listeners, memories = saved_listeners(part.table.in_order()), working.ListenerMemories(part)
        yield from in_records(replace(each, working=memories.of(each.key)) if exact else each for each in listeners)
    yield from map(Profiles, chunks(loop.profiles.values(), RECORD_TRACKS))
    if exact:
        yield TrainingSessions(list(loop.batch.sessions.parts))
        yield Working({"loop": pack(loop.memory())})


def _stated_tracks(loop: Loop) -> Iterator[Tracks]:
    """Those of which the catalogue knows more than the batch step, and so more than a model would tell."""
    catalogue = loop.catalogue
    for names in chunks(catalogue.rows, RECORD_TRACKS):
        retired = [name for name in names if catalogue.table["retired"][catalogue.rows[name]]]
        tracks = [track for name in names if (track := catalogue.describe(name)) != loop.batch.describe(name)]
        if tracks or retired:
            yield Tracks(tracks, retired)
