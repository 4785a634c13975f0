"""Plays one policy through the environment's sessions, on the same core that the agents run."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from time import thread_time
from typing import Any

import msgspec
import numpy as np

from ....models.policies.base import BatchedPolicy
from ....models.rows import PLAY, SKIP
from ....models.steps.loop import Loop
from ....schemas.settings import Batches, Learning, Rules, Settings
from ....schemas.wire import Event, Listener, Track
from ...listeners.attention import AttentionModel
from .contenders import Contender
from .environment import Environment, Round

TRACK_TIME = timedelta(minutes=4)


class Outcome(msgspec.Struct):
    """Means over all picks. Times are CPU seconds."""

    true_reward: float  # the relevance of the picks
    observed_reward: float  # the share that played to the end
    attentive_reward: float  # likewise, of those that somebody heard
    curve: list[float]  # true reward in each round
    recommend: float  # a pick
    learn: float  # a pick
    train: float  # a session


class Stage:
    """One seed's sessions of one subset, and what every policy is told before they start: each listener's profile,
    and each track's artist, category, embedding, and plays and skips before the subset."""

    def __init__(
        self, environment: Environment, profiles: list[Listener], rounds: list[Round], subset: int, seed: int
    ) -> None:
        history = environment.history
        self.seed = seed
        self.rounds = rounds
        self._listeners = history.listeners
        self._profiles = profiles
        self._start = datetime.fromtimestamp(history.boundaries[subset] / 1000, UTC)
        offered = np.zeros(len(history.tracks), bool)
        for round_ in rounds:
            offered[round_.candidates] = True
        codes, self._rows = np.flatnonzero(offered), (np.cumsum(offered) - 1).astype(np.int32)
        artists = dict(enumerate(history.artists))
        released = self._start - timedelta(days=365)  # none is a launch: that is the other paper's subject
        self._tracks = [
            Track(history.tracks[code], artists.get(artist), released=released, category=str(category))
            for code, artist, category in zip(codes, history.artist_of[codes], environment.category[codes], strict=True)
        ]
        self._counts, self._vectors = environment.counts_before(subset)[codes], environment.vectors[codes]

    def play(self, contender: Contender, attention: AttentionModel) -> Outcome:
        seconds: dict[str, float] = defaultdict(float)
        loop = contender.policy and self._loop(contender, _timed(contender.policy, seconds))
        played = []
        for number, round_ in enumerate(self.rounds):
            if loop and number:
                began = thread_time()
                loop.run_batch(loop.batch.due(overdue=True))
                seconds["train"] += thread_time() - began
            played.append(self._play_round(loop, round_, self._start + timedelta(days=number), attention))
        relevance, present, liked = np.concatenate(played, axis=2)
        return Outcome(
            true_reward=float(relevance.mean()),
            observed_reward=float(1 - np.mean(present * (1 - liked))),
            attentive_reward=float(liked[present > 0].mean()),
            curve=[float(each[0].mean()) for each in played],
            recommend=seconds["score"] / relevance.size,
            learn=(seconds["prepare"] + seconds["learn"]) / relevance.size,
            train=seconds["train"] / max(relevance.shape[1] - played[-1].shape[2], 1),
        )

    def _loop(self, contender: Contender, policy: type[BatchedPolicy]) -> Loop:
        settings = Settings(
            Learning(weighting=contender.weighting, seed=self.seed),
            Rules(tracks=1, allow_repeats=True, explore=0.0),  # the paper has no rules
            Batches(batch_events=2**31, smoothing=contender.smoothing),  # `play` starts a run between rounds
        )
        loop = Loop(settings, partitions=1, policy=policy)
        for track in self._tracks:
            loop.catalogue.put(track)
        for profile in self._profiles:
            loop.set_profile(profile)
        statistics, known = loop.catalogue.statistics, np.arange(len(self._tracks))
        statistics.admit(known)
        statistics.counts[known], statistics.embedding[known] = self._counts, self._vectors
        statistics.totals["heard"][known] = statistics.totals["fans"][known] = self._counts[:, PLAY]
        statistics.totals["skipped"][known] = self._counts[:, SKIP]
        return loop

    def _play_round(self, loop: Loop | None, round_: Round, start: datetime, attention: AttentionModel) -> np.ndarray:
        """[(relevance, attentive, liked), step, lane] of the picks. The first track is the listener's own."""
        steps, lanes = len(round_.candidates), np.arange(len(round_.listeners))
        names, offers = [self._listeners[code] for code in round_.listeners], self._rows[round_.candidates]
        columns, streak, present = np.zeros_like(lanes), np.zeros_like(lanes), np.ones(len(lanes), bool)
        played = np.zeros((3, steps, len(lanes)))
        for step in range(steps):
            relevance = round_.relevance[step, lanes, columns]
            present, liked = round_.draws[step] < np.stack([attention(streak, present), relevance])
            skipped = present & ~liked
            streak = np.where(skipped, 0, streak + 1)
            played[:, step] = relevance, present, liked
            following = min(step + 1, steps - 1)  # the last event is learnt from, though its answer is never played
            if loop is None:
                columns = round_.relevance[following].argmax(axis=1)
                continue
            at, ours = start + step * TRACK_TIME, "pick" if step else None
            event_id = at.isoformat()
            events = [
                Event(event_id, name, self._tracks[row].track, "skip" if skip else "play", at, recommendation=ours)
                for name, row, skip in zip(names, offers[step, lanes, columns].tolist(), skipped.tolist(), strict=True)
            ]
            columns = (offers[following] == loop.feed(events, offers[following]).tracks).argmax(axis=1)
        return played[:, 1:]


def _timed(policy: type[BatchedPolicy], seconds: dict[str, float]) -> type[BatchedPolicy]:
    def timed(verb: str) -> Any:
        def call(*arguments: Any) -> Any:
            began = thread_time()
            result = getattr(policy, verb)(*arguments)
            seconds[verb] += thread_time() - began
            return result

        return call

    return type(policy.__name__, (policy,), {verb: timed(verb) for verb in ("score", "prepare", "learn")})
