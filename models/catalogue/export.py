"""A catalogue as a stream of pieces of a few megabytes, and back.

A piece of rows stands on its own, given the artists, albums and tags that came before it. So the tracks, though not the
statistics, can be exported from a catalogue that changes meanwhile: each is then as it was at some moment.
"""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from ...schemas.internal import Arrays, pack, unpack
from ..kernels import grown
from .albums import Albums
from .counting import BY_TRACK
from .postings import InvertedIndex
from .tags import Tags
from .tracks import Catalogue

_ROWS = 16_384
_NUMBERS = 2**21  # of the vectors in one piece


class Piece(msgspec.Struct):
    kind: str
    arrays: Arrays


def export_catalogue(catalogue: Catalogue) -> Iterator[bytes]:
    """Everything, exactly. The catalogue must not change until the last piece has been taken."""
    yield from export_tracks(catalogue)
    statistics = catalogue.statistics
    for kind, places, names in (
        ("track statistics", statistics.tracks, BY_TRACK),
        ("artist statistics", statistics.artists, ("artist_tracks",)),
    ):
        for start in range(0, len(places.rows), _ROWS):
            rows = places.rows[start : start + _ROWS]
            yield pack(Piece(kind, {"rows": rows} | {name: getattr(statistics, name)[rows] for name in names}))
    yield pack(Piece("slots", {"share_range": statistics.share_range, "slot_ends": statistics.slot_ends}))
    yield pack(Piece("fitted", catalogue.components.fitted | catalogue.likeness.fitted))


def export_tracks(catalogue: Catalogue) -> Iterator[bytes]:
    """All but the statistics."""
    start, artists, named, done = 0, 0, _named(catalogue), {"tags": 0, "albums": 0}
    while True:
        if artists < len(catalogue.artist_rows):
            keys = catalogue.artist_rows.keys[artists : artists + 16 * _ROWS]
            artists += len(keys)
            yield pack(Piece("artists", {"keys": keys}))
        elif kind := next((kind for kind in named if done[kind] < len(named[kind].numbers)), None):
            keys = named[kind].numbers.keys[done[kind] : done[kind] + _ROWS]
            lengths, names = named[kind].names.export(done[kind], done[kind] + len(keys))
            done[kind] += len(keys)
            yield pack(Piece(kind, {"keys": keys, "lengths": lengths, "names": names}))
        elif start < len(catalogue):
            longest = max(catalogue.vectors.spaces, default=1)
            first, start = start, min(start + min(_ROWS, _NUMBERS // longest), len(catalogue))
            yield pack(Piece("tracks", _rows(catalogue, first, start)))
        else:
            return


def import_catalogue(catalogue: Catalogue, pieces: Iterable[bytes], exact: bool = True, rows: int = 0) -> None:
    """Fills an empty catalogue, under its own rules. `exact` is for pieces of a catalogue that did not change.

    Given about how many `rows` will come, the largest arrays are made once and not grown by copying.
    """
    statistics = catalogue.statistics
    catalogue.track_rows.reserve(rows)
    catalogue.text.signatures = grown(catalogue.text.signatures, rows)
    for piece in pieces:
        kind, arrays = msgspec.structs.astuple(unpack(piece, Piece))
        if kind == "artists":
            catalogue.artist_rows.number_all(arrays["keys"])
        elif named := _named(catalogue).get(kind):
            named.numbers.number_all(arrays["keys"])
            named.names.extend(arrays["lengths"], arrays["names"])
        elif kind == "tracks":
            _add_rows(catalogue, arrays, exact)
        elif kind == "slots":
            statistics.share_range, statistics.slot_ends = arrays["share_range"], arrays["slot_ends"]
        elif kind == "fitted":
            catalogue.components.take(arrays)
            catalogue.likeness.take(arrays, catalogue.artist_rows)
        else:
            counted = arrays.pop("rows")
            (statistics.admit if kind == "track statistics" else statistics.admit_artists)(counted)
            for name, values in arrays.items():
                statistics.put(name, counted, values)
    catalogue.releases.read(catalogue.table)
    statistics.rank(catalogue)


def _named(catalogue: Catalogue) -> dict[str, Tags | Albums]:
    return {"tags": catalogue.tags, "albums": catalogue.albums}


def _indexes(catalogue: Catalogue) -> dict[str, InvertedIndex]:
    return {"artist": catalogue.by_artist, "tag": catalogue.tags.index}


def _rows(catalogue: Catalogue, start: int, stop: int) -> Arrays:
    arrays = {"table": catalogue.table[start:stop], "signatures": catalogue.text.signatures[start:stop]}
    arrays["lengths"], arrays["entries"] = catalogue.entries.blobs.export(start, stop)
    for name, index in _indexes(catalogue).items():
        arrays[f"{name}_counts"], arrays[f"{name}_pairs"] = index.export(start, stop)
    for length, space in catalogue.vectors.spaces.items():
        arrays[f"cell_counts {length}"], arrays[f"cell_pairs {length}"] = counts, _ = space.cells.export(start, stop)
        arrays[f"vectors {length}"] = space.values[start + np.flatnonzero(counts)]
    return arrays


def _add_rows(catalogue: Catalogue, arrays: Arrays, exact: bool) -> None:
    start, table, signatures = len(catalogue), arrays["table"], arrays["signatures"]
    blocked = np.isin(table["key"], list(catalogue.blocked_tracks))
    if artists := list(catalogue.blocked_artists):
        credited = np.isin(catalogue.artist_rows.keys[arrays["artist_pairs"][::2]], artists)
        blocked |= np.isin(table["artist"], artists)
        blocked[np.repeat(np.arange(len(arrays["artist_counts"])), arrays["artist_counts"])[credited]] = True
    table["offered"] = (table["named"] > table["retired"]) & ~blocked
    catalogue.track_rows.number_all(table["key"])
    catalogue.table[start : len(catalogue)] = table
    catalogue.oddity_counts += np.bincount(table["oddities"][table["offered"] > 0], None, len(catalogue.oddity_counts))
    catalogue.albums.link(catalogue.table, start, len(catalogue))
    catalogue.entries.blobs.extend(arrays["lengths"], arrays["entries"])
    catalogue.text.signatures = grown(catalogue.text.signatures, len(catalogue))
    catalogue.text.signatures[start : start + len(signatures)] = signatures
    for name, index in _indexes(catalogue).items():
        index.extend(start, arrays[f"{name}_counts"], arrays[f"{name}_pairs"], exact)
    for vectors in (array for name, array in arrays.items() if name.startswith("vectors ") and len(array)):
        space = catalogue.vectors.space(length := vectors.shape[1])
        space.cells.extend(start, counts := arrays[f"cell_counts {length}"], arrays[f"cell_pairs {length}"], exact)
        space.store(start + np.flatnonzero(counts), vectors)
    catalogue.vectors.choose()
