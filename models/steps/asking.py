"""Lists that are asked for. They come from a copy of the listener's history, so asking teaches nothing."""

import secrets
import time
from collections import Counter
from collections.abc import Sequence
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
from ..kernels import Rows, kernel
from ..kernels.held import Held
from ..listeners.history import session_is_over
from ..listeners.preferences import FilterKeys
from ..listeners.store import SCRATCH, Histories, copy_to_scratch
from ..ranking.answers import Answers, answer_dtype
from ..ranking.releases import PROMOTION
from ..ranking.rules import NO_LIMITS, Limits, limits_of
from ..rows import ACTION, ASK, PLAY, POSITIVE, blank, key_of
from .processing import NOTHING_GIVEN
from .ranker import Ranker
from .starts import as_playing

_NOBODY = ""  # no listener can have this id
_UNSTATED = -(2**62)  # a time
_FIRST, _SCRATCH = np.arange(1), np.array([SCRATCH], np.int32)


class _Question(msgspec.Struct):
    """While it is entered, the slot SCRATCH holds a copy of its listener's history."""

    ranker: Ranker
    listener: str
    key: int
    slot: int  # of the history itself
    action: np.ndarray  # one ACTION
    at: int
    seed: int
    filters: FilterKeys
    seeds: dict[str, list[int]]
    unknown_seeds: list[str]
    promotion: np.ndarray
    radio: RadioWeights

    def __enter__(self) -> "_Question":
        return self

    def __exit__(self, *_: object) -> None:
        if self.ranker.histories.end_question(self.key, self.slot):
            self.ranker.preferences.cache.discard(self.key)


