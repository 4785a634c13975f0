import numpy as np
import pytest

from skipwise.models.catalogue.similarity import BLEND, blend_tag, blend_track, clear_blend, similarity
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.schemas.wire import Track


def similarities(catalogue, weights, blend=None):
    blend, content = np.zeros(1, BLEND)[0] if blend is None else blend, catalogue.content()
    for row, weight in weights.items():
        blend_track(blend, content, row, weight)
    return np.array([similarity(blend, content, row) for row in range(len(catalogue))])


def tagged(*tags):
    catalogue = Catalogue()
    for row, own in enumerate(tags):
        catalogue.put(Track(str(row), tags=own.split()))
    return catalogue


@pytest.mark.parametrize(("length", "error"), [(3, 0.01), (64, 0.01), (1024, 0.3)])
def test_vectors_are_compared_by_their_weighted_mean_cosine(length, error):
    random, catalogue = np.random.default_rng(length), Catalogue()
    vectors = random.normal(size=(4, length)).repeat(10, 0) + random.normal(0, 0.5, (40, length))
    for row, vector in enumerate(vectors):
        catalogue.put(Track(str(row), vector=(vector * 10.0 ** (row - 20)).tolist()))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = units @ (3 * units[0] - units[15]) / 4
    assert similarities(catalogue, {0: 3.0, 15: -1.0}) == pytest.approx(expected, abs=error)


def test_a_rare_tag_says_more_than_one_that_all_have():
    catalogue = tagged("pt folk", "pt folk", "folk", "pt", "", *["pt rock"] * 30)
    same, _, rare, common, untagged, other = similarities(catalogue, {0: 1.0})[:6]
    assert same == pytest.approx(1) and rare > 0.95 and 0 < other <= common < 0.1 and untagged == 0


def test_a_cleared_blend_is_as_new_however_full_it_was():
    catalogue = tagged(*(" ".join(f"{row}-{n}" for n in range(250)) for row in range(20)))
    blend = np.zeros(1, BLEND)[0]
    similarities(catalogue, dict.fromkeys(range(20), 1.0), blend)
    clear_blend(blend)
    assert not blend["cells"].any()
    assert similarities(catalogue, {3: 1.0}, blend) == pytest.approx(np.eye(20)[3], abs=1e-5)


def test_a_tag_counts_as_a_track_with_that_tag_alone():
    catalogue, blend = tagged("folk", "folk slow", "rock"), np.zeros(1, BLEND)[0]
    for tag in ("FOLK", "unheard of"):
        blend_tag(blend, catalogue.content(), catalogue.tags.find(tag), 1.0)
    assert similarities(catalogue, {}, blend) == pytest.approx(similarities(catalogue, {0: 1.0}))
