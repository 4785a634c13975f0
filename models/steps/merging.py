"""Moves an anonymous listener into an account, which may be in another partition.

`leave` packs their history and ratings, and keeps only the account's name and the ids of their events. `arrive` puts
each part into the account's history, where it teaches nothing: it has been learnt from once. A part that comes twice
changes nothing. Events that still come under the anonymous name are passed on by the sessions step.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np
import xxhash
from msgspec.structs import replace

from ...schemas.listener_data import Belongings, Entry, Merge
from ...schemas.wire import Track
from ..candidates.buffers import CHUNK
from ..catalogue.tracks import Catalogue
from ..listeners.history import CHOSEN, FULL, OURS
from ..listeners.known_ids import dated
from ..listeners.pages import times_of
from ..listeners.playing import NOTHING, playing_rows
from ..listeners.session import Session
from ..rows import ACTION, PLAY, REWARD, SKIP, blank, key_of, picked
from .actions import Actions, Rated
from .late import fit
from .relevance import Relevance
from .rewards import write_rewards
from .sessions import Sessions

NAMED_PER_PART = 64  # with the longest names, a part stays under Kafka's usual limit on a record
EVENTS_PER_PART = 8192
MAX_MERGED = 256  # that an account remembers. Of an earlier one, an erasure leaves the account's name.


def leave(sessions: Sessions, relevance: Relevance, request: Merge, offset: int) -> tuple[Actions, list[Belongings]]:
    """Returns the actions for the anonymous listener's own relevance, and the parts for the account."""
    name = request.listener
    if request.at <= sessions.erased_at(name) or name == request.into or sessions.merged_into(name):
        sessions.counters["erased" if request.at <= sessions.erased_at(name) else "repeated"] += 1
        return sessions.step([], []), []
    before = sessions.edit(name)
    session, ids = before.session, before.ids
    whose = partial(Belongings, request.into, sessions.merged(name) | {name: request.at}, request.at)
    parts = [whose(**contents) for contents in _contents(relevance, name, ids.with_times())]
    actions, stub = sessions.forget(name, offset), sessions.edit(name)
    stub.session = Session(offset, horizon=session.horizon, into=request.into, merged_at=request.at)
    stub.ids = ids.unsaved_copy()
    return actions, parts or [whose()]


def readdressed(sessions: Sessions, part: Belongings) -> Belongings | None:
    """The part itself if it is to `arrive` here, or a copy for the next account if this one has been merged in turn.
    None if the account has been erased since the merge was asked for, and so `to_erase` are to be."""
    if part.at <= sessions.erased_at(part.listener):
        return None
    # A part that has come back to where it left was in a ring of simultaneous merges, which ends here.
    if part.listener == next(reversed(part.merged)) or not (into := sessions.merged_into(part.listener)):
        return part
    return replace(part, listener=into, at=max(part.at, sessions.edit(part.listener).session.merged_at))


def to_erase(sessions: Sessions, part: Belongings) -> list[str]:
    return [name for name, at in part.merged.items() if sessions.erased_at(name) < at]


def arrive(sessions: Sessions, relevance: Relevance, part: Belongings, offset: int) -> Actions:
    """Returns the actions for the account's relevance."""
    name, key, catalogue = part.listener, key_of(part.listener), relevance.ranker.shared.catalogue
    state, erased = sessions.edit(name), sessions.erased_at(name)
    session, ids = state.session, state.ids
    merged = session.merged | {other: at for other, at in part.merged.items() if other != name}
    session.into, session.merged = "", dict(list(merged.items())[-MAX_MERGED:])
    for track in part.tracks:
        catalogue.adopt(track)
    for hashed, at in part.events:
        if (known := dated(hashed, at)) not in ids:
            ids.add(known, at, False)
    new = []
    for entry in sorted(part.entries, key=lambda entry: entry.at):
        known = xxhash.xxh3_64_intdigest(b"%d %d %d %d" % (entry.track, entry.at, entry.kind, entry.copy))
        if entry.at <= max(erased, session.horizon):
            sessions.counters["erased" if entry.at <= erased else "too_old"] += 1
        elif known not in ids:
            session.horizon = max(session.horizon, ids.add(known, entry.at, True))
            new.append(entry)
    actions = sessions.step([], [])
    for _, run in groupby(_as_actions(new, key, session, offset, catalogue), lambda pair: pair[0]["late"].item()):
        _record(relevance, name, list(run))
    actions.asides += [Rated(0, key, track, liked, at) for track, liked, at in part.ratings if at > erased]
    actions.playing[key] = playing_rows(key, session, catalogue) if session.starts else NOTHING
    return actions


