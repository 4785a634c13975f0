"""The library: the pipeline's core in one process, fed by hand or from a listening log."""

import os
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, Unpack, cast

import msgspec
import numpy as np

from .models.policies.outside import adapted
from .models.saving.load import fill, saved_choices
from .models.saving.save import records_of
from .models.steps import lookups
from .models.steps.asking import NOBODY
from .models.steps.export import export
from .models.steps.loop import Loop
from .models.steps.sessions import DROPS, TOO_OLD
from .models.training.schedule import fitted
from .schemas.errors import SkipwiseError
from .schemas.keywords import FilterKeywords, QueryKeywords, SettingsKeywords
from .schemas.listener_data import Export, Standing, changed, inherited, refusal_to_merge
from .schemas.parsing import check_filter_names, check_time, check_vector
from .schemas.reading import Reading
from .schemas.settings import Batches, Learning, Rules, Settings
from .schemas.wire import Count, Event, Filters, Listener, Mix, Name, Query, Recommendation, SimilarArtist, Track
from .streams.logs import read_log
from .streams.saved import StateFile, write_state

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])

_BATCH = 20_000


def _locked(method: Method) -> Method:
    """Kernels release the interpreter's lock and share their buffers, so every public method needs this."""

    @wraps(method)
    def call(self: "Recommender", /, *args: Any, **keywords: Any) -> Any:
        with self._lock:
            return method(self, *args, **keywords)

    return cast(Method, call)


