"""One thread's working space, which it puts together with the catalogue as the Environment."""

import threading

from ...schemas.settings import Settings
from ..attention.weights import WEIGHTINGS
from ..catalogue.tracks import Catalogue
from ..clock import period_ms
from ..kernels.held import Held, Memo, hold
from .environment import Environment, RadioWeights, new_blends, new_feedback, new_intent, new_nearest
from .pool import new_pool


class Workspace(threading.local):
    def __init__(self, settings: Settings) -> None:
        rules = settings.rules
        self._pool = new_pool(0)
        self._wants_variety = bool(rules.per_artist or rules.discoveries)
        self._fixed = {
            "intent": new_intent(),
            "feedback": new_feedback(),
            "blends": new_blends(),
            "nearest": new_nearest(),
            "period": period_ms(settings.batches),
            "weighting": WEIGHTINGS[settings.learning.weighting],
            "artist_skips": rules.artist_skips,
            "promoting": rules.release_share > 0,
        }
        self._held = Memo(lambda *changing: hold(Environment(*changing, **self._fixed)))

    def environment(
        self, catalogue: Catalogue, at: int, count: int, radio: RadioWeights, latest: int
    ) -> Held[Environment]:
        """For lists of `count` tracks, none later than `at`, under the model numbered `latest`."""
        table = catalogue.table
        if len(self._pool.place) < len(table):
            self._pool = new_pool(len(table))
        return self._held(
            catalogue.statistics.view,
            table,
            catalogue.by_artist.view(),
            catalogue.content(),
            catalogue.launches(at),
            self._pool,
            radio,
            latest,
            min(3 * count, 60) * self._wants_variety,
        )
