"""Questions about the catalogue that make no list of tracks to play."""

import time

from ...schemas.errors import SkipwiseError
from ...schemas.wire import Filters, SimilarArtist, Track
from ..candidates.related import related_artists
from ..listeners.preferences import FilterKeys
from ..rows import key_of
from .ranker import Ranker


def similar_artists(ranker: Ranker, artist: str, count: int) -> list[SimilarArtist]:
    """Those with a track on offer, the most alike first."""
    catalogue = ranker.shared.catalogue
    if not (row := catalogue.find_artist(artist)):
        raise SkipwiseError(f"the catalogue has no artist {artist!r:.80}")
    found: list[SimilarArtist] = []
    for other, likeness, _ in related_artists(ranker.environment(round(1000 * time.time())), row).tolist():
        if other and len(found) < count and catalogue.table["offered"][catalogue.by_artist.members_of(other)].any():
            found.append(SimilarArtist(catalogue.artist_name(other), round(likeness, 4)))
    return found


def search(ranker: Ranker, text: str, filters: Filters, listener: str) -> tuple[list[str], list[Track]]:
    """As `Catalogue.search`, among the tracks that pass these filters and the listener's."""
    passes = ranker.passing(key_of(listener), FilterKeys.of(filters))
    return ranker.shared.catalogue.search(text, filters.count or 10, passes)
