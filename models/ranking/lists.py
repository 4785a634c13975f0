"""Ranked lists: made from scored candidate sets under the rules, with a reason for each pick."""

from dataclasses import dataclass

import numpy as np
import xxhash

from ...schemas.wire import Event, Pick, Recommendation
from ..candidates import features as f
from ..candidates import retrieval as r
from ..candidates.recency import BINS
from ..candidates.sets import COLUMNS, CandidateSets
from ..kernels import Rows, kernel, leaf, quick_log
from ..shared import Shared
from .rules import NO_LIMITS, Limits, choose, explore

REASONS = (
    "follows",
    "your-order",
    "played-together",
    "same-artist",
    "similar",
    "favourite",
    "trending",
    "new-release",
    "catalogue",
)
_FOLLOWS, _YOUR_ORDER, _TOGETHER, _ARTIST, _SIMILAR, _FAVOURITE, _TRENDING, _NEW, _CATALOGUE = range(len(REASONS))

_REASON_OF = np.full(r.SOURCES, _TOGETHER)
_REASON_OF[[r.OWN_NEXT, r.OWN_LAST, r.OWN_MATCH, r.OWN_AHEAD]] = _YOUR_ORDER
_REASON_OF[[r.FOLLOWS, r.FOLLOWS_EARLIER, r.TWO_STEPS]] = _FOLLOWS
_REASON_OF[[r.NEIGHBOUR, r.NEIGHBOUR_EARLIER]] = _SIMILAR
_REASON_OF[[r.OWN_ARTIST, r.ARTIST_TOP]] = _ARTIST
_REASON_OF[[r.FAVOURITE, r.TRENDING]] = _FAVOURITE, _TRENDING


def answer_dtype(tracks: int) -> np.dtype:
    lists = [("tracks", "i4"), ("unruled", "i4"), ("scores", "f4"), ("reasons", "u1")]
    numbers = [("probability", "f8"), ("attention", "f4"), ("relevance", "f4"), ("model", "i4"), ("arm", "u1")]
    return np.dtype([*((name, kind, (tracks,)) for name, kind in lists), *numbers])


@dataclass
class Answers:
    """One row for each event. `tracks` holds catalogue rows, padded with -1, and `unruled` the list that no rule
    has touched, where that was asked for. `attention` is the last known; `relevance` is of the event's own track."""

    events: list[Event]
    rows: np.ndarray
    shared: Shared

    def __len__(self) -> int:
        return len(self.events)

    @property
    def tracks(self) -> np.ndarray:
        return self.rows["tracks"]

    def recommendations(self) -> list[Recommendation]:
        rows, names = self.rows, self.shared.catalogue.names
        policies = [policy.name for policy in self.shared.policies]
        tracks, width = rows["tracks"].ravel().tolist(), rows["tracks"].shape[1]
        scores = rows["scores"].astype(np.float64).round(4).ravel().tolist()
        reasons = map(REASONS.__getitem__, rows["reasons"].tobytes())
        picks = list(map(Pick, map(names.__getitem__, tracks), scores, reasons)) if names else []
        columns = zip(
            self.events,
            range(0, len(tracks), width),
            (rows["tracks"] >= 0).sum(axis=1).tolist(),
            rows["arm"].tolist(),
            rows["model"].tolist(),
            rows["attention"].astype(np.float64).round(3).tolist(),
            rows["probability"].round(8).tolist(),
            strict=True,
        )
        return [
            Recommendation(
                recommendation_id(e.listener, e.id),
                e.listener,
                e.id,
                policies[arm],
                model,
                attention,
                picks[at : at + n],
                chance,
            )
            for e, at, n, arm, model, attention, chance in columns
        ]


def recommendation_id(listener: str, after: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"{len(listener)}:{listener}{after}".encode())


@kernel
def make_lists(
    sets: CandidateSets,
    exclusions: np.ndarray,
    rows: Rows,
    scores: np.ndarray,
    table: Rows,
    limits: Limits,
    unruled: bool,
    places: np.ndarray,
    out: Rows,
) -> None:
    """Writes the list for the candidate set `rows[i]` into `out[places[i]]`."""
    keys, artists, picks = np.empty(COLUMNS, np.int64), np.zeros(COLUMNS, np.int32), np.empty(COLUMNS, np.int32)
    for i, row in enumerate(rows):
        answer, tracks, features = out[places[i]], sets.tracks[row], sets.features[row]
        score, new, wanted = scores[i, : sets.size[row]], features[f.NEW], picks[: len(answer.tracks)]
        for column in range(len(score)):
            score[column] = score[column] if score[column] >= 0 else 0  # which a NaN is not
            if limits.per_artist:
                artists[column] = table[tracks[column]].artist_row
        answer.tracks[:] = answer.unruled[:] = -1
        count = choose(score, exclusions[row], new, artists, limits, keys, wanted)
        answer.probability = explore(score, exclusions[row], limits, sets.seed[row], picks[:count])
        for rank in range(count):
            column = picks[rank]
            answer.tracks[rank], answer.scores[rank] = tracks[column], score[column]
            answer.reasons[rank] = _reason(features, column)
        if unruled:
            for rank in range(choose(score, exclusions[row], new, artists, NO_LIMITS, keys, wanted)):
                answer.unruled[rank] = tracks[picks[rank]]


@leaf
def _reason(features: np.ndarray, column: int) -> int:
    """The source that did most to make the track a candidate."""
    reason, most = _CATALOGUE, 0.0
    for source in range(r.SOURCES):
        priority = r.PRERANK_WEIGHTS[source] * features[source, column] * (1 + features[source, column])
        if priority > most:
            reason, most = _REASON_OF[source], priority
    if (
        reason in (_TRENDING, _CATALOGUE)
        and features[r.TRENDING, column] >= quick_log(r.GAIN * r.LAUNCH)
        and not features[f.RECENCY + BINS - 1, column]
    ):
        return _NEW
    return _CATALOGUE if reason == _TRENDING and features[f.TREND, column] == 0 else reason
