"""The one rule that fits the schedule of models to a short log."""

from collections.abc import Collection, Iterable

import numpy as np
from msgspec.structs import replace

from ...schemas.settings import Batches
from ..clock import boundaries

PARTS = 8
SHORT_LOG = 20_000  # events
LEAST_EVENTS = 100  # for a model


def fitted(batches: Batches, parts: Iterable[np.ndarray], given: Collection[str] = ()) -> Batches:
    """Lowers the events that a model needs, and the hours between models, where the log would give too few.

    `parts` are the times of its events, sorted, in milliseconds; of a long log only the first are read. The settings
    that the user has `given` stay.
    """
    times = np.zeros(0, np.int64)
    for part in parts:
        times = np.concatenate([times, part])
        if len(times) >= SHORT_LOG and len(boundaries(times, batches)) >= 2:
            return batches
    if "batch_events" not in given and len(times) < SHORT_LOG:
        batches = replace(batches, batch_events=min(batches.batch_events, max(LEAST_EVENTS, len(times) // PARTS)))
    if "batch_hours" not in given and len(times) > batches.batch_events and len(boundaries(times, batches)) < 2:
        hours = round(float(times[-1] - times[0]) / 3_600_000 / PARTS, 4)
        batches = replace(batches, batch_hours=min(batches.batch_hours, max(hours, 0.0001)))
    return batches
