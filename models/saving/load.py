"""A loop from the records of a saved state."""

import warnings
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import numpy as np

from ...schemas.errors import SkipwiseError
from ...schemas.internal import CountDeltas, Model, unpack
from ...schemas.saved import (
    CataloguePiece,
    Counts,
    Erased,
    Header,
    Listeners,
    Parameters,
    Profiles,
    Record,
    Sightings,
    Tracks,
    TrainingSessions,
    Working,
)
from ..catalogue.export import import_catalogue
from ..policies import POLICIES
from ..rows import COUNT, POSITIVE
from ..steps.loop import Loop, LoopMemory
from . import working
from .records import latest_time


def saved_choices(header: Header, given: Iterable[str]) -> dict[str, Any]:
    """The saved settings by name, for the caller to put the `given` ones over.

    Naming a policy from outside imports it, so such a name is only ever taken from the caller.
    """
    settings, given = header.settings, set(given)
    groups = (settings.learning, settings.rules, settings.batches)
    choices = {name: getattr(group, name) for group in groups for name in group.__struct_fields__ if name not in given}
    for role in ("policy", "challenger"):
        if (name := choices.get(role)) and name.partition("+")[0] not in POLICIES:
            raise SkipwiseError(
                f"the state was saved with the {role} {name!r:.200}, which is not built in. A saved state imports "
                f"nothing: if you trust that code, name it yourself, as {role}=... or --{role}"
            )
    return choices


def fill(loop: Loop, header: Header, records: Iterable[Record]) -> None:
    """Fills a new loop, under its own settings. It goes on exactly if it learns as the saved one did."""
    learning = loop.shared.settings.learning
    same = (header.code, header.settings.learning, header.partitions)
    exact = same == (working.code_hash(), learning, len(loop.partitions))
    memories = [working.ListenerMemories(part) for part in loop.partitions]
    for kind, group in groupby(records, type):
        if kind is CataloguePiece and exact:
            import_catalogue(loop.catalogue, (each.piece for each in group if isinstance(each, CataloguePiece)))
            continue
        for record in group:
            if isinstance(record, Listeners):
                for listener in record.listeners:
                    number = listener.key % len(loop.partitions)
                    loop.partitions[number].table.apply(listener.records)
                    if exact and listener.working:
                        memories[number].put(listener.key, listener.working)
            elif isinstance(record, Erased):
                loop.shared.erasures.update(record.times)
            elif isinstance(record, Model):
                loop.model = record
                loop.batch.restore(record)
                if not exact:
                    loop.shared.take_up(record)
                    loop.resume_at(latest_time([record]))
            elif exact:
                _take_working(loop, record)
            else:
                _take_lasting(loop, header, record)
    for each in memories:
        each.reopen_sessions()
    for part in loop.partitions:
        part.relevance.ranker.follow()
    for name in loop.shared.policy_names:
        if name not in (header.settings.learning.policy, header.settings.learning.challenger):
            warnings.warn(f"the saved state has not trained the policy {name}, which starts afresh", stacklevel=3)


def _take_working(loop: Loop, record: Record) -> None:
    match record:
        case Profiles(profiles):
            loop.profiles |= {profile.listener: profile for profile in profiles}
        case TrainingSessions(parts):
            for rows in parts:
                loop.batch.sessions.add(rows)
        case Working(fields):
            loop.take_memory(unpack(fields["loop"], LoopMemory))


def _take_lasting(loop: Loop, header: Header, record: Record) -> None:
    """As a worker would take it from the topics that `restore` fills."""
    match record:
        case Tracks(tracks, retired):
            for track in tracks:
                loop.catalogue.put(track)
            for name in retired:
                loop.catalogue.retire(name)
        case Sightings(tracks):
            for track in tracks:
                loop.catalogue.adopt(track)
            loop.batch.receive(CountDeltas(0, np.zeros(0, COUNT), tracks, np.zeros(0, POSITIVE)))
        case Counts(rows):
            loop.batch.receive(CountDeltas(0, rows, [], np.zeros(0, POSITIVE)))
            loop.resume_at(latest_time([record]))
        case Parameters(number, stored):
            for part in loop.partitions[number :: header.partitions]:
                for learner in part.relevance.ranker.learners:
                    learner.resume(stored.get)
        case Profiles(profiles):
            for profile in profiles:
                loop.set_profile(profile)
