"""One thread's working space, which it puts together with the catalogue as the Environment."""

import threading
from operator import attrgetter

import numpy as np

from ...schemas.settings import Settings
from ..attention.weights import WEIGHTINGS
from ..catalogue.tracks import Catalogue
from ..clock import period_ms
from ..kernels.held import Held, Memo, hold
from . import environment as e
from .environment import Environment, Style
from .pool import new_pool

# All that an Environment takes from the catalogue, `Catalogue.content` included.
_replaceable = attrgetter(
    *("statistics.view", "track_rows.table", "by_artist.view", "artist_rows.all_keys", "albums.following"),
    "likeness.view",
    *("tags.index.tracks", "tags.index.view"),
    *("tags.bitmaps", "vectors.used.cells.tracks", "vectors.used.cells.view", "vectors.used.sketches"),
)


class Workspace(threading.local):
    def __init__(self, settings: Settings) -> None:
        rules = settings.rules
        self._pool = new_pool(0)
        self._related = e.new_related()
        self._fixed = {
            "intent": e.new_intent(),
            "station": e.new_station(),
            "related": self._related,
            "feedback": e.new_feedback(),
            "hearings": e.new_hearings(),
            "left_out": np.zeros(1, np.int64),
            "blends": e.new_blends(),
            "nearest": e.new_nearest(),
            "period": period_ms(settings.batches),
            "weighting": WEIGHTINGS[settings.learning.weighting],
            "artist_skips": rules.artist_skips,
            "promoting": rules.release_share > 0,
        }
        self._held = Memo(self._hold)

    def environment(self, catalogue: Catalogue, at: int, style: Style, latest: int) -> Held[Environment]:
        """For lists that are no later than `at`, under the model numbered `latest`."""
        # Each of the three only grows.
        self._related.stamp[0] = (
            1 + catalogue.likeness.version + catalogue.components.version + catalogue.credits_changed
        )
        return self._held(catalogue, catalogue.launches(at), style, latest, *_replaceable(catalogue))

    def _hold(
        self, catalogue: Catalogue, launches: np.ndarray, style: Style, latest: int, *_: object
    ) -> Held[Environment]:
        table, variety = catalogue.table, min(3 * style.length, 60) * bool(style.per_artist or style.discoveries)
        if len(self._pool.place) < len(table):
            self._pool = new_pool(len(table))
        indexes = catalogue.by_artist.view, catalogue.artist_rows.all_keys, catalogue.albums.following
        likeness = catalogue.content(), catalogue.likeness.view
        known = catalogue.statistics.view, table, *indexes, catalogue.oddity_counts, *likeness, launches
        return hold(Environment(*known, self._pool, style, latest, variety, **self._fixed))
