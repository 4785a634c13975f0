import numpy as np
import pytest

from skipwise.models.candidates import features as f
from skipwise.models.candidates.context import observe
from skipwise.models.catalogue.statistics import EMBEDDING
from skipwise.models.listeners.history import HEAD
from skipwise.models.rows import ACTION, PLAY, SKIP


def test_the_sure_skip_rates_rest_only_on_tracks_that_were_surely_heard():
    head, action = np.zeros(1, HEAD)[0], np.zeros(1, ACTION)[0]
    for kind, heard, sure in [(SKIP, 1.0, False), (PLAY, 1.0, True), (PLAY, 0.5, False), (SKIP, 1.0, True)]:
        action["kind"] = kind
        observe(head, action, np.zeros(f.FEATURES, np.float32), False, heard, sure, np.zeros(EMBEDDING, np.float32))
    _, lasting, _, sure_lasting = head["verdicts"]
    assert lasting == pytest.approx([2, 3.5], rel=0.02)
    assert sure_lasting == pytest.approx([1, 2], rel=0.02)
