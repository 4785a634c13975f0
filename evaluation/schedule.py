"""A schedule of models that suits a short log."""

import numpy as np
from msgspec.structs import replace

from ..models.clock import boundaries
from ..schemas.settings import Batches

PARTS = 8
SHORT_LOG = 20_000  # events
LEAST_EVENTS = 100  # for a model


def fitted(batches: Batches, times: np.ndarray, events: bool = True, hours: bool = True) -> Batches:
    """Lowers the events that a model needs, and the hours between models, where the log would give too few.

    `times` are its events', sorted, in milliseconds. `events` and `hours` say which of the two may change.
    """
    if events and len(times) < SHORT_LOG:
        batches = replace(batches, batch_events=min(batches.batch_events, max(LEAST_EVENTS, len(times) // PARTS)))
    if hours and len(times) > batches.batch_events and len(boundaries(times, batches)) < 2:
        part = round(float(times[-1] - times[0]) / 3_600_000 / PARTS, 4)
        batches = replace(batches, batch_hours=min(batches.batch_hours, max(part, 0.0001)))
    return batches
