"""Lists that are asked for. They come from a copy of the listener's history, so asking teaches nothing."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache, partial

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.special import softmax

from ...schemas.errors import SkipwiseError
from ...schemas.settings import Rules
from ...schemas.wire import Event, Filters, Mix, Pick, Query, Recommendation
from ..candidates.environment import Style
from ..candidates.intent import DAY_MS
from ..candidates.sets import COLUMNS
from ..catalogue.tracks import milliseconds
from ..kernels import Rows, kernel
from ..kernels.held import Held
from ..listeners.history import session_is_over
from ..listeners.preferences import FilterKeys, Preferences
from ..listeners.store import SCRATCH, Histories, copy_to_scratch
from ..ranking.answers import Answers, answer_dtype
from ..ranking.releases import PROMOTION
from ..ranking.rules import NO_LIMITS, Limits, limits_of
from ..rows import ACTION, blank, key_of
from .mixes import sides_of
from .processing import NOTHING_GIVEN
from .ranker import Ranker
from .starts import as_playing

NOBODY = ""  # no listener can have this id
MIX_TRACKS = 25
MOSTLY_NEW = 0.5  # a query for this share of discoveries is for a radio: there is no next track to predict
OWN_ARTIST = 0.3  # of similar tracks at most
REMEMBERED, REMEMBERED_TRACKS = 1024, 300  # listeners whose last radio and mixes a partition keeps, and so much of it
_UNSTATED = -(2**62)  # a time
_FIRST, _SCRATCH = np.arange(1), np.array([SCRATCH], np.int32)

Seeds = dict[str, Sequence[int]]  # as a Request holds them


class _Question(msgspec.Struct):
    """While it is open, the slot SCRATCH holds a copy of its listener's history."""

    listener: str
    key: int
    slot: int  # of the history itself
    action: np.ndarray  # one ACTION
    at: int
    seed: int
    promotion: np.ndarray


class _Asked(msgspec.Struct):
    """What a listener has just been given."""

    query: tuple[int, int, Query] | None = None  # of their last radio, after the day and the length of their history
    songs: list[int] = []  # of the lists for that
    day: tuple[object, ...] = ()  # all that `mixes` must be made anew for
    mixes: list[Mix] = []


