"""One thread's working space, which it puts together with the catalogue as the Environment."""

import threading
from operator import attrgetter

import numpy as np

from ...schemas.settings import Settings
from ..attention.weights import WEIGHTINGS
from ..catalogue.tracks import Catalogue
from ..clock import period_ms
from ..kernels.held import Held, Memo, hold
from .environment import Environment, RadioWeights, new_blends, new_feedback, new_hearings, new_intent, new_nearest
from .pool import new_pool

# All that an Environment takes from the catalogue, `Catalogue.content` included.
_replaceable = attrgetter(
    *("statistics.view", "track_rows.table", "by_artist.view", "artist_rows.all_keys", "albums.following"),
    *("tags.index.tracks", "tags.index.view"),
    *("tags.bitmaps", "vectors.used.cells.tracks", "vectors.used.cells.view", "vectors.used.sketches"),
)


class Workspace(threading.local):
    def __init__(self, settings: Settings) -> None:
        rules = settings.rules
        self._pool = new_pool(0)
        self._wants_variety = bool(rules.per_artist or rules.discoveries)
        self._fixed = {
            "intent": new_intent(),
            "feedback": new_feedback(),
            "hearings": new_hearings(),
            "left_out": np.zeros(1, np.int64),
            "blends": new_blends(),
            "nearest": new_nearest(),
            "period": period_ms(settings.batches),
            "weighting": WEIGHTINGS[settings.learning.weighting],
            "artist_skips": rules.artist_skips,
            "promoting": rules.release_share > 0,
        }
        self._held = Memo(self._hold)

    def environment(
        self, catalogue: Catalogue, at: int, count: int, radio: RadioWeights, latest: int
    ) -> Held[Environment]:
        """For lists of `count` tracks, none later than `at`, under the model numbered `latest`."""
        return self._held(catalogue, catalogue.launches(at), count, radio, latest, *_replaceable(catalogue))

    def _hold(
        self, catalogue: Catalogue, launches: np.ndarray, count: int, radio: RadioWeights, latest: int, *_: object
    ) -> Held[Environment]:
        table, variety = catalogue.table, min(3 * count, 60) * self._wants_variety
        if len(self._pool.place) < len(table):
            self._pool = new_pool(len(table))
        indexes = catalogue.by_artist.view, catalogue.artist_rows.all_keys, catalogue.albums.following
        known = catalogue.statistics.view, table, *indexes, catalogue.oddity_counts, catalogue.content(), launches
        return hold(Environment(*known, self._pool, radio, latest, count, variety, **self._fixed))