class Recommender:
    """Learns and answers as a worker does, with no broker. It keeps everything in memory. Threads may share it:
    their calls take turns.

    Keywords are the core's settings, named as in the TOML file. `policy` and `challenger` also take a `Policy` class.

    >>> recommender = Recommender(tracks=5)
    >>> event = {"id": "e-1", "listener": "ana", "track": "t-4", "type": "play", "at": "2009-05-04T23:08:57Z"}
    >>> recommender.hear(event).after
    'e-1'
    """

    def __init__(self, **keywords: Unpack[SettingsKeywords]) -> None:
        settings: dict[str, Any] = dict(keywords)
        given, self._given = {}, set(settings)
        for role in ("policy", "challenger"):
            if isinstance(kind := settings.get(role), type):
                settings[role] = f"{kind.__module__}:{kind.__qualname__}"
                given[role] = adapted(kind, settings[role])
        groups: list[Any] = [
            _checked({name: settings.pop(name) for name in group.__struct_fields__ if name in settings}, group)
            for group in (Learning, Rules, Batches)
        ]
        if settings:
            raise SkipwiseError(f"there is no setting {next(iter(settings))!r}")
        self._loop = Loop(Settings(*groups), **given)
        self._lock = threading.RLock()

    @classmethod
    def load(cls, path: str | Path, **settings: Unpack[SettingsKeywords]) -> "Recommender":
        """Carries on from what `save`, `skipwise learn` or `skipwise backup` wrote.

        Keywords replace the saved settings. A policy from outside must be given again: a saved state imports nothing.
        """
        with StateFile(_path(path, "saved state")) as state:
            recommender = cls(**saved_choices(state.header, settings), **settings)
            fill(recommender._loop, state.header, state)
        return recommender

    @_locked
    def save(self, path: str | Path) -> None:
        """Writes all that it has learnt, with its settings. A file of that name is replaced whole, or not at all."""
        write_state(_path(path, "saved state"), records_of(self._loop))

    @_locked
    def hear(self, event: Event | Mapping[str, Any]) -> Recommendation | None:
        """Learns from one event and answers it. A rating and a touch have no answer, nor has one that is `dropped`."""
        checked = _checked(event, Event)
        check_time(checked, time.time())
        counters = self._loop.partition_of(checked.listener).sessions.counters
        too_old, answer = counters.get("too_old"), self._loop.hear(checked)
        if counters.get("too_old") != too_old:
            warnings.warn(f"an event of {checked.listener!r} was not applied, as it is {TOO_OLD}", stacklevel=2)
        return answer

    @property
    @_locked
    def dropped(self) -> Counter[str]:
        """How many events were not learnt since this object was made: `repeated`, `too_old`, `erased` and `capped`."""
        return Counter({"repeated": 0, "too_old": 0} | self._loop.dropped())

    @_locked
    def replay(self, log: str | Path, **reading: str) -> str:
        """Learns from a listening log in any format that `replay` reads, and returns the account of its rows."""
        opened = read_log(_path(log, "log"), _checked(reading, Reading))
        self._loop.introduce(opened.tracks, opened.listeners, opened.stated)
        before = self.dropped
        usual = self._loop.shared.settings.batches
        with self._loop.scheduled(usual if self._loop.shared.latest else fitted(usual, opened.times(), self._given)):
            for events in opened.batches(_BATCH):
                self._loop.feed(events)
        for cause, count in (self.dropped - before).items():
            if cause in DROPS:
                opened.summary.events -= count
                opened.summary.leave_out(DROPS[cause], count)
            else:
                opened.summary.note(f"Kept {count:,} events without learning from them: they are one listener's flood.")
        return "\n".join(opened.summary.lines())

    @_locked
    def next(self, listener: str, **query: Unpack[QueryKeywords]) -> Recommendation:
        """The listener's next tracks. Keywords are the query: seeds, filters, `count`, `playlist` and `at`."""
        checked = _checked(query, Query)
        checked.at = checked.at or self._latest()
        return self._loop.partition_of(_id(listener, "listener")).relevance.next(listener, checked)

    @_locked
    def rank(self, listener: str, tracks: Sequence[str]) -> Recommendation:
        """The given tracks, best first."""
        relevance = self._loop.partition_of(_id(listener, "listener")).relevance
        return relevance.rank(listener, _checked(tracks, list[str], "list of tracks"), self._latest())

    @_locked
    def similar(
        self, track: str, count: int = 10, listener: str | None = None, **filters: Unpack[FilterKeywords]
    ) -> Recommendation:
        """Tracks like this one, mostly by other artists. They pass these filters, and any listener's."""
        name, checked = NOBODY if listener is None else _id(listener, "listener"), _checked(filters, Filters)
        checked.count = _checked(count, Count, "count")
        return self._loop.partition_of(name).relevance.asker.similar(_id(track, "track"), checked, name, self._latest())

    @_locked
    def similar_artists(self, artist: str, count: int = 10) -> list[SimilarArtist]:
        """The artists most like this one, by who listens to them and by their tags and vectors."""
        ranker = self._loop.partitions[0].relevance.ranker
        return lookups.similar_artists(ranker, _id(artist, "artist"), _checked(count, Count, "count"))

    @_locked
    def mixes(self, listener: str, count: int = 4, **filters: Unpack[FilterKeywords]) -> list[Mix]:
        """A playlist for each side of the listener's taste. They stay the same for the day of the latest event."""
        checked = _checked(filters, Filters)
        checked.count = _checked(count, Count, "count")
        return self._loop.partition_of(_id(listener, "listener")).relevance.asker.mixes(
            listener, checked, self._latest()
        )

    @_locked
    def put_track(self, track: Track | Mapping[str, Any]) -> None:
        self._loop.catalogue.put(_checked(track, Track))

    @_locked
    def put_tracks(self, tracks: Iterable[Track | Mapping[str, Any]]) -> None:
        """If one is bad, none is put."""
        if isinstance(tracks, str | bytes | Mapping) or not isinstance(tracks, Iterable):
            raise SkipwiseError(f"not a valid list of tracks: a {type(tracks).__name__}")
        checked = []
        for place, track in enumerate(tracks):
            try:
                checked.append(_checked(track, Track))
                check_vector(checked[-1].vector or ())
            except SkipwiseError as error:
                raise SkipwiseError(f"track {place} of the list: {error}") from None
        for track in checked:
            self._loop.catalogue.put(track)

    @_locked
    def retire_track(self, track: str) -> None:
        self._loop.catalogue.retire(_id(track, "track"))

    @_locked
    def track(self, track: str) -> Track:
        """What is known of a track, such as its artist and title."""
        return self._loop.catalogue.describe(_id(track, "track"))

    @_locked
    def put_listener(self, profile: Listener | Mapping[str, Any]) -> None:
        checked = _checked(profile, Listener)
        check_filter_names(profile if isinstance(profile, Mapping) else ())
        self._loop.set_profile(checked)

    @_locked
    def listener(self, listener: str, /, **changes: Any) -> Listener:
        """The listener's profile, after changing the fields that are given. None clears one."""
        profile = self._profile(_id(listener, "listener"))
        if changes:
            check_filter_names(changes)
            if unknown := changes.keys() - set(Listener.__struct_fields__[1:]):
                raise SkipwiseError(f"a profile has no field {min(unknown)!r:.80} to change")
            if self._loop.has_unreadable_profile(listener):
                raise SkipwiseError("an earlier release kept only hashes of this profile: put it whole, once")
            self._loop.set_profile(changed(profile, _checked(changes, dict, "profile")))
        return self._profile(listener)

    @_locked
    def export(self, listener: str) -> Export:
        """All that is held of the listener: `profile`, `likes`, `dislikes` and `history`."""
        part = self._loop.partition_of(_id(listener, "listener"))
        return export(part.sessions, part.relevance, self._profile(listener))

    @_locked
    def merge(self, listener: str, into: str) -> None:
        """Moves an anonymous listener's history, ratings and profile into an account. Later events go there too."""
        anonymous, account = (
            Standing(self._profile(name), self._loop.partition_of(name).sessions.merged_into(name))
            for name in (_id(listener, "listener"), _id(into, "listener"))
        )
        if refusal := refusal_to_merge(anonymous, account):
            raise SkipwiseError(refusal)
        if not anonymous.merged_into:
            if changes := inherited(account.profile, anonymous.profile):
                self._loop.set_profile(changed(account.profile, changes))
            self._loop.merge(listener, into)

    @_locked
    def forget(self, listener: str) -> None:
        """Erases the listener for good: their events up to now are dropped if they come again."""
        self._loop.forget(_id(listener, "listener"))

    def _profile(self, listener: str) -> Listener:
        return deepcopy(self._loop.profiles.get(listener)) or Listener(listener)

    def _latest(self) -> datetime:
        """The time of the latest event or, before any, now."""
        return datetime.fromtimestamp(self._loop.latest / 1000 or time.time(), UTC)


def _path(value: Any, what: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise SkipwiseError(f"not a valid path of a {what}: a {type(value).__name__}")
    try:
        if path := os.fsdecode(os.fsencode(value)):
            return path
    except UnicodeError:
        pass
    raise SkipwiseError(f"not a valid path of a {what}: {value!r:.80}")


def _id(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise SkipwiseError(f"not a valid {what}: an id is a string, not {type(value).__name__}")
    return _checked(value, Name, what)


def _checked(value: Any, kind: type[T] | Any, what: str = "") -> T:
    try:
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_plain), type=kind)
    except (msgspec.MsgspecError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise SkipwiseError(f"not a valid {what or kind.__name__}: {error}") from None


def _plain(value: Any) -> Any:
    """Takes what notebooks hold in place of plain values: NumPy's arrays and scalars, and any mapping."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot stand here")
