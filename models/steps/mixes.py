"""Divides a listener's taste into sides, each of which becomes a mix."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..candidates.intent import STATED_SPAN
from ..candidates.related import likeness_among
from ..catalogue.tracks import Catalogue
from ..listeners.baskets import OUR_PICK
from ..listeners.history import FULL, OURS
from ..listeners.preferences import FilterKeys
from ..rows import SKIP
from .ranker import Ranker

ARTISTS = 60  # the listener's most heard, that are divided
SEEDS = 6  # of one side
HALF_LIFE = 2000  # entries
LIKE, STATED = 3.0, 10.0  # plays that a like counts as, and at first an artist of the profile
AKIN = 0.5  # of the likeness of a side's nearest artist to its centre, that another needs to join it
SAMPLE = 8  # of an artist's tracks, one of which must pass the filters


class Side(NamedTuple):
    name: str
    artists: list[str]
    rows: list[int]


def sides_of(
    ranker: Ranker, listener: int, entries: np.ndarray, filters: FilterKeys, count: int, at: int
) -> list[Side]:
    """The largest first. Centres are picked greedily, each the artist that stands best for what is not yet covered."""
    catalogue, heard = ranker.shared.catalogue, _heard(ranker, listener, entries, at)
    passes = ranker.passing(listener, filters)
    allowed = (row for row, _ in heard.most_common(10 * ARTISTS) if passes(_sample(catalogue, row)).any())
    rows = np.array([row for row, _ in zip(allowed, range(ARTISTS), strict=False)], np.int64)
    weights = np.sqrt([heard[row] for row in rows.tolist()])
    likeness = likeness_among(ranker.environment(at), rows)
    np.fill_diagonal(likeness, 0)
    likeness /= max(likeness.max(initial=0), 1e-9)
    np.fill_diagonal(likeness, 1)
    centres, covered = list[int](), np.zeros(len(rows))
    for _ in range(min(count, len(rows))):
        gains = np.maximum(likeness**2 - covered, 0) @ weights
        if gains.max() > 0:
            centres.append(int(gains.argmax()))
            covered = np.maximum(covered, likeness[centres[-1]] ** 2)
    groups = []
    for side, centre in enumerate(centres):
        near = likeness[centre] * (likeness[centres].argmax(axis=0) == side)
        near *= near >= AKIN * np.delete(near, centre).max(initial=0)
        members = np.argsort(-near * weights, kind="stable")[: min(np.count_nonzero(near), SEEDS)]
        groups.append((-(near @ weights), rows[members].tolist()))
    sides: list[Side] = []
    for _, members in sorted(groups):
        artists = list(map(catalogue.artist_name, members))
        tag = _shared_tag(catalogue, members, [side.name.casefold() for side in sides])
        sides.append(Side(tag.title() if tag else " and ".join(artists[:2]), artists, members))
    return sides


def _heard(ranker: Ranker, listener: int, entries: np.ndarray, at: int) -> Counter[int]:
    """Plays by artist, weighted by attention, the later counting more."""
    catalogue, preferences = ranker.shared.catalogue, ranker.preferences.get(listener)
    plays = entries["heard"] / FULL * (entries["kind"] != SKIP) * np.where(entries["origin"] == OURS, OUR_PICK, 1)
    artists, places = np.unique(catalogue.table["artist_row"][entries["track"]], return_inverse=True)
    totals = np.bincount(places, plays * 0.5 ** (np.arange(len(entries))[::-1] / HALF_LIFE), len(artists))
    heard: Counter[int] = Counter(dict(zip(artists.tolist(), totals.tolist(), strict=True)))
    for track, rating in preferences.ratings.items():
        if rating.liked and (rating.at <= at or not len(entries)) and (row := catalogue.track_rows.find(track)) >= 0:
            heard[catalogue.table["artist_row"].item(row)] += LIKE  # pyright: ignore[reportArgumentType]
    for row in ranker.stated_artists(preferences):
        heard[row] += STATED * np.exp(-len(entries) / STATED_SPAN)
    del heard[0]
    return +heard


def _sample(catalogue: Catalogue, artist: int) -> list[int]:
    tracks = catalogue.by_artist.members_of(artist)
    return tracks[:: max(len(tracks) // SAMPLE, 1)].tolist()


def _shared_tag(catalogue: Catalogue, artists: list[int], taken: list[str]) -> str:
    """The tag that most sets these artists apart, if over half of them have it."""
    tags, index = Counter[int](), catalogue.tags.index
    for artist in artists:
        tags.update({tag for track in _sample(catalogue, artist) for tag in index.terms_of(track)[:4]})
    names = {tag: catalogue.tags.names[tag].decode() for tag, count in tags.items() if 2 * count > len(artists)}
    merits = {
        name: tags[tag] ** 2 * np.log(index.tracks / len(index.members_of(tag)))
        for tag, name in names.items()
        if ":" not in name and name not in taken
    }
    return max((name for name in sorted(merits) if merits[name] > 0), key=merits.__getitem__, default="")
