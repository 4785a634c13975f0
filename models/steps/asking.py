"""Lists that are asked for. They come from a copy of the listener's history, so asking teaches nothing."""

import secrets
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

import msgspec
import numpy as np
from scipy.special import softmax

from ...schemas.errors import SkipwiseError
from ...schemas.wire import Event, Pick, Query, Recommendation
from ..candidates.environment import RadioWeights
from ..candidates.sets import COLUMNS
from ..catalogue.tracks import milliseconds
from ..listeners.history import session_is_over
from ..listeners.preferences import FilterKeys
from ..ranking.answers import Answers, answer_dtype
from ..ranking.releases import PROMOTION
from ..ranking.rules import NO_LIMITS, Limits, limits_of
from ..rows import ASK, PLAY, actions_of, key_of
from .processing import NOTHING_GIVEN
from .ranker import Ranker

_NOBODY = ""  # no listener can have this id
_FIRST = np.arange(1)


@dataclass
class _Question:
    listener: str
    slot: int  # of the copy of their history
    action: np.ndarray  # one ACTION
    filters: FilterKeys
    seeds: dict[str, list[int]]
    promotion: np.ndarray
    radio: RadioWeights
    unknown_seeds: list[str] = field(default_factory=list)


class Asker:
    def __init__(self, ranker: Ranker) -> None:
        self._ranker, self._shared = ranker, ranker.shared
        rules = self._shared.settings.rules
        self._limits = cache(lambda count, on: limits_of(rules, count)._replace(explore=float(rules.explore) * on))
        self._promotion = np.zeros(1, PROMOTION)  # apart from the answers', which asking must not change

    def next(self, listener: str, query: Query, explore: bool) -> Recommendation:
        """With `explore`, every call draws afresh and has an id of its own."""
        count = query.count or self._shared.settings.rules.tracks
        limits = self._limits(count, explore)
        with self._question(listener, query) as question:
            if explore:
                question.action["seed"] = secrets.randbits(64)
            after = f"#{question.action['seed'][0]}"
            if query.playlist:
                answer = self._playlist(question, limits, count)
            else:
                if question.seeds:  # Putting off the artist who has just played would leave a seed out of the list.
                    question.radio = question.radio._replace(artist_run=0.0)
                answer = self._list(question, limits, count)
            return self._recommendation(question, after, answer)

    def rank(self, listener: str, tracks: Sequence[str], at: datetime | None) -> Recommendation:
        """All of `tracks` in order, free of the rules. One that is unknown or filtered out comes last."""
        names, rows = list(dict.fromkeys(tracks)), self._shared.catalogue.rows
        given = np.array([[rows[name] for name in names if name in rows]], np.int32)
        with self._question(listener, Query(at=at)) as question:
            answer = self._list(question, NO_LIMITS, max(given.size, 1), given)
            if not given.size:
                answer["tracks"] = -1
            result = self._recommendation(question, f"#{question.action['seed'][0]}", answer)
        ranked = {pick.track for pick in result.tracks}
        result.tracks += [Pick(name, 0.0, "unavailable") for name in names if name not in ranked]
        return result

    def similar(self, track: str, count: int, at: datetime | None) -> Recommendation:
        """Ranked by nearness alone, whatever the policy."""
        if track not in self._shared.catalogue.rows:
            raise SkipwiseError(f"the catalogue has no track {track!r:.80}")
        with self._question(_NOBODY, Query(seed_tracks=[track], blocked_tracks=[track], at=at)) as question:
            question.radio = RadioWeights(noise=0.0, intent_artist=1.5)
            answer = self._list(question, NO_LIMITS, count, by_policy=False)
            return self._recommendation(question, track, answer)

    @contextmanager
    def _question(self, listener: str, query: Query) -> Iterator[_Question]:
        """With no time, it is for the moment of the listener's last event, and can be repeated with the same result."""
        ranker, key = self._ranker, key_of(listener)
        seeds, unknown = self._seeds(query)
        ranker.follow()
        with ranker.histories.scratch(key, growing=query.playlist) as slot:
            head = ranker.histories.arrays.heads[slot]
            at = milliseconds(query.at) if query.at else int(head["at"]) or round(time.time() * 1000)
            if opens := session_is_over(head, at):
                head["attention"], head["streak"] = 1, 0
            fields = key, 0, at, head["profile"], 0, ASK, opens, 0, 0, head["count"], 0, len(self._shared.catalogue)
            action = actions_of([(*fields, 0, 0, 0, 0, 0)])
            if seeds or query.playlist:
                head["steering"] = 0
            promotion = self._promotion if query.at else self._promotion.copy()
            yield _Question(listener, slot, action, FilterKeys.of(query), seeds, promotion, ranker.radio, unknown)
        ranker.preferences.cache.discard(key)

    def _seeds(self, query: Query) -> tuple[dict[str, list[int]], list[str]]:
        """The seeds as a Request holds them, and the names of those that the catalogue lacks."""
        if not (query.seed_tracks or query.seed_artists or query.seed_tags):
            return {}, []
        catalogue = self._shared.catalogue
        found = {
            "seed_tracks": {name: catalogue.rows.get(name) for name in query.seed_tracks},
            "seed_artists": {name: catalogue.find_artist(name) or None for name in query.seed_artists},
            "seed_tags": {
                tag: number if (number := catalogue.tags.find(tag)) >= 0 else None for tag in query.seed_tags
            },
        }
        unknown = [name for kind in found.values() for name, value in kind.items() if value is None]
        seeds = {key: [value for value in kind.values() if value is not None] for key, kind in found.items()}
        if unknown and not any(seeds.values()):
            raise SkipwiseError(f"the catalogue has none of the seeds, such as {unknown[0]!r:.80}")
        return (seeds if any(seeds.values()) else {}), unknown

    def _list(
        self,
        question: _Question,
        limits: Limits,
        count: int,
        given: np.ndarray = NOTHING_GIVEN,
        by_policy: bool = True,
    ) -> np.ndarray:
        """One row of answers. Unless `by_policy`, the radio's terms alone are the score."""
        ranker, action, slots = self._ranker, question.action, np.array([question.slot], np.int32)
        # Answers have one of two widths, so that no question waits for kernels to be compiled for another.
        key, usual = int(action["listener"][0]), self._shared.settings.rules.tracks
        answer = np.zeros(1, answer_dtype(usual if count <= usual else COLUMNS))
        request = ranker.request(ranker.preferences.get(key), question.filters, **question.seeds)
        environment = ranker.environment(int(action["at"][0]), count, question.radio)
        built = ranker.build(action, slots, [request], given, environment, answer)
        try:
            if not by_policy:
                scores, [row] = np.zeros((1, COLUMNS), np.float32), built.rows
                if size := ranker.buffers.sets.size[row]:
                    scores[0, :size] = softmax(ranker.buffers.sets.adjustments[row, :size])
            else:
                answer["arm"] = arm = self._shared.arm(key)
                scores = ranker.score(arm, built.rows, slots, [question.listener])
            ranker.choose(built.rows, scores, limits._replace(length=count), question.promotion, _FIRST, answer)
        finally:
            ranker.buffers.give(built.taken.tolist())
            ranker.histories.arrays.heads["candidates"][question.slot] = -1
        return answer

    def _playlist(self, question: _Question, limits: Limits, count: int) -> np.ndarray:
        """Picks a track, plays it to the copy of the history, and so on."""
        action, table = question.action, self._shared.catalogue.table
        playlist, artists = np.zeros(1, answer_dtype(count)), Counter[int]()
        playlist["tracks"], playlist["probability"] = -1, 1
        for place in range(count):
            owed = (place + 1) * limits.discoveries // count - place * limits.discoveries // count
            step = limits._replace(per_artist=0, discoveries=owed, explore=0.0 if place else limits.explore)
            full = [-artist for artist, tracks in artists.items() if artist and 0 < limits.per_artist <= tracks]
            [answer] = self._pick(question, step, full)
            if place == 0:
                for name in ("probability", "attention", "model", "arm"):
                    playlist[name] = answer[name]
            if (track := int(answer["tracks"][0])) < 0:
                break
            for name in ("tracks", "scores", "reasons"):
                playlist[name][0, place] = answer[name][0]
            question.filters.blocked.append(int(table["key"][track]))
            artists[int(table["artist"][track])] += 1
            action["kind"], action["track"], action["ours"], action["opens"] = PLAY, track, True, False
            action["touched"] = True  # so that no play streak builds up
            action["seed"] += np.uint64(1)
        return playlist

    def _pick(self, question: _Question, limits: Limits, full_artists: list[int]) -> np.ndarray:
        """The limit for an artist is a rule, so it gives way if nothing else is left."""
        own, count = question.filters, 10 if limits.explore else 1
        question.filters = msgspec.structs.replace(own, blocked=own.blocked + full_artists)
        answer = self._list(question, limits, count)
        question.filters = own
        if answer["tracks"][0, 0] < 0 and full_artists:
            question.action["kind"] = ASK
            return self._list(question, limits, count)
        return answer

    def _recommendation(self, question: _Question, name: str, answer: np.ndarray) -> Recommendation:
        """Its id follows from the listener and `name`."""
        event, shared = Event(name, question.listener, "", "touch", datetime.min), self._shared
        [result] = Answers([event], answer, shared.catalogue.names, shared.policy_names).recommendations()
        result.after, result.unknown_seeds = "", question.unknown_seeds or msgspec.UNSET
        return result