class Asker:
    def __init__(self, ranker: Ranker) -> None:
        self._ranker, self._shared = ranker, ranker.shared
        self.promotion = blank(1, PROMOTION)  # apart from the answers', which asking must not change
        self._settings = _settings_under(ranker.shared.settings.rules)
        self._asked: dict[int, _Asked] = {}

    def next(self, listener: str, query: Query, explore: bool) -> Recommendation:
        """With `explore`, every call draws afresh and has an id of its own. A radio that is asked for again, with
        nothing played meanwhile, has other tracks."""
        seeds, unknown = self._seeds(query)
        stated = query.count, query.per_artist, query.discoveries, query.focus
        style, limits = self._settings(*stated, query.playlist, explore)
        with self._question(listener, query.at) as question:
            asked, moment = _Asked(), (question.at // DAY_MS, question.seed, replace(query, at=None))
            if seeds or style.radio:
                asked = self._remembered(question.key)
                asked.songs, asked.query = asked.songs[-REMEMBERED_TRACKS:] * (asked.query == moment), moment
            question.seed = secrets.randbits(64) if explore else question.seed + (len(asked.songs) << 32)
            question.action["seed"], preferences = question.seed, self._ranker.preferences.get(question.key)
            request = self._ranker.request(preferences, FilterKeys.of(query), listed=sorted(asked.songs), **seeds)
            answer = self._list(question, request, style, limits)
            asked.songs += self._songs(answer)
            result = self._recommendation(question, f"#{question.seed}", answer)
        result.unknown_seeds = unknown or msgspec.UNSET
        return result

    def rank(self, listener: str, tracks: Sequence[str], at: datetime | None) -> Recommendation:
        """All of `tracks` in order, free of the rules. One that is unknown or filtered out comes last."""
        names, rows = list(dict.fromkeys(tracks)), self._shared.catalogue.rows
        given = np.array([[rows[name] for name in names if name in rows]], np.int32)
        with self._question(listener, at) as question:
            request, limits = self._ranker.requests([question.key])[0], NO_LIMITS._replace(length=max(given.size, 1))
            answer = self._list(question, request, self._shared.style, limits, given)
            if not given.size:
                answer["tracks"] = -1
            result = self._recommendation(question, f"#{question.seed}", answer)
        ranked = {pick.track for pick in result.tracks}
        result.tracks += [Pick(name, 0.0, "unavailable") for name in names if name not in ranked]
        return result

    def similar(self, track: str, filters: Filters, listener: str, at: datetime | None) -> Recommendation:
        """By likeness alone, whatever the policy. Of the listener, only their filters and dislikes count."""
        if (row := self._shared.catalogue.rows.get(track)) is None:
            raise SkipwiseError(f"the catalogue has no track {track!r:.80}")
        count = filters.count or 10
        style, limits = _settings_under(Rules())(count, max(int(OWN_ARTIST * count), 1), None, None, True, False, False)
        keys, preferences = FilterKeys.of(filters).blocking([key_of(track)]), self._ranker.filters_of(key_of(listener))
        with self._question(NOBODY, at) as question:
            request = self._ranker.request(preferences, keys, seed_tracks=[row])
            return self._recommendation(question, track, self._list(question, request, style, limits, by_policy=False))

    def mixes(self, listener: str, filters: Filters, at: datetime | None) -> list[Mix]:
        """They come from the history as it was at midnight, and are kept, so listening does not change them that day.
        A dislike, a filter, a retired track or an imported history does."""
        ranker, catalogue, key = self._ranker, self._shared.catalogue, key_of(listener)
        midnight = (milliseconds(at) if at else round(time.time() * 1000)) // DAY_MS * DAY_MS
        asked, preferences = self._remembered(key), ranker.preferences.get(key)
        seconds = ranker.histories.entries(ranker.histories.cache.get(key))["seconds"]
        past = int(np.searchsorted(seconds, midnight // 1000)) or len(seconds).bit_length()
        day = midnight, past, catalogue.likeness.version > 0, filters, preferences.filters, preferences.artists
        kept = [catalogue.rows[pick.track] for mix in asked.mixes for pick in mix.tracks]
        if asked.day != day or not kept or not ranker.passing(key, FilterKeys.of(filters))(kept).all():
            asked.day, asked.mixes = day, self._mixes(listener, filters, preferences, midnight)
        return msgspec.convert(msgspec.to_builtins(asked.mixes), list[Mix])  # a copy

    def forget(self, listener: int) -> None:
        self._asked.pop(listener, None)

    def _mixes(self, listener: str, filters: Filters, preferences: Preferences, midnight: int) -> list[Mix]:
        ranker, keys, mixes, songs = self._ranker, FilterKeys.of(filters), list[Mix](), list[int]()
        style, limits = self._settings(MIX_TRACKS, None, None, None, True, False)
        with self._question(listener, None) as question:
            entries = ranker.histories.rewind_scratch(question.slot, midnight // 1000)
            question.at = question.action["at"] = max(midnight, 1000 * int(entries["seconds"].max(initial=0)))
            question.action["opens"], question.action["seed"] = True, question.at // DAY_MS
            for side in sides_of(ranker, question.key, entries, keys, filters.count or 4, question.at):
                request = ranker.request(preferences, keys, listed=sorted(songs), seed_artists=side.rows)
                answer = self._list(question, request, style, limits, by_policy=False)
                songs += self._songs(answer)
                mixes.append(Mix(side.name, side.artists, self._recommendation(question, "", answer).tracks))
        return mixes

    @contextmanager
    def _question(self, listener: str, when: datetime | None) -> Iterator[_Question]:
        """With no time, it is for the moment of the listener's last event."""
        ranker, key, action = self._ranker, key_of(listener), blank(1, ACTION)
        ranker.follow()
        slot, size = ranker.histories.cache.get(key), len(self._shared.catalogue)
        at, now = milliseconds(when) if when else _UNSTATED, round(time.time() * 1000)
        try:
            at, seed = _open(ranker.histories.held, as_playing(ranker, key, slot), at, now, size, action)
            promotion = self.promotion if when else np.frombuffer(bytearray(self.promotion.tobytes()), PROMOTION)
            yield _Question(listener, key, slot, action, at, seed, promotion)
        finally:
            if ranker.histories.end_question(key, slot):
                ranker.preferences.cache.discard(key)

    def _seeds(self, query: Query) -> tuple[Seeds, list[str]]:
        """Also the names of those that the catalogue lacks."""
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
        seeds: Seeds = {key: [value for value in kind.values() if value is not None] for key, kind in found.items()}
        if not any(seeds.values()):
            raise SkipwiseError(f"the catalogue has none of the seeds, such as {unknown[0]!r:.80}")
        return seeds, unknown

    def _remembered(self, listener: int) -> _Asked:
        asked = self._asked[listener] = self._asked.pop(listener, None) or _Asked()
        if len(self._asked) > REMEMBERED:
            del self._asked[next(iter(self._asked))]
        return asked

    def _songs(self, answer: np.ndarray) -> list[int]:
        tracks = answer["tracks"][0]
        return self._shared.catalogue.table["song"][tracks[tracks >= 0]].tolist()

    def _list(
        self,
        question: _Question,
        request: np.ndarray,
        style: Style,
        limits: Limits,
        given: np.ndarray = NOTHING_GIVEN,
        by_policy: bool = True,
    ) -> np.ndarray:
        """One row of answers. Unless `by_policy`, the radio's terms alone are the score."""
        ranker, usual = self._ranker, self._shared.settings.rules.tracks
        # Answers have one of two widths, so that no question waits for kernels to be compiled for another.
        answer = blank(1, answer_dtype(usual if limits.length <= usual else COLUMNS))
        environment = ranker.environment(question.at, style)
        rows = ranker.ask(question.action, _SCRATCH, [request], given, environment)
        if by_policy:
            arm, personal = self._shared.arm(question.key), ranker.histories.personal[question.slot : question.slot + 1]
            scores = ranker.score(arm, rows, personal, [question.listener])
        else:
            arm, scores, [row] = 0, np.zeros((1, COLUMNS), np.float32), rows
            if size := ranker.buffers.sets.size[row]:
                scores[0, :size] = softmax(ranker.buffers.sets.adjustments[row, :size])
        ranker.choose(arm, rows, scores, limits, question.promotion, _FIRST, answer)
        return answer

    def _recommendation(self, question: _Question, name: str, answer: np.ndarray) -> Recommendation:
        """Its id follows from the listener and `name`."""
        event, shared = Event(name, question.listener, "", "touch", datetime.min), self._shared
        [result] = Answers([event], answer, shared.catalogue.entries, shared.policy_names).recommendations()
        result.after = ""
        return result


@lru_cache(16)
def _settings_under(rules: Rules) -> Callable[..., tuple[Style, Limits]]:
    """Rules may name thousands of blocked tracks, so they are hashed here and not for each query."""
    return lru_cache(256)(partial(_settings, rules))


def _settings(
    rules: Rules,
    count: int | None,
    per_artist: int | None,
    discoveries: float | None,
    focus: float | None,
    playlist: bool,
    explore: bool,
    noise: bool = True,
) -> tuple[Style, Limits]:
    """The rules, with what a query states in their place."""
    stated = {"tracks": count, "per_artist": per_artist, "discoveries": discoveries, "focus": focus}
    rules = replace(
        rules, explore=rules.explore * explore, **{name: to for name, to in stated.items() if to is not None}
    )
    style = Style.of(rules, playlist or rules.discoveries >= MOSTLY_NEW, noise)
    return style, limits_of(rules)._replace(length=rules.tracks)


@kernel
def _open(histories: Held[Histories], slot: int, at: int, now: int, size: int, out: Rows) -> tuple[int, int]:
    """Copies a history to SCRATCH, and writes the row for `Ranker.ask`. Returns its time and its seed."""
    copy_to_scratch(histories.value, slot, False)
    head, action = histories.value[0].heads[SCRATCH], out[0]
    action.at = at if at != _UNSTATED else head.at if head.at else now
    action.profile, action.seed = head.profile, head.count
    action.opens, action.catalogue_size = session_is_over(head, action.at), size
    if action.opens:
        head.attention, head.streak = 1, 0
    return action.at, head.count
