"""Judges picks by tags that the recommender was not given, and gives the plain method that it must beat."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from scipy.sparse import csr_array

LEAST_TAGGINGS = 10  # that an artist needs to have a style
OUT_OF_PLACE = 0.1  # a cosine of styles below this
NEAREST = 15


class Vectors:
    """A unit vector for each artist, whatever the case of their name. `cells` has artist, column and weight."""

    def __init__(self, cells: pl.DataFrame) -> None:
        cells = cells.with_columns(pl.col("artist").str.to_lowercase()).filter(pl.col("weight") > 0)
        cells = cells.group_by("artist", "column").agg(pl.col("weight").sum())
        self.names: list[str] = cells["artist"].unique().sort().to_list()
        self._rows = {name: row for row, name in enumerate(self.names)}
        unit = pl.col("weight") / pl.col("weight").pow(2).sum().over("artist").sqrt()
        rows, columns, weights = cells.select(pl.col("artist", "column").rank("dense") - 1, unit).to_numpy().T
        shape = len(self.names), cells["column"].n_unique()
        self._matrix = csr_array((weights, (rows.astype(int), columns.astype(int))), shape)

    def __contains__(self, artist: str) -> bool:
        return artist.lower() in self._rows

    def cosines(self, seed: str, others: Iterable[str | None]) -> np.ndarray:
        """With those of the others who have a vector, and are not the seed."""
        rows = [self._rows[name.lower()] for name in others if name and name in self and name.lower() != seed.lower()]
        return self._all_cosines(seed)[rows] if seed in self else np.zeros(0)

    def nearest(self, seed: str) -> list[str]:
        cosines = self._all_cosines(seed) if seed in self else np.zeros(0)
        best = (self.names[row] for row in np.argsort(-cosines, kind="stable")[: NEAREST + 1] if cosines[row] > 0)
        return [name for name in best if name != seed.lower()][:NEAREST]

    def _all_cosines(self, seed: str) -> np.ndarray:
        return self._matrix @ self._matrix[[self._rows[seed.lower()]]].toarray()[0]


def styles(tags: pl.DataFrame, least: int = LEAST_TAGGINGS) -> Vectors:
    """`tags` has artist, tag and people. A tag weighs √people × log(artists / (1 + artists with the tag))."""
    tags = tags.filter(pl.col("people").sum().over("artist") >= least)
    rarity = (pl.col("artist").n_unique() / (1 + pl.len().over("tag"))).log()
    return Vectors(tags.select("artist", column="tag", weight=pl.col("people").sqrt() * rarity))


def plain_cosine(plays: pl.DataFrame) -> Vectors:
    """Each artist's log(1 + plays), over listeners."""
    counts = plays.drop_nulls("artist").group_by("artist", "listener").len()
    return Vectors(counts.select("artist", column="listener", weight=pl.col("len").log1p()))


def out_of_place(judge: Vectors, lists: Iterable[tuple[str, Sequence[str | None]]]) -> float | None:
    """The share of picks, among those by another artist than their seed who has a style."""
    cosines = np.concatenate([np.zeros(0), *(judge.cosines(seed, picks) for seed, picks in lists)])
    return float(np.mean(cosines < OUT_OF_PLACE)) if len(cosines) else None
