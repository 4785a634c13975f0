"""Takes `robust-thompson` through a campaign: in each run it answers every visit, is measured, and is then trained."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from ....models.candidates.buffers import BufferPool
from ....models.candidates.recency import SIGNALS
from ....models.candidates.sets import CandidateSets, Targets
from ....models.catalogue.tracks import Catalogue
from ....models.clock import SESSION_GAP_MS
from ....models.policies.base import OUTCOME
from ....models.policies.robust.policy import NEGATIVES, WINDOW, RobustThompson, Tuning
from ....models.rows import KINDS, PLAY
from ....models.training.batch_run import Job, train
from ....schemas.internal import Arrays, Snapshot
from ....schemas.settings import Settings
from ....schemas.wire import Track
from ...measures import Thresholds, ndcg
from .basket import BASKET, Campaign, between

MEASURES = ("roc_auc", "pr_auc", "ndcg_conversion", "ndcg_rewards")

_NOTHING_PERSONAL = np.zeros((0, 0), np.float32)


class Run(NamedTuple):
    """One run as the bandit meets it. A visit is a session's start, and a column is a place in the basket."""

    basket: list[Track]
    slots: list[tuple[np.ndarray, int]]  # oldest first: the columns of a slot's distinct streams, and its end
    visits: np.ndarray  # their times
    targets: Targets  # each track of the basket that a session held
    outcomes: np.ndarray
    streamed: np.ndarray  # bool [visit, column]: played within the attribution window
    impressions: np.ndarray  # [column]: visits that reached the track or its artist


def split_runs(campaign: Campaign) -> list[Run]:
    opens = (pl.col("at").diff() > SESSION_GAP_MS).fill_null(True)
    events = campaign.events.with_columns(start=pl.when(opens).then("at").forward_fill().over("listener"))
    bounds = campaign.boundaries.tolist()
    return [_run(events, basket, *bounds[number : number + 2]) for number, basket in enumerate(campaign.baskets)]


def _run(events: pl.DataFrame, basket: list[Track], start: int, end: int) -> Run:
    schema = {"track": pl.String, "artist": pl.String}
    columns = pl.DataFrame([(track.track, track.artist) for track in basket], schema, orient="row").with_row_index(
        "column"
    )
    slots = []
    for slot_end in range(start - (SIGNALS - 1) * (end - start), start + 1, end - start):
        plays = between(events, slot_end - (end - start), slot_end).filter(pl.col("type") == "play")
        slots.append((plays.join(columns, on="track").unique(["listener", "column"])["column"].to_numpy(), slot_end))

    own = between(events, start, end).filter(pl.col("start") >= start)
    visits = own.select("start", "listener").unique().sort("start", "listener").with_row_index("visit")
    own = own.join(visits, on=["start", "listener"])
    held = own.join(columns, on="track").sort("at", "visit", "column", "type")
    held = held.unique(["visit", "column"], keep="first", maintain_order=True)
    reached = pl.concat([part.select("visit", "column") for part in (held, own.join(columns, on="artist"))]).unique()

    rows, places = (held[name].to_numpy().astype(np.int32) for name in ("visit", "column"))
    outcomes, times = np.zeros(len(held), OUTCOME), visits["start"].to_numpy()
    outcomes["played"], outcomes["at"] = [KINDS[kind] for kind in held["type"]], held["at"].to_numpy()
    streamed = np.zeros((len(visits), len(basket)), bool)
    streamed[rows, places] = (outcomes["played"] == PLAY) & (outcomes["at"] - times[rows] <= WINDOW)
    impressions = np.bincount(reached["column"].to_numpy(), minlength=len(basket))
    return Run(basket, slots, times, _targets(rows, places, chosen=True), outcomes, streamed, impressions)


def play(runs: list[Run], settings: Settings, tuning: Tuning) -> Arrays:
    """By run: the MEASURES, each column's share of voice and mean rank, and the weights after training.

    The candidate sets' features stay 0: as in the paper, the experiment is about what the bandit knows of the tracks.
    """
    kind = type("Tuned", (RobustThompson,), {"tuning": tuning})
    policy, buffers = kind(settings, Catalogue()), BufferPool()
    buffers.take(max(len(run.visits) for run in runs) + 1)
    models: list[Arrays] = []
    results: list[dict] = []
    for number, run in enumerate(runs):
        # The same draws for every configuration, so that their differences are paired.
        random = np.random.default_rng([settings.learning.seed, number])
        _offer(policy.catalogue, run, buffers.sets, random)
        result = _measure(policy, run, buffers.sets, random)
        _, examples = policy.prepare(buffers.sets, run.targets, _NOTHING_PERSONAL)
        snapshot = Snapshot(0, policy.name, number, len(examples), policy.parameters, examples, run.outcomes)
        job = Job(settings, number + 1, 0, [snapshot], {policy.name: models}, {}, {}, np.zeros(0), new_rows=0)
        policy.parameters = train(job, kind).policies[policy.name]
        models = [*models, policy.parameters][-settings.batches.smoothing_runs :]
        results.append(result | {"weights": policy.parameters["weights"]})
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def _offer(catalogue: Catalogue, run: Run, sets: CandidateSets, random: np.random.Generator) -> None:
    rows, count = np.array([catalogue.put(track) for track in run.basket], np.int32), len(run.visits)
    for columns, end in run.slots:  # Eq. 1 takes shares among the tracks of today's basket
        catalogue.statistics.add_slot(rows[columns], end)
    sets.size[:count], sets.tracks[:count, : len(rows)], sets.at[:count] = len(rows), rows, run.visits
    sets.seed[:count] = random.integers(2**63, size=count)


def _measure(policy: RobustThompson, run: Run, sets: CandidateSets, random: np.random.Generator) -> dict:
    visits, size = run.streamed.shape
    result = exposure(policy.score(sets, np.arange(visits, dtype=np.int32), _NOTHING_PERSONAL)[:, :size])
    if not run.streamed.any():
        return result | dict.fromkeys(MEASURES, math.nan)
    positives = np.flatnonzero(run.streamed)
    pairs = np.r_[positives, random.permutation(np.flatnonzero(~run.streamed))[: NEGATIVES * len(positives)]]
    chances, _ = policy.prepare(sets, _targets(*np.divmod(pairs, size), chosen=False), _NOTHING_PERSONAL)
    areas, rewards, voice = Thresholds(run.streamed.flat[pairs], chances), run.streamed.sum(axis=0), result["voice"]
    return result | {
        "roc_auc": areas.roc_auc(),
        "pr_auc": areas.pr_auc(),
        "ndcg_conversion": ndcg(rewards / np.maximum(run.impressions, 1), voice[:size]),
        "ndcg_rewards": ndcg(rewards, voice[:size]),
    }


def exposure(scores: np.ndarray) -> Arrays:
    """From scores by visit and column: each column's share of the first places, and its mean rank, counted from 1."""
    voice, rank = np.full((2, BASKET), math.nan)
    if scores.size:
        ranks = np.argsort(np.argsort(-scores, axis=1), axis=1)
        voice[: scores.shape[1]], rank[: scores.shape[1]] = (ranks == 0).mean(axis=0), ranks.mean(axis=0) + 1
    return {"voice": voice, "rank": rank}


def _targets(rows: np.ndarray, columns: np.ndarray, chosen: bool) -> Targets:
    return Targets(rows.astype(np.int32), columns.astype(np.int32), np.full(len(rows), chosen))
