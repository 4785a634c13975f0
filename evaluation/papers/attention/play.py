"""Plays one policy through simulated sessions, on the same core that the agents run."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from time import thread_time
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ....models.policies.base import BatchedPolicy
from ....models.policies.encoders import POPULARITY, SKIP_ODDS
from ....models.rows import LISTENER_FEATURES, PLAY, SKIP
from ....models.steps.loop import Loop
from ....schemas.settings import Batches, Learning, Rules, Settings
from ....schemas.wire import Event, Listener, Track
from ...listeners.attention import AttentionModel
from .calibration import by_streak, with_odds
from .contenders import Contender

TRACK_TIME = timedelta(minutes=4)


class Round(NamedTuple):
    """Sessions that are played side by side."""

    listeners: np.ndarray  # [lane]
    candidates: np.ndarray  # [step, lane, candidate], in random order
    relevance: np.ndarray  # likewise
    draws: np.ndarray  # [step, (attention, liking), lane], uniform: every policy meets the same luck
    own: np.ndarray  # [step, lane]: the listener's own queue plays the track in `logged`, and no pick of ours
    logged: np.ndarray  # [step, lane]: the column that the listener would have played with no recommender

    def of_logged(self) -> np.ndarray:
        """[step, lane]: the relevance of the logged tracks."""
        return np.take_along_axis(self.relevance, self.logged[:, :, None], axis=2)[:, :, 0]


class Outcome(msgspec.Struct):
    """Means over all picks. Times are CPU seconds."""

    true_reward: float  # the relevance of the picks
    observed_reward: float  # the share that played to the end
    attentive_reward: float  # likewise, of those that somebody heard
    curve: list[float]  # true reward in each round
    skips: np.ndarray  # see `by_streak`
    recommend: float  # a pick
    learn: float  # a pick
    train: float  # a session


@dataclass
class Stage:
    """One seed's sessions, and what every policy is told before they start. Rounds name listeners and tracks by
    their places in these lists."""

    listeners: list[str]
    profiles: list[Listener]
    tracks: list[Track]
    rounds: list[Round]
    start: datetime
    seed: int
    known: tuple[np.ndarray, np.ndarray] | None = None  # each track's earlier (skips, plays), and its embedding

    def play(self, contender: Contender, attention: AttentionModel, odds: float = 1.0) -> Outcome:
        """`odds` multiplies those of every relevance."""
        seconds: dict[str, float] = defaultdict(float)
        loop = contender.policy and self._loop(contender, _timed(contender.policy, seconds))
        played = []
        for number, round_ in enumerate(self.rounds):
            if loop and number:
                began = thread_time()
                loop.run_batch(loop.batch.due(overdue=True))
                seconds["train"] += thread_time() - began
            round_ = round_._replace(relevance=with_odds(round_.relevance, odds))
            start = self.start + timedelta(days=number)
            played.append(self._play_round(loop, contender, round_, start, attention)[:, ~round_.own])
        relevance, present, liked, streak = np.concatenate(played, axis=1)
        return Outcome(
            true_reward=float(relevance.mean()),
            observed_reward=float(1 - np.mean(present * (1 - liked))),
            attentive_reward=float(liked[present > 0].mean()),
            curve=[float(each[0].mean()) for each in played],
            skips=by_streak(streak, present * (1 - liked)),
            recommend=seconds["score"] / relevance.size,
            learn=(seconds["prepare"] + seconds["learn"]) / relevance.size,
            train=seconds["train"] / max(sum(len(round_.listeners) for round_ in self.rounds[:-1]), 1),
        )

    def _loop(self, contender: Contender, policy: type[BatchedPolicy]) -> Loop:
        settings = Settings(
            Learning(weighting=contender.weighting, seed=self.seed),
            Rules(tracks=1, allow_repeats=True, explore=0.0),  # the paper has no rules
            Batches(batch_events=2**31, smoothing=contender.smoothing),  # `play` starts a run between rounds
        )
        loop = Loop(settings, partitions=1, policy=policy)
        loop.introduce(self.tracks, self.profiles)
        encoder = getattr(loop.partitions[0].relevance.ranker.learners[0].policy, "encoder", None)
        if encoder and not contender.counts:  # nor may the paper's policies read the counts that a run adds
            encoder.matrix[[LISTENER_FEATURES + SKIP_ODDS, LISTENER_FEATURES + POPULARITY]] = 0
        if self.known:
            statistics, rows, (counts, vectors) = loop.catalogue.statistics, np.arange(len(self.tracks)), self.known
            statistics.admit(rows)
            counts = counts * contender.counts
            statistics.counts[rows], statistics.embedding[rows] = counts, vectors
            statistics.totals["heard"][rows] = statistics.totals["fans"][rows] = counts[:, PLAY]
            statistics.totals["skipped"][rows] = counts[:, SKIP]
        return loop

    def _play_round(
        self, loop: Loop | None, contender: Contender, round_: Round, start: datetime, attention: AttentionModel
    ) -> np.ndarray:
        """[(relevance, attentive, liked, the streak before it), step, lane] of the tracks that were played."""
        steps, lanes, offers = len(round_.candidates), np.arange(len(round_.listeners)), round_.candidates
        names = [self.listeners[code] for code in round_.listeners]
        columns, streak, present = np.zeros_like(lanes), np.zeros_like(lanes), np.ones(len(lanes), bool)
        played = np.zeros((4, steps, len(lanes)))
        for step in range(steps):
            columns = np.where(round_.own[step], round_.logged[step], columns)
            relevance = round_.relevance[step, lanes, columns]
            present, liked = round_.draws[step] < np.stack([attention(streak, present), relevance])
            played[:, step] = relevance, present, liked, streak
            skipped = present & ~liked
            streak = np.where(skipped, 0, streak + 1)
            following = min(step + 1, steps - 1)  # the last event is learnt from, though its answer is never played
            if loop is None:
                columns = contender.rule(round_.relevance[following], round_.logged[following])
                continue
            at = start + step * TRACK_TIME
            event_id, tracks = at.isoformat(), [self.tracks[row].track for row in offers[step, lanes, columns].tolist()]
            events = [
                Event(event_id, name, track, "skip" if skip else "play", at, recommendation=None if own else "pick")
                for name, track, skip, own in zip(names, tracks, skipped, round_.own[step], strict=True)
            ]
            columns = (offers[following] == loop.feed(events, offers[following]).tracks).argmax(axis=1)
        return played


def _timed(policy: type[BatchedPolicy], seconds: dict[str, float]) -> type[BatchedPolicy]:
    def timed(verb: str) -> Any:
        def call(*arguments: Any) -> Any:
            began = thread_time()
            result = getattr(policy, verb)(*arguments)
            seconds[verb] += thread_time() - began
            return result

        return call

    return type(policy.__name__, (policy,), {verb: timed(verb) for verb in ("score", "prepare", "learn")})