def _contents(relevance: Relevance, listener: str, events: list[tuple[int, int]]) -> Iterator[dict[str, list]]:
    """Ratings come after the history, since each notes its place there."""
    catalogue, history = relevance.ranker.shared.catalogue, relevance.history(listener)

    def names(keys: list[int]) -> list[Track]:
        tracks = catalogue.unmodelled(catalogue.rows_of(np.array(keys, np.int64)).tolist())
        return [Track(track.track, track.artist, track.title) for track in tracks]

    entries, copies = [], Counter[tuple[int, int, int]]()
    keys, times = catalogue.table["key"][history["track"]], times_of(history)
    fields = history[["kind", "origin", "share", "touched", "lasts", "attention", "weight"]]
    for key, at, (kind, *rest) in zip(keys.tolist(), times.tolist(), fields.tolist(), strict=True):
        entries.append(Entry(key, at, copies[key, at, kind], kind, *rest))
        copies[key, at, kind] += 1
    preferences = relevance.ranker.preferences.get(key_of(listener))
    ratings = [(track, rating.liked, rating.at) for track, rating in preferences.ratings.items()]
    ratings += [(track, None, at) for track, at in preferences.unrated.items()]
    for start in range(0, len(entries), NAMED_PER_PART):
        some = entries[start : start + NAMED_PER_PART]
        yield {"entries": some, "tracks": names([entry.track for entry in some])}
    for start in range(0, len(ratings), NAMED_PER_PART):
        rated = ratings[start : start + NAMED_PER_PART]
        yield {"ratings": rated, "tracks": names([track for track, _, _ in rated])}
    for start in range(0, len(events), EVENTS_PER_PART):
        yield {"events": events[start : start + EVENTS_PER_PART]}


def _as_actions(
    entries: list[Entry], key: int, session: Session, offset: int, catalogue: Catalogue
) -> list[tuple[np.ndarray, Entry]]:
    """Moves the account's session on by them, as the sessions step would. Each ACTION is an array of one."""
    actions = blank(len(entries), ACTION)
    actions["track"] = catalogue.rows_of(np.array([entry.track for entry in entries], np.int64))
    actions["listener"], actions["offset"], actions["profile"] = key, offset, session.profile
    actions["catalogue_size"] = len(catalogue)
    for action, entry in zip(actions, entries, strict=True):
        if late := entry.at < session.until:
            joined = False, False, bool(entry.touched)
        else:
            session.end(0, entry.at)  # a start that this leaves behind is no longer waited for
            joined, session.ended = session.join(entry.at, entry.kind, entry.lasts, bool(entry.touched)), 0
        action["opens"], action["present"], action["touched"] = joined
        action["at"], action["kind"], action["share"], action["lasts"] = entry.at, entry.kind, entry.share, entry.lasts
        action["chosen"], action["ours"], action["late"] = entry.origin == CHOSEN, entry.origin == OURS, late
        session.plays += entry.kind == PLAY
        session.skips += entry.kind == SKIP
    return [(actions[place : place + 1], entry) for place, entry in enumerate(entries)]


def _record(relevance: Relevance, listener: str, run: list[tuple[np.ndarray, Entry]]) -> None:
    """Either all of the actions are late, or none is. Each entry keeps the attention and the weight that it had."""
    ranker, histories, entries = relevance.ranker, relevance.ranker.histories, [entry for _, entry in run]
    actions, slots = np.concatenate([action for action, _ in run]), histories.slots([key_of(listener)] * len(run))
    if len(run) > CHUNK or not fit(histories, slots):
        _record(relevance, listener, run[: len(run) // 2])
        _record(relevance, listener, run[len(run) // 2 :])
        return
    ranker.follow()
    positives = relevance.record_unanswered(listener, actions)
    rewards = blank(len(run), REWARD)
    rewards["serial"], rewards["kind"], rewards["seconds"] = positives["serial"], actions["kind"], actions["at"] // 1000
    rewards["attention"], rewards["weight"] = np.array([(each.attention, each.weight) for each in entries]).T / FULL
    weighed = rewards["weight"] > 0
    write_rewards(picked(rewards, weighed), slots[weighed], histories.held, ranker.weighting)