class Asker:
    def __init__(self, ranker: Ranker) -> None:
        self._ranker, self._shared = ranker, ranker.shared
        rules = self._shared.settings.rules
        self._limits = cache(
            lambda count, on: limits_of(rules, count)._replace(explore=float(rules.explore) * on, length=count)
        )
        self._promotion = blank(1, PROMOTION)  # apart from the answers', which asking must not change
        self._unread = blank(1, POSITIVE)

    def next(self, listener: str, query: Query, explore: bool) -> Recommendation:
        """With `explore`, every call draws afresh and has an id of its own."""
        limits = self._limits(query.count or self._shared.settings.rules.tracks, explore)
        with self._question(listener, query) as question:
            if explore:
                question.action["seed"] = question.seed = secrets.randbits(64)
            if query.playlist:
                answer = self._playlist(question, limits)
            else:
                if question.seeds:  # Putting off the artist who has just played would leave a seed out of the list.
                    question.radio = question.radio._replace(artist_run=0.0)
                answer = self._list(question, limits)
            return self._recommendation(question, f"#{question.seed}", answer)

    def rank(self, listener: str, tracks: Sequence[str], at: datetime | None) -> Recommendation:
        """All of `tracks` in order, free of the rules. One that is unknown or filtered out comes last."""
        names, rows = list(dict.fromkeys(tracks)), self._shared.catalogue.rows
        given = np.array([[rows[name] for name in names if name in rows]], np.int32)
        with self._question(listener, Query(at=at)) as question:
            answer = self._list(question, NO_LIMITS._replace(length=max(given.size, 1)), given)
            if not given.size:
                answer["tracks"] = -1
            result = self._recommendation(question, f"#{question.seed}", answer)
        ranked = {pick.track for pick in result.tracks}
        result.tracks += [Pick(name, 0.0, "unavailable") for name in names if name not in ranked]
        return result

    def similar(self, track: str, count: int, at: datetime | None) -> Recommendation:
        """Ranked by nearness alone, whatever the policy."""
        if track not in self._shared.catalogue.rows:
            raise SkipwiseError(f"the catalogue has no track {track!r:.80}")
        with self._question(_NOBODY, Query(seed_tracks=[track], blocked_tracks=[track], at=at)) as question:
            question.radio = RadioWeights(noise=0.0, intent_artist=1.5)
            answer = self._list(question, NO_LIMITS._replace(length=count, versions=False), by_policy=False)
            return self._recommendation(question, track, answer)

    def _question(self, listener: str, query: Query) -> _Question:
        """With no time, it is for the moment of the listener's last event, and can be repeated with the same result."""
        ranker, key, action = self._ranker, key_of(listener), blank(1, ACTION)
        seeds, unknown = self._seeds(query)
        ranker.follow()
        slot, size = ranker.histories.cache.get(key), len(self._shared.catalogue)
        at, now = milliseconds(query.at) if query.at else _UNSTATED, round(time.time() * 1000)
        source = as_playing(ranker, key, slot)
        at, seed = _open(ranker.histories.held, source, query.playlist, bool(seeds), at, now, size, action)
        promotion = self._promotion if query.at else np.frombuffer(bytearray(self._promotion.tobytes()), PROMOTION)
        filters, radio = FilterKeys.of(query), self._shared.radio
        return _Question(ranker, listener, key, slot, action, at, seed, filters, seeds, unknown, promotion, radio)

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
        self, question: _Question, limits: Limits, given: np.ndarray = NOTHING_GIVEN, by_policy: bool = True
    ) -> np.ndarray:
        """One row of answers. Unless `by_policy`, the radio's terms alone are the score."""
        ranker, usual = self._ranker, self._shared.settings.rules.tracks
        # Answers have one of two widths, so that no question waits for kernels to be compiled for another.
        answer = blank(1, answer_dtype(usual if limits.length <= usual else COLUMNS))
        request = ranker.request(ranker.preferences.get(question.key), question.filters, **question.seeds)
        environment = ranker.environment(question.at, limits.length, question.radio)
        rows, _ = ranker.build(question.action, _SCRATCH, [request], given, environment, self._unread)
        if by_policy:
            arm, personal = self._shared.arm(question.key), ranker.histories.personal[question.slot : question.slot + 1]
            scores = ranker.score(arm, rows, personal, [question.listener])
        else:
            arm, scores, [row] = 0, np.zeros((1, COLUMNS), np.float32), rows
            if size := ranker.buffers.sets.size[row]:
                scores[0, :size] = softmax(ranker.buffers.sets.adjustments[row, :size])
        ranker.choose(arm, rows, scores, limits, question.promotion, _FIRST, answer)
        return answer

    def _playlist(self, question: _Question, limits: Limits) -> np.ndarray:
        """Picks a track, plays it to the copy of the history, and so on."""
        action, catalogue, count = question.action, self._shared.catalogue, limits.length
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
            question.filters = question.filters.blocking([int(catalogue.table["key"][track])])
            artists.update(catalogue.artist_rows.keys[catalogue.by_artist.terms_of(track)].tolist())
            action["kind"], action["track"], action["ours"], action["opens"] = PLAY, track, True, False
            action["touched"] = True  # so that no play streak builds up
            action["seed"] += np.uint64(1)
        return playlist

    def _pick(self, question: _Question, limits: Limits, full_artists: list[int]) -> np.ndarray:
        """The limit for an artist is a rule, so it gives way if nothing else is left."""
        own, limits = question.filters, limits._replace(length=10 if limits.explore else 1)
        question.filters = own.blocking(full_artists)
        answer = self._list(question, limits)
        question.filters = own
        if answer["tracks"][0, 0] < 0 and full_artists:
            question.action["kind"] = ASK
            return self._list(question, limits)
        return answer

    def _recommendation(self, question: _Question, name: str, answer: np.ndarray) -> Recommendation:
        """Its id follows from the listener and `name`."""
        event, shared = Event(name, question.listener, "", "touch", datetime.min), self._shared
        [result] = Answers([event], answer, shared.catalogue.entries, shared.policy_names).recommendations()
        result.after, result.unknown_seeds = "", question.unknown_seeds or msgspec.UNSET
        return result


@kernel
def _open(
    histories: Held[Histories], slot: int, playlist: bool, seeded: bool, at: int, now: int, size: int, out: Rows
) -> tuple[int, int]:
    """Copies a history to SCRATCH, and writes the ASK for a catalogue of this `size`. Returns its time and its seed."""
    copy_to_scratch(histories.value, slot, playlist)
    head, action = histories.value[0].heads[SCRATCH], out[0]
    action.at = at if at != _UNSTATED else head.at if head.at else now
    action.listener, action.profile, action.kind, action.seed = head.key, head.profile, ASK, head.count
    action.opens, action.catalogue_size = session_is_over(head, action.at), size
    if action.opens:
        head.attention, head.streak = 1, 0
    if seeded or playlist:
        head.steering = 0
    return action.at, head.count
