import numpy as np
import pytest

from skipwise.models.catalogue import search
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.schemas.wire import Track

TRACKS = [
    ("Slow Harbour", "Undertow"),
    ("Low Tide", "Mornings"),
    ("Low", "Paper Boats"),
    ("Sølvi Björk", "Don’t Wait"),
    ("Oak Relay", "Low"),
    ("!!!", "Again"),
    ("青い港", "夜の紙船"),
    (None, None),
]


@pytest.fixture
def catalogue():
    catalogue = Catalogue()
    for row, names in enumerate(TRACKS):
        catalogue.put(Track(str(row), *names))
    return catalogue


def found(catalogue, text, count=10):
    artists, tracks = catalogue.search(text, count)
    return artists, [int(track.track) for track in tracks]


@pytest.mark.parametrize(
    ("text", "artists", "tracks"),
    [
        ("LOW", ["Low", "Low Tide", "Slow Harbour"], [2, 4, 1, 0]),
        ("boats low", [], [2]),
        ("solvi bjork", ["Sølvi Björk"], [3]),
        ("dont wai", [], [3]),
        ("!!!", ["!!!"], [5]),
        ("紙船", [], [6]),
        ("nothing here", [], []),
        ("  ", [], []),
    ],
)
def test_whole_names_come_first_then_whole_words(catalogue, text, artists, tracks):
    assert found(catalogue, text) == (artists, tracks)


def test_retired_and_renamed_tracks_are_not_found(catalogue):
    catalogue.retire("2")
    catalogue.put(Track("4", "Oak Relay", "High"))
    assert found(catalogue, "low")[1] == [1, 0] and found(catalogue, "high")[1] == [4]


def test_the_most_played_of_many_matches_comes_first():
    catalogue, last = Catalogue(), 3 * search.MOST_READ
    for row in range(last + 1):
        catalogue.put(Track(str(row), "Oak Relay", f"Part {row}"))
    catalogue.statistics.admit(np.array([last]))
    catalogue.statistics.totals["fans"][last] = 2
    assert found(catalogue, "part", 3)[1] == [last, 0, 1]
