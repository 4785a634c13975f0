import numpy as np
import pytest
from core import event

from skipwise.models.policies import encoders
from skipwise.models.shared import Shared
from skipwise.models.steps.loop import Loop
from skipwise.schemas.internal import Model, pack, unpack
from skipwise.schemas.settings import Batches, Settings
from skipwise.schemas.wire import Track

VECTORS = np.random.default_rng(0).normal(size=(300, 20)) @ np.random.default_rng(1).normal(size=(20, 20)) + 5
TRACKS = [Track(str(n), tags=[f"a{n % 7}", f"b{n % 31}"], vector=vector.tolist()) for n, vector in enumerate(VECTORS)]


def features(catalogue, start, stop):
    out, tracks = np.zeros((len(TRACKS), encoders.TRACK_FEATURES), np.float32), encoders.tracks_of(catalogue)
    for track, row in zip(TRACKS, out, strict=True):
        encoders.describe_track(tracks, catalogue.rows[track.track], row)
    return out[:, start:stop]


def content_features(catalogue):
    parts = (encoders.EMBEDDING, encoders.CLASS), (encoders.CATEGORY, encoders.ARTIST)
    return np.hstack([features(catalogue, *part) for part in parts])


def test_workers_project_alike_before_and_after_the_model_that_brings_the_axes():
    settings, models = Settings(batches=Batches(batch_events=1)), []
    loop, other = Loop(settings, 1), Shared(settings)
    loop.on_model = models.append
    for first, last in zip(TRACKS, reversed(TRACKS), strict=True):
        loop.catalogue.put(first)
        other.catalogue.put(last)
    before = content_features(loop.catalogue)
    assert np.array_equal(before, content_features(other.catalogue)) and before.all()

    loop.feed([event(n, "0", minutes=2000 * n) for n in range(3)])
    for model in models:
        other.take_up(unpack(pack(model), Model))
    assert [len(model.statistics) > 0 for model in models] == [True, False]
    after = content_features(other.catalogue)
    assert np.array_equal(after, content_features(loop.catalogue)) and not np.allclose(after, before)

    standard = (VECTORS - VECTORS.mean(0)) / VECTORS.std(0)
    expected = standard @ np.linalg.svd(standard)[2][:16].T
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert abs(after[:, :16]) == pytest.approx(abs(expected), abs=1e-3)
