"""A log's plays, skips and stops as columns of numbers: what baselines read, and what every answer is held against."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ...models.clock import SESSION_GAP_MS, boundaries
from ...models.rows import KINDS
from ...schemas.settings import Batches

DAY_MS = 86_400_000


@dataclass(frozen=True)
class History:
    """One entry for each event, in time order. An event's number is its place here."""

    row: np.ndarray  # in the log, which may also hold likes and touches
    listener: np.ndarray
    track: np.ndarray  # numbered by first appearance, so that not even a tie is broken by the future
    at: np.ndarray  # milliseconds
    played: np.ndarray  # to the end
    skipped: np.ndarray
    labelled: np.ndarray  # counts in the skip measures
    too_short: np.ndarray  # an inferred skip that is left out of them: its gap cannot be a scrobble
    session: np.ndarray  # a number for it
    previous: np.ndarray  # the event before it in its session, or -1
    following: np.ndarray  # the event after it in its session, or -1
    ordinal: np.ndarray  # how many events the listener had before it
    pair: np.ndarray  # a number for its listener and track
    new: np.ndarray  # the listener has not had this track before
    shared: np.ndarray  # how many of the log's events the model behind its answer has seen
    names: list[str]  # of the tracks
    artists: list[str | None]  # of the tracks
    frozen: int = 0  # if not 0, the event from which on nothing more is shared

    @property
    def own(self) -> np.ndarray:
        """Like `shared`, for a listener's own events, which count at once."""
        return np.arange(1, len(self.at) + 1, dtype=np.int32)

    def recent(self, events: np.ndarray, count: int) -> np.ndarray:
        """[event, step]: its track and those before it in its session, latest first, padded with -1."""
        tracks = np.empty((len(events), count), np.intp)
        for step in range(count):
            tracks[:, step] = np.where(events >= 0, self.track[events], -1)
            events = np.where(events >= 0, self.previous[events], -1)
        return tracks


def history_of(events: pl.DataFrame, batches: Batches, frozen_at: int | None = None) -> History:
    """`events` are those of a `Log`. At the time `frozen_at` comes a last model, of everything before it."""
    row = np.flatnonzero(events["type"].is_in(list(KINDS)).to_numpy()).astype(np.int32)
    if len(row) < events.height:
        events = events[row]
    at = events["at"].dt.epoch("ms").to_numpy()
    listener, _ = _number(events["listener"].to_physical().to_numpy())
    track, debuts = _number(events["track"].to_physical().to_numpy())
    pair, firsts = _number(listener.astype(np.int64) << 32 | track)
    new = np.zeros(len(at), bool)
    new[firsts] = True

    order = np.argsort(listener, kind="stable").astype(np.int32)
    joined = (np.diff(listener[order]) == 0) & (np.diff(at[order]) <= SESSION_GAP_MS)
    previous, following, ordinal, session = np.full((4, len(at)), -1, np.int32)
    previous[order[1:][joined]], following[order[:-1][joined]] = order[:-1][joined], order[1:][joined]
    session[order] = np.cumsum(previous[order] < 0) - 1
    sizes = np.bincount(listener)
    ordinal[order] = np.arange(len(at)) - np.repeat(np.cumsum(sizes) - sizes, sizes)

    starts = np.searchsorted(at, [np.iinfo(np.int64).min, *boundaries(at, batches)]).astype(np.int32)
    frozen = 0 if frozen_at is None else int(np.searchsorted(at, frozen_at))
    if frozen:
        starts = np.append(starts[starts < frozen], np.int32(frozen))
    labelled, too_short = events["labelled"].to_numpy(), events["too_short"].to_numpy()
    return History(
        row=row,
        listener=listener,
        track=track,
        at=at,
        played=(events["type"] == "play").to_numpy(),
        skipped=(events["type"] == "skip").to_numpy(),
        labelled=labelled & ~too_short,
        too_short=labelled & too_short,
        session=session,
        previous=previous,
        following=following,
        ordinal=ordinal,
        pair=pair,
        new=new,
        shared=np.repeat(starts, np.diff(starts, append=len(at))),
        names=events["track"].gather(debuts).to_list(),
        artists=events["artist"].gather(debuts).to_list(),
        frozen=frozen,
    )


def _number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers keys by first appearance, and says where each first appears."""
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    return firsts.argsort().argsort().astype(np.int32)[which], np.sort(firsts)
