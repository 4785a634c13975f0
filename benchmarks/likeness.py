"""Ways to learn which artists are alike, judged by tags that none of them is given.

    python benchmarks/likeness.py LOG TAGS [--set LEVELLING=0.3 ...]

Each is fitted once to the whole log's play counts, and to those of each fifth of its listeners. A figure is the share
of the 15 nearest artists that are out of place. The seeds are those that `skipwise radio` does not report on, so
constants may be tuned here: `--set` changes one of listeners/baskets.py or training/likeness.py.
"""

import argparse

import numpy as np
import polars as pl
import torch
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import bm25_weight
from scipy.sparse import csr_matrix

from skipwise.cli.terminal import columns
from skipwise.evaluation.radio.judge import NEAREST, out_of_place, styles
from skipwise.evaluation.radio.sound import EVERY, MOST_PLAYED
from skipwise.models.catalogue.likeness import Likeness
from skipwise.models.catalogue.numbering import Numbering
from skipwise.models.listeners import baskets
from skipwise.models.training import likeness
from skipwise.streams.logs import read_artist_tags, read_log


def cosines(vectors: np.ndarray) -> np.ndarray:
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return units @ units.T


def counts(plays: pl.DataFrame, by: str) -> csr_matrix:
    """[artist, listener or run]"""
    where = plays["row"].to_numpy(), plays[by].rank("dense").to_numpy() - 1
    return csr_matrix((np.ones(len(plays), np.float32), where))


def plain(plays: pl.DataFrame) -> np.ndarray:
    return cosines(counts(plays, "listener").log1p().toarray())


def in_runs(plays: pl.DataFrame) -> np.ndarray:
    runs = plays.with_columns(run=pl.struct("listener", pl.int_range(pl.len()).over("listener") // baskets.RUN))
    together = (weights := counts(runs, "run").log1p()) @ weights.T
    lengths = np.sqrt(together.diagonal())
    return together.toarray() / lengths / lengths[:, None]


def als(plays: pl.DataFrame) -> np.ndarray:
    model = AlternatingLeastSquares(32, regularization=20, iterations=10, random_state=0)
    model.fit(bm25_weight(counts(plays, "listener"), K1=10, B=0.5).T.tocsr(), show_progress=False)
    return cosines(model.item_factors)


def embedding(plays: pl.DataFrame) -> np.ndarray:
    """A linear autoencoder with dropout: a softmax over artists, from half of a listener's."""
    torch.manual_seed(0)
    heard = torch.tensor(counts(plays, "listener").log1p().toarray().T)
    vectors, bias = torch.nn.Parameter(0.01 * torch.randn(heard.shape[1], 32)), torch.zeros(heard.shape[1])
    optimiser = torch.optim.AdamW([vectors, bias.requires_grad_()], lr=0.02, weight_decay=0.5)
    for _ in range(150):
        given = torch.nn.functional.normalize(torch.nn.functional.dropout(heard, 0.5))
        loss = -(heard * torch.log_softmax(given @ vectors @ vectors.T + bias, 1)).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return cosines(vectors.detach().numpy())


def ours(plays: pl.DataFrame) -> np.ndarray:
    parts = []
    for heard in counts(plays, "listener").T:
        best = np.argsort(-heard.data)[: baskets.ARTISTS]
        rows, weights = np.zeros(len(best), baskets.BASKET), np.log1p(baskets.FIRST_PLAY * heard.data[best] / 2)
        rows["artist"], rows["weight"] = heard.indices[best], weights / np.linalg.norm(weights) ** baskets.EVENNESS
        rows["opens"][0] = True
        parts.append(rows)
    fitted, artists = Likeness(), Numbering()
    rows = artists.number_all(np.arange(plays["row"].max() + 1))
    fitted.take(likeness.fit({}, np.concatenate(parts)), artists)
    places, _, vectors, trust, fame = fitted.view
    places = places[np.minimum(rows, len(places) - 1)]
    return cosines(vectors[places]) * np.minimum(trust[places], trust[places, None]) * fame[places]


METHODS = {
    "The plain cosine over listeners": plain,
    "Co-occurrence in runs of tracks": in_runs,
    "ALS on BM25 weights": als,
    "An embedding trained in torch": embedding,
    "Skipwise's factors": ours,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("tags")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    args = parser.parse_args()
    for name, _, value in (each.partition("=") for each in args.set):
        module = baskets if hasattr(baskets, name) else likeness
        setattr(module, name, type(getattr(module, name))(value))
    judge = styles(read_artist_tags(args.tags))
    log = read_log(args.log).events.select(pl.col("listener", "artist").cast(pl.String)).drop_nulls()
    figures: dict[str, list[float]] = {name: [] for name in METHODS}
    for plays in (log, *(log.filter(pl.col("listener").rank("dense") % 5 == fifth) for fifth in range(5))):
        names, plays = (
            plays["artist"].unique().sort().to_list(),
            plays.with_columns(row=pl.col("artist").rank("dense") - 1),
        )
        ranked = [row for row in np.argsort(-np.bincount(plays["row"])) if names[row] in judge][:MOST_PLAYED]
        seeds = [row for rank, row in enumerate(ranked) if rank % EVERY]
        for name, method in METHODS.items():
            alike = method(plays)
            np.fill_diagonal(alike, -1)
            lists = [(names[seed], [names[row] for row in np.argsort(-alike[seed])[:NEAREST]]) for seed in seeds]
            figures[name].append(out_of_place(judge, lists) or 0)
    rows = [[name, f"{whole:.1%}", f"{np.mean(fifths):.1%}"] for name, (whole, *fifths) in figures.items()]
    print(columns([["", "All listeners", "A fifth, on average"], *rows]))


if __name__ == "__main__":
    main()
